"""A Python project that depends on packages: its installers, environments and versions."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpatch.dependency.declared import value_at, workspace_members
from gpatch.dependency.indexes import read_toml, requirements_files
from gpatch.dependency.wheel import unlabelled
from gpatch.errors import UsageError, shell_line
from gpatch.series.find import FILE_NAME
from gpatch.series.model import PATCHED, project_of

UV, POETRY, PDM, PIPENV, PIP = "uv", "poetry", "pdm", "pipenv", "pip"
LOCK_FILES = {UV: "uv.lock", POETRY: "poetry.lock", PDM: "pdm.lock", PIPENV: "Pipfile.lock"}
# The installers that gpatch does not wire, with the files and tables that they are known by.
_OTHER_FILES = {
    "pixi": ("pixi.toml", "pixi.lock"),
    "conda": ("environment.yml", "environment.yaml", "conda-lock.yml"),
    "Hatch": ("hatch.toml",),
}
_OTHER_TABLES = {"pixi": ("pixi",), "Rye": ("rye",), "Hatch": ("hatch", "envs")}


class Project(NamedTuple):
    """A directory with a pyproject.toml or a requirements file."""

    root: Path

    @property
    def pyproject(self) -> Path:
        return self.root / "pyproject.toml"

    def series_root(self, package: str) -> Path:
        return self.root / PATCHED / package

    def installers(self) -> list[str]:
        """Those that it is set up for, other than pip."""
        tools = read_toml(self.pyproject).get("tool", {})
        found = {tool for tool, name in LOCK_FILES.items() if (self.root / name).is_file()}
        # pdm-backend has its settings in PDM's table, whichever installer is used.
        is_for_build = tools.get(PDM) and tools[PDM].keys() <= {"build", "version"}
        if PDM in tools and not is_for_build and not found:
            found.add(PDM)
        if UV in tools and PDM not in found and "pixi" not in self.other_installers():
            found.add(UV)
        if POETRY in tools:
            found.add(POETRY)
        if (self.root / "Pipfile").is_file():
            found.add(PIPENV)
        return [tool for tool in LOCK_FILES if tool in found]

    def other_installers(self) -> dict[str, str]:
        """Those that gpatch does not wire, each with the file that it is set up in."""
        tools = read_toml(self.pyproject).get("tool", {})
        tables = _OTHER_TABLES.items()
        found = {n: self.pyproject.name for n, keys in tables if value_at(tools, keys) is not None}
        for name, files in _OTHER_FILES.items():
            if file := next((each for each in files if (self.root / each).is_file()), None):
                found.setdefault(name, file)
        return found

    def build_settings(self) -> str:
        """The text in which its build may name a requirements file to read."""
        tools = read_toml(self.pyproject).get("tool", {})
        tables = [
            value_at(tools, keys) for keys in (("setuptools", "dynamic"), ("hatch", "metadata"))
        ]
        files = filter(Path.is_file, (self.root / "setup.py", self.root / "setup.cfg"))
        return "\n".join([repr(tables), *(each.read_text("utf-8", "replace") for each in files)])

    def supports_python(self, version: str) -> bool:
        """Whether it says so. Poetry's `^3.9` is read as a lower bound."""
        document, in_poetry = read_toml(self.pyproject), ("tool", POETRY, "dependencies", "python")
        wanted = value_at(document, ("project", "requires-python")) or value_at(document, in_poetry)
        with suppress(InvalidSpecifier):
            return bool(wanted) and f"{version}.99" in SpecifierSet(wanted.replace("^", ">="))
        return False

    @property
    def is_package(self) -> bool:
        return "build-system" in read_toml(self.pyproject) or (self.root / "setup.py").is_file()

    def installed(self, package: str) -> tuple[Path, str] | None:
        """The first of its environments that has a package, and the version there."""
        for environment in self._environments():
            directories = list(map(str, environment.glob("lib/*/site-packages")))
            for distribution in distributions(name=package, path=directories):
                return environment, unlabelled(distribution.version)
        return None

    def environment(self, package: str) -> Path | None:
        """The first of its environments that has a package, or else the first that exists."""
        if found := self.installed(package):
            return found[0]
        return next((each for each in self._environments() if (each / "bin/python").exists()), None)

    def would_package_the_series(self) -> bool:
        """Whether setuptools builds it, and finds its packages by looking in its top directory."""
        document = read_toml(self.pyproject)
        build, settings = (
            document.get("build-system"),
            document.get("tool", {}).get("setuptools", {}),
        )
        if not build or not build.get("build-backend", "setuptools").startswith("setuptools"):
            return False
        is_listed = settings.keys() & {"packages", "py-modules", "package-dir"}
        has_more = any((self.root / name).exists() for name in ("src", "setup.py", "setup.cfg"))
        return not is_listed and not has_more

    def is_built_from_its_files(self) -> bool:
        """Whether a new directory or a new line in a requirements file could break its build."""
        dynamic = value_at(read_toml(self.pyproject), ("project", "dynamic")) or ()
        has_setup = any((self.root / name).is_file() for name in ("setup.py", "setup.cfg"))
        is_dynamic = has_setup or any(key.endswith("dependencies") for key in dynamic)
        return self.is_package and (is_dynamic or self.would_package_the_series())

    def metadata_error(self) -> str:
        """What pip prints if it cannot build the project's metadata, and otherwise nothing."""
        flags = ["--no-deps", "--no-input", "--ignore-requires-python", "--dest"]
        patterns = ("*.egg-info", "*/*.egg-info")  # which setuptools leaves behind
        before = {path for each in patterns for path in self.root.glob(each)}
        with tempfile.TemporaryDirectory() as scratch:
            done = self.run([sys.executable, "-m", "pip", "download", *flags, scratch, "."])
        for path in {path for each in patterns for path in self.root.glob(each)} - before:
            shutil.rmtree(path)
        return done.stderr + done.stdout if done.returncode else ""

    def _environments(self) -> Iterator[Path]:
        names = [os.environ.get("VIRTUAL_ENV"), os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv"]
        if (
            self.root / LOCK_FILES[UV]
        ).is_file():  # `uv sync` ignores the environment that is active
            names.append(names.pop(0))
        yield from (self.root / name for name in (*names, "venv") if name)
        for command in ([POETRY, "env", "info", "--path"], [PIPENV, "--venv"]):
            if command[0] in self.installers() and shutil.which(command[0]):
                done = self.run(command)
                if not done.returncode:
                    yield Path(done.stdout.strip())

    def for_hint(self, line: str) -> str:
        """A command to run here. From a work tree, pip and uv would not find the project."""
        there = os.path.relpath(self.root)
        return line if there == os.curdir else f"{shell_line('cd', there)} && {line}"

    def run(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
            env={**os.environ, "PWD": str(self.root)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=False,
        )


def find_project() -> Project:
    """The nearest project at or above this directory, or the uv workspace that it is in."""
    here = Path.cwd()
    directories = [here, *here.parents]
    for directory in directories:
        # A series has a pyproject.toml too, and so may its work trees.
        if (directory / FILE_NAME).is_file() and (root := project_of(directory)):
            return Project(root)
    projects = [Project(each) for each in directories if _is_project(each)]
    if not projects:
        raise UsageError(
            "there is no pyproject.toml or requirements.txt in this directory or above it",
            "Run it in a Python project, or start a series of its own with 'gpatch init'.",
        )
    nearest = projects[0]
    return next(
        (each for each in projects if nearest.root in workspace_members(each.root)), nearest
    )


def _is_project(directory: Path) -> bool:
    names = (
        "pyproject.toml",
        "Pipfile",
        *(name for each in _OTHER_FILES.values() for name in each),
    )
    return any(os.path.isfile(directory / n) for n in names) or bool(requirements_files(directory))
