"""Completion, in real shells."""

import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def on_path(monkeypatch, project):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(project.directory))


def after_tab(typed, cwd):
    """The arguments that an interactive bash runs gpatch with, once Tab was pressed."""
    ours, theirs = pty.openpty()
    setup = 'eval "$(gpatch completion bash)"'
    # Ctrl-A goes to the start of the line, to turn it into an echo.
    keys = f"{setup}\ngpatch {typed}\t\x01echo \x05\nexit\n"
    with subprocess.Popen(
        ["bash", "--norc", "-i"],
        stdin=theirs,
        stdout=subprocess.PIPE,
        stderr=theirs,
        cwd=cwd,
        env=os.environ | {"TERM": "dumb", "INPUTRC": os.devnull, "HISTFILE": os.devnull},
        start_new_session=True,
    ) as bash:
        os.write(ours, keys.encode())
        out, _ = bash.communicate(timeout=60)
    os.close(ours)
    os.close(theirs)
    return out.decode().split()[-1]


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("--series series apply la", "label"),
        ("--series=series show la", "label"),
        ("--series ~/series apply plus -r ", "v1"),
        ("--series series release drop ", "v1"),
        ("--series builtin:sglang show chunked-s", "chunked-slot-count"),
        ("--series series/series.t", "series/series.toml"),
        ("apply la", "la"),
    ],
)
@pytest.mark.slow
def test_bash(project, typed, completed):
    assert after_tab(typed, project.directory) == completed


@pytest.mark.skipif(not shutil.which("fish"), reason="fish is not installed")
def test_fish(project):
    script = "gpatch completion fish | source; complete -C 'gpatch apply la'"
    assert subprocess.check_output(["fish", "-c", script], cwd=project.root) == b"label\n"


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_takes_the_script(project):
    script = 'autoload compinit; compinit -u; eval "$(gpatch completion zsh)"; echo $_comps[gpatch]'
    assert subprocess.check_output(["zsh", "-c", script]) == b"_gpatch_completion\n"
