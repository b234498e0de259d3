"""Running pip's command line, to download upstream's file and to build a source distribution."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Collection, Mapping
from pathlib import Path

from gpatch.errors import InputError, UnavailableError

_FIRST_OF_1980 = "315532800"
_LINES_SHOWN = 25


def bundled_pip() -> Path | None:
    """The wheel of pip that comes with Python. With it, no index has to supply pip."""
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    directory = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled)
    return max(directory.glob("pip-*.whl"), default=None)


def download(
    requirement: str, hashes: Collection[str], into: Path, env: Mapping[str, str], *, sdist: bool
) -> Path:
    """Download the file that pip would install here, out of those with these hashes."""
    listing = into / "requirements.txt"
    listing.write_text(" ".join([requirement, *(f"--hash=sha256:{each}" for each in hashes)]))
    only = ["--no-binary", requirement.partition("=")[0]] if sdist else []
    done = _run(["download", "--requirement", listing, "--dest", into / "file", *only], env)
    if found := re.search(r"^\s*Got\s+([0-9a-f]{64})", done.stdout, re.M):
        raise InputError(
            f"the index's file of {requirement} has the sha256 {found[1]}, "
            "which series.lock does not list",
            "Restore series.lock from version control, or find out why the file has changed.",
        )
    if done.returncode:
        raise UnavailableError(
            f"cannot download {requirement}:\n{_last_lines(done.stdout)}",
            "If the index is named only on the installer's command line, put it in PIP_INDEX_URL, "
            "PIP_FIND_LINKS or UV_DEFAULT_INDEX, since a build cannot see that command line.",
        )
    return next((into / "file").iterdir())


def build_wheel(source: Path, into: Path, env: Mapping[str, str]) -> Path:
    env = {"SOURCE_DATE_EPOCH": _FIRST_OF_1980, **env, "PIP_REQUIRE_HASHES": "0"}
    done = _run(["wheel", "--wheel-dir", into, source], env)
    if done.returncode:
        raise InputError(
            f"cannot build the patched source of {source.name}:\n{_last_lines(done.stdout)}",
            "Install what its build needs, such as a compiler, or correct the fix.",
        )
    return next(into.glob("*.whl"))


def _run(arguments: list[str | Path], env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, **env, "PIP_REQUIRE_VIRTUALENV": "0"}
    bundled = bundled_pip()
    program: list[str | Path] = [bundled / "pip"] if bundled else ["-m", "pip"]
    flags = ["--no-deps", "--no-input", "--disable-pip-version-check"]
    return subprocess.run(
        [sys.executable, *program, *arguments, *flags],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )


def _last_lines(output: str) -> str:
    return "\n".join(f"  {line}" for line in output.splitlines()[-_LINES_SHOWN:])
