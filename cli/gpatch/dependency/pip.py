"""Running pip: to read its settings, to download upstream's file and to build a source tree."""

from __future__ import annotations

import atexit
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gpatch.errors import InputError, UnavailableError
from gpatch.upstream import pip_helper

CACHE_MARKER = ".gpatch-entry"  # with it, `gpatch cache` lists and clears a directory
_FIRST_OF_1980 = "315532800"
_LINES_SHOWN = 25
# The installer has accepted the package, and uv ignores an upper bound on the version of Python.
_FLAGS = ("--no-deps", "--no-input", "--disable-pip-version-check", "--ignore-requires-python")
# An installer tells its build where the backend is. Another package's build must not inherit that.
_OF_THIS_BUILD = ("PEP517_", "_PYPROJECT_HOOKS_")


class Place(NamedTuple):
    """Indexes and lists of files that are searched together, as URLs."""

    indexes: list[str]
    links: list[str]
    trusted_hosts: list[str]


def bundled_pip() -> Path | None:
    """The wheel of pip that comes with Python. With it, no index has to supply pip."""
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    directory = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled)
    return max(directory.glob("pip-*.whl"), default=None)


def cache_directory(start: Path) -> Path:
    """The backend's part of gpatch's cache. A relative path begins at `start`."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return start / (os.environ.get("GPATCH_CACHE_DIR") or f"{home}/gpatch") / "backend"


@cache
def _path_to_pip(start: Path) -> str:
    """A PYTHONPATH that gives the environment's own pip, or else the bundled one."""
    if Path(sysconfig.get_path("purelib"), "pip").is_dir():
        return ""  # pip hides it from a build through PYTHONPATH
    inherited = os.environ.get("PYTHONPATH", "")
    if not (wheel := bundled_pip()):
        return inherited
    # It is kept unpacked, since from its wheel each run would spend seconds on compiling it.
    directory = cache_directory(start) / wheel.stem
    if not os.path.isfile(directory / CACHE_MARKER):
        try:
            directory.parent.mkdir(parents=True, exist_ok=True)
            staged = Path(tempfile.mkdtemp(dir=directory.parent))
        except OSError:  # an install must work where there is no cache to write to
            staged = Path(tempfile.mkdtemp(prefix="gpatch-pip-"))
        atexit.register(shutil.rmtree, staged, ignore_errors=True)
        shutil.unpack_archive(wheel, staged, "zip")
        (staged / CACHE_MARKER).write_text(wheel.name)
        try:
            staged.rename(directory)
        except OSError:  # or another build was quicker
            directory = staged
    return os.pathsep.join(filter(None, [str(directory), inherited]))


def settings(directory: Path, files: Sequence[Path], *, offline: bool) -> dict[str, Any]:
    """What `pip install` would do in a directory: by itself, and with each requirements file."""
    response = ask(directory, requirements=list(map(str, files)), offline=offline)
    if "failure" in response:
        raise UnavailableError(
            f"pip cannot read its settings:\n{last_lines(response['failure'])}",
            "Correct what 'pip config debug' shows.",
        )
    return response


def ask(directory: Path, **request: object) -> dict[str, Any]:
    """Send a request to pip_helper.py, which answers as if it ran in this directory."""
    path = os.pathsep.join(filter(None, [_path_to_pip(directory), str(Path(__file__).parents[2])]))
    text = json.dumps({"directory": str(directory), **request})
    with tempfile.TemporaryDirectory() as empty:  # -m would import from the current directory
        done = _python(["-m", pip_helper.__name__], {"PYTHONPATH": path}, empty, text)
    response: dict[str, Any] = json.loads(done.stdout or "{}")
    if "errno" in response:
        raise OSError(response["errno"], os.strerror(response["errno"]))
    return {"failure": done.stderr or "pip stopped"} if done.returncode else response


def build_wheel(
    source: Path,
    into: Path,
    directory: Path,
    env: Mapping[str, str],
    config_settings: Mapping[str, str | list[str]],
) -> Path:
    """Run pip in `directory`, where the relative paths in its settings start."""
    given = [
        f"--config-settings={key}={each}"
        for key, value in config_settings.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    env = {"SOURCE_DATE_EPOCH": _FIRST_OF_1980, "PYTHONPATH": _path_to_pip(directory), **env}
    arguments = ["-m", "pip", "wheel", "--wheel-dir", str(into), str(source), *given, *_FLAGS]
    done = _python(arguments, {**env, "PIP_REQUIRE_HASHES": "0"}, str(directory), "")
    if done.returncode:
        raise InputError(
            f"cannot build the patched source of {source.name}:\n"
            + last_lines(done.stdout + done.stderr),
            "Install what its build needs, such as a compiler, or correct the fix.",
        )
    return next(into.glob("*.whl"))


def _python(
    arguments: list[str], env: Mapping[str, str], directory: str, stdin: str
) -> subprocess.CompletedProcess[str]:
    inherited = {
        key: each for key, each in os.environ.items() if not key.startswith(_OF_THIS_BUILD)
    }
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=directory,
        env={**inherited, **env, "PIP_REQUIRE_VIRTUALENV": "0"},
        input=stdin,
        capture_output=True,
        errors="replace",
        check=False,
    )


def last_lines(output: str) -> str:
    lines = re.sub(r"://[^/\s]*@", "://", output).splitlines()  # a URL may hold a password
    return "\n".join(f"  {line}" for line in lines[-_LINES_SHOWN:])
