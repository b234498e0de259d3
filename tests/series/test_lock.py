"""series.lock under git's merges."""

import pytest

from support.project import git, write
from support.proving import PYTHON, add_pi, standing, with_a_tested_fix


@pytest.fixture
def shared(tmp_path):
    project = with_a_tested_fix(tmp_path)
    add_pi(project)
    git(project.root, "init", "-q")
    return project


def commit(project, *arguments):
    if arguments:
        project.run(*arguments)
    git(project.root, "add", "-A")
    git(project.root, "commit", "-qm", "Work")


def prove_on_two_branches(project):
    commit(project)
    git(project.root, "branch", "other")
    commit(project, "verify", "plus", *PYTHON)
    git(project.root, "checkout", "-q", "other")
    commit(project, "verify", "pi", *PYTHON)


def test_proofs_of_different_fixes_merge_in_git(shared):
    shared.run("lock")
    prove_on_two_branches(shared)
    git(shared.root, "merge", "main", "-m", "Merge")
    assert [standing(shared, name) for name in ("plus", "pi")] == ["proven", "proven"]


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_conflict_markers_are_resolved(shared, style):
    shared.run("refresh")
    write(shared.root, {"series.lock": None})
    prove_on_two_branches(shared)
    with pytest.raises(AssertionError):
        git(shared.root, "-c", f"merge.conflictStyle={style}", "merge", "main")
    lock = shared.root / "series.lock"
    assert "<<<<<<<" in lock.read_text()
    assert "gpatch refresh" in shared.run("status").err
    shared.run("refresh")
    assert "<<<<<<<" not in lock.read_text()
    assert [standing(shared, name) for name in ("plus", "pi")] == ["proven", "proven"]


def test_of_two_pins_the_one_for_the_release_s_revision_wins(project):
    project.run("lock")
    head, _, pin = (project.root / "series.lock").read_text().partition("[pin.v1.lib]\n")
    pin = pin.partition("\n\n")[0] + "\n"
    other = f'commit = "{"1" * 40}"\nrevision = "v0"\n'
    text = f"{head}[pin.v1.lib]\n<<<<<<< HEAD\n{other}=======\n{pin}>>>>>>> other\n"
    write(project.root, {"series.lock": text})
    assert "warning" not in project.run("apply").err
    write(project.root, {"series.lock": text.replace('"v0"', '"v1"')})
    assert "gpatch lock --update -r v1" in project.run("status").err


def test_a_damaged_lock_does_not_block_a_target(project):
    write(project.root, {"series.lock": "not = [toml"})
    project.run("apply", "--target", project.stock())
