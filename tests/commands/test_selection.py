"""Choosing fixes: profiles, --with, --without, recommends and not_needed_if."""

import re

import pytest

from support.hints import shell, suggested
from support.project import CALC, contents, write


@pytest.fixture
def target(project):
    return project.stock()


def set_key(project, fix, line):
    write(project.root, {"series.toml": (f'name = "{fix}"', f'name = "{fix}"\n{line}')})


def states(project, target, *arguments, code=0):
    return project.run(*arguments, "--target", target, "--json", code=code).by_fix()


def test_several_profiles_add_up(project, target):
    project.append({"profile": {"one": ["plus"], "two": ["pi"]}})
    applied = states(project, target, "apply", "--profile", "one", "--profile", "two")
    assert applied == {"plus": "applied", "pi": "applied"}


def test_with_and_without_change_the_default(project, target):
    set_key(project, "pi", "optional = true")
    flags = ("--with", "pi", "--without", "label")
    assert set(states(project, target, "apply", *flags)) == {"plus", "pi"}
    states(project, target, "check", *flags)
    states(project, target, "check", code=1)
    assert (
        "also applied, but not selected: plus, pi"
        in project.run("apply", "label", "--target", target).out
    )


@pytest.mark.parametrize("requires", ['requires = ["plus"]', ""])
def test_a_fix_that_another_needs_cannot_be_left_out(project, target, requires):
    project.add_fix("more", {"pkg/calc.py": ("a + b", "a + b + 0")})
    set_key(project, "more", requires)
    error = project.run("apply", "--without", "plus", "--target", target, code=64).err
    assert "plus cannot be left out" in error
    assert (target / "pkg/calc.py").read_text() == CALC


@pytest.mark.parametrize("flags", ["--with pie", "--without pie", "pi --without pi"])
def test_a_bad_selection_is_refused(project, target, flags):
    project.run("apply", *flags.split(), "--target", target, code=64)


def test_check_reports_a_damaged_optional_fix_that_was_applied(project, target):
    set_key(project, "pi", "optional = true")
    states(project, target, "apply", "--with", "pi")
    write(target, {"pkg/calc.py": ("math.pi", "3")})
    assert states(project, target, "check", code=2)["pi"] == "drifted"
    states(project, target, "check", "plus")
    states(project, target, "check", "--without", "pi")


def test_not_needed_if_is_read_only_for_a_fix_that_has_drifted(project, target):
    set_key(project, "pi", 'not_needed_if = { path = "README", contains = "A package" }')
    assert states(project, target, "check", code=1)["pi"] == "unapplied"
    write(target, {"pkg/calc.py": ("math.e", "math.tau / 2")})
    before = contents(target)
    expected = {"plus": "applied", "label": "applied", "pi": "not-needed"}
    assert states(project, target, "apply") == expected
    assert states(project, target, "check") == expected
    assert states(project, target, "status")["pi"] == "not-needed"
    states(project, target, "revert", "plus", "label", "pi")
    assert contents(target) == before
    write(target, {"README": "Another.\n"})
    assert states(project, target, "apply", code=2)["pi"] == "drifted"


def test_a_fix_may_require_one_that_upstream_has_replaced(project, target):
    set_key(project, "plus", 'not_needed_if = { path = "pkg/calc.py", contains = "sum((a, b))" }')
    set_key(project, "pi", 'requires = ["plus"]')
    write(target, {"pkg/calc.py": ("a - b", "sum((a, b))")})
    assert states(project, target, "apply", "pi") == {"plus": "not-needed", "pi": "applied"}


@pytest.mark.parametrize(
    "value", ['"README"', '{ path = "README" }', '{ path = "../a", contains = "b" }']
)
def test_a_bad_not_needed_if_is_refused(project, value):
    set_key(project, "pi", f"not_needed_if = {value}")
    assert "not_needed_if" in project.run("status", code=65).err


def test_at_is_not_ignored_in_silence(project, target):
    assert "--at is ignored" in project.run("apply", "--target", target, "--at", "lib=v9").err


def test_a_fix_can_be_optional_in_one_release(project):
    project.add_fix("readme", {"README": "Ours.\n"}, optional=["v2"])
    project.add_release("v2", {})
    project.run("rebase", "--from", "v1", "--to", "v2", "--no-verify")
    for release, is_applied in (("v1", True), ("v2", False)):
        target = project.stock(release, release)
        project.run("apply", "-r", release, "--target", target)
        assert ((target / "README").read_text() == "Ours.\n") == is_applied
    project.run("release", "drop", "v2")
    assert "optional" not in project.config["fix"][-1]


def test_not_needed_if_does_not_hide_a_fix_that_is_half_there(project, target):
    edits = {"pkg/__init__.py": "FIXED = True\n", "README": "Ours.\n"}
    project.add_fix("both", edits)
    set_key(project, "both", 'not_needed_if = { path = "pkg/__init__.py", contains = "FIXED" }')
    states(project, target, "apply")
    write(target, {"README": "A package.\n"})
    assert states(project, target, "check", code=2)["both"] == "drifted"


def test_without_leaves_a_fix_that_the_work_tree_has(project):
    project.run("apply")
    assert "not selected: pi" in project.run("apply", "--without", "pi").out


def test_the_hint_for_drift_applies_the_other_fixes(project, target):
    project.add_fix("tau", {"pkg/calc.py": ("math.pi", "math.tau / 2")})
    write(target, {"pkg/calc.py": ("math.e", "3")})
    project.add_fix("readme", {"README": "Ours.\n"}, requires=["pi"])
    refusal = project.run("apply", "--target", target, code=2)
    assert re.search(r"also leaves out .*readme", refusal.err)
    shell(suggested(refusal, "--without pi"), project.root)
    states(project, target, "check", "plus", "label")
    assert (target / "README").read_text() == "A package.\n"


def test_an_optional_fix_that_is_not_selected_is_named_and_blocks_no_other(project, target):
    set_key(project, "pi", "optional = true")
    assert "--with FIX: pi" in project.run("apply", "--without", "label", "--target", target).err
    states(project, target, "apply", "pi")
    write(target, {"pkg/calc.py": ("math.pi", "3")})
    assert "drifted: pi" in project.run("apply", "--target", target).err
    states(project, target, "check", "plus", "label")


def test_the_nearest_lines_follow_a_hunk_whose_every_line_was_edited(project, target):
    project.add_fix("note", {"README": ("A package.\n", "A package.\nOurs.\n")})
    write(target, {"README": "".join(f"Line {n}\n" for n in range(40)) + "A small package.\n"})
    assert "41 + A small package." in project.run("check", "--target", target, code=2).out
