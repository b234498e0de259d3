"""A proof needs a test that reads the patched code, and holds while what it read is unchanged."""

import shutil
import subprocess

import pytest

from gpatch.proof import reads
from gpatch.series.find import find_series
from gpatch.series.lock import read_lock
from gpatch.series.proof_status import proof_statuses
from support.project import write
from support.proving import PI, PLUS, TEST_PLUS, row, standing, verify, with_a_tested_fix

GREP_PLUS = ["grep", "-q", "a + b", "pkg/calc.py"]
GREP_PI = ["grep", "-q", "math.pi", "pkg/calc.py"]


def fails_once(tmp_path):
    return ["sh", "-c", f"! mkdir {tmp_path}/mark"]


@pytest.fixture
def noatime(monkeypatch):
    """As on a file system that is mounted with noatime."""
    monkeypatch.setattr(reads, "_records_reads", lambda file: False)


@pytest.fixture
def atime(tmp_path):
    (tmp_path / "probe").write_text("x")
    if not reads.AccessTimes({"probe": tmp_path / "probe"}).are_recorded:
        pytest.skip("this file system does not record access times")


@pytest.mark.slow
def test_a_test_that_loads_only_other_modules_is_not_a_proof(tmp_path, atime):
    test = f"import pkg, subprocess\ndef test(): subprocess.check_call({fails_once(tmp_path)})\n"
    found = row(verify(with_a_tested_fix(tmp_path, test), code=1))
    assert found["verdict"] == "error"
    assert "never reads pkg/calc.py" in found["reason"]


def test_a_command_that_reads_no_patched_file_is_not_a_proof(tmp_path, atime):
    project = with_a_tested_fix(tmp_path, test_command=fails_once(tmp_path))
    for _ in ("run", "cached"):
        assert "never reads pkg/calc.py" in row(verify(project, code=1))["reason"]


def test_where_reads_cannot_be_seen_the_test_must_fail_again(tmp_path, noatime):
    project = with_a_tested_fix(tmp_path, test_command=fails_once(tmp_path))
    project.add_fix("pi", PI, test_command=GREP_PI)
    assert verify(project, code=1).by_fix("verdict") == {"plus": "no-effect", "pi": "proven"}


def test_a_new_file_may_be_tested_by_its_name_alone(tmp_path):
    project = with_a_tested_fix(tmp_path, test_command=["test", "-f", "NEWS"])
    project.write_patch("plus", {"NEWS": "Sums add up.\n"})
    assert row(verify(project))["verdict"] == "proven"


def test_a_fork_that_runs_no_exit_handlers_is_traced(tmp_path, noatime):
    script = (
        "import os\n"
        "if not os.fork():\n"
        "    from pkg import calc\n"
        "    os._exit(calc.add(2, 1)[0] != int(open('{series}/sum.txt').read()))\n"
        "assert not os.wait()[1]\n"
    )
    project = with_a_tested_fix(tmp_path, test_command=["python", "-c", script])
    write(project.root, {"sum.txt": "3"})
    assert [run["tree"] for run in row(verify(project))["runs"]] == ["without", "with", "full"]
    assert list(proof_of(project).reads) == ["sum.txt"]


def proof_of(project):
    return read_lock(find_series(str(project.root))).proofs["v1"]["plus"]


