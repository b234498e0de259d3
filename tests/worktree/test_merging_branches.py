"""`refresh` after a `git merge` that left conflicts in patch files or in series.toml."""

import subprocess

import pytest

from support.hints import shell, suggested
from support.project import Project, contents, git, prune, write

pytestmark = pytest.mark.slow

FILE = "pkg/__init__.py"
LINES = "".join(f"v{n} = 0\n" for n in range(40))


@pytest.fixture
def team(tmp_path):
    """The fix `near` sets v4, and the fix `wide` sets v5 and v35."""
    project = Project(tmp_path, {FILE: LINES})
    git(tmp_path / "series", "init", "-q")
    start(project, "near", v4=1)
    start(project, "wide", v5=1, v35=1)
    commit(project)
    return project


def values(project, release="v1"):
    lines = (project.work(release) / FILE).read_text().splitlines()
    return {name: int(value) for name, _, value in map(str.split, lines) if value != "0"}


def assign(project, **changes):
    now = values(project)
    for name, value in changes.items():
        write(project.work(), {FILE: (f"\n{name} = {now.get(name, 0)}\n", f"\n{name} = {value}\n")})


def start(project, name, **changes):
    project.run("new", name, "--no-test", "-r", "v1")
    edit(project, name, **changes)


def edit(project, name, *options, **changes):
    assign(project, **changes)
    project.run("refresh", name, "-r", "v1", *options)


def commit(project):
    git(project.root, "add", "-A")
    git(project.root, "commit", "-qm", "Change")


def diverge(project, ours, theirs, how="merge"):
    for checkout, change in ((["-b", "other"], theirs), (["main"], ours)):
        git(project.root, "checkout", "-q", *checkout)
        project.run("reset", "-r", "v1")
        change()
        commit(project)
    assert subprocess.run(["git", how, "other"], cwd=project.root, capture_output=True).returncode


def tracked(project):
    return contents(project.root, skip=("work", ".git"))


@pytest.mark.parametrize("how", ["merge", "rebase", "cherry-pick"])
def test_edits_of_different_hunks_are_both_kept(team, how):
    diverge(team, lambda: edit(team, "wide", v5=2), lambda: edit(team, "wide", v35=3), how)
    assert "gpatch refresh" in team.run("apply", code=65).err
    result = team.run("refresh")
    assert values(team) == {"v4": 1, "v5": 2, "v35": 3}
    shell(suggested(result, "git add"), team.root)
    assert git(team.root, "ls-files", "--unmerged") == ""
    team.run("refresh", "--check")


@pytest.mark.parametrize("is_ours", [True, False])
def test_an_edit_merges_with_one_of_the_fix_beside_it(team, is_ours):
    sides = [lambda: edit(team, "near", v4=2), lambda: edit(team, "wide", v5=3)]
    diverge(team, *(sides if is_ours else sides[::-1]))
    team.run("refresh")
    assert values(team) == {"v4": 2, "v5": 3, "v35": 1}
    team.run("lint")


def test_a_hunk_that_one_side_removed_stays_removed_and_unexported_edits_stay(team):
    diverge(team, lambda: edit(team, "wide", v5=2), lambda: edit(team, "wide", v35=0))
    assign(team, v20=7)
    team.run("refresh", "near")
    assert values(team) == {"v4": 1, "v5": 2, "v20": 7}


def test_two_branches_that_start_one_fix_are_merged(team):
    diverge(team, lambda: start(team, "same", v15=1), lambda: start(team, "same", v25=1))
    team.run("refresh")
    assert values(team).keys() == {"v4", "v5", "v15", "v25", "v35"}


@pytest.fixture
def overlapping(team):
    diverge(team, lambda: edit(team, "wide", v35=2), lambda: edit(team, "wide", v35=3, v20=4))
    return team


@pytest.mark.parametrize("command", ["refresh", "rebase --continue"])
def test_a_real_conflict_waits_in_the_work_tree(overlapping, command):
    team = overlapping
    assert "gpatch rebase --continue" in team.run("refresh", code=2).err
    head, _, rest = (team.work() / FILE).read_text().partition("<<<<<<<")
    assert "v35 = 2" in rest
    assert "v35 = 3" in rest
    team.run(*command.split(), code=2)
    prune(team.work())
    write(team.work(), {FILE: head + "v35 = 5\n" + rest.partition(">>>>>>>")[2].partition("\n")[2]})
    team.run(*command.split())
    assert values(team) == {"v4": 1, "v5": 1, "v20": 4, "v35": 5}
    assert b"+v35 = 5" in team.patch("wide").read_bytes()
    team.run("lint")


def test_a_patch_that_has_only_our_side_is_not_shipped_until_the_other_is_skipped(overlapping):
    team = overlapping
    team.run("refresh", code=2)
    assert "wide is incomplete" in team.run("apply", "--target", team.stock(), code=65).err
    team.run("lint", code=1)
    team.run("rebase", "--skip")
    team.run("lint")
    assert values(team) == {"v4": 1, "v5": 1, "v35": 2}


def test_an_edit_of_a_fix_that_the_other_branch_squashed_is_named(team):
    diverge(
        team,
        lambda: team.run("squash", "wide", "--into", "near"),
        lambda: edit(team, "wide", v35=3),
    )
    result = team.run("refresh")
    assert "one branch edited patches/v1/wide.patch" in result.err
    shell(suggested(result, "git rm"), team.root)
    team.run("lint")


