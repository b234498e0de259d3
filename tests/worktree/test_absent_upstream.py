"""An additional upstream is fetched only when a selected fix, a test or an edit needs it."""

import shutil

import pytest

from support.project import contents, git, write

pytestmark = pytest.mark.slow

EXTRA = "".join(f"E{n} = 0\n" for n in range(9))


@pytest.fixture
def two(project):
    """`only` changes just the additional upstream, and `both` a line beside that of `pi` too."""
    write(project.directory, {"extra-1/ext/__init__.py": EXTRA})
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "v1"\nextra = "1"')})
    location = f"{project.directory}/extra-{{version}}"
    project.append({"upstream": {"extra": {"archive": location, "packages": ["ext"]}}})
    project.run("lock")
    project.run("new", "only", "--upstream", "extra", "--optional", "--no-test")
    write(project.work(), {"ext/__init__.py": ("E1 = 0", "E1 = 1")})
    project.run("refresh")
    project.run("new", "both", "--optional", "--no-test")
    edits = {
        "ext/__init__.py": ("E7 = 0", "E7 = 1"),
        "pkg/calc.py": ("radius * radius", "radius**2"),
    }
    write(project.work(), edits)
    project.run("refresh")
    shutil.rmtree(project.root / "work")
    project.run("cache", "clear")
    (project.directory / "extra-1").rename(project.directory / "away")
    project.run("apply")
    return project


def bring_back(project):
    (project.directory / "away").rename(project.directory / "extra-1")


def tracked(project):
    return contents(project.root, skip=("work",))


def test_commands_do_without_it_and_leave_its_patches_alone(two):
    before = tracked(two)
    assert not (two.work() / "ext").exists()
    for command in ("refresh", "status", "check", "reset", "revert pi", "apply"):
        two.run(*command.split())
    assert tracked(two) == before
    states = two.run("check", "only", "both", "--json", code=1).by_fix()
    assert (states["only"], states["both"]) == ("unapplied", "unapplied")
    assert two.run("revert", "only", "--json").by_fix()["only"] == "unapplied"


def test_a_new_fix_does_without_it(two):
    before = two.patch("only").read_bytes(), two.patch("both").read_bytes()
    two.run("new", "readme", "--no-test")
    write(two.work(), {"README": "Another text.\n"})
    assert two.run("refresh", "--json").by_fix("patch")["readme"] == "created"
    assert (two.patch("only").read_bytes(), two.patch("both").read_bytes()) == before


def test_exporting_and_dropping_other_fixes_do_without_it(two):
    two.run("export", "plus", "label", "pi", "--quilt", two.directory / "quilt")
    assert len(list((two.directory / "quilt").glob("*.patch"))) == 3
    assert "restacked both" in two.run("drop", "plus").out + two.run("drop", "pi").out
    bring_back(two)
    two.run("refresh", "--check")


def test_a_fix_of_both_is_restacked_and_keeps_its_other_half(two):
    write(two.work(), {"pkg/calc.py": ("math.pi * squared", "squared * math.pi")})
    assert two.run("refresh", "--json").by_fix("patch")["both"] == "restacked"
    bring_back(two)
    two.run("refresh", "--check")
    two.run("apply", "both")
    assert "E7 = 1" in (two.work() / "ext/__init__.py").read_text()


def test_selecting_its_fix_adds_it_to_the_tree(two):
    two.run("apply", "only", code=69)
    bring_back(two)
    assert two.run("apply", "only", "--json").by_fix()["only"] == "applied"
    assert "E1 = 1" in (two.work() / "ext/__init__.py").read_text()
    assert "a + b" in (two.work() / "pkg/calc.py").read_text()
    assert git(two.work(), "status", "--porcelain") == ""


def test_the_check_covers_its_patches_and_names_a_command_that_does(two):
    two.run("refresh", "--check", code=69)
    bring_back(two)
    two.run("refresh", "--check")
    write(two.root, {two.patch("only"): ("Subject: only\n\n", "")})
    assert "refresh --renumber" in two.run("refresh", "--check", code=1).err
    two.run("refresh", "--renumber")
    two.run("refresh", "--check")
    assert not (two.work() / "ext").exists()


def test_an_applied_fix_that_gains_a_change_to_it_is_not_called_applied(two):
    bring_back(two)
    diff = two.patch("only").read_text().partition("\n\n")[2].replace("+E1 = 1", "+E1 = 2")
    two.patch("plus").write_text(two.patch("plus").read_text() + diff)
    two.patch("only").unlink()
    write(two.root, {"series.toml": ('name = "only"', 'name = "only"\nreleases = []')})
    assert two.run("check", "--json", code=1).by_fix()["plus"] == "outdated"
    two.run("refresh")
    assert "E1 = 2" in (two.work() / "ext/__init__.py").read_text()
    two.run("check")
