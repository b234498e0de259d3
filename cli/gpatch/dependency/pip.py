"""Running pip, to download upstream's file and to build a source distribution."""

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
from ast import literal_eval
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urlsplit

from gpatch.errors import InputError, UnavailableError
from gpatch.upstream import pip_helper

_FIRST_OF_1980 = "315532800"
_LINES_SHOWN = 25
_MAX_SDIST_BYTES = 4 << 30
_FLAGS = ("--no-deps", "--no-input", "--disable-pip-version-check")
# An installer tells its build where the backend is. Another package's build must not inherit that.
_OF_THIS_BUILD = ("PEP517_", "_PYPROJECT_HOOKS_")
_WHERE_FROM = re.compile(
    r"(global|install|:env:)\.((?:extra-)?index-url|find-links|no-index|trusted-host|proxy|"
    r"(?:client-)?cert|keyring-provider|(?:no|only)-binary)=(.*)"
)


def bundled_pip() -> Path | None:
    """The wheel of pip that comes with Python. With it, no index has to supply pip."""
    bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    directory = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled)
    return max(directory.glob("pip-*.whl"), default=None)


@cache
def _unpacked_pip() -> Path | None:
    """The bundled pip as a directory. From its wheel, each run spends seconds on compiling it."""
    wheel = bundled_pip()
    if not wheel:
        return None
    directory = Path(tempfile.mkdtemp(prefix="gpatch-pip-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    shutil.unpack_archive(wheel, directory, "zip")
    return directory


def install_settings() -> dict[str, str]:
    """Where `pip install` would take packages from, as variables.

    pip's other commands do not read the [install] section of pip.conf, but they do read these.
    """
    lines = _pip(["config", "list"], {}).stdout.splitlines()
    found = [each for line in lines if (each := _WHERE_FROM.fullmatch(line))]
    found.sort(key=lambda each: ("global", "install", ":env:").index(each[1]))
    return {f"PIP_{each[2].upper().replace('-', '_')}": literal_eval(each[3]) for each in found}


def download(requirement: str, hashes: Collection[str], into: Path, env: Mapping[str, str]) -> Path:
    """Download the file that pip would install here, out of those with these hashes."""
    listing = into / "requirements.txt"
    listing.write_text(" ".join([requirement, *(f"--hash=sha256:{each}" for each in hashes)]))
    done = _pip(["download", "--requirement", listing, "--dest", into / "file", *_FLAGS], env)
    if found := re.search(r"^\s*Got\s+([0-9a-f]{64})", done.stdout, re.M):
        raise InputError(
            f"the index's file of {requirement} has the sha256 {found[1]}, "
            "which series.lock does not list",
            "Restore series.lock from version control, or find out why the file has changed.",
        )
    if done.returncode:
        raise _cannot_download(requirement, done.stdout)
    return next((into / "file").iterdir())


def download_sdist(project: str, file: Path, sha256: str, env: Mapping[str, str]) -> Path:
    """Download the file of this name. `pip download` would run its build, without the fixes."""
    listed = _ask_helper(file.name, env, project=re.sub(r"[-_.]+", "-", project).lower())
    links = [
        url for url, _ in listed["links"] if unquote(urlsplit(url).path).endswith(f"/{file.name}")
    ]
    if not links:
        raise _cannot_download(file.name, "\n".join(listed["failures"]) or "no index has it")
    url = urldefrag(max(links, key=lambda link: link.endswith(sha256))).url
    if url.startswith("file:"):
        shutil.copyfile(unquote(urlsplit(url).path), file)
    elif _ask_helper(file.name, env, url=url, path=str(file), limit=_MAX_SDIST_BYTES):
        raise _cannot_download(file.name, "the index lists it, but does not serve it")
    return file


def build_wheel(source: Path, into: Path, env: Mapping[str, str]) -> Path:
    env = {"SOURCE_DATE_EPOCH": _FIRST_OF_1980, **env, "PIP_REQUIRE_HASHES": "0"}
    done = _pip(["wheel", "--wheel-dir", into, source, *_FLAGS], env)
    if done.returncode:
        raise InputError(
            f"cannot build the patched source of {source.name}:\n{_last_lines(done.stdout)}",
            "Install what its build needs, such as a compiler, or correct the fix.",
        )
    return next(into.glob("*.whl"))


def _pip(arguments: list[str | Path], env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    bundled = _unpacked_pip()
    program: list[str | Path] = [bundled / "pip"] if bundled else ["-m", "pip"]
    return _python([*program, *arguments], env, "", subprocess.STDOUT)


def _ask_helper(what: str, env: Mapping[str, str], **request: object) -> dict[str, Any]:
    path = [Path(pip_helper.__file__).parents[2], _unpacked_pip(), os.environ.get("PYTHONPATH")]
    env = {**env, "PYTHONPATH": os.pathsep.join(str(each) for each in path if each)}
    text = json.dumps({"index": "", **request})
    done = _python(["-m", pip_helper.__name__], env, text, subprocess.PIPE)
    if done.returncode:
        raise _cannot_download(what, done.stderr)
    response: dict[str, Any] = json.loads(done.stdout)
    if "errno" in response:
        raise OSError(response["errno"], os.strerror(response["errno"]))
    if "failure" in response:
        raise _cannot_download(what, response["failure"])
    return response


def _python(
    arguments: list[str | Path], env: Mapping[str, str], stdin: str, stderr: int
) -> subprocess.CompletedProcess[str]:
    inherited = {
        key: each for key, each in os.environ.items() if not key.startswith(_OF_THIS_BUILD)
    }
    return subprocess.run(
        [sys.executable, *arguments],
        env={**inherited, **env, "PIP_REQUIRE_VIRTUALENV": "0"},
        input=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        errors="replace",
        check=False,
    )


def _cannot_download(what: str, output: str) -> UnavailableError:
    return UnavailableError(
        f"cannot download {what}:\n{_last_lines(output)}",
        "If the index is named only on the installer's command line, put it in PIP_INDEX_URL, "
        "PIP_FIND_LINKS or UV_DEFAULT_INDEX, since a build cannot see that command line.",
    )


def _last_lines(output: str) -> str:
    lines = re.sub(r"://[^/\s]*@", "://", output).splitlines()  # a URL may hold a password
    return "\n".join(f"  {line}" for line in lines[-_LINES_SHOWN:])
