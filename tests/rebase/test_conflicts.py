"""A conflict in git's index, the ways to go on from it, and the review of guesses."""

import pytest

from gpatch.rebase.unresolved import files_in_conflict
from gpatch.series.find import find_series
from gpatch.series.lock import read_lock
from gpatch.worktree.repository import Repository
from gpatch.worktree.state import read_state
from support.project import Project, git, write

REBASE = ("rebase", "--from", "v1", "--to", "v2", "--no-verify")
A, B = "pkg/a.py", "pkg/b.py"
FILES = {
    A: "def f():\n    return 1\n",
    B: "def g():\n    x = 1\n    y = 1\n    return x + y\n",
    "pkg/c.py": "C = 1\n",
    "pkg/d.py": "D = 1\n",
}
NEAR = {B: ("x = 1", "x = 5")}  # upstream's edit beside the fix's
SAME = {A: ("return 1", "return 2")}  # and of the same line


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, FILES)
    edits = {A: ("return 1", "return 3"), B: ("y = 1", "y = 7")}
    project.add_fix("big", edits | {"pkg/c.py": "C = 2\n", "pkg/d.py": "D = 2\n"})
    return project


def guesses(project, release="v2"):
    reviews = read_lock(find_series(str(project.root))).reviews.get(release, {})
    return {fix: list(review.guesses) for fix, review in reviews.items()}


def in_conflict(project):
    return files_in_conflict(project.work("v2"), read_state(project.work("v2")))


def test_a_guess_needs_review_until_it_is_accepted_in_each_release_that_inherits_it(project):
    project.add_release("v2", NEAR)
    result = project.run(*REBASE)
    assert "4 files: 3 exact, 1 resolved; needs review: neighbours" in result.out
    assert "gpatch rebase --accept big --to v2" in result.err
    assert guesses(project) == {"big": ["pkg/b.py:3: neighbours"]}
    project.add_release("v3", {})
    project.run("rebase", "--from", "v2", "--to", "v3", "--no-verify")
    project.run("rebase", "--accept", "big", "--to", "v2")
    assert guesses(project) == {}
    assert guesses(project, "v3") == {"big": ["pkg/b.py:3: neighbours, in v2"]}


def test_strict_gives_a_conflict_in_place_of_a_guess(project):
    project.add_release("v2", NEAR)
    row = project.run(*REBASE, "--strict", "--json", code=2).json["fixes"][0]
    assert (row["files"][B], row["guesses"]) == ("conflict", [])


def test_a_conflict_is_unmerged_and_the_guesses_beside_it_are_kept(project):
    project.add_release("v2", NEAR | SAME)
    shown = project.run(*REBASE, code=2).out
    assert "4 files: 2 exact, 1 resolved, 1 in conflict" in shown
    assert "pkg/b.py:3: placed by the rule neighbours" in shown
    work = project.work("v2")
    assert [git(work, "show", f":{stage}:{A}")[-2] for stage in (1, 2, 3)] == ["1", "2", "3"]
    assert git(work, "status", "--short").splitlines()[:2] == [f"UU {A}", f"M  {B}"]
    write(work, {A: ("def f", "\n\ndef f"), B: ("def g", "\ndef g")})
    assert in_conflict(project) == {A: [4]}
    git(work, "checkout", "--theirs", A)
    assert in_conflict(project) == {}
    assert "not remembered" in project.run("rebase", "--continue").err
    assert not (project.root / "resolutions").exists()
    assert guesses(project) == {"big": ["pkg/b.py:4: neighbours"]}


def test_continue_warns_of_a_file_that_the_fix_no_longer_changes(project):
    project.add_release("v2", SAME)
    project.run(*REBASE, code=2)
    git(project.work("v2"), "checkout", "--ours", A)
    assert f"big no longer changes {A}" in project.run("rebase", "--continue").err


def test_a_conflict_without_markers_needs_a_decision_of_its_own(project):
    project.add_release("v2", SAME | {"pkg/d.py": None})
    project.run(*REBASE, code=2)
    git(project.work("v2"), "checkout", "--theirs", A)
    assert in_conflict(project) == {"pkg/d.py": []}
    assert "add -- pkg/d.py" in project.run("rebase", "--continue", code=2).err
    git(project.work("v2"), "add", "--", "pkg/d.py")
    project.run("rebase", "--continue")


def test_skip_leaves_out_the_fix_and_those_that_need_it(project):
    project.add_fix("more", {A: ("return 3", "return 4")})
    project.add_fix("other", {"pkg/e.py": "E = 1\n"})
    project.add_release("v2", SAME)
    project.run(*REBASE, code=2)
    said = project.run("rebase", "--skip").err
    assert "skipped big, more" in said
    assert "big has no patch for v2" in said
    assert [path.stem for path in project.patch("other", "v2").parent.iterdir()] == ["other"]
    assert not git(project.work("v2"), "status", "--porcelain")


def test_a_release_rebased_onto_itself_has_distinct_labels_and_cannot_skip(project):
    project.run("apply")
    write(project.upstream, SAME)
    git(project.upstream, "commit", "-qam", "Move the tag")
    git(project.upstream, "tag", "-f", "v1")
    project.run("rebase", "--from", "v1", "--to", "v1", code=2)
    text = (project.work() / A).read_text()
    assert "<<<<<<< v1 (new)" in text
    assert "||||||| v1 (old)" in text
    project.run("rebase", "--skip", code=64)


@pytest.mark.parametrize("step", ["--hard", "--soft", "--index-info"])
@pytest.mark.slow
def test_an_interrupted_conflict_is_written_again_by_continue(project, monkeypatch, step):
    project.add_release("v2", SAME)
    run = Repository.run

    def interrupted(repository, *args, **options):
        state = read_state(project.work("v2"))
        if step in args and state and state.rebase:
            raise KeyboardInterrupt
        return run(repository, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Repository, "run", interrupted)
        project.run(*REBASE, code=130)
    project.run("rebase", "--continue", code=2)
    assert in_conflict(project) == {A: [2]}


def test_a_change_that_only_another_fix_has_is_not_called_upstreamed(project):
    project.add_release("v2", {})
    project.run(*REBASE)
    project.write_patch("big", {A: ("return 1", "return 3")})
    project.add_fix("half", {B: ("y = 1", "y = 7")})
    result = project.run(*REBASE, "--json", code=2)
    assert result.by_fix("held_by") == {"half": ["big"]}
    assert "not_needed" not in project.toml.read_text()
    assert "gpatch rebase big half --from v1 --to v2" in result.err
    project.run(*REBASE, "big", "half")
    assert "y = 7" in project.patch("half", "v2").read_text()


def test_a_work_tree_from_before_a_fix_touched_an_additional_upstream(project, tmp_path):
    other = Project(tmp_path / "other", {"extra/__init__.py": "ONE = 1\nTWO = 2\n"}).upstream
    project.add_release("v2", {})
    project.append({"upstream": {"other": {"git": str(other), "packages": ["extra"]}}})
    project.toml.write_text(project.toml.read_text().replace("\nlib = ", '\nother = "v1"\nlib = '))
    project.run(*REBASE)
    project.run("new", "two", "-r", "v1", "--upstream", "other")
    write(project.work(), {"extra/__init__.py": ("2", "3")})
    project.run("refresh", "-r", "v1")
    assert project.run(*REBASE, "--json").by_fix("method") == {"two": "exact"}
    assert (project.work("v2") / "extra/__init__.py").read_text() == "ONE = 1\nTWO = 3\n"
