"""The exit code holds, whatever has become of the streams or the current directory."""

import os
import subprocess
import sys

import pytest

from support.project import write

FULL = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def shell(project, script):
    command = ["sh", "-c", 'gpatch() { "$0" -m gpatch "$@"; }; ' + script, sys.executable]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True)


@pytest.mark.parametrize("streams", [">&-", "2>&-", pytest.param("2>/dev/full", marks=FULL)])
@pytest.mark.slow
def test_a_lost_stream_does_not_change_the_answer(project, streams):
    assert shell(project, f"gpatch apply {streams}").returncode == 0
    assert shell(project, f"gpatch check nonesuch {streams}").returncode == 64
    write(project.work(), {"pkg/calc.py": None})
    assert shell(project, f"gpatch check --json {streams}").returncode == 2


@FULL
def test_an_error_is_told_although_the_result_cannot_be_written(project):
    project.append({"release": {"v2": {"lib": "v1"}}})
    done = shell(project, "gpatch refresh >/dev/full")
    assert done.returncode in (65, 74)
    assert "Traceback" not in done.stderr


def test_a_deleted_current_directory_is_named(project):
    done = shell(project, "mkdir gone; cd gone; rmdir ../gone; gpatch status")
    assert done.returncode == 74
    assert "the current directory no longer exists" in done.stderr
