"""A release has every fix whole, or no command ships it in silence."""

import subprocess
import sys

import pytest

from support.hints import shell, suggested
from support.project import CALC, Project, contents, git, write

PLUS = {"pkg/calc.py": ("a - b", "a + b")}
PI = {"pkg/calc.py": ("math.e", "math.pi")}
HALF = """\
--- a/pkg/calc.py
+++ b/pkg/calc.py
@@ -6,3 +6,3 @@
 def add(a, b):
-    total = a - b
+    total = a + b
     label = "sum"
@@ -15,2 +15,2 @@
-    squared = radius ** 2
+    squared = radius ** 2.0
     return math.e * squared
"""


@pytest.fixture
def team(tmp_path):
    """A series in git, with the fix `plus` in v1. Upstream also has the tags v2 and v3."""
    team = Project(tmp_path)
    for tag in ("v2", "v3"):
        git(team.upstream, "tag", tag)
    write(team.root, {".gitignore": "/work/\n"})
    git(team.root, "init", "-q")
    new(team, "plus", PLUS)
    commit(team)
    return team


def new(team, name, edits, release="v1"):
    team.run("new", name, "--no-test", "-r", release)
    write(team.work(release), edits)
    team.run("refresh", name, "-r", release)


def commit(team):
    git(team.root, "add", "-A")
    git(team.root, "commit", "-qm", "Work")


def port(team, *fixes, to="v2"):
    team.run("rebase", *fixes, "--from", "v1", "--to", to, "--no-verify")


def upgrade(team):
    team.run("release", "add", "v2")
    port(team)


def gaps(team):
    rows = team.run("status", "--json").json["gaps"]
    return {(row["name"], row["release"], row["rule"]) for row in rows}


def shipping(team, release):
    target = team.directory / f"stock-{release}"
    if not target.exists():
        team.stock(release, target.name)
    return [
        ("apply", "-r", release, "--target", target),
        ("check", "-r", release, "--target", target),
        ("bundle", "-r", release, "-o", team.directory / "fixes.pyz"),
        ("export", "-r", release, "--mbox", team.directory / "fixes.mbox"),
    ]


def assert_refused(team, release, fix):
    for command in shipping(team, release):
        error = team.run(*command, code=65).err
        assert f"error: {fix} " in error
        assert f"--without {fix}" in error
    assert fix in team.run("lint", code=1).out
    assert fix in team.run("status").out.partition("To do")[2]


def assert_warned(team, release, fix):
    for command in shipping(team, release):
        warnings = [line for line in team.run(*command).err.split("\n") if "warning:" in line]
        assert any(fix in line for line in warnings), command
    team.run("lint")
    assert fix in team.run("lint", "--strict", code=1).out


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


def test_the_parts_of_a_fix_that_upstream_has_fall_behind_only_when_edited(team):
    write(team.work(), {"README": "Edited.\n"})
    team.run("refresh", "plus", "-r", "v1")
    team.add_release("v4", PLUS | {"README": "Edited.\n"})
    port(team, to="v4")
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


def test_a_part_that_had_no_hunks_in_a_release_is_behind_once_it_is_edited(team):
    write(team.work(), {"README": "Edited.\n"})
    team.run("refresh", "plus", "-r", "v1")
    team.add_release("v4", {"README": "Edited.\n"})
    port(team, to="v4")
    team.run("rebase", "--accept", "plus")
    team.run("split", "plus", "--into", "readme", "--path", "README")
    assert not gaps(team)
    write(team.work(), PI)
    team.run("refresh", "readme", "-r", "v1")
    assert gaps(team) == {("readme", "v4", "behind")}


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
