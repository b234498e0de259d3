"""An edit to a fix puts its other releases behind, until `refresh --propagate` merges it there."""

import shutil

import pytest

from support.project import contents, git, write

CALC = "pkg/calc.py"


@pytest.fixture
def team(project):
    """Three releases, and a work tree for v1. In v2, `plus` has an adaptation in `check`."""
    project.add_release("v2", {CALC: ('"""Sums."""', '"""Sums,\n\nand areas."""')})
    project.add_release("v3", {"README": "Three.\n"})
    project.run("lock")
    project.run("refresh", "-r", "v1")
    for release in ("v2", "v3"):
        project.run("rebase", "--from", "v1", "--to", release, "--no-verify")
    project.run("apply", "-r", "v1")
    edit(project, "v2", "ValueError", "ArithmeticError")
    project.run("refresh", "plus", "-r", "v2")
    project.run("rebase", "--accept", "plus")
    assert not behind(project)
    return project


def edit(project, release, old, new):
    write(project.work(release), {CALC: (old, new)})


def behind(project):
    rows = project.run("status", "--json").json["fixes"]
    return {(row["name"], row["release"]): row["behind"] for row in rows if row["behind"]}


def added(project, fix, release):
    lines = project.patch(fix, release).read_text().splitlines()
    return [line[1:].strip() for line in lines if line.startswith("+ ")]


def commit(project):
    write(project.root, {".gitignore": "work/\n"})
    git(project.root, "init", "-q")
    git(project.root, "add", "-A")
    git(project.root, "commit", "-qm", "Change the series")


@pytest.mark.slow
def test_an_edit_puts_only_that_fix_behind_and_only_in_the_other_releases(team):
    edit(team, "v1", "a + b", "a + b\n    total += 0")
    error = team.run("refresh", "plus").err
    assert "into v2 and v3, run 'gpatch refresh --propagate -r v1'" in error
    assert behind(team) == {("plus", "v2"): ["v1"], ("plus", "v3"): ["v1"]}
    assert "v2 is behind on plus\n    gpatch refresh --propagate -r v1" in team.run("status").out
    team.run("refresh", "--renumber")
    assert len(behind(team)) == 2


@pytest.mark.slow
def test_the_edit_is_merged_and_the_adaptation_stays(team):
    edit(team, "v1", "a + b", "b + a")
    rows = team.run("refresh", "--propagate", "--json").json["propagated"]
    assert [row["release"] for row in rows if row["name"] == "plus"] == ["v2", "v3"]
    assert added(team, "plus", "v2") == ["total = b + a", "raise ArithmeticError(value)"]
    assert added(team, "plus", "v3") == ["total = b + a"]
    assert "b + a" in (team.work("v2") / CALC).read_text()
    assert not behind(team)
    team.run("refresh", "--check")
    assert "nothing to propagate" in team.run("refresh", "--propagate").err


@pytest.mark.slow
def test_it_is_undone_in_one_step(team):
    edit(team, "v1", "a + b", "b + a")
    before = contents(team.root)
    team.run("refresh", "--propagate")
    team.run("undo")
    assert contents(team.root) == before


@pytest.mark.slow
def test_a_hunk_that_was_removed_and_a_file_that_was_added(team):
    edit(team, "v1", "math.pi", "math.e")
    write(team.work(), {"pkg/pi.py": "PI = 3\n"})
    team.run("refresh", "pi", "-r", "v1", "--propagate")
    assert (team.work("v3") / "pkg/pi.py").read_text() == "PI = 3\n"
    assert CALC not in team.patch("pi", "v3").read_text()


@pytest.mark.slow
def test_edits_that_were_refreshed_earlier_need_no_commit(team):
    for old, new in (("a + b", "b + a"), ("b + a", "b + a + 0")):
        edit(team, "v1", old, new)
        team.run("refresh")
    team.run("refresh", "--propagate", "-r", "v1")
    assert added(team, "plus", "v3") == ["total = b + a + 0"]


@pytest.mark.slow
def test_a_patch_that_was_edited_by_hand(team):
    write(team.root, {team.patch("pi"): ("math.pi", "math.tau / 2")})
    assert behind(team) == {("pi", "v2"): ["v1"], ("pi", "v3"): ["v1"]}
    team.run("refresh", "--propagate", "-r", "v1")
    assert added(team, "pi", "v2") == ["return math.tau / 2 * squared"]


@pytest.mark.slow
def test_a_fresh_clone_finds_the_earlier_patch_in_git(team):
    commit(team)
    edit(team, "v1", "a + b", "b + a")
    team.run("refresh")
    commit(team)
    shutil.rmtree(team.root / "work")
    team.run("refresh", "--propagate")
    assert added(team, "plus", "v2") == ["total = b + a", "raise ArithmeticError(value)"]


@pytest.mark.slow
def test_a_merge_that_takes_their_patches_leaves_no_release_behind(team):
    commit(team)
    git(team.root, "branch", "ours")
    edit(team, "v1", "math.pi", "3")
    team.run("refresh", "--propagate")
    commit(team)
    git(team.root, "switch", "-q", "ours")
    team.run("refresh")
    edit(team, "v1", "math.pi", "4")
    team.run("refresh", "--propagate")
    commit(team)
    with pytest.raises(AssertionError):
        git(team.root, "merge", "main")
    git(team.root, "checkout", "--theirs", "patches")
    team.run("refresh")
    assert added(team, "pi", "v2") == ["return 3 * squared"]
    assert not behind(team)


