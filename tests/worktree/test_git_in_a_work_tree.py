"""Whatever people do with git in a work tree, refresh merges it or stops, and loses nothing."""

import shlex
import shutil
import subprocess

import pytest

from gpatch.worktree import refresh as refresh_module
from support.project import contents, git, write

pytestmark = pytest.mark.slow

CALC_PY = "pkg/calc.py"


@pytest.fixture
def tree(project):
    project.run("refresh")
    project.run("apply")
    return project.work()


@pytest.fixture
def two_releases(project, tree):
    project.add_release("v2", {"README": "Two.\n"})
    project.run("rebase", "--from", "v1", "--to", "v2", "--no-verify")
    return project


def series_files(project):
    return contents(project.root, skip=["work"])


def refused(project, *arguments, code):
    before = contents(project.root)
    said = project.run(*arguments, code=code).err
    assert contents(project.root) == before
    return said


def run_hinted(project, said):
    """Run the quoted commands of the first hint."""
    for command in said.split("hint: ")[1].split("'")[1::2]:
        project.run(*shlex.split(command)[1:])


def rebase_with(tree, script):
    editor = f"sequence.editor=sed -i.bak '{script}'"
    git(tree, "-c", "core.editor=true", "-c", editor, "rebase", "-i", "upstream")


def fully_patched(project, release):
    target = project.stock(release, name=f"target-{len(list(project.directory.iterdir()))}")
    project.run("apply", "-r", release, "--target", target)
    return contents(target)


@pytest.mark.parametrize("how", ["branch", "amended", "reworded", "cherry-picked"])
def test_older_commits_do_not_undo_a_later_change(project, tree, how):
    git(tree, "switch", "-qc", "old")
    write(tree, {"README": "Mine.\n"})
    options = {"amended": ["--amend", "--no-edit"], "reworded": ["--amend", "-m", "Use pi"]}
    git(tree, "commit", "-qa", *options.get(how, ["-m", "Mine"]))
    git(tree, "switch", "-q", "main")
    write(project.root, {project.patch("pi"): ("math.pi", "math.tau")})
    write(project.root, {"series.toml": ("Add, do not subtract", "Add")})
    write(tree, {CALC_PY: ("a + b", "b + a")})
    project.run("refresh")
    if how == "cherry-picked":
        git(tree, "reset", "--hard", "HEAD~1")
        git(tree, "cherry-pick", "old~1", "old")
    else:
        git(tree, "switch", "-q", "old")
    project.run("refresh")
    assert project.config["fix"][0]["summary"] == "Add"
    files = fully_patched(project, "v1")
    assert files == contents(tree)
    assert b"b + a" in files[CALC_PY][0]
    assert b"math.tau" in files[CALC_PY][0]
    assert files["README"][0] == b"Mine.\n"


@pytest.mark.parametrize("command", ["drop pi", "rename pi circle", "move pi --before plus"])
def test_an_older_branch_does_not_take_back_an_edit_to_the_series(project, tree, command):
    git(tree, "branch", "old")
    project.run(*command.split())
    before, files = series_files(project), contents(tree)
    git(tree, "switch", "-q", "old")
    project.run("refresh")
    assert series_files(project) == before
    assert contents(tree) == files


def test_a_commit_from_a_build_that_is_not_known_is_refused(project, tree):
    git(tree, "branch", "old")
    write(tree, {CALC_PY: ("math.pi", "3")})
    project.run("refresh")
    shutil.rmtree(tree / ".git/gpatch/builds")
    git(tree, "switch", "-q", "old")
    assert "built from a patch of pi" in refused(project, "refresh", code=2)


def test_a_commit_that_the_patches_have_is_not_a_new_fix(project, tree):
    project.run("revert", "pi")
    write(tree, {CALC_PY: ("math.e", "math.pi")})
    git(tree, "commit", "-qam", "Again")
    before = series_files(project)
    assert "'Again' is not a new fix" in project.run("refresh").err
    assert series_files(project) == before


def test_unmerged_paths_and_markers_are_refused(project, tree):
    write(tree, {CALC_PY: ("math.pi", "3")})
    git(tree, "stash")
    project.write_patch("pi", {CALC_PY: ("math.e", "4")})
    project.run("apply")
    subprocess.run(["git", "stash", "pop"], cwd=tree, capture_output=True)
    assert f"unmerged paths: {CALC_PY}" in refused(project, "refresh", code=2)
    git(tree, "add", ".")
    assert f"{CALC_PY}:16: there is a conflict marker" in refused(project, "refresh", code=2)


def test_markers_that_a_patch_has_already_are_data(project):
    project.add_fix("data", {"conflict.txt": "<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n"})
    project.run("apply")
    write(project.work(), {"conflict.txt": ("1", "one")})
    project.run("refresh")
    assert "+one" in project.patch("data").read_text()