@pytest.mark.parametrize("command", ["undo", "rebase --abort", "reset"])
def test_giving_up_puts_the_markers_back(overlapping, command):
    before = tracked(overlapping)
    overlapping.run("refresh", code=2)
    overlapping.run(*command.split())
    assert tracked(overlapping) == before


def test_a_real_conflict_does_not_overwrite_unexported_edits(overlapping):
    assign(overlapping, v10=1)
    before = tracked(overlapping)
    shell(suggested(overlapping.run("refresh", code=2), "stash"), overlapping.root)
    assert tracked(overlapping) == before
    assert "--continue" in overlapping.run("refresh", code=2).err


def test_taking_one_side_is_not_silent(overlapping):
    git(overlapping.root, "checkout", "--ours", overlapping.patch("wide"))
    shell(suggested(overlapping.run("refresh"), "checkout --merge"), overlapping.root)
    overlapping.run("refresh", code=2)


def test_a_conflict_in_the_description_is_left_to_a_person(team):
    def describe(text, **changes):
        edit(team, "wide", **changes)
        write(team.root, {team.patch("wide"): ("Subject: wide", f"Subject: {text}")})

    diverge(team, lambda: describe("A", v5=2), lambda: describe("B", v35=3))
    assert "above its diff" in team.run("refresh", code=2).err


@pytest.mark.parametrize(("theirs", "is_behind"), [(["--propagate"], False), ([], True)])
def test_another_release_is_behind_only_if_it_was_on_one_branch(team, theirs, is_behind):
    team.add_release("v2", {"README": "Two.\n"})
    team.run("rebase", "--from", "v1", "--to", "v2", "--no-verify")
    commit(team)
    diverge(
        team,
        lambda: edit(team, "wide", "--propagate", v5=2),
        lambda: edit(team, "wide", *theirs, v35=3),
    )
    team.run("refresh")
    assert ("behind" in team.run("status").out) == is_behind
    team.run("refresh", "--propagate")
    assert values(team, "v2") == {"v4": 1, "v5": 2, "v35": 3}


def test_fixes_that_both_branches_added_are_kept(team):
    diverge(team, lambda: start(team, "mine", v15=1), lambda: start(team, "yours", v25=1))
    before = tracked(team)
    error = team.run("status", code=65).err
    assert "merge conflict" in error
    assert "gpatch refresh" in error
    team.run("refresh")
    assert [fix["name"] for fix in team.config["fix"]] == ["near", "wide", "mine", "yours"]
    assert values(team).keys() == {"v4", "v5", "v15", "v25", "v35"}
    team.run("undo")
    assert tracked(team) == before


def test_a_fix_that_one_branch_dropped_does_not_come_back(team):
    diverge(team, lambda: team.run("drop", "wide"), lambda: start(team, "yours", v25=1))
    team.run("refresh")
    assert [fix["name"] for fix in team.config["fix"]] == ["near", "yours"]


def test_a_disagreement_in_series_toml_is_a_merge_conflict(team):
    def summarise(text):
        write(team.root, {"series.toml": ('name = "wide"', f'name = "wide"\nsummary = "{text}"')})

    diverge(team, lambda: summarise("A"), lambda: summarise("B"))
    before = tracked(team)
    assert "`summary` of the fix wide" in team.run("refresh", code=2).err
    assert tracked(team) == before


def test_giving_up_after_git_has_leaves_the_patch_as_it_is(overlapping):
    overlapping.run("refresh", code=2)
    git(overlapping.root, "reset", "-q", "--hard")
    write(overlapping.root, {overlapping.patch("wide"): ("+v35 = 2", "+v35 = 9")})
    before = tracked(overlapping)
    overlapping.run("rebase", "--abort")
    assert tracked(overlapping) == before


def test_a_patch_that_was_added_with_one_side_stays_incomplete_after_giving_up(overlapping):
    overlapping.run("refresh", code=2)
    git(overlapping.root, "add", "-A")
    overlapping.run("rebase", "--abort")
    assert "wide is incomplete" in overlapping.run("lint", code=1).out


def test_keeping_our_side_of_a_file_is_not_called_dropping_the_file(overlapping):
    overlapping.run("refresh", code=2)
    git(overlapping.work(), "checkout", "HEAD", "--", FILE)
    assert f"does not take the edit of {FILE}" in overlapping.run("rebase", "--continue").err


def test_two_different_ports_of_a_fix_are_not_added_together(team):
    def port():
        team.run("reset", "-r", "v2")
        team.run("rebase", "--from", "v1", "--to", "v2", "--no-verify")

    team.add_release("v2", {"README": "Two.\n"})
    team.run("apply", "-r", "v2")
    commit(team)
    diverge(team, port, lambda: (edit(team, "wide", v35=0, v20=1), port()))
    refusal = team.run("refresh", code=2)
    for step in ("checkout --ours", "git add", "gpatch refresh", "gpatch rebase"):
        shell(suggested(refusal, step), team.root)
    assert values(team, "v2") == {"v4": 1, "v5": 1, "v20": 1}
