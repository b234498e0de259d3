"""gpatch undo, and the backups that it restores."""

import shutil
import subprocess

import pytest

from gpatch.series import operations
from support.faults import run_with_fault
from support.project import contents, git, write

CALC_PY = "pkg/calc.py"


@pytest.fixture
def tree(project):
    project.run("apply")
    return project.work()


def everything(project):
    """The series' files, and each work tree's files, commits, index and state."""
    trees = {
        tree.name: (
            git(tree, "rev-parse", "HEAD", "upstream"),
            git(tree, "ls-files", "--stage"),
            (tree / ".git/gpatch/state.json").read_bytes(),
        )
        for tree in project.root.glob("work/v*")
    }
    return contents(project.root, skip=(".git", ".gpatch", ".gitignore")), trees


def listed(project):
    return [each["command"] for each in project.run("undo", "--list", "--json").json["operations"]]


@pytest.mark.slow
def test_each_command_is_undone_in_turn(project):
    git(project.upstream, "tag", "v2")
    commands = [
        "lock",
        "apply",
        "revert label",
        "rename pi circle",
        "new zero",
        "drop plus",
        "release add v2",
        "rebase --from v1 --to v2 --no-verify",
        "retire label -r v1 --why Fixed",
        "release drop v2",
    ]
    states = []
    for command in commands:
        states.append(everything(project))
        project.run(*command.split())
    project.run("status")
    assert listed(project) == [f"gpatch {command}" for command in reversed(commands)]
    for command in reversed(commands):
        assert f"Undid 'gpatch {command}'" in project.run("undo").out
        assert everything(project) == states.pop()
    assert "nothing to undo" in project.run("undo", code=64).err


@pytest.mark.parametrize("command", ["refresh pi", "reset", "new zero"])
@pytest.mark.slow
def test_commits_staged_edits_and_files_come_back_as_they_were(project, tree, command):
    write(tree, {"README": "Committed.\n"})
    git(tree, "commit", "-qam", "Mine")
    write(tree, {"README": "Staged.\n"})
    git(tree, "add", "README")
    write(tree, {"README": "Edited.\n", "new.txt": "New.\n", "pkg/__init__.py": None})
    before = everything(project)
    project.run(*command.split())
    project.run("undo")
    assert everything(project) == before


def test_unmerged_paths_come_back(project, tree):
    write(tree, {CALC_PY: ("math.pi", "3")})
    git(tree, "stash")
    write(tree, {CALC_PY: ("math.pi", "4")})
    git(tree, "commit", "-qam", "Four")
    subprocess.run(["git", "stash", "pop"], cwd=tree, capture_output=True)
    before = everything(project)
    backup = project.run("reset", "--json").json["backup"]
    assert "<<<<<<<" in git(tree, "show", f"{backup}:{CALC_PY}")
    assert not git(tree, "status", "--porcelain")
    project.run("undo")
    assert everything(project) == before
    assert git(tree, "status", "--porcelain") == f"UU {CALC_PY}\n"


def test_a_rebase_is_undone_step_by_step(project):
    project.add_release("v2", {CALC_PY: ("math.e", "2.7")})
    project.run("rebase", "--from", "v1", "--to", "v2", "--no-verify", code=2)
    resolved = git(project.work("v2"), "show", f"HEAD:{CALC_PY}").replace("2.7", "3.1")
    write(project.work("v2"), {CALC_PY: resolved})
    in_progress = everything(project)
    for ending in ("--abort", "--continue"):
        project.run("rebase", ending)
        project.run("undo")
        assert everything(project) == in_progress
    assert "gpatch rebase --abort" in project.run("undo", code=2).err
    assert everything(project) == in_progress


def test_a_rebase_that_stopped_at_a_conflict_is_undone(project):
    project.add_release("v2", {CALC_PY: ("math.e", "2.7")})
    before = everything(project)
    project.run("rebase", "--from", "v1", "--to", "v2", "--no-verify", code=2)
    project.run("undo")
    assert everything(project) == before


@pytest.mark.parametrize("edit", ["series", "file", "commit"])
def test_later_edits_are_never_lost(project, tree, edit):
    project.run("drop", "pi")
    if edit == "series":
        project.append({"profile": {"mine": ["plus"]}})
    else:
        write(tree, {"README": "Mine.\n"})
    if edit == "commit":
        git(tree, "commit", "-qam", "Mine")
    before = everything(project)
    said = project.run("undo", code=2).err
    assert "has changed since 'gpatch drop pi'" in said
    assert everything(project) == before
    if edit != "series":
        subprocess.run(said.split("hint: ")[1].split("'")[1], shell=True, check=True)
        project.run("undo")
        assert "math.pi" in (tree / CALC_PY).read_text()
        assert "+Mine." in git(tree, "log", "--all", "-p", "-m")


def test_drop_names_its_copy_of_a_patch_that_was_edited_by_hand(project):
    write(project.root, {project.patch("pi"): ("math.pi", "math.pi  # by hand")})
    text = project.patch("pi").read_bytes()
    said = project.run("drop", "pi").err
    assert "work/.gpatch/undo/1/files/patches" in said
    assert (project.root / "work/.gpatch/undo/1/files/patches/v1/pi.patch").read_bytes() == text


def test_the_log_is_hidden_from_git_and_holds_no_password(project):
    git(project.root, "init", "-q")
    git(project.root, "add", ".")
    project.run("retire", "pi", "--why", "See https://me:secret@example.invalid/1")
    assert "work" not in git(project.root, "status", "--porcelain", "-uall")
    assert listed(project) == ["gpatch retire pi --why URL"]


def test_commands_that_change_nothing_are_not_listed(project, tree):
    for command in ("apply", "reset", "refresh --check", "check", "drop nothing"):
        project.run(*command.split(), code=None)
    assert listed(project) == ["gpatch apply"]


def test_only_the_newest_operations_are_kept(project, monkeypatch):
    monkeypatch.setattr(operations, "KEPT_OPERATIONS", 2)
    for pair in ("pi a", "a b", "b c"):
        project.run("rename", *pair.split())
    assert listed(project) == ["gpatch rename b c", "gpatch rename a b"]


@pytest.mark.parametrize("fault", ["sigkill", "full-disk"])
@pytest.mark.slow
def test_a_command_that_fails_at_any_write_can_be_undone(project, tmp_path, fault):
    before = everything(project)
    pristine = shutil.copytree(project.root, tmp_path / "pristine")
    step = 1
    while run_with_fault(fault, step, "drop", "pi", cwd=project.root, inside=project.root):
        assert project.run("undo", code=None).code in (0, 64)
        assert everything(project) == before, step
        shutil.rmtree(project.root)
        shutil.copytree(pristine, project.root)
        step += 1
    assert step > 15


def test_a_command_that_covers_several_series_is_undone_in_each(project, tmp_path):
    top = tmp_path / "app"
    copies = [shutil.copytree(project.root, top / "patched" / name) for name in ("a", "b")]
    before = contents(project.root)
    project.run("refresh", "--renumber", cwd=top)
    for copy in copies:
        assert contents(copy) != before
        project.run("undo", cwd=copy)
        assert contents(copy) == before
