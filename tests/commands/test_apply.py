"""apply, revert and check on a plain directory."""

from itertools import permutations

import pytest

from support.project import CALC, Project, contents, git, gpatch_process, write

ALL_FIXED = CALC.replace("a - b", "a + b").replace('"sum"', '"total"').replace("math.e", "math.pi")


def calc(directory):
    return (directory / "pkg/calc.py").read_text()


def test_check_answers_1_then_0_then_2_with_no_git_on_the_path(project):
    target = project.stock()

    def run(command, code):
        options = {"cwd": project.root, "code": code, "env": {"PATH": "/nowhere"}}
        return gpatch_process(command, "--target", target, **options)

    run("check", 1)
    run("apply", 0)
    assert calc(target) == ALL_FIXED
    run("check", 0)
    write(target, {"pkg/calc.py": ("math.pi", "math.tau")})
    shown = run("check", 2).out
    assert "-     return math.pi * squared" in shown
    assert "16 +     return math.tau * squared" in shown


@pytest.mark.parametrize("order", list(permutations(["plus", "label", "pi"])))
def test_any_order_in_and_out(project, order):
    target = project.stock()
    stock = contents(target)
    for name in order:
        project.run("apply", name, "--target", target)
    assert calc(target) == ALL_FIXED
    for done, name in enumerate(order):
        states = project.run("check", "--target", target, "--json", code=min(done, 1)).by_fix()
        assert {fix for fix in states if states[fix] == "applied"} == set(order[done:])
        project.run("revert", name, "--target", target)
    assert contents(target, skip=()) == stock


def test_drift_blocks_the_whole_command_but_hides_no_other_state(project):
    target = project.stock()
    project.run("apply", "plus", "--target", target)
    write(target, {"pkg/calc.py": ("math.e", "3")})
    before = contents(target)
    states = project.run("apply", "--target", target, "--json", code=2).by_fix()
    assert states == {"plus": "applied", "label": "unapplied", "pi": "drifted"}
    assert contents(target) == before
    project.run("apply", "label", "--target", target)
    assert calc(target) == ALL_FIXED.replace("math.pi", "3")


def test_a_fix_that_is_partly_there_has_drifted(project):
    project.add_fix("both", {"README": "Better.\n", "pkg/__init__.py": "VERSION = 1\n"})
    target = project.stock()
    write(target, {"README": "Better.\n"})
    result = project.run("check", "both", "--target", target, code=2)
    assert "pkg/__init__.py" in result.out
    assert "partly" in result.out


def test_a_missing_file_is_drift(project):
    target = project.stock()
    write(target, {"pkg/calc.py": None})
    assert "the file is gone" in project.run("check", "--target", target, code=2).out


def test_a_dry_run_prints_a_diff_that_git_applies_and_writes_nothing(project):
    target = project.stock()
    diff = project.run("apply", "--dry-run", "--target", target).out
    assert calc(target) == CALC
    git(target, "apply", input=diff.encode())
    assert calc(target) == ALL_FIXED
    git(target, "apply", input=project.run("revert", "--dry-run", "--target", target).out.encode())
    assert calc(target) == CALC


def test_optional_fixes_and_profiles(project):
    project.add_fix("loud", {"README": "LOUD\n"}, optional=True)
    project.append({"profile": {"noisy": ["loud", "pi"]}})
    target = project.stock()
    assert set(
        project.run("apply", "--profile", "noisy", "--target", target, "--json").by_fix()
    ) == {
        "loud",
        "pi",
    }
    rows = project.run("check", "--target", target, "--json", code=1).by_fix("selected")
    assert rows == {"plus": True, "label": True, "pi": True, "loud": False}
    project.run("revert", "--target", target)
    project.run("apply", "--target", target)
    assert (target / "README").read_text() == "A package.\n"


@pytest.mark.parametrize("declared", [{}, {"requires": ["pi"]}])
def test_what_a_fix_needs_is_pulled_in_aloud_and_cannot_go_from_under_it(project, declared):
    project.add_fix("tau", {"pkg/calc.py": ("math.pi", "math.tau / 2")}, **declared)
    target = project.stock()
    assert "pi is pulled in" in project.run("apply", "tau", "--target", target).err
    assert calc(target) == CALC.replace("math.e", "math.tau / 2")
    assert "tau requires it" in project.run("revert", "pi", "--target", target, code=64).err


