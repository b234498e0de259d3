import os
import py_compile
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support.project import PACKAGE, contents, write
from support.proving import PLUS, PYTHON, TEST_PLUS, add_pi, row, with_a_tested_fix

FIXED_COPY = {"pkg/__init__.py": "", "pkg/calc.py": "def add(a, b):\n    return a + b, ''\n"}


@pytest.fixture
def tested(tmp_path):
    return with_a_tested_fix(tmp_path)


@pytest.fixture
def installed(tmp_path):
    """An interpreter that has pytest and the unpatched package, and its site-packages."""
    venv.create(tmp_path / "env", symlinks=True)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    write(site, PACKAGE | {"outer.pth": sysconfig.get_path("purelib")})
    return ("--python", tmp_path / "env/bin/python"), site


def verdicts(project, *args, code=0):
    return project.run("test", "--json", *args, code=code).by_fix("verdict")


def test_it_tests_what_is_applied_and_whatever_is_named(tested):
    add_pi(tested)
    assert "no work tree" in tested.run("test", code=64).err
    tested.run("apply", "plus")
    assert tested.run("test", *PYTHON).out == "v1 in work/v1\n  plus  passing  1 passed\n"
    out = tested.run("test", "pi", *PYTHON, code=1).out
    assert "pi  failing  1 failed, unapplied" in out
    assert "assert 2.718" in Path(out.split("log: ")[1].strip()).read_text()


def test_it_covers_every_work_tree_as_it_stands(tested):
    tested.add_release("v2", {})
    tested.write_patch("plus", PLUS, "v2")
    for release in ("v1", "v2"):
        tested.run("apply", "-r", release)
    write(tested.work("v2"), {"pkg/calc.py": ("a + b", "a * b")})
    rows = tested.run("test", *PYTHON, "--json", code=1).json["fixes"]
    assert [each["verdict"] for each in rows] == ["passing", "failing"]


def test_apply_shows_both_reports_and_leaves_nothing_behind(tested):
    target = tested.stock()
    out = tested.run("apply", "--test", "--target", target, *PYTHON).out
    assert out.endswith("  plus  applied\ntests\n  plus  passing  1 passed\n")
    found = row(tested.run("apply", "--test", "--target", target, *PYTHON, "--json"))
    assert (found["state"], found["changed"], found["verdict"]) == ("applied", False, "passing")
    assert not [p for top in (target, tested.root) for p in top.rglob("*cache*")]


@pytest.mark.parametrize("shadow", ["root", "conftest", "installed", "child"])
@pytest.mark.slow
def test_no_other_copy_shadows_the_target(tested, installed, shadow):
    python, site = installed
    other = {"root": tested.root, "conftest": tested.directory / "other"}.get(shadow, site)
    write(other, FIXED_COPY)
    if shadow == "conftest":
        write(tested.root, {"conftest.py": f"import sys\nsys.path.insert(0, {str(other)!r})\n"})
    if shadow == "child":
        child = "[sys.executable, '-c', 'from pkg import calc; assert calc.add(2, 1)[0] == 3']"
        test = f"import subprocess, sys\ndef test_it():\n    subprocess.run({child}, check=True)\n"
        write(tested.root, {"tests/test_plus.py": test})
    target = "--target", tested.stock()
    assert verdicts(tested, "plus", *target, *python, code=1) == {"plus": "failing"}
    tested.run("apply", "--test", *target, *python)


@pytest.mark.parametrize(
    ("conftest", "reason"),
    [
        ("import pkg\npkg.__path__.insert(0, 'other/pkg')", "pkg.calc from"),
        (
            "import sys, types\nsys.modules['pkg'] = pkg = types.ModuleType('pkg')\n"
            "pkg.calc = types.SimpleNamespace(add=lambda a, b: [3])",
            "a mock of pkg",
        ),
    ],
)
def test_a_copy_that_is_forced_in_is_an_error(tested, conftest, reason):
    write(tested.root / "other", FIXED_COPY)
    write(tested.root, {"tests/conftest.py": conftest})
    found = row(tested.run("test", "plus", "--target", tested.stock(), *PYTHON, "--json", code=1))
    assert found["verdict"] == "error"
    assert reason in found["reason"]


def test_a_test_that_never_reaches_the_target_is_pointed_out(tmp_path):
    project = with_a_tested_fix(tmp_path, "def test_it(): pass\n")
    assert "imported and read nothing of work/v1" in project.run("apply", "--test", *PYTHON).err


def test_stale_bytecode_never_runs(tested):
    target = tested.stock()
    tested.run("apply", "--test", "--target", target, *PYTHON)
    file, never = target / "pkg/calc.py", py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(file, invalidation_mode=never)
    then = file.stat().st_mtime_ns
    write(target, {"pkg/calc.py": ("a + b", "a - b")})
    os.utime(file, ns=(then, then))
    assert verdicts(tested, "plus", "--target", target, *PYTHON, code=1) == {"plus": "failing"}


def test_installed_packages_and_an_overlay_on_them(tested, installed):
    python, site = installed
    overlay, before = ("--overlay", tested.directory / "overlay"), contents(site)
    tested.run("apply", "--installed", *python, *overlay)
    assert verdicts(tested, "--installed", *python, *overlay) == {"plus": "passing"}
    assert verdicts(tested, "plus", "--installed", *python, code=1) == {"plus": "failing"}
    assert contents(site, skip=()) == before
    tested.run("apply", "--installed", "--test", *python)


@pytest.mark.slow
def test_a_further_upstream_comes_from_the_cache_unless_the_target_has_it(tmp_path):
    project = with_a_tested_fix(tmp_path, TEST_PLUS + "    import dep; assert dep.CACHED\n")
    write(tmp_path / "dep-1", {"dep/__init__.py": "CACHED = True\n", "README": ""})
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "v1"\ndep = "1"')})
    project.append({"upstream": {"dep": {"archive": "../dep-{version}", "packages": ["dep"]}}})
    target = project.stock()
    project.run("apply", "--test", *PYTHON)
    project.run("apply", "--test", "--target", target, *PYTHON)
    project.run("verify", *PYTHON)
    write(target, {"dep/__init__.py": "CACHED = False\n"})
    assert verdicts(project, "--target", target, *PYTHON, code=1) == {"plus": "failing"}


def test_an_interpreter_without_pytest_is_refused(tested, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    result = tested.run("apply", "--test", "--python", tmp_path / "bare/bin/python", code=69)
    assert "has no pytest" in result.err
    assert "plus  applied" in result.out
