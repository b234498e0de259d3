"""No reason, dropped release, regrouping of hunks or git merge hides what a release lacks."""

import subprocess

import pytest

from support.gaps import (
    HALF,
    PI,
    PLUS,
    assert_refused,
    assert_warned,
    commit,
    gaps,
    in_git,
    new,
    port,
    shipping,
    upgrade,
)
from support.hints import shell, suggested
from support.project import CALC, Project, git, write


@pytest.fixture
def team(tmp_path):
    return in_git(tmp_path)


def upstream_takes_plus(team):
    team.add_release("v4", PLUS)
    port(team, to="v4")
    assert not team.patch("plus", "v4").exists()


def shipped(team, release):
    target = team.stock(release, "shipped")
    assert "warning" not in team.run("apply", "-r", release, "--target", target).err
    return (target / "pkg/calc.py").read_text()


@pytest.mark.parametrize("how", ["edit", "copied reason"])
def test_a_fix_that_upstream_has_is_behind_once_it_gains_a_hunk(team, how):
    upstream_takes_plus(team)
    release = "v4"
    if how == "copied reason":
        git(team.upstream, "tag", release := "v5")
        team.run("release", "add", release)
    assert not gaps(team)
    write(team.work(), PI)
    team.run("refresh", "plus", "-r", "v1")
    assert ("plus", release, "behind") in gaps(team)
    team.run("refresh", "--propagate", "-r", "v1")
    assert shipped(team, release) == CALC.replace("a - b", "a + b").replace("math.e", "math.pi")


def test_the_reason_that_a_person_gave_stands_after_an_edit(team):
    upstream_takes_plus(team)
    team.run("retire", "plus", "-r", "v4", "--why", "Nothing calls it")
    write(team.work(), PI)
    team.run("refresh", "plus", "-r", "v1")
    assert not gaps(team)


@pytest.mark.parametrize("has_all", [True, False])
def test_a_part_that_upstream_has_falls_behind_only_when_edited(team, has_all):
    write(team.work(), {"README": "Edited.\n"})
    team.run("refresh", "plus", "-r", "v1")
    team.add_release("v4", (PLUS if has_all else {}) | {"README": "Edited.\n"})
    port(team, to="v4")
    if not has_all:
        team.run("rebase", "--accept", "plus")
    team.run("split", "plus", "--into", "readme", "--path", "README")
    assert not gaps(team)
    write(team.work(), PI)
    team.run("refresh", "readme", "-r", "v1")
    assert gaps(team) == {("readme", "v4", "behind")}


def test_a_squash_on_another_branch_does_not_pass_for_what_upstream_has(team):
    new(team, "pi", PI)
    commit(team)
    git(team.root, "checkout", "-qb", "other")
    team.add_release("v4", PLUS)
    port(team, "plus", to="v4")
    commit(team)
    git(team.root, "checkout", "-q", "main")
    team.run("squash", "pi", "--into", "plus")
    commit(team)
    subprocess.run(["git", "merge", "other"], cwd=team.root, capture_output=True)
    team.run("refresh")
    assert gaps(team) == {("plus", "v4", "behind")}


def import_half(tmp_path, more=""):
    project = Project(tmp_path)
    write(tmp_path, {"half.patch": more + HALF})
    project.run("import", tmp_path / "half.patch", "--reject", code=2)
    (project.work() / "half.rej").unlink()
    return project


def test_hunks_that_import_left_out_are_a_gap_where_upstream_has_the_rest(tmp_path):
    team = import_half(tmp_path)
    team.add_release("v2", PLUS)
    port(team)
    assert_refused(team, "v2", "half")
    write(team.work(), PI)
    team.run("refresh", "half", "-r", "v1", "--propagate")
    assert "math.pi" in shipped(team, "v2")


def test_a_split_leaves_the_part_incomplete_whose_file_lacks_hunks(tmp_path):
    team = import_half(tmp_path, "--- a/README\n+++ b/README\n@@ -1 +1 @@\n-A package.\n+Ours.\n")
    team.run("split", "half", "--by-file")
    assert gaps(team) == {("half-calc", "v1", "partial-patch")}


