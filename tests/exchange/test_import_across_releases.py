"""Importing patches as existing fixes, from another revision, and in part."""

import shlex

import pytest

from gpatch.series.find import find_series
from support.hints import suggested
from support.importing import BOTH, PI, PLUS, diff, imported
from support.project import CALC, Project, contents, write


@pytest.fixture
def two(tmp_path):
    """In v2, the line above `plus` and the line of `pi` have changed."""
    project = Project(tmp_path)
    project.add_release("v2", {"pkg/calc.py": V2})
    return project


V2 = CALC.replace("def add(a, b)", "def add(a, b=0)").replace("math.e *", "math.tau *")
V2_PLUS = V2.replace("a - b", "a + b")


def patched(project, release):
    project.run("apply", "-r", release)
    return (project.work(release) / "pkg/calc.py").read_text()


def releases(project):
    series = find_series(str(project.root))
    return {n: list(filter(fix.has_patch_for, series.releases)) for n, fix in series.fixes.items()}


@pytest.mark.parametrize(("name", "flags"), [("Team.patch", []), ("x.patch", ["--as", "team"])])
def test_a_patch_becomes_that_of_a_fix_that_has_none_in_the_release(two, name, flags):
    imported(two, {"team.patch": diff(CALC, PLUS)}, "team.patch", "-r", "v1")
    imported(two, {name: diff(V2, V2_PLUS)}, name, "-r", "v2", *flags)
    assert releases(two) == {"team": ["v1", "v2"]}
    assert (patched(two, "v1"), patched(two, "v2")) == (PLUS, V2_PLUS)


def test_it_takes_its_place_in_the_series(two):
    two.add_fix("first", {"pkg/calc.py": PLUS})
    labelled = V2.replace('"sum"', '"total"')
    imported(two, {"label.patch": diff(V2, labelled)}, "label.patch", "-r", "v2")
    on_top = {"first.patch": diff(labelled, labelled.replace('"total"', '"all"'))}
    assert (
        "gpatch move first --after label"
        in imported(two, on_top, "first.patch", "-r", "v2", code=2).err
    )
    beside = {"first.patch": diff(labelled, labelled.replace("a - b", "a + b"))}
    imported(two, beside, "first.patch", "-r", "v2")
    assert releases(two) == {"first": ["v1", "v2"], "label": ["v2"]}
    assert '"sum"' in two.patch("first", "v2").read_text()
    assert patched(two, "v2") == labelled.replace("a - b", "a + b")


def test_as_joins_several_patches_and_replaces_none(two):
    files = {"1.patch": diff(CALC, PLUS), "2.patch": diff(PLUS, BOTH)}
    imported(two, files, "", "-r", "v1", "--as", "both")
    assert releases(two) == {"both": ["v1"]}
    assert patched(two, "v1") == BOTH
    assert "has a patch for v1" in imported(two, {}, "", "-r", "v1", "--as", "both", code=64).err
    imported(two, {}, "", "-r", "v2", "--as", "../x", code=64)


def test_base_rebases_and_a_conflict_survives_the_loss_of_the_files(two):
    files = {"plus.patch": "Subject: Add\n\n" + diff(CALC, PLUS), "two-pi.patch": diff(PLUS, BOTH)}
    result = imported(two, files, "", "-r", "v2", "--base", "v1", "--json", code=2)
    assert result.by_fix("method")["two-pi"] == "conflict"
    assert two.config["fix"] == [{"name": "plus", "summary": "Add", "not_for": ["v1"]}]
    write(two.directory / "in", dict.fromkeys(files))
    assert "<<<<<<<" in (two.work("v2") / "pkg/calc.py").read_text()
    resolved = V2_PLUS.replace("math.tau", "math.pi")
    write(two.work("v2"), {"pkg/calc.py": resolved})
    two.run("rebase", "--continue")
    assert releases(two) == {"plus": ["v2"], "two-pi": ["v2"]}
    assert patched(two, "v2") == resolved


