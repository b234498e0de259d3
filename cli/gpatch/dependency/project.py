"""A Python project that depends on packages: its installers, environments and versions."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

from gpatch.dependency.indexes import read_toml, requirements_files
from gpatch.dependency.wheel import unlabelled
from gpatch.errors import UsageError
from gpatch.series.find import FILE_NAME, PATCHED, project_of

UV, POETRY, PIP = "uv", "poetry", "pip"


class Project(NamedTuple):
    """A directory with a pyproject.toml or a requirements file."""

    root: Path

    @property
    def pyproject(self) -> Path:
        return self.root / "pyproject.toml"

    def series_root(self, package: str) -> Path:
        return self.root / PATCHED / package

    def installers(self) -> list[str]:
        """Those that it is set up for. A bare pyproject.toml is taken to be uv's."""
        document = read_toml(self.pyproject)
        found = [
            tool
            for tool in (UV, POETRY)
            if tool in document.get("tool", {}) or self.lock_file(tool).is_file()
        ]
        if requirements_files(self.root):
            found.append(PIP)
        return found or [UV]

    def lock_file(self, installer: str) -> Path:
        return self.root / f"{installer}.lock"

    def locked_versions(self, package: str) -> list[str]:
        """The versions that its lock files give a package. There may be one for each platform."""
        files = [self.lock_file(UV), self.lock_file(POETRY), self.root / "pylock.toml"]
        entries: list[dict[str, Any]] = []
        for lock in map(read_toml, files):
            entries += lock.get("package") or lock.get("packages") or []
        versions = (each.get("version") for each in entries if each.get("name") == package)
        return list(dict.fromkeys(unlabelled(version) for version in versions if version))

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

    def _environments(self) -> Iterator[Path]:
        names = [os.environ.get("VIRTUAL_ENV"), os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv"]
        if self.lock_file(UV).is_file():  # `uv sync` ignores the environment that is active
            names.append(names.pop(0))
        yield from (self.root / name for name in (*names, "venv") if name)
        if POETRY in self.installers() and shutil.which(POETRY):
            done = self.run([POETRY, "env", "info", "--path"])
            if not done.returncode:
                yield Path(done.stdout.strip())

    def run(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.root,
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
    return next((each for each in projects[1:] if _has_member(each, nearest.root)), nearest)


def _is_project(directory: Path) -> bool:
    return os.path.isfile(directory / "pyproject.toml") or bool(requirements_files(directory))


def _has_member(project: Project, directory: Path) -> bool:
    workspace = read_toml(project.pyproject).get("tool", {}).get(UV, {}).get("workspace", {})

    def lists(key: str) -> bool:
        return any(directory in project.root.glob(each) for each in workspace.get(key, ()))

    return lists("members") and not lists("exclude")