@pytest.mark.slow
def test_without_the_earlier_patch_the_hint_replaces_the_other(team):
    edit(team, "v1", "a + b", "b + a")
    team.run("refresh")
    shutil.rmtree(team.root / "work")
    error = team.run("refresh", "--propagate", code=1).err
    assert "'gpatch rebase plus --from v1 --to v3'" in error
    team.run("rebase", "plus", "--from", "v1", "--to", "v3", "--no-verify")
    assert behind(team) == {("plus", "v2"): ["v1"]}


@pytest.mark.slow
def test_edits_in_two_releases_reach_all_three(team):
    edit(team, "v1", "a + b", "b + a")
    team.run("refresh", "plus", "-r", "v1")
    edit(team, "v3", "radius * radius", "radius**2")
    error = team.run("refresh", "plus", "--propagate").err
    assert "needs review in v1, where a rule placed hunks: pi" in error  # its neighbour
    for release in ("v1", "v2", "v3"):
        assert added(team, "plus", release)[:2] == ["total = b + a", "squared = radius**2"]
    assert not behind(team)


@pytest.fixture
def conflicted(team):
    edit(team, "v1", "ValueError", "TypeError")
    error = team.run("refresh", "plus", "-r", "v1", "--propagate", code=2).err
    assert "'gpatch rebase --continue --to v2'" in error
    return team


@pytest.mark.slow
def test_a_conflict_holds_back_no_other_release_and_is_continued(conflicted):
    team = conflicted
    assert behind(team) == {("plus", "v2"): ["v1"]}
    assert "raise TypeError(value)" in added(team, "plus", "v3")
    text = (team.work("v2") / CALC).read_text()
    marked = text[text.index("<<<<<<<") : text.index("\n", text.index(">>>>>>>"))]
    edit(team, "v2", marked, "        raise OverflowError(value)")
    team.run("rebase", "--continue", "--to", "v2")
    assert added(team, "plus", "v2") == ["total = a + b", "raise OverflowError(value)"]
    assert not behind(team)


@pytest.mark.slow
def test_a_conflict_that_is_resolved_for_the_adaptation_keeps_the_patch(conflicted):
    team, before = conflicted, conflicted.patch("plus", "v2").read_bytes()
    git(team.work("v2"), "checkout", "--ours", CALC)
    team.run("rebase", "--continue")
    assert team.patch("plus", "v2").read_bytes() == before
    assert not behind(team)


@pytest.mark.parametrize("option", ["--abort", "--skip"])
@pytest.mark.slow
def test_a_conflict_that_is_left_keeps_the_release_behind(conflicted, option):
    conflicted.run("rebase", option)
    assert "raise ArithmeticError(value)" in added(conflicted, "plus", "v2")
    assert behind(conflicted) == {("plus", "v2"): ["v1"]}
    conflicted.run("check", "-r", "v2")


def test_unexported_changes_hold_back_only_their_release(team):
    edit(team, "v1", "a + b", "b + a")
    edit(team, "v2", "math.pi", "3")
    team.run("refresh", "--propagate", "-r", "v1", code=2)
    assert "3 * squared" in (team.work("v2") / CALC).read_text()
    assert behind(team) == {("plus", "v2"): ["v1"]}


@pytest.mark.slow
def test_a_release_that_does_not_need_the_fix_is_not_behind(team):
    team.run("retire", "pi", "-r", "v2", "--why", "Gone")
    edit(team, "v1", "math.pi", "3")
    team.run("refresh", "--propagate")
    assert not team.patch("pi", "v2").exists()
    assert not behind(team)


@pytest.mark.slow
def test_an_edit_is_still_propagated_after_a_rename_and_a_move(team):
    edit(team, "v1", "math.pi", "3")
    team.run("refresh")
    team.run("move", "pi", "--before", "plus")
    team.run("rename", "pi", "circle")
    assert behind(team) == {("circle", "v2"): ["v1"], ("circle", "v3"): ["v1"]}
    team.run("refresh", "--propagate")
    assert added(team, "circle", "v2") == ["return 3 * squared"]


@pytest.mark.parametrize(
    "command", ["split plus --into new --hunk v2:2 v1:0 v3:0", "squash pi --into plus"]
)
@pytest.mark.slow
def test_a_fix_that_is_behind_is_not_regrouped(team, command):
    edit(team, "v1", "a + b", "b + a")
    team.run("refresh")
    assert "'gpatch refresh --propagate -r v1'" in team.run(*command.split(), code=64).err
    team.run("refresh", "--propagate", "-r", "v1")
    team.run(*command.split())
    assert not behind(team)


@pytest.mark.slow
def test_an_edit_that_a_release_has_already_is_not_called_upstreamed(team):
    for release in ("v1", "v2"):
        edit(team, release, "math.pi", "math.tau")
        team.run("refresh", "pi", "-r", release)
    rows = team.run("refresh", "--propagate", "-r", "v1", "--json").json["propagated"]
    (row,) = (each for each in rows if each["release"] == "v2")
    assert (row["method"], set(row["files"].values())) == ("unchanged", {"unchanged"})


@pytest.mark.slow
def test_a_second_edit_while_the_first_waits_in_a_conflict_is_still_owed(team):
    edit(team, "v1", "ValueError", "TypeError")
    team.run("refresh", "plus", "--propagate", "-r", "v1", code=2)
    edit(team, "v1", "a + b", "b + a")
    team.run("refresh", "plus", "-r", "v1")
    git(team.work("v2"), "checkout", "--ours", CALC)
    assert team.run("rebase", "--continue", "--json").by_fix("method") == {"plus": "dropped"}
    assert behind(team)["plus", "v2"] == ["v1"]
    team.run("refresh", "--propagate", "-r", "v1")
    assert added(team, "plus", "v2") == ["total = b + a", "raise ArithmeticError(value)"]
