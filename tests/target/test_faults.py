import itertools
import json
import shutil
import subprocess
import sys

import pytest

from support.faults import FAULTS, run_with_fault
from support.installs import SOURCES, metadata, record_hash
from support.project import PACKAGE, Project, contents, write

EXTRA = {"pkg/old/gone.py": "GONE = 1\n", "pkg/run.sh": "echo run\n"}
CODES = {"sigkill": None, "sigterm": 130, "full-disk": 74, "permission": 74}


def everything(directory):
    """Files and directories, with gpatch's own and any that it left behind."""
    directories = {
        str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_dir()
    }
    return contents(directory, skip=()), directories


def reshape(directory):
    write(directory, {"pkg/old/gone.py": None, "pkg/new/added.py": "def added():\n    pass\n"})
    (directory / "pkg/run.sh").chmod(0o755)


@pytest.fixture
def trees(tmp_path):
    """A series that edits, adds, deletes and changes a mode; its target without and with it."""
    project = Project(tmp_path, PACKAGE | EXTRA)
    project.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b")})
    project.add_fix("reshape", reshape)
    stock, patched = project.stock(name="stock"), tmp_path / "patched"
    rows = [f"{p},{record_hash(t.encode())},{len(t)}\n" for p, t in (SOURCES | EXTRA).items()]
    write(stock, metadata("lib", "1"))
    write(stock / "lib-1.dist-info", {"RECORD": "".join(rows), "INSTALLER": "pip\n"})
    shutil.copytree(stock, patched)
    project.run("apply", "--target", patched)
    return project, stock, patched


def copy(source, directory):
    shutil.rmtree(directory, ignore_errors=True)
    return shutil.copytree(source, directory)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", ["apply", "revert"])
@pytest.mark.slow
def test_a_fault_at_any_step_leaves_a_target_that_is_told_apart_and_mended(trees, command, fault):
    project, stock, patched = trees
    start, end = (stock, patched) if command == "apply" else (patched, stock)
    target, twin = project.directory / "target", project.directory / "twin"
    halfway = 0
    for step in itertools.count(1):
        copy(start, target)
        code = run_with_fault(
            fault, step, command, "--target", target, cwd=project.root, inside=target
        )
        if code is None:
            break
        now = sources(target)
        halfway += now not in (sources(stock), sources(patched))
        if fault == "sigkill":
            assert code < 0
        else:
            assert code in (0, CODES[fault]), step
            assert code or now == sources(end), step
        if fault in ("sigterm", "full-disk"):
            assert now in (sources(start), sources(end)), step
        checked = project.run("check", "--target", target, code=None).code
        assert checked in ((0, 1) if now == sources(patched) else (1, 2)), step
        project.run("apply", "--target", copy(target, twin))
        assert everything(twin) == everything(patched), step
        project.run("revert", "--target", target)
        assert everything(target) == everything(stock), step
    assert step > 20
    assert halfway or fault in ("sigterm", "full-disk")


def sources(directory):
    return {path: file for path, file in contents(directory).items() if "/.gpatch-" not in path}


def killed_halfway(project, stock):
    target = project.directory / "halfway"
    for step in itertools.count(1):
        copy(stock, target)
        run_with_fault(
            "sigkill", step, "apply", "--target", target, cwd=project.root, inside=target
        )
        if (target / "pkg/new/added.py").exists():
            return target
    raise AssertionError


@pytest.mark.slow
def test_undoing_may_be_killed_too(trees):
    project, stock, _ = trees
    halfway, target = killed_halfway(project, stock), project.directory / "target"
    for step in itertools.count(1):
        copy(halfway, target)
        arguments = "revert", "--target", target
        if run_with_fault("sigkill", step, *arguments, cwd=project.root, inside=target) is None:
            break
        assert project.run("check", "--target", target, code=None).code in (1, 2)
        project.run(*arguments)
        assert everything(target) == everything(stock), step
    assert step > 8


def test_undoing_keeps_a_file_that_was_replaced_since(trees):
    project, stock, _ = trees
    target = killed_halfway(project, stock)
    assert "interrupted" in project.run("check", "--target", target, code=None).err
    write(target, {"pkg/calc.py": None})
    write(target, {"pkg/calc.py": "# Reinstalled.\n" + PACKAGE["pkg/calc.py"]})
    project.run("revert", "--target", target)
    assert (target / "pkg/calc.py").read_text() == "# Reinstalled.\n" + PACKAGE["pkg/calc.py"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_series_changes_whole_or_not_at_all(project, fault):
    """Renaming a fix changes series.toml, and moves a patch file."""
    project.run("lock")
    before, root = project.root, project.directory / "copy"
    after = copy(before, project.directory / "after")
    project.run("rename", "pi", "circle", cwd=after)
    outcomes = set()
    for step in itertools.count(1):
        copy(before, root)
        code = run_with_fault(fault, step, "rename", "pi", "circle", cwd=root, inside=root)
        if code is None:
            break
        assert code < 0 if fault == "sigkill" else code in (0, CODES[fault]), step
        project.run("check", "--target", project.upstream, cwd=root, code=1)
        now = contents(root)
        assert now in (contents(before), contents(after)), step
        assert code or now == contents(after), step
        outcomes.add(now == contents(after))
    assert outcomes == {False, True}


@pytest.mark.slow
def test_eight_processes_give_one_clean_result(trees):
    project, stock, patched = trees
    target = copy(stock, project.directory / "target")

    def together(*commands):
        start = [sys.executable, "-m", "gpatch"]
        running = [
            subprocess.Popen(
                [*start, command, "--target", target, "--json"],
                cwd=project.root,
                stdout=subprocess.PIPE,
            )
            for command in commands
        ]
        reports = [json.loads(each.communicate()[0])["fixes"] for each in running]
        return [each.returncode for each in running], reports

    codes, reports = together(*["apply"] * 8)
    assert codes == [0] * 8
    assert sum(rows[0]["changed"] for rows in reports) == 1
    assert everything(target) == everything(patched)

    codes, reports = together(*["revert", "check", "apply", "check"] * 2)
    assert codes[::2] == [0] * 4
    assert all(len({row["state"] for row in rows}) == 1 for rows in reports[1::2])
    assert everything(target) in (everything(stock), everything(patched))


@pytest.mark.slow
def test_an_overlay_that_was_killed_while_it_was_built(project, env):
    overlay = project.directory / "overlay"
    flags = *env.put().flags, "--overlay", overlay
    project.run("apply", *flags)
    whole = contents(overlay)
    for step in itertools.count(1, 2):
        shutil.rmtree(overlay)
        if not run_with_fault("sigkill", step, "apply", *flags, cwd=project.root, inside=overlay):
            break
        checked = project.run("check", *flags, code=None).code
        assert checked == 1 or (checked == 0 and sources(overlay) == whole), step
        project.run("apply", *flags)
        assert contents(overlay) == whole, step
    assert step > 20
