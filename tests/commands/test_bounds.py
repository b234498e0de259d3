import os

import pytest

from gpatch.engine import matcher
from support.project import CALC, Project, contents, git, write

ADD = "diff --git a/{0} b/{0}\nnew file mode {1}\n--- /dev/null\n+++ b/{0}\n@@ -0,0 +1 @@\n+{2}\n"
NO_NEWLINE = "\\ No newline at end of file\n"


def adding(path, text="text"):
    return ADD.format(path, "100644", text)


def linking(path, to):
    return ADD.format(path, "120000", to) + NO_NEWLINE


def editing(path):
    return f"--- {path}\n+++ {path}\n@@ -1 +1 @@\n-secret\n+changed\n"


ESCAPES = {
    "dot dot": adding("../outside/new"),
    "dot dot on Windows": adding("pkg\\..\\..\\outside\\new"),
    "a drive": adding("C:/outside/new"),
    "a drive on Windows": adding("C:\\outside\\new"),
    "the git directory on Windows": adding("pkg\\.git\\config"),
    "dot dot inside": adding("pkg/../../outside/new"),
    "dot dot in octal": editing('"\\056\\056/outside/secret"'),
    "absolute": editing("{outside}/secret"),
    "absolute and new": "--- /dev/null\n+++ {outside}/new\n@@ -0,0 +1 @@\n+text\n",
    "git": adding(".git/hooks/pre-commit"),
    "git in capitals": adding("pkg/.GIT/config"),
    "the receipt": adding(".gpatch/demo.receipt.json"),
    "a nul": editing('"pkg/\\000"'),
    "renamed in": "diff --git a/x b/y\nrename from ../outside/secret\nrename to y\n",
    "copied out": "diff --git a/x b/y\ncopy from README\ncopy to ../outside/new\n",
    "a linked directory": adding("out/new"),
    "a linked file": editing("leak"),
    "a link into git": adding("hooks/pre-commit"),
    "a new link": linking("new", "../outside"),
    "a new absolute link": linking("new", "{outside}"),
    "through a new link": linking("new", "pkg") + adding("new/file"),
    "two new links": linking("pkg/up", "..") + linking("new", "pkg/up/.."),
}


@pytest.mark.parametrize("kind", ESCAPES)
@pytest.mark.slow
def test_nothing_outside_the_target_is_touched(project, kind):
    target, outside = project.stock(), project.directory / "outside"
    write(project.directory, {"outside/secret": "secret\n", "target/.git/hooks/sample": ""})
    for name, to in {
        "out": "../outside",
        "leak": "../outside/secret",
        "hooks": ".git/hooks",
    }.items():
        (target / name).symlink_to(to)
    project.patch("pi").write_text(ESCAPES[kind].format(outside=outside))
    before = contents(project.directory, skip=())
    project.run("apply", "--target", target, code=65)
    assert contents(project.directory, skip=()) == before


def test_a_linked_state_directory_is_refused(project):
    target = project.stock()
    (target / ".gpatch").symlink_to(project.upstream)
    project.run("apply", "--target", target, code=65)
    assert git(project.upstream, "status", "--porcelain") == ""


def test_a_link_that_stays_inside_is_followed(project):
    target = project.stock()
    (target / "pkg").rename(target / "real")
    (target / "pkg").symlink_to("real")
    project.run("apply", "--target", target)
    assert "a + b" in (target / "real/calc.py").read_text()


def test_a_pipe_in_a_files_place_is_not_waited_on(project):
    target = project.stock()
    write(target, {"pkg/calc.py": None})
    os.mkfifo(target / "pkg/calc.py")
    assert "not a regular file" in project.run("check", "--target", target, code=74).err


@pytest.mark.parametrize("control", ["\x1b]0;x\x07", "\x9b2J", "\x08", "\rover", "\u202e", "\x0e"])
def test_control_characters_are_shown_escaped(project, control):
    project.add_fix("fix", {"README": f"text{control}\n", f"name{control}": "new\n"})
    target = project.stock()
    shown = [project.run("apply", "--dry-run", "--target", target)]
    assert "cannot be applied as it is" in shown[0].err
    write(target, {"README": f"other{control}\n", f"name{control}": "other\n"})
    shown += [project.run("check", "--target", target, *json, code=2) for json in ((), ["--json"])]
    project.patch("fix").write_text(adding(f"../{control}"))
    shown.append(project.run("check", "--target", target, code=65))
    assert not any(control[0] in each.out + each.err for each in shown)


def test_a_piped_diff_keeps_harmless_bytes(project):
    text = b"caf\xe9\r\n\x0c\n"
    project.add_fix("fix", {"README": text})
    diff = project.run("apply", "--dry-run", "--target", project.stock()).out
    git(project.upstream, "apply", input=diff.encode(errors="surrogateescape"))
    assert (project.upstream / "README").read_bytes() == text


def test_sizes_past_the_limits_are_refused(project):
    target = project.stock()
    os.truncate(target / "pkg/calc.py", (256 << 20) + 1)
    assert "256 MiB" in project.run("check", "--target", target, code=65).err
    write(target, {"pkg/calc.py": CALC})
    os.truncate(project.patch("pi"), (64 << 20) + 1)
    assert "64 MiB" in project.run("check", "--target", target, code=65).err


@pytest.mark.slow
def test_a_million_identical_lines(tmp_path, monkeypatch):
    half = b"same\n" * 500_000
    project = Project(tmp_path, {"file": half + b"odd\n" + half})
    project.add_fix("odd", {"file": ("odd", "even")})
    project.add_fix("blind", {"file": half[:5000] + b"new\n" + half[5000:] + b"even\n" + half})
    walks, fits = [], matcher.Matcher.matches
    monkeypatch.setattr(matcher.Matcher, "matches", lambda *given: walks.append(1) or fits(*given))
    target = project.stock()
    project.run("apply", "--target", target)
    assert contents(target) == contents(tmp_path / "scratch")

    write(target, {"file": b"shifted\n" + half + b"odd\n" + half})
    states = project.run("check", "--target", target, "--json", code=2).by_fix()
    assert states == {"odd": "unapplied", "blind": "drifted"}
    assert "more than one place" in project.run("check", "--target", target, code=2).out
    assert 0 < len(walks) < 100