def test_base_takes_any_revision_and_can_be_aborted(two):
    flags = ("-r", "v2", "--base", "line-v1")
    result = imported(
        two, {"pi.patch": diff(V2, V2 + "x = 1\n" * 2).replace("value", "v")}, "", *flags, code=2
    )
    assert "do not apply to line-v1" in result.err
    imported(two, {"pi.patch": diff(CALC, PI)}, "", *flags, code=2)
    two.run("rebase", "--abort")
    assert releases(two) == {}
    assert (two.work("v2") / "pkg/calc.py").read_text() == V2


def test_base_adds_no_fix_for_what_the_release_has(two):
    imported(two, {"b.patch": diff(CALC, V2)}, "", "-r", "v2", "--base", "v1")
    imported(two, {"b.patch": diff(CALC, PI) + diff(PI, CALC)}, "", "-r", "v2", "--base", "v1")
    assert releases(two) == {}


def test_a_failed_import_names_every_hunk(two):
    other = CALC.replace("a - b", "a / b").replace("return value", "return None")
    files = {
        "1.patch": diff(other, other.replace("a / b", "a + b").replace("None", "0")),
        "2.patch": diff(CALC, PI, "src/more/pkg/calc.py"),
    }
    before = contents(two.root)
    result = imported(two, files, "", "-r", "v1", "-p1", code=2)
    error = result.err
    assert "1.patch:3: hunk 1 does not apply to pkg/calc.py" in error
    assert "1.patch:12: hunk 2 does not apply to pkg/calc.py" in error
    assert "2.patch:1: there is no file src/more/pkg/calc.py, but -p3 would find" in error
    assert contents(two.root) == before
    retry = shlex.split(suggested(result, "--reject"))[1:]
    assert "partial" in two.run(*retry, code=2).out


def test_reject_leaves_the_rest_to_finish_by_hand(two):
    readme = diff("A package.\n", "A good package.\n", "README")
    files = {"team.patch": "Subject: Ours\n\n" + readme + diff(CALC, PI)}
    result = imported(two, files, "", "-r", "v2", "--reject", "--json", code=2)
    assert result.by_fix("method") == {"team": "partial"}
    assert "work/v2/team.rej by hand, delete it, and run 'gpatch refresh team -r v2'" in result.err
    work = two.work("v2")
    assert (work / "README").read_text() == "A good package.\n"
    assert (work / "team.rej").read_text().endswith(diff(CALC, PI))
    write(work, {"pkg/calc.py": ("math.tau", "math.pi"), "team.rej": None})
    two.run("refresh", "team", "-r", "v2")
    text = two.patch("team", "v2").read_text()
    assert text.startswith("Subject: Ours\n")
    assert "+A good package." in text
    assert "+    return math.pi" in text


def test_finishing_a_partial_import_puts_no_other_release_behind(two):
    files = {"team.patch": diff("A package.\n", "A good package.\n", "README") + diff(CALC, PI)}
    imported(two, files, "", "-r", "v1")
    imported(two, files, "", "-r", "v2", "--reject", code=2)
    write(two.work("v2"), {"pkg/calc.py": ("math.tau", "math.pi")})
    assert "--propagate" not in two.run("refresh", "team", "-r", "v2").err
    write(two.work("v2"), {"pkg/calc.py": ("math.pi", "3")})
    assert "--propagate" in two.run("refresh", "team", "-r", "v2").err


def test_reject_starts_a_fix_of_which_nothing_applies(two):
    imported(two, {"pi.patch": diff(CALC, PI)}, "", "-r", "v2", "--reject", code=2)
    assert not two.patch("pi", "v2").exists()
    write(two.work("v2"), {"pkg/calc.py": ("math.tau", "math.pi")})
    assert "refresh" in imported(two, {}, "", "-r", "v2", "--reject", code=2).err
    two.run("refresh", "pi", "-r", "v2")
    assert (two.work("v2") / "pi.rej").exists()
    assert ".rej" not in two.patch("pi", "v2").read_text()


def test_base_keeps_the_names_of_the_files_across_a_conflict(two):
    files = {"0001-plus.patch": diff(CALC, PLUS), "0002-pi.patch": diff(PLUS, BOTH)}
    imported(two, files, "", "-r", "v2", "--base", "v1", code=2)
    write(two.work("v2"), {"pkg/calc.py": V2_PLUS.replace("math.tau", "math.pi")})
    two.run("rebase", "--continue")
    assert [fix["file_name"] for fix in two.config["fix"]] == list(files)