@pytest.mark.slow
def test_a_proof_is_stale_after_a_change_to_anything_that_the_test_read(tmp_path):
    test = (
        "import os, subprocess, lib.helper, test_other\n"
        "os.listdir('tests/cases'), open('data/sum.txt').read()\n"
        "subprocess.run(['cat', 'data/given.txt'])\n"
        "open('out.txt', 'w').close(), open('out.txt').read()\n"
    )
    project = with_a_tested_fix(tmp_path, test + TEST_PLUS)
    files = ["data/given.txt", "data/sum.txt", "tests/lib/helper.py", "tests/test_other.py"]
    write(project.root, dict.fromkeys([*files, "tests/cases/a"], "3\n"))
    verify(project)
    assert sorted(proof_of(project).reads) == sorted([*files, "tests/cases"])
    write(project.root, {"tests/unread.txt": "", "out.txt": "x", "data/sum.txt": b"3\r\n"})
    assert standing(project) == "proven"
    for file in files:
        write(project.root, {file: "4\n"})
        assert row(project.run("status", "--json"))["reason"] == f"changed: {file}"
        write(project.root, {file: "3\n"})
    write(project.root, {"tests/cases/b": ""})
    assert standing(project) == "stale"


def test_the_files_beside_a_shell_script_count_as_read(tmp_path):
    project = with_a_tested_fix(tmp_path, test_command=["sh", "{series}/tests/run.sh"])
    script = 'grep -qf "$(dirname "$0")/data/wanted" pkg/calc.py\n'
    write(project.root, {"tests/run.sh": script, "tests/data/wanted": "a + b\n"})
    verify(project)
    write(project.root, {"tests/data/wanted": "a / b\n"})
    assert standing(project) == "stale"
    assert row(verify(project, code=1))["verdict"] == "failing"


def test_a_file_that_changes_during_the_test_leaves_the_proof_stale(tmp_path):
    script = f"sleep 0.05; echo new > {{series}}/tests/data; {' '.join(map(repr, GREP_PLUS))}"
    project = with_a_tested_fix(tmp_path, test_command=["sh", "-c", script + " # {series}/tests"])
    write(project.root, {"tests/data": "old\n", "tests/other": ""})
    verify(project)
    assert standing(project) == "stale"


def series_changed(project):
    series = find_series(str(project.root))
    statuses = proof_statuses(series, read_lock(series))["v1"]
    return [name for name, status in statuses.items() if status.series_changed]


@pytest.fixture
def three(tmp_path):
    project = with_a_tested_fix(tmp_path, test_command=GREP_PLUS)
    project.add_fix("pi", PI, test_command=GREP_PI)
    project.add_fix("readme", {"README": "B\n"}, test_command=["grep", "-q", "^B", "README"])
    verify(project)
    return project


@pytest.mark.parametrize("commands", [[[]], [["plus"], ["pi"], ["readme"]]], ids=str)
@pytest.mark.slow
def test_a_later_fix_is_reported_until_every_test_has_run_with_it(three, commands):
    assert not series_changed(three)
    three.add_fix("news", {"NEWS": "C\n"})
    assert series_changed(three) == ["plus", "pi", "readme"]
    assert standing(three) == "proven"
    for names in commands:
        assert series_changed(three)
        verify(three, *names)
    assert not series_changed(three)
    before = (three.root / "series.lock").read_text()
    verify(three)
    verify(three, "readme")
    assert (three.root / "series.lock").read_text() == before


def test_branches_that_change_different_fixes_and_verify_all_of_them_merge(three, tmp_path):
    lock, edits = three.root / "series.lock", {"readme": {"README": "Be\n"}}
    edits["plus"] = {"pkg/calc.py": (PLUS["pkg/calc.py"][0], "(a + b)")}
    shutil.copy(lock, tmp_path / "base")
    for name, edit in edits.items():
        original = three.patch(name).read_bytes()
        three.write_patch(name, edit)
        verify(three)
        assert not series_changed(three)
        shutil.copy(lock, tmp_path / name)
        shutil.copy(tmp_path / "base", lock)
        three.patch(name).write_bytes(original)
    merge = ["git", "merge-file", "-p", "plus", "base", "readme"]
    lock.write_bytes(subprocess.check_output(merge, cwd=tmp_path))
    for name, edit in edits.items():
        three.write_patch(name, edit)
    assert set(three.run("status", "--json").by_fix("standing").values()) == {"proven"}
    assert series_changed(three) == ["plus", "pi", "readme"]
