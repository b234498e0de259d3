import os
import shutil
import subprocess

import pytest

from support.project import PACKAGE, Project, contents, git, write

MINE = "--- a/README\n+++ b/README\n@@ -1 +1 @@\n-A package.\n+Mine.\n"
needs_quilt = pytest.mark.skipif(not shutil.which("quilt"), reason="quilt is not installed")


def by_quilt(project, *selection):
    out, tree = project.directory / "out", project.stock(name="theirs")
    project.run("export", "--quilt", out, *selection)
    command = ["quilt", "--quiltrc", "-", "push", "-a", "--fuzz=0"]
    env = os.environ | {"QUILT_PATCHES": str(out)}
    done = subprocess.run(command, cwd=tree, env=env, capture_output=True)
    assert done.returncode == 0, done.stdout
    assert b"offset" not in done.stdout
    return contents(tree, skip=[".pc"])


def by_git_am(project, *selection):
    project.run("export", "--mbox", project.directory / "out", *selection)
    git(project.upstream, "am", "--keep-non-patch", project.directory / "out")
    return contents(project.upstream)


def by_gpatch(project, *selection):
    tree = project.stock(name="ours")
    project.run("apply", "--target", tree, *selection)
    return contents(tree)


each_format = pytest.mark.parametrize(
    "by_tool", [pytest.param(by_quilt, marks=needs_quilt), by_git_am]
)


@each_format
def test_a_fix_is_exported_without_its_neighbour(project, by_tool):
    wanted = by_gpatch(project, "label", "pi")
    assert by_tool(project, "label", "pi") == wanted


def odd_files(directory):
    files = {
        "logo.bin": b"\0\2\r\n\xff",
        "new.bin": b"\0\n-- \n",
        "old.bin": None,
        "dos.txt": "a\r\nB\r\n",
        "latin.txt": b"caf\xe9",
        "a b/é.txt": "From x Thu Jan  1 00:00:00 2026\n",
        "empty": "",
        "was-empty": None,
        "emptied": "",
        "README": None,
    }
    write(directory, files)
    (directory / "run").chmod(0o755)
    (directory / "link").symlink_to("run")
    (directory / "pkg/calc.py").rename(directory / "pkg/sums.py")


@pytest.fixture
def odd(tmp_path):
    files = {
        "logo.bin": b"\0\1",
        "old.bin": b"\0old",
        "dos.txt": "a\r\nb\r\n",
        "run": "true\n",
        "was-empty": "",
        "emptied": "x\n",
    }
    project = Project(tmp_path, PACKAGE | files)
    project.add_fix("odd", odd_files)
    project.add_fix("bare", {"pkg/sums.py": ("a - b", "a + b"), "empty": None}, context=0)
    return project


@each_format
def test_every_kind_of_change_goes_out_and_comes_back(odd, by_tool):
    wanted = by_gpatch(odd)
    assert by_tool(odd) == wanted
    again = odd.directory / "again"
    odd.run("--series", again, "import", odd.directory / "out", "--git", odd.upstream, "-r", "v1")
    odd.run("--series", again, "apply", "-r", "v1")
    assert contents(again / "work/v1") == wanted


def to_link(directory):
    (directory / "README").unlink()
    (directory / "README").symlink_to("pkg/calc.py")


def to_directory(directory):
    write(directory, {"README": None, "README/index": PACKAGE["README"]})


def from_directory(directory):
    shutil.rmtree(directory / "pkg")
    write(directory, {"pkg": "A file.\n"})


@each_format
@pytest.mark.parametrize("edit", [to_link, to_directory, from_directory])
@pytest.mark.slow
def test_a_file_becomes_something_else(tmp_path, by_tool, edit):
    project = Project(tmp_path)
    project.add_fix("other", edit)
    wanted = by_gpatch(project)
    assert by_tool(project) == wanted


def with_header(project, name, header):
    project.patch(name).write_bytes(header.encode() + project.patch(name).read_bytes())


def test_descriptions_and_authors_reach_git(project):
    with_header(project, "plus", 'Author: "Tests, Thé" <t@example.invalid\nDate: soon\n\n')
    with_header(
        project,
        "label",
        "From: Tests\nDate: Thu, 1 Jan 2026 10:00:00 +0100\nSubject: [io] Café\nBug: 7\n\n"
        "Why.\n---\nIndex: of things\nFrom x Thu Jan  1 00:00:00 2026\n\n",
    )
    by_git_am(project)
    log = git(project.upstream, "log", "--reverse", "-3", "--format=%an|%ae|%s|%b")
    assert log.split("\n") == [
        "Tests, Thé|t@example.invalid|Add, do not subtract|",
        "Tests|unknown@localhost|[io] Café|Why.",
        " ---",
        " Index: of things",
        "From x Thu Jan  1 00:00:00 2026",
        "",
        "Bug: 7",
        "",
        "gpatch|gpatch@localhost|pi|",
        "",
    ]
    assert git(project.upstream, "log", "-1", "--format=%aI", "@~") == "2026-01-01T10:00:00+01:00\n"


def test_what_is_exported(project, tmp_path):
    project.add_fix("swap", {"pkg/calc.py": ("a + b", "b + a")}, optional=True)
    project.append({"fix": [{"name": "old", "not_needed": {"v1": "Cured"}}]})
    project.append({"profile": {"small": ["swap"]}})
    export = ("export", "--mbox", tmp_path / "box", "--json")
    assert list(project.run(*export).by_fix("release")) == ["plus", "label", "pi", "swap"]
    result = project.run(*export, "--profile", "small")
    assert list(result.by_fix("release")) == ["plus", "swap"]
    assert "plus is pulled in" in result.err
    assert "no patch to export" in project.run(*export, "old", code=64).err


def test_an_export_replaces_an_earlier_one_and_nothing_else(project, tmp_path):
    out = tmp_path / "out"
    write(out, {"README": "Mine.\n"})
    project.run("export", "--quilt", out)
    project.run("export", "--quilt", out, "pi")
    assert sorted(os.listdir(out)) == ["README", "pi.patch", "series"]
    write(out, {"series": ("pi.patch\n", "pi.patch\nmine.patch\n"), "mine.patch": MINE})
    before = contents(out)
    assert "mine.patch is not the patch" in project.run("export", "--quilt", out, code=64).err
    assert contents(out) == before
    assert "did not write it" in project.run("export", "--quilt", "patches/v1", code=64).err


@pytest.mark.parametrize(
    "flags", [(), ("--quilt", "a", "--mbox", "b"), ("--mbox", "."), ("--quilt", "series.toml")]
)
def test_bad_usage(project, flags):
    project.run("export", *flags, code=64)


def test_a_mailbox_replaces_only_an_earlier_export(project):
    before = contents(project.root)
    for file in (project.toml, project.patch("pi"), "-"):
        project.run("export", "--mbox", file, code=64)
    assert contents(project.root) == before
    (out := project.directory / "out").touch()
    project.run("export", "--mbox", out, "plus")
    project.run("export", "--mbox", out, "pi")
    assert "math.pi" in out.read_text()
    assert "total" not in out.read_text()


def test_a_fix_that_was_never_rebased_is_not_called_not_needed(tmp_path):
    project = Project(tmp_path)
    project.add_fix("readme", {"README": "Better.\n"}, releases=["v1"])
    project.add_release("v2", {})
    said = project.run("export", "-r", "v2", "--mbox", tmp_path / "out", code=64).err
    assert "readme is left out: v2 has no patch of it" in said