def test_fixes_that_cancel_can_still_be_applied_one_by_one(tmp_path):
    project = Project(tmp_path)
    project.add_fix("land", {"pkg/calc.py": ("a - b", "a + b")})
    project.add_fix("undo", {"pkg/calc.py": ("a + b", "a - b")})
    project.add_fix("again", {"pkg/calc.py": ("a - b", "a + b")})
    target = project.stock()
    states = project.run("check", "--target", target, "--json", code=1).by_fix()
    assert states == {"land": "applied", "undo": "applied", "again": "unapplied"}
    for name, line in (("land", "a + b"), ("undo", "a - b"), ("again", "a + b")):
        project.run("check", name, "--target", target, code=1)
        project.run("apply", name, "--target", target)
        project.run("check", name, "--target", target)
        assert line in calc(target)
    project.run("revert", "--target", target)
    assert calc(target) == CALC


def test_a_missing_patch_is_an_error_for_its_release_alone(project):
    project.add_release("v2", {"README": "Two.\n"})
    refusal = project.run("apply", "-r", "v2", "--target", project.stock("v2", "two"), code=65)
    assert "plus has no patch for v2" in refusal.err
    project.run("apply", "-r", "1", "--target", project.stock())


def test_not_needed_counts_as_done(project):
    project.append({"fix": [{"name": "old", "not_needed": {"v1": "Mended upstream"}}]})
    result = project.run("check", "old", "--target", project.stock())
    assert "old  not-needed  Mended upstream" in result.out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["aply"], "Did you mean 'apply'?"),
        (["apply", "lable"], "Did you mean 'label'?"),
        (["apply", "--nonsense"], "gpatch apply --help"),
        (["apply", "--series", "x"], "before the command"),
        (["apply", "-r", "v9"], "no release 'v9'"),
        (["apply", "--profile", "x"], "no profile 'x'"),
        (["apply", "--target", "missing"], "not a directory"),
        (["apply", "--at", "main"], "--at lib=REV"),
        (["apply", "--python", "python3"], "--installed"),
        (["check"], "no work tree"),
        (["--series", "/nowhere", "check"], "gpatch init"),
    ],
)
@pytest.mark.slow
def test_bad_usage_exits_64_with_a_hint(project, arguments, said):
    result = project.run(*arguments, code=64)
    assert said in result.err
    assert result.err.splitlines()[-1].startswith("hint: ")
    assert not result.out


def test_an_unreachable_upstream_exits_69_and_names_the_ways_round(project):
    moved = project.upstream.rename(project.directory / "moved")
    said = project.run("apply", code=69).err
    assert all(flag in said for flag in ("--source", "--target", "--installed"))
    project.run("apply", "--source", f"lib={moved}")
    assert calc(project.work()) == ALL_FIXED


def test_a_bug_exits_70_with_a_log(project, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("gpatch.commands.check.open_targets", lambda *_: 1 / 0)
    said = project.run("check", "--target", project.stock(), code=70).err
    (log,) = tmp_path.glob("gpatch-*.log")
    assert str(log) in said
    assert "ZeroDivisionError" in log.read_text()


def test_a_further_upstream_that_is_not_in_the_target_is_named(project):
    further = '\n[upstream.more]\narchive = "more"\npackages = ["more"]\n'
    write(project.root, {"series.toml": ('lib = "v1"\n', 'lib = "v1"\nmore = "1"\n' + further)})
    project.append({"fix": [{"name": "far"}]})
    project.patch("far").write_text(
        "--- a/more/m.py\n+++ b/more/m.py\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
    )
    target = project.stock()
    assert "--target more=DIR" in project.run("check", "--target", target, code=2).err
    write(target, {"more/m.py": "a\nx\n"})
    assert "more=DIR" not in project.run("check", "--target", target, code=2).err


def test_the_line_of_a_sound_neighbour_is_not_shown_as_drift(project):
    project.add_fix("far", {"pkg/calc.py": ("def add(a, b):", "def add(a, b=0):")})
    target = project.stock()
    project.run("apply", "--target", target)
    write(target, {"pkg/calc.py": ("import math", "import cmath as math")})
    shown = project.run("check", "--target", target, code=2).out
    assert "+ import cmath as math" in shown
    assert "def add(a, b=0):" in shown
    assert "+ def add" not in shown and "- def add" not in shown


def test_leaving_out_a_recommended_fix_gives_a_warning(project):
    write(project.root, {"series.toml": ('name = "plus"', 'name = "plus"\nrecommends = ["pi"]')})
    target, warning = ("--target", project.stock()), "plus recommends pi, which is left out"
    result = project.run("apply", "plus", *target, "--json")
    assert warning in result.err
    assert result.by_fix() == {"plus": "applied"}
    project.run("apply", "pi", *target)
    assert warning not in project.run("apply", "plus", *target).err


def test_recommends_follows_a_rename_and_a_drop(project):
    write(project.root, {"series.toml": ('name = "plus"', 'name = "plus"\nrecommends = ["pi"]')})
    project.run("rename", "pi", "circle")
    assert project.config["fix"][0]["recommends"] == ["circle"]
    project.run("drop", "circle")
    assert "recommends" not in project.config["fix"][0]
