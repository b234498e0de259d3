"""What each way of failing or passing proves."""

import os
import subprocess
import sys
import time

import pytest

from support.project import write
from support.proving import TEST_PLUS, add_pi, row, verify, with_a_tested_fix

HEAD = "import os, unittest, pytest\nfrom pkg import calc\nFIXED = calc.add(2, 1)[0] == 3\n"
OK = "def test_ok(): pass\n"
CASES = {
    "fails in its body": ("def test_it(): assert FIXED", "proven", "1 failed"),
    "crashes in its body": ("def test_it(): FIXED or os._exit(0)", "proven", "1 failed"),
    "passes without": (OK, "no-effect", "without the fix"),
    "fails with": ("def test_it(): assert not FIXED", "failing", "with the fix"),
    "fails on import": ("assert FIXED\n" + OK, "error", "while importing"),
    "fails on import with the fix": ("assert not FIXED\n" + OK, "failing", "while importing"),
    "imports what the fix adds": (
        "def test_it():\n  if not FIXED: from pkg.calc import helper",
        "error",
        "while importing",
    ),
    "fails in a fixture": (
        "@pytest.fixture\ndef it(): assert FIXED\ndef test_it(it): pass",
        "error",
        "in set-up",
    ),
    "fails in a tear-down": (
        "@pytest.fixture\ndef it():\n  yield\n  assert FIXED\ndef test_it(it): pass",
        "error",
        "in tear-down",
    ),
    "fails in unittest's setUp": (
        "class T(unittest.TestCase):\n  def setUp(self): assert FIXED\n  def test_it(self): pass",
        "error",
        "in set-up",
    ),
    "is always skipped": ("def test_it(): pytest.skip('no device')", "error", "no device"),
    "is skipped with the fix": (
        OK + "@pytest.mark.skipif(FIXED, reason='')\ndef test_it(): assert 0",
        "error",
        "no case that fails without",
    ),
    "is expected to fail": (
        OK + "@pytest.mark.xfail\ndef test_it(): assert FIXED",
        "no-effect",
        "passes",
    ),
    "has no case": ("", "error", "no case ran"),
    "stops pytest": (
        OK + "def test_it(): pytest.exit('bye', returncode=0)",
        "error",
        "pytest was stopped",
    ),
}


@pytest.mark.parametrize(("body", "verdict", "reason"), CASES.values(), ids=CASES)
@pytest.mark.slow
def test_a_test_that(tmp_path, body, verdict, reason):
    project = with_a_tested_fix(tmp_path, HEAD + body + "\n")
    found = row(verify(project, code=int(verdict != "proven")))
    assert found["verdict"] == verdict
    assert reason in found["reason"]


def test_an_import_that_fails_inside_the_target_may_be_the_bug(tmp_path):
    project = with_a_tested_fix(tmp_path, "def test_it():\n    import pkg.old\n")
    project.add_release("v2", {"pkg/old.py": "import a_module_that_python_dropped\n"})
    project.write_patch("plus", {"pkg/old.py": "import os\n"}, "v2")
    assert row(verify(project, "-r", "v2"))["verdict"] == "proven"


@pytest.mark.slow
def test_a_later_fix_that_undoes_it_makes_it_fail(tmp_path):
    project = with_a_tested_fix(tmp_path)
    project.add_fix("spoil", {"pkg/calc.py": ("return total,", "return -total,")}, optional=True)
    found = row(verify(project, code=1))
    assert (found["verdict"], found["reason"][:21]) == ("failing", "with the whole series")


def test_without_holds_the_fixes_that_it_requires(tmp_path):
    project = with_a_tested_fix(tmp_path)
    add_pi(project, TEST_PLUS, requires=["plus"])
    assert row(verify(project, "pi", code=1), "pi")["verdict"] == "no-effect"


