"""A release has every fix whole, or no command ships it in silence."""

import subprocess
import sys

import pytest

from support.gaps import (
    HALF,
    PI,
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
from support.project import CALC, Project, contents, git, write


@pytest.fixture
def team(tmp_path):
    return in_git(tmp_path)


@pytest.mark.slow
def test_a_release_that_was_added_later_is_refused_until_each_fix_is_ported_or_retired(team):
    new(team, "pi", PI)
    team.run("release", "add", "v2")
    port(team, "plus")
    assert_refused(team, "v2", "pi")
    assert "pi has no patch for v2" in team.run("apply", "-r", "v2").err  # the work tree opens
    team.run("refresh", "-r", "v2")
    team.run("refresh", "--check", code=65)
    for command in shipping(team, "v2"):
        assert "warning" not in team.run(*command, "--without", "pi").err
    refusal = team.run(*shipping(team, "v2")[2], code=65)
    for remedy in ("retire", "rebase"):
        shell(suggested(refusal, remedy), team.root)
        assert not gaps(team)
        team.run("undo")


@pytest.mark.slow
def test_a_bundle_without_a_fix_refuses_to_add_it(team):
    new(team, "pi", PI)
    team.run("release", "add", "v2")
    port(team, "plus")
    team.run("bundle", "-r", "v2", "--without", "pi", "-o", "../fixes.pyz")
    bundle = [sys.executable, team.directory / "fixes.pyz", "--target", team.stock("v2")]
    assert subprocess.run([*bundle, "--with", "pi"], capture_output=True).returncode == 65
    assert subprocess.run(bundle, capture_output=True).returncode == 0


def test_a_fix_from_another_branch_is_wanted_in_the_new_release(team):
    git(team.root, "switch", "-qc", "fix")
    new(team, "pi", PI)
    commit(team)
    git(team.root, "switch", "-q", "main")
    upgrade(team)
    commit(team)
    subprocess.run(["git", "merge", "-q", "--no-edit", "fix"], cwd=team.root, capture_output=True)
    team.run("refresh")
    assert gaps(team) == {("pi", "v2", "missing-patch")}


def test_a_fix_that_requires_a_missing_one_cannot_ship_without_it(team):
    new(team, "pi", PI)
    upgrade(team)
    team.toml.write_text(team.toml.read_text() + 'requires = ["plus"]\n')
    team.patch("plus", "v2").unlink()
    bundle = shipping(team, "v2")[2]
    assert "--without plus --without pi" in team.run(*bundle, code=65).err
    team.run(*bundle, "--without", "plus", code=64)
    team.run(*bundle, "pi", code=65)


@pytest.mark.slow
def test_a_later_release_that_existed_gets_a_warning_and_an_earlier_one_nothing(team):
    upgrade(team)
    new(team, "pi", PI)
    new(team, "flag", {"pkg/__init__.py": "FIXED = True\n"}, "v2")
    assert gaps(team) == {("pi", "v2", "unported")}
    assert_warned(team, "v2", "pi")
    port(team)
    assert not gaps(team)
    assert [fix.get("not_for") for fix in team.config["fix"]] == [None, None, ["v1"]]


def test_release_add_follows_the_release_before_it(team):
    team.add_fix("pi", PI, releases=["v1"])
    team.add_fix("readme", {"README": "Ours.\n"}, releases=["v1"])
    upgrade(team)
    team.run("retire", "readme", "-r", "v2", "--why", "Rewritten")
    assert "readme" in team.run("release", "add", "v3").err
    assert gaps(team) == {("plus", "v3", "missing-patch"), ("pi", "v3", "missing-patch")}
    assert team.config["fix"][-1]["not_needed"]["v3"] == "Rewritten"


@pytest.mark.parametrize("remedy", ["refresh", "--accept"])
@pytest.mark.slow
def test_hunks_that_import_left_out_are_a_gap_until_refreshed_or_given_up(tmp_path, remedy):
    team = Project(tmp_path)
    write(tmp_path, {"half.patch": HALF})
    team.run("import", "../half.patch", "--reject", code=2)
    team.run("refresh")
    assert_refused(team, "v1", "half")
    if remedy == "refresh":
        write(team.work(), {"pkg/calc.py": ("radius * radius", "radius**2.0")})
    shell(suggested(team.run(*shipping(team, "v1")[2], code=65), remedy), team.root)
    assert not gaps(team)


def test_an_incomplete_patch_stays_so_through_a_rebase_a_squash_and_a_rename(tmp_path):
    team = Project(tmp_path)
    git(team.upstream, "tag", "v2")
    write(tmp_path, {"half.patch": HALF})
    team.run("import", "../half.patch", "--reject", code=2)
    new(team, "readme", {"README": "Ours.\n"})
    upgrade(team)
    team.run("squash", "half", "--into", "readme")
    team.run("rename", "readme", "both")
    assert gaps(team) == {("both", release, "partial-patch") for release in ("v1", "v2")}
    write(team.work(), {"pkg/calc.py": ("radius * radius", "radius**2.0")})
    team.run("refresh", "both", "-r", "v1", "--propagate")
    assert not gaps(team)


def test_a_deleted_patch_is_refused_also_after_the_work_tree_is_rebuilt(team):
    new(team, "pi", PI)
    team.patch("plus").unlink()
    assert_refused(team, "v1", "plus")
    team.run("reset")
    team.run(*shipping(team, "v1")[2], code=65)


def test_an_empty_fix_is_left_out_only_beside_its_work_tree(team):
    team.run("new", "later", "--no-test")
    team.run("apply")
    assert "later has no patch for v1 yet" in team.run(*shipping(team, "v1")[2]).err
    team.run("lint", code=1)
    (team.root / "work").rename(team.directory / "elsewhere")
    assert_refused(team, "v1", "later")


def test_import_names_a_fix_that_is_still_empty(tmp_path):
    team = Project(tmp_path)
    team.run("new", "backport", "--no-test")
    write(tmp_path, {"plus.patch": HALF[: HALF.index("@@ -15")]})
    shell(suggested(team.run("import", "../plus.patch"), "drop backport"), team.root)
    assert not gaps(team)


def test_a_release_that_is_behind_gets_a_warning(team):
    upgrade(team)
    write(team.work(), {"pkg/calc.py": ("a + b", "b + a")})
    team.run("refresh", "-r", "v1")
    assert gaps(team) == {("plus", "v2", "behind")}
    assert_warned(team, "v2", "plus")


@pytest.mark.parametrize("pair", [("pi", "plus"), ("plus", "pi")])
def test_a_squash_hides_no_gap(team, pair):
    upgrade(team)
    new(team, "pi", PI)
    before = contents(team.root)
    assert "pi has no patch for v2" in team.run("squash", pair[0], "--into", pair[1], code=64).err
    assert contents(team.root) == before


@pytest.mark.slow
def test_a_split_keeps_a_gap_and_invents_none(team):
    new(team, "wide", PI | {"README": "Ours.\n"})
    upgrade(team)
    write(team.work("v2"), {"README": "A package.\n"})
    team.run("refresh", "wide", "-r", "v2")
    team.run("rebase", "--accept", "wide")
    team.run("release", "add", "v3")
    team.run("split", "wide", "--into", "readme", "--path", "README")
    assert gaps(team) == {(name, "v3", "missing-patch") for name in ("plus", "wide", "readme")}


def test_a_split_leaves_a_review_with_the_hunk_that_was_guessed(tmp_path):
    team = Project(tmp_path)
    team.add_fix("wide", {"pkg/calc.py": CALC.replace("a - b", "a + b").replace("h.e", "h.pi")})
    team.add_release("v2", {"pkg/calc.py": ("radius * radius", "radius**2")})
    port(team)
    team.run("split", "wide", "--into", "pi", "--hunk", "2", "-r", "v1")
    assert gaps(team) == {("pi", "v2", "needs-review")}


@pytest.mark.parametrize("other_branch", ["ports", "edits"])
@pytest.mark.slow
def test_a_rename_merged_with_work_under_the_old_name_leaves_no_gap(team, other_branch):
    if other_branch == "edits":
        upgrade(team)
        commit(team)
    git(team.root, "switch", "-qc", "rename")
    team.run("rename", "plus", "add")
    commit(team)
    git(team.root, "switch", "-q", "main")
    (team.root / "work").rename(team.directory / "elsewhere")
    if other_branch == "edits":
        team.run("apply", "-r", "v1")
        write(team.work(), {"pkg/calc.py": ("a + b", "b + a")})
        team.run("refresh", "--propagate", "-r", "v1")
    else:
        upgrade(team)
    commit(team)
    subprocess.run(["git", "merge", "--no-edit", "rename"], cwd=team.root, capture_output=True)
    team.run("refresh")
    assert not gaps(team)
    assert team.patch("add", "v2").exists()


def test_a_patch_of_no_fix_is_named_when_the_release_is_shipped(team):
    write(team.root, {"patches/v1/lost.patch": team.patch("plus").read_bytes()})
    assert "lost.patch belongs to no fix" in team.run(*shipping(team, "v1")[2]).err


def test_a_patch_that_is_a_link_to_nothing_is_a_gap(team):
    team.run("release", "add", "v2")
    team.patch("plus", "v2").parent.mkdir()
    team.patch("plus", "v2").symlink_to("../v0/plus.patch")
    assert_refused(team, "v2", "plus")


@pytest.mark.parametrize("state", ["{}", "[]"])
def test_a_damaged_work_tree_does_not_excuse_a_missing_patch(team, state):
    team.patch("plus").unlink()
    write(team.work(), {".git/gpatch/state.json": state})
    assert "plus has no patch" in team.run("bundle", "-o", "../fixes.pyz", code=65).err


def test_a_whole_import_takes_the_place_of_an_incomplete_one(tmp_path):
    project = Project(tmp_path)
    write(tmp_path, {"half.patch": HALF, "whole.patch": HALF.partition("@@ -15")[0]})
    project.run("import", "../half.patch", "--reject", code=2)
    project.patch("half").unlink()
    project.run("import", "../whole.patch", "--as", "half")
    assert not gaps(project)


def test_lint_does_not_advise_deleting_the_patch_of_a_renamed_fix(team):
    team.run("rename", "plus", "sum")
    team.patch("sum").rename(team.patch("plus"))
    assert "The fix is now called sum" in team.run("lint", code=1).out
