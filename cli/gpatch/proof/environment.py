"""The interpreter that runs tests: one that the user names, or a cached virtual environment."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
import venv
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from gpatch.errors import InputError, UnavailableError
from gpatch.proof import inventory
from gpatch.proof.process import run_logged
from gpatch.series.model import Release, Series
from gpatch.series.proof_status import digest
from gpatch.series.suite import Suite, included_by
from gpatch.target.files import remove
from gpatch.target.interpreter import Interpreter, run_module
from gpatch.upstream import cache
from gpatch.upstream.files import sha256_of
from gpatch.upstream.locations import without_credentials
from gpatch.upstream.snapshot import Progress

_SHEBANG = re.compile(rb"#!(?:/bin/sh\n'''exec' .*python.*\n' '''|.*/bin/python[\d.]*)\n")
_MOVABLE_SHEBANG = b"""#!/bin/sh\n'''exec' "$(dirname -- "$0")/python" "$0" "$@"\n' '''\n"""
# The user's pip settings may say where packages come from, but not where they go or whether they
# are installed. These are dropped from the environment, and `_install` overrides pip.conf.
_UNWANTED_VARIABLE = re.compile(
    r"PYTHONPATH|PIP_(TARGET|PREFIX|ROOT|USER|SRC|REPORT|REQUIREMENT|EDITABLE|NO_DEPENDENCIES|"
    r"ONLY_DEPS|PLATFORM|PYTHON_VERSION|IMPLEMENTATION|ABI)"
)
_USE_PYTHON = "To use an interpreter that has the requirements already, give --python EXE."


class Environment(NamedTuple):
    """An interpreter for tests, with its installed packages."""

    python: str
    identity: str  # changes with what is installed in it
    directory: Path | None = None  # if gpatch built it


def named_environment(python: str, *, needs_pytest: bool) -> Environment:
    executable = Interpreter(python).executable
    has_pytest, *installed = run_module(executable, inventory.__name__)
    if needs_pytest and not has_pytest:
        raise UnavailableError(
            f"{executable} has no pytest", f"Install it: {executable} -m pip install pytest"
        )
    return Environment(executable, digest(executable, installed))


def cached_environment(
    series: Series, release: Release, *, offline: bool = False, progress: Progress = nullcontext
) -> Environment:
    """The virtual environment for a release. All releases with its requirements share it."""
    requirements = release.test.requirements
    with_pytest = bool(requirements) or any(
        fix.test or "pytest" in " ".join(fix.test_command) for fix in series.fixes.values()
    )
    key = digest(
        sys.implementation.cache_tag,
        sysconfig.get_platform(),
        with_pytest,
        _requirement_keys(series, requirements),
    )
    home = cache.cache_root() / "environments" / f"{sys.implementation.cache_tag}-{key}"
    directory = home / "venv"

    def is_built() -> bool:
        return _has_pytest(directory) if with_pytest else directory.is_dir()

    if not is_built() or not _runs_this_python(directory):
        if offline and with_pytest and not is_built():
            raise UnavailableError(
                f"--offline is set, and the cache has no test environment for {release.name}",
                "Run 'gpatch fetch --tests' on a machine that has network access.",
                _USE_PYTHON,
            )
        doing = f"Building the test environment from {requirements or 'pytest alone'}"
        shown = progress(doing) if with_pytest and not is_built() else nullcontext()
        with shown, cache.writing(home, home.name) as scratch:
            if not is_built():  # another process may have built it while this one waited
                _build(scratch / "venv", series.root, requirements, with_pytest, home.name)
                remove(directory)
                (scratch / "venv").rename(directory)
            if not _runs_this_python(directory):
                _link_interpreter(directory)
    installed = sorted(path.name for path in directory.glob("lib/*/site-packages/*.dist-info"))
    return Environment(
        str(directory / "bin/python"), digest(key, sys.version, installed), directory
    )


def _requirement_keys(series: Series, requirements: str | None) -> list[list[str]]:
    suite = Suite(series)
    files = suite.requirements(requirements)
    for file in files:
        if suite.read(file) is None:
            raise InputError(
                f"the requirements file {series.root / file} cannot be read",
                "Add it, or correct `requirements` under [test] in series.toml.",
            )
    return [[_requirement_key(series.root, line) for line in lines] for lines in files.values()]


def _requirement_key(root: Path, line: str) -> str:
    """A line of requirements as a cache key, with the hash or the path of a local project."""
    if included_by(line):
        return "constraints" if line.startswith(("-c", "--c")) else "requirements"
    name = re.split(r"[\[;]", re.sub(r"^(-e|--editable)[ =]*", "", line))[0].strip()
    if "/" in name or name.startswith(".") or name.endswith(".whl"):
        if os.path.isfile(root / name):
            return f"{line} {sha256_of((root / name).resolve())}"
        if os.path.isdir(root / name):
            return f"{line} {(root / name).resolve()}"
    return line


def _has_pytest(directory: Path) -> bool:
    return any(directory.glob("lib/*/site-packages/pytest-*.dist-info"))


def _runs_this_python(directory: Path) -> bool:
    """False for a cache from another machine, whose links lead to that machine's Python."""
    base = Path(sys.base_prefix, "bin", f"python{sysconfig.get_python_version()}")
    return (directory / "bin/python").resolve() in (Path(sys.executable).resolve(), base.resolve())


def _link_interpreter(directory: Path) -> None:
    for link in directory.glob("bin/python*"):
        if re.fullmatch(r"python[\d.]*", link.name):
            link.unlink()
    venv.create(directory, symlinks=True)


def _build(
    directory: Path, root: Path, requirements: str | None, with_pytest: bool, name: str
) -> None:
    _link_interpreter(directory)
    log = cache.cache_root() / "logs" / f"environment-{name}.log"
    log.unlink(missing_ok=True)
    if requirements:
        _install(directory, root, log, "-r", requirements)
    if with_pytest and not _has_pytest(directory):
        _install(directory, root, log, "pytest")
    for script in (directory / "bin").iterdir():
        if script.is_file() and not script.is_symlink():
            text = script.read_bytes()
            if shebang := _SHEBANG.match(text):
                script.write_bytes(_MOVABLE_SHEBANG + text[shebang.end() :])


def _install(directory: Path, root: Path, log: Path, *what: str) -> None:
    env = {key: each for key, each in os.environ.items() if not _UNWANTED_VARIABLE.fullmatch(key)}
    env |= {"PIP_DRY_RUN": "0", "PIP_NO_DEPS": "0"}
    pip = [sys.executable, "-m", "pip", "--python", str(directory / "bin/python"), "install"]
    flags = ["--no-user", "--target=", f"--prefix={directory}", "--root=/"]
    # Modules are compiled as tests import them.
    flags += ["--no-compile", "--no-input", "--disable-pip-version-check"]
    if run_logged([*pip, *flags, *what], log, cwd=root, env=env):
        lines = log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if line.lower().startswith("error")] or lines[-1:]
        raise UnavailableError(
            without_credentials(f"pip could not build the test environment: {''.join(errors[:1])}"),
            f"Its log is {log}.",
            _USE_PYTHON,
        )