@pytest.mark.parametrize(("settings", "flags"), [({"retries": 1}, ()), ({}, ("--repeat", 2))])
@pytest.mark.slow
def test_runs_that_disagree_are_flaky_and_stay_so(tmp_path, settings, flags):
    mark = repr(str(tmp_path / "mark"))
    once = f"def test_it():\n  if not os.path.exists({mark}): os.mkdir({mark}); assert 0\n"
    project = with_a_tested_fix(tmp_path, HEAD + once, settings)
    assert row(verify(project, *flags, code=1))["verdict"] == "flaky"
    assert row(verify(project, code=1))["verdict"] == "flaky"


@pytest.mark.slow
def test_a_time_out_ends_the_whole_process_group(tmp_path):
    pid = tmp_path / "pid"
    command = ["sh", "-c", f"sleep 60 & echo $! > {pid}; wait"]
    project = with_a_tested_fix(tmp_path, settings={"timeout": 0.5}, test_command=command)
    found = row(verify(project, code=1))
    assert (found["verdict"], found["reason"]) == ("error", "with the fix: timed out after 0.5 s")
    assert_it_ends(int(pid.read_text()))


@pytest.mark.slow
def test_an_interrupt_ends_the_runs_and_records_nothing(tmp_path, monkeypatch):
    pipe, scratch = tmp_path / "pipe", tmp_path / "scratch-trees"
    os.mkfifo(pipe)
    scratch.mkdir()
    command = ["sh", "-c", f"sleep 60 & echo $! > {pipe}; wait"]
    project = with_a_tested_fix(tmp_path, test_command=command)
    monkeypatch.setenv("TMPDIR", str(scratch))
    process = subprocess.Popen([sys.executable, "-m", "gpatch", "verify"], cwd=project.root)
    pid = int(pipe.read_text())
    process.terminate()
    assert process.wait() == 130
    assert_it_ends(pid)
    assert not (project.root / "series.lock").exists()
    assert not list(scratch.iterdir())


def assert_it_ends(pid):
    with pytest.raises(ProcessLookupError):
        for _ in range(200):  # until it has been reaped
            os.kill(pid, 0)
            time.sleep(0.05)


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        (["grep", "-q", "a + b", "pkg/calc.py"], "proven"),
        (["python", "{series}/check.py"], "proven"),
        (["python", "-m", "pytest", "{series}/tests/test_plus.py"], "proven"),
        (["python", "-m", "pytest", "{series}/tests/test_import.py"], "error"),
        (["python", "-c", "from pkg import absent"], "error"),
        (["true"], "no-effect"),
        (["false"], "failing"),
        (["no-such-program"], "error"),
        (["sh", "-c", "no-such-program"], "error"),
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_command(tmp_path, command, verdict):
    project = with_a_tested_fix(tmp_path, test_command=command)
    script = HEAD + "assert FIXED\n" + OK
    write(project.root, {"check.py": script, "tests/test_import.py": script})
    assert row(verify(project, code=int(verdict != "proven")))["verdict"] == verdict


def test_the_users_own_pytest_options_leave_no_case_out(tmp_path, monkeypatch):
    project = with_a_tested_fix(tmp_path, TEST_PLUS + "def test_bad(): assert 0\n")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k plus")
    write(tmp_path, {"pytest.ini": "[pytest]\naddopts = -k plus\n"})
    assert row(verify(project, code=1))["verdict"] == "failing"


@pytest.mark.parametrize(("passes", "verdict"), [("FIXED", "proven"), ("next(RUNS)", "failing")])
@pytest.mark.slow
def test_an_attempt_that_pytest_reruns_counts_as_a_failure(tmp_path, passes, verdict):
    pytest.importorskip("pytest_rerunfailures")
    body = f"RUNS = iter([0, 1])\n@pytest.mark.flaky(reruns=1)\ndef test_it(): assert {passes}\n"
    project = with_a_tested_fix(tmp_path, HEAD + body)
    write(project.root, {"tests/pytest.ini": "[pytest]\naddopts = -p pytest_rerunfailures\n"})
    assert row(verify(project, code=int(verdict != "proven")))["verdict"] == verdict
