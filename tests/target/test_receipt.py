import json

import pytest

from support.installs import SOURCES
from support.project import CALC, PACKAGE, Project, contents, git, write

PI = '[[fix]]\nname = "pi"\n'
TWO_FILES = {"pkg/calc.py": ("import math", "import cmath, math"), "pkg/more.py": "MORE = 1\n"}


@pytest.fixture
def target(project):
    directory = project.stock()
    project.run("apply", "--target", directory)
    return directory


def states(project, target, code):
    return project.run("check", "--target", target, "--json", code=code).by_fix()


def calc(target):
    return (target / "pkg/calc.py").read_text()


def test_an_older_revision_is_swapped(project, target):
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "math.tau / 2")})
    assert states(project, target, 1) == {"plus": "applied", "label": "applied", "pi": "outdated"}
    project.run("apply", "--target", target)
    assert "math.tau / 2" in calc(target)
    project.run("check", "--target", target)
    project.run("revert", "--target", target)
    assert calc(target) == CALC


def test_an_older_revision_is_reverted_as_it_went_in(project, target):
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    project.run("revert", "--target", target)
    assert calc(target) == CALC


def test_a_revision_that_only_lost_a_part_is_outdated(project):
    project.add_fix("two", TWO_FILES)
    target = project.stock()
    project.run("apply", "--target", target)
    project.write_patch("two", {"pkg/calc.py": TWO_FILES["pkg/calc.py"]})
    assert states(project, target, 1)["two"] == "outdated"
    project.run("apply", "--target", target)
    assert not (target / "pkg/more.py").exists()


def test_a_new_message_is_no_new_revision(project, target):
    project.patch("pi").write_text("Use pi.\n\n" + project.patch("pi").read_text())
    before = contents(target, skip=())
    project.run("check", "--target", target)
    project.run("apply", "--target", target)
    assert contents(target, skip=()) == before


@pytest.mark.parametrize("instead", ["", PI + 'not_needed = { v1 = "Mended" }\n'])
def test_a_dropped_or_retired_fix_is_taken_out(project, target, instead):
    write(project.root, {"series.toml": (PI, instead), project.patch("pi"): None})
    assert states(project, target, 1)["pi"] == "orphaned"
    project.run("apply", "--target", target)
    assert "math.e" in calc(target) and "a + b" in calc(target)
    project.run("check", "--target", target)


def test_a_renamed_fix_stays(project, target):
    write(project.root, {"series.toml": ('"pi"', '"circle"')})
    project.patch("pi").rename(project.patch("circle"))
    assert states(project, target, 0)["circle"] == "applied"


@pytest.mark.parametrize("command", ["check", "apply", "revert"])
def test_an_orphan_that_is_half_there_has_drifted(project, command):
    project.add_fix("two", TWO_FILES)
    target = project.stock()
    project.run("apply", "--target", target)
    write(project.root, {"series.toml": ('[[fix]]\nname = "two"\n', "")})
    write(target, {"pkg/more.py": None})
    before = contents(target)
    assert project.run(command, "--target", target, "--json", code=2).by_fix()["two"] == "drifted"
    assert "pkg/more.py" in project.run(command, "--target", target, code=2).out
    assert contents(target) == before


def test_an_orphan_that_was_overwritten_is_mentioned(project, target):
    write(project.root, {"series.toml": (PI, "")})
    write(target, {"pkg/calc.py": ("math.pi", "3.14")})
    assert "pi was applied here" in project.run("check", "--target", target).err


def test_a_stale_receipt_does_not_outweigh_the_bytes(project, target):
    write(target, {"pkg/calc.py": CALC})
    project.write_patch("label", {"pkg/calc.py": ('"sum"', '"all"')})
    write(project.root, {"series.toml": (PI, "")})
    assert states(project, target, 1) == {"plus": "unapplied", "label": "unapplied"}


def test_a_newer_build_keeps_the_fix_that_upstream_merged(project, env):
    project.run("apply", "-r", "v1", *env.put(version="2.dev1").flags)
    write(env.site, {"lib-2.dev1.dist-info/METADATA": ("2.dev1", "2.dev9")})
    write(env.site, SOURCES | {"pkg/calc.py": CALC.replace("math.e", "math.pi")})
    write(project.root, {"series.toml": (PI, PI + 'not_needed = { v1 = "Merged" }\n')})
    project.run("apply", "-r", "v1", *env.flags)
    assert "math.pi" in calc(env.site) and "a + b" in calc(env.site)


@pytest.mark.parametrize("names", [("one", "other"), (None, None)])
def test_two_series_never_remove_each_others_fixes(tmp_path, names):
    one, other = (Project(tmp_path / str(n), PACKAGE, name=name) for n, name in enumerate(names))
    one.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b")})
    other.add_fix("pi", {"pkg/calc.py": ("math.e", "math.pi")})
    target = one.stock()
    for command in ("apply", "check"):
        for project in (one, other):
            project.run(command, "--target", target)
    one.run("revert", "--target", target)
    assert calc(target) == CALC.replace("math.e", "math.pi")
    other.run("revert", "--target", target)
    assert calc(target) == CALC


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format": 1}', "\xff", "{} {}", "[" * 10**5])
def test_a_damaged_receipt_is_passed_over_aloud(project, target, text):
    write(target, {".gpatch/demo.receipt.json": text})
    assert "damaged receipt" in project.run("check", "--target", target).err
    project.run("revert", "--target", target)
    assert calc(target) == CALC


def test_a_newer_receipt_is_refused(project, target):
    write(target, {".gpatch/demo.receipt.json": json.dumps({"format": 2})})
    assert "Upgrade" in project.run("apply", "--target", target, code=65).err


def test_git_does_not_see_the_receipt(project):

    project.run("apply", "--target", project.upstream)
    assert git(project.upstream, "status", "--porcelain") == " M pkg/calc.py\n"


def test_the_neighbour_of_an_outdated_fix_is_not_outdated(project, target):
    project.write_patch("plus", {"pkg/calc.py": ("a - b", "b + a")})
    project.write_patch("label", {"pkg/calc.py": ('"sum"', '"total"')})
    assert states(project, target, 1) == {"plus": "outdated", "label": "applied", "pi": "applied"}
    project.run("apply", "pi", "--target", target)
    assert 'b + a\n    label = "total"' in calc(target)
    project.run("check", "--target", target)


def test_the_neighbour_of_an_orphan_is_not_outdated(project):
    project.run("refresh")
    target = project.stock()
    project.run("apply", "--target", target)
    project.run("drop", "plus")
    assert states(project, target, 1) == {"plus": "orphaned", "label": "applied", "pi": "applied"}


def test_a_patch_that_still_has_an_orphan_as_context_shows_that_line(project, target):
    plus = '[[fix]]\nname = "plus"\nsummary = "Add, do not subtract"\n'
    write(project.root, {"series.toml": (plus, ""), project.patch("plus"): None})
    shown = project.run("check", "--target", target, code=2).out
    assert "-     total = a + b" in shown and "gpatch refresh" in shown


def test_drift_beside_a_fix_that_an_unnamed_series_dropped_is_explained(project):
    write(project.root, {"series.toml": ('name = "demo"\n', "")})
    target = project.stock()
    project.run("apply", "--target", target)
    project.run("drop", "plus")
    assert "also applied here: plus" in project.run("check", "--target", target, code=2).err