def test_an_edit_that_is_only_staged_is_unexported_and_gets_a_backup(project, tree):
    write(tree, {"README": "Staged.\n"})
    git(tree, "add", "README")
    write(tree, {"README": "A package.\n"})
    refused(project, "revert", "pi", code=2)
    assert "kept in the backup refs/gpatch/backup/1^2" in project.run("refresh").err
    assert git(tree, "show", "refs/gpatch/backup/1^2:README") == "Staged.\n"


@pytest.mark.parametrize("mine", ["local", "local/mine", "local/added"])
def test_an_excluded_file_gets_a_backup_before_a_fix_replaces_it(project, tree, mine):
    write(tree, {".git/info/exclude": "local\n", mine: "Mine.\n"})
    project.add_fix("local", {"local" if mine == "local/mine" else "local/added": "Theirs.\n"})
    assert "refs/gpatch/backup/1" in project.run("apply").err
    assert git(tree, "show", f"refs/gpatch/backup/1:{mine}") == "Mine.\n"
    project.run("check")
    project.run("undo")
    assert (tree / mine).read_text() == "Mine.\n"


def test_release_drop_keeps_a_tree_that_has_an_excluded_file(project, tree):
    project.add_release("v2", {})
    write(tree, {".git/info/exclude": "local\n", "local": "Mine.\n"})
    assert "kept work/v1" in project.run("release", "drop", "v1").err
    assert (tree / "local").exists()


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_file_that_is_saved_during_refresh_stays_or_gets_a_backup(
    project, tree, monkeypatch, is_rewritten
):
    def save_then_export(*arguments, **options):
        write(tree, {CALC_PY: ("import math", "import math  # late")})
        return export(*arguments, **options)

    export = refresh_module.export
    monkeypatch.setattr(refresh_module, "export", save_then_export)
    write(tree, {CALC_PY: ("a + b", "b + a")})
    if is_rewritten:
        write(project.root, {project.patch("pi"): ("math.pi", "math.tau")})
    said = project.run("refresh").err
    if is_rewritten:
        assert "math.tau" in (tree / CALC_PY).read_text()
        assert "# late" in git(tree, "show", f"{said.split('backup ')[1].split()[0]}:{CALC_PY}")
    else:
        assert "+import math  # late" in git(tree, "diff")


def test_an_oversized_file_is_refused_unread(project, tree):
    with (tree / "core").open("wb") as file:
        file.truncate(5 << 30)
    assert "larger than the limit" in project.run("refresh", code=65).err
    (tree / "core").unlink()


def test_a_note_after_the_diff_survives_an_edit(project, tree):
    project.patch("pi").write_text(project.patch("pi").read_text() + "\nKeep until 2.0.\n")
    write(tree, {CALC_PY: ("math.pi", "3")})
    project.run("refresh")
    assert project.patch("pi").read_text().endswith("\nKeep until 2.0.\n")


@pytest.mark.parametrize(
    ("unapplied", "script", "command"),
    [
        (None, "2s/pick/fixup/", "gpatch squash label --into plus"),
        ("label", "2s/pick/fixup/", "gpatch squash pi --into plus"),
        ("label", "1{h;d};2{G;s/\\npick/\\nfixup/}", "gpatch squash plus --into pi"),
    ],
)
def test_a_squash_with_git_names_the_command_for_every_release(
    two_releases, tree, unapplied, script, command
):
    project = two_releases
    before = {release: fully_patched(project, release) for release in ("v1", "v2")}
    if unapplied:
        project.run("revert", unapplied, "-r", "v1")
    rebase_with(tree, script)
    said = refused(project, "refresh", code=64)
    assert command in said
    assert "v2 would lose them" in refused(project, "drop", command.split()[2], code=64)
    run_hinted(project, said)
    project.run("refresh")
    assert len(project.config["fix"]) == 2
    assert {release: fully_patched(project, release) for release in before} == before


def test_a_squash_of_neighbouring_insertions_does_not_double_them(project):
    for name, after in (("one", "import math\n"), ("two", "import one\n")):
        project.add_fix(name, {CALC_PY: (after, f"{after}import {name}\n")})
    project.run("apply")
    rebase_with(project.work(), "5s/pick/fixup/")
    assert "gpatch drop two" in refused(project, "refresh", code=64)
    project.run("drop", "two")
    project.run("refresh")
    assert b"import math\nimport one\nimport two\n\n" in fully_patched(project, "v1")[CALC_PY][0]


@pytest.fixture
def split_with_git(project):
    project.add_fix("big", {"README": "Big.\n", "pkg/__init__.py": "BIG = 1\n"})
    project.run("apply")
    git(project.work(), "reset", "-q", "HEAD^")
    git(project.work(), "commit", "-qm", "Part a", "README")
    git(project.work(), "commit", "-qm", "Part b", "pkg")
    return project


