"""An edit in one release leaves the others behind, until it is propagated or rebased there."""

import pytest

from support.project import Project, git, write

CALC = "pkg/calc.py"


@pytest.fixture
def team(tmp_path):
    """`both` changes two functions, and was adapted for v2 and v3 when it was rebased."""
    project = Project(tmp_path)
    project.run("new", "both")
    write(project.work(), {CALC: ("a - b", "a + b")})
    write(project.work(), {CALC: ("math.e", "math.pi")})
    project.run("refresh")
    project.add_release("v2", {"README": "Two.\n"})
    project.add_release("v3", {"README": "Three.\n"})
    for release in ("v2", "v3"):
        project.run("rebase", "--from", "v1", "--to", release, "--no-verify")
    return project


def behind(project):
    rows = project.run("status", "--json").json["fixes"]
    return {row["release"]: row["behind"] for row in rows if row["behind"]}


def edit(project, release, old, new, *flags, code=0):
    write(project.work(release), {CALC: (old, new)})
    return project.run("refresh", "both", "-r", release, *flags, code=code)


def adapt(project, release, old, new):
    edit(project, release, old, new)
    project.run("rebase", "--accept", "both")
    assert behind(project) == {}


def test_an_edit_leaves_the_others_behind_until_each_is_rebased(team):
    assert behind(team) == {}
    lock = (team.root / "series.lock").read_text()
    edit(team, "v1", "a + b", "b + a")
    assert (team.root / "series.lock").read_text() == lock
    assert behind(team) == {"v2": ["v1"], "v3": ["v1"]}
    assert "gpatch refresh --propagate -r v1" in team.run("status").out
    team.run("rebase", "both", "--from", "v1", "--to", "v2", "--no-verify")
    assert behind(team) == {"v3": ["v1"]}
    team.run("rebase", "both", "--from", "v2", "--to", "v3", "--no-verify")
    assert behind(team) == {}


def test_an_edit_that_is_taken_back_leaves_nothing_behind(team):
    edit(team, "v1", "a + b", "b + a")
    edit(team, "v1", "b + a", "a + b")
    assert behind(team) == {}


def test_propagate_keeps_what_was_adapted(team):
    adapt(team, "v2", "math.pi", "math.tau / 2")
    rows = edit(team, "v1", "a + b", "b + a", "--propagate", "--json").json["propagated"]
    assert [(row["release"], row["name"]) for row in rows] == [("v2", "both"), ("v3", "both")]
    assert "+    total = b + a" in team.patch("both", "v3").read_text()
    patch = team.patch("both", "v2").read_text()
    assert "+    total = b + a" in patch
    assert "+    return math.tau / 2" in patch
    assert behind(team) == {}
    team.run("check")


def test_a_conflict_waits_and_holds_back_no_other_release(team):
    adapt(team, "v2", "a + b", "sum((a, b))")
    edit(team, "v1", "a + b", "b + a", "--propagate", code=2)
    assert behind(team) == {"v2": ["v1"]}
    assert "<<<<<<<" in (team.work("v2") / CALC).read_text()
    git(team.work("v2"), "checkout", "HEAD", "--", CALC)
    write(team.work("v2"), {CALC: ("sum((a, b))", "sum((b, a))")})
    team.run("rebase", "--continue")
    patch = team.patch("both", "v2").read_text()
    assert "+    total = sum((b, a))" in patch
    assert "+    return math.pi" in patch
    assert behind(team) == {}


def test_an_edit_that_the_other_release_has_already_changes_nothing_there(team):
    adapt(team, "v2", "a + b", "b + a")
    before = team.patch("both", "v2").read_text()
    edit(team, "v1", "a + b", "b + a", "--propagate")
    assert team.patch("both", "v2").read_text() == before
    assert "not_needed" not in team.config["fix"][0]
    assert behind(team) == {}


def test_an_earlier_edit_is_found_in_the_history_of_the_series(team):
    git(team.root, "init", "-q")
    git(team.root, "add", "-A")
    git(team.root, "commit", "-qm", "Add a fix")
    edit(team, "v1", "a + b", "b + a")
    git(team.root, "commit", "-qam", "Edit it")
    team.run("refresh", "--propagate", "-r", "v1")
    assert "+    total = b + a" in team.patch("both", "v2").read_text()


def test_an_earlier_edit_that_cannot_be_found_is_reported(team):
    edit(team, "v1", "a + b", "b + a")
    error = team.run("refresh", "--propagate", "-r", "v1", code=1).err
    assert "gpatch rebase both --from v1 --to v2" in error