def test_a_merge_does_not_make_a_finished_patch_incomplete_again(tmp_path):
    team = import_half(tmp_path)
    git(team.root, "init", "-q")
    commit(team)
    git(team.root, "checkout", "-qb", "other")
    team.add_release("v2", {"README": "Two.\n"})
    port(team)
    commit(team)
    git(team.root, "checkout", "-q", "main")
    write(team.work(), PI)
    team.run("refresh", "half")
    commit(team)
    subprocess.run(["git", "merge", "other"], cwd=team.root, capture_output=True)
    assert team.run("refresh").err.count("series.lock has conflict markers") == 1
    assert gaps(team) == {("half", "v2", "partial-patch"), ("half", "v2", "behind")}


def test_dropping_a_release_hides_no_gap_of_another(team):
    upgrade(team)
    write(team.work(), PI)
    team.run("refresh", "plus", "-r", "v1")
    new(team, "readme", {"README": "Ours.\n"})
    assert "v2 is behind" in team.run("release", "drop", "v1").err
    assert gaps(team) == {("plus", "v2", "needs-review"), ("readme", "v2", "unported")}
    assert_warned(team, "v2", "readme")
    shell(suggested(team.run("status"), "drop"), team.root)
    team.run("rebase", "--accept", "plus")
    assert not gaps(team)


def test_an_edit_that_another_fix_has_made_needs_review(team):
    team.run("drop", "plus")
    team.run("release", "add", "v2")
    new(team, "pi", PI, "v2")
    new(team, "plus", PLUS)
    port(team)
    write(team.work(), PI)
    assert "already in pi" in team.run("refresh", "plus", "-r", "v1", "--propagate").out
    assert gaps(team) == {("plus", "v2", "needs-review")}


def test_a_fix_that_waits_to_be_picked_is_named(team):
    write(team.upstream, {"pkg/calc.py": ("a - b", "b + a")})
    git(team.upstream, "commit", "-qam", "Add")
    git(team.upstream, "tag", "theirs")
    team.run("pick", "theirs", "--name", "add", code=2)
    assert_warned(team, "v1", "add")
    team.run("rebase", "--abort")
    assert not gaps(team)


@pytest.mark.parametrize("is_propagated_first", [True, False])
def test_an_edit_reaches_the_release_that_another_branch_ported_to(team, is_propagated_first):
    for release in ("v2", "v3"):
        team.run("release", "add", release)
    commit(team)
    git(team.root, "checkout", "-qb", "other")
    port(team, to="v3")
    commit(team)
    git(team.root, "checkout", "-q", "main")
    port(team)
    write(team.work("v2"), PI)
    team.run("refresh", "plus", "-r", "v2", *["--propagate"] * is_propagated_first)
    commit(team)
    subprocess.run(["git", "merge", "other"], cwd=team.root, capture_output=True)
    team.run("refresh")
    assert ("plus", "v3", "behind") in gaps(team)
    team.run("refresh", "--propagate")
    assert "math.pi" in shipped(team, "v3")


def test_a_fix_stays_unported_when_only_a_later_release_is_left_to_have_it(team):
    upgrade(team)
    team.run("release", "add", "v3")
    port(team, to="v3")
    new(team, "pi", PI)
    port(team, "pi", to="v3")
    team.run("release", "drop", "v1")
    assert gaps(team) == {("pi", "v2", "unported")}
    shell(suggested(team.run(*shipping(team, "v2")[2]), "rebase"), team.root)
    assert not gaps(team)


def test_the_edit_of_a_dropped_release_is_still_lacking_where_upstream_has_the_rest(team):
    upgrade(team)
    write(team.work(), PI)
    team.run("refresh", "plus", "-r", "v1")
    team.run("release", "drop", "v1")
    team.add_release("v4", PLUS)
    team.run("rebase", "--from", "v2", "--to", "v4", "--no-verify")
    assert ("plus", "v4", "needs-review") in gaps(team)


def test_naming_a_fix_warns_of_one_that_it_requires_and_that_has_no_patch(team):
    new(team, "top", {"pkg/__init__.py": "TOP = 1\n"})
    write(team.root, {"series.toml": ('name = "top"', 'name = "top"\nrequires = ["plus"]')})
    upstream_takes_plus(team)
    write(team.work(), PI)
    team.run("refresh", "plus", "-r", "v1")
    assert "v4 is behind" in team.run(*shipping(team, "v4")[2], "top").err


def test_a_squash_into_a_retired_fix_hides_no_incomplete_one(tmp_path):
    team = import_half(tmp_path)
    new(team, "readme", {"README": "Ours.\n"})
    team.add_release("v2", PLUS)
    team.run("retire", "readme", "-r", "v2", "--why", "It has its own")
    port(team)
    assert "a squash would hide" in team.run("squash", "half", "--into", "readme", code=64).err