def test_a_split_with_git_keeps_its_parts(split_with_git):
    project = split_with_git
    assert "gpatch drop big" in refused(project, "refresh", code=64)
    project.run("drop", "big")
    project.run("refresh")
    assert "+Big." in project.patch("part-a").read_text()
    assert "+BIG = 1" in project.patch("part-b").read_text()


def test_a_split_with_git_names_the_command_for_every_release(split_with_git):
    project = split_with_git
    project.add_release("v2", {})
    shutil.copytree(project.patch("big").parent, project.patch("big", "v2").parent)
    before = fully_patched(project, "v2")
    refused(project, "drop", "big", code=64)
    run_hinted(project, refused(project, "refresh", code=64))
    assert "+Big." in project.patch("part-a", "v2").read_text()
    assert fully_patched(project, "v2") == fully_patched(project, "v1") == before


def test_a_fix_can_be_uncommitted_edited_and_refreshed(project, tree):
    project.add_fix("big", {"README": "Big.\n", "pkg/__init__.py": "A = 1\nB = 2\nC = 3\n"})
    project.run("apply")
    git(tree, "reset", "-q", "HEAD^")
    write(tree, {"README": "A package.\n", "pkg/__init__.py": ("C = 3", "C = 4")})
    files = contents(tree)
    run_hinted(project, refused(project, "refresh", code=64))
    assert fully_patched(project, "v1") == files


def test_commits_are_reordered_around_an_unapplied_fix(two_releases, tree):
    project = two_releases
    before = {release: fully_patched(project, release) for release in ("v1", "v2")}
    project.run("revert", "label", "-r", "v1")
    rebase_with(tree, "1{h;d};2G")
    project.run("refresh")
    assert [fix["name"] for fix in project.config["fix"]] == ["pi", "label", "plus"]
    assert {release: fully_patched(project, release) for release in before} == before


@pytest.mark.parametrize(
    ("commits", "order"),
    [
        ("plus new label pi", "plus new label again pi"),
        ("plus pi label new", "plus pi label again new"),
    ],
)
def test_an_unapplied_fix_stays_behind_the_fix_that_it_requires(project, tree, commits, order):
    project.add_fix("again", {CALC_PY: ('"total"', '"all"')}, requires=["label"], optional=True)
    project.run("move", "again", "--after", "label")
    write(tree, {"README": "New.\n"})
    git(tree, "commit", "-qam", "New")
    listed = git(tree, "rev-list", "--reverse", "upstream..").split()
    ids = dict(zip(["plus", "label", "pi", "new"], listed, strict=True))
    git(tree, "reset", "--hard", "upstream")
    git(tree, "cherry-pick", *(ids[name] for name in commits.split()))
    project.run("refresh")
    assert [fix["name"] for fix in project.config["fix"]] == order.split()


@pytest.mark.parametrize("command", ["refresh", "reset", "new zero", "drop plus"])
def test_a_tree_follows_a_pull_that_adds_fixes(project, tree, command):
    project.run("revert", "label")
    project.add_fix("pulled", {"README": "Pulled.\n"})
    project.add_fix("extra", {"extra.txt": "Optional.\n"}, optional=True)
    project.run(*command.split())
    assert (tree / "README").read_text() == "Pulled.\n"
    assert not (tree / "extra.txt").exists()
    assert '"sum"' in (tree / CALC_PY).read_text()


@pytest.mark.parametrize("command", ["refresh", "apply", "edit"])
def test_a_tree_follows_a_pull_that_moves_the_base(project, command):
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "line-v1"')})
    project.run("refresh")
    project.run("apply")
    clone = project.directory / "clone"
    shutil.copytree(project.root, clone, ignore=shutil.ignore_patterns("work"))
    for text in ("# the base\n", "# the tip\n"):
        write(project.upstream, {CALC_PY: ("def area", f"{text}def area")})
        git(project.upstream, "commit", "-qam", "Move on")
        if "base" in text:
            project.run("rebase", "--from", "v1", "--to", "v1", "--no-verify", cwd=clone)
    shutil.copytree(clone, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("work"))
    pulled = series_files(project)
    if command == "edit":
        write(project.work(), {CALC_PY: ("a + b", "b + a")})
        project.run("refresh")
        assert "b + a" in project.patch("plus").read_text()
        bases = pulled["series.lock"][0].partition(b"# Fix")[0]
        assert b"[base.v1.lib]" in bases
        assert (project.root / "series.lock").read_bytes().startswith(bases)
    else:
        project.run(command)
        assert series_files(project) == pulled
    assert "\n# the base\ndef area" in (project.work() / CALC_PY).read_text()
    project.run("check")
