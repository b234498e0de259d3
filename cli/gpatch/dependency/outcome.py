"""Whether every install of a project takes a package from its series. It only reads files."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.committed_wheels import digests, wheel_patterns
from gpatch.dependency.declared import value_at
from gpatch.dependency.indexes import read_toml
from gpatch.dependency.locks import locked_entries
from gpatch.dependency.patched import CONSTRAINTS, WHEELS, Patched, series_path
from gpatch.dependency.project import PDM, PIPENV, POETRY, UV, Project
from gpatch.dependency.release_wheels import default_version
from gpatch.dependency.wheel import labelled
from gpatch.dependency.wiring import Wiring
from gpatch.dependency.wiring_pyproject import PDM_SOURCES, POETRY_MAIN, UV_SOURCES
from gpatch.errors import shell_line
from gpatch.series.lock import Lock
from gpatch.series.model import Series

LIST_PACKAGES = "List them as `packages` or `py-modules` under [tool.setuptools]."


class Finding(NamedTuple):
    """An error is an install that is wrong. Only `gpatch patch` prints a note."""

    level: Literal["error", "warning", "note"]
    file: Path
    message: str
    hint: str


def check_project(project: Project, series: Series, lock: Lock) -> list[Finding]:
    """The errors come first. A series that `gpatch unpatch` has left behind needs no wiring."""
    wiring, root = Wiring(project, series.root.name), series.root
    release = series.releases.get(installed_release(root) or "")
    if not release:
        wiring.unwire(None, ())
        locks = [
            each.file.name for each in locked_entries(project.root, root.name) if each.is_patched
        ]
        cause = f"takes {root.name} from its series, which is not installable"
        hint = f"Update that file, or run 'gpatch patch --rewire {root.name}'."
        return [_error(wiring, n, f"{n} {cause}", hint) for n in (*dict(wiring.changes()), *locks)]
    patched = Patched(root.name, labelled(release.revisions[series.first_upstream.name]))
    if wheel_patterns(root):
        wheels = digests({file.name: file.read_bytes() for file in root.glob(f"{WHEELS}/*.whl")})
        patched = Patched(root.name, default_version(series, release, lock), wheels)
        pins = (root / CONSTRAINTS).read_bytes() if (root / CONSTRAINTS).exists() else b""
        versions = {name.split("-")[1] for name in wheels}
        if versions != {patched.version} or patched.pin.encode() not in pins.split():
            message = f"the wheels of {root.name} were not built from its patches as they are now"
            return [Finding("error", root / WHEELS, message, "Run 'gpatch refresh'.")]
    checks = (_manifests, _requirements_files, _locks, _other_installs, _limits)
    found = [
        *unmet(wiring, patched.version),
        *(f for each in checks for f in each(wiring, patched)),
    ]
    return sorted(dict.fromkeys(found), key=lambda each: each.level != "error")


def unmet(wiring: Wiring, version: str, *, in_wiring: bool = True) -> Iterator[Finding]:
    """The requirements that this version does not meet, with or without those that gpatch wrote."""
    package = wiring.package
    for name, each in wiring.requirements():
        if not each.admits(version) and (in_wiring or not each.is_patched):
            message = f"{name} requires {package}{each.specifier}, but the series has {version}"
            hint = f"Rebase the fixes with 'gpatch patch {package}=={each.pinned or 'VERSION'}'."
            yield _error(wiring, name, message, "" if each.is_patched else hint)


def obstacles_to_backend(wiring: Wiring) -> Iterator[tuple[str, bool]]:
    """Each reason for wheels, and whether it rules the backend out or only limits it."""
    for tool in {PDM, PIPENV}.intersection(wiring.installers):
        yield f"{tool} installs the project", True
    for file in wiring.for_pip:
        if file.has_hashes:
            yield f"{file.name} has hashes, and a directory has none", True
        elif any(file.path in each.includes("c") for each in wiring.requirements_files.values()):
            yield f"{file.name} is used with -c, and so cannot name a directory", True
        elif file.is_read_by_build:
            yield f"setuptools or Hatch reads {file.name}, and takes no path there", True
        elif file.is_compiled:
            yield f"{file.name} is compiled, and may get a path of one machine", False
        elif file.requirements() and all(each.marker for each in file.requirements()):
            yield f"{file.name} has a marker, so other platforms would go unpatched", False
    if wiring.project.supports_python("3.9"):
        yield "the project supports Python 3.9, and the backend needs 3.10", False


def _manifests(wiring: Wiring, patched: Patched) -> Iterator[Finding]:
    pyproject, pipfile = wiring.pyproject, wiring.pipfile
    is_wired = {
        UV: pyproject.gives_uv_wheels() if patched.has_wheels else pyproject.is_wired(UV_SOURCES),
        POETRY: any(map(pyproject.is_wired, pyproject.poetry_tables())),
        PDM: pyproject.has_index(PDM_SOURCES),
        PIPENV: set(map(pipfile.is_wired, pipfile.tables())) == {True},
    }
    for tool in wiring.installers:
        if not is_wired.get(tool, True):
            name = pipfile.name if tool == PIPENV else pyproject.name
            yield _error(wiring, name, f"{name} lets {tool} install {patched.package} unpatched")
    for member in wiring.members:
        if member.entry(UV_SOURCES) is not None and not member.is_wired(UV_SOURCES):
            message = f"{member.name} has its own source for {patched.package}, which uv prefers"
            yield _error(wiring, member.name, message, "Move it to the workspace's pyproject.toml.")


def _requirements_files(wiring: Wiring, patched: Patched) -> Iterator[Finding]:
    package, path = patched.package, CONSTRAINTS if patched.has_wheels else ""
    for file in wiring.requirements_files.values():
        files = wiring.with_includes(file, "rc")
        is_pinned = any(found.is_patched for each in files for found in each.requirements())
        if is_pinned or any(each.lines_for(path) for each in files):
            if file.has_absolute_path:
                message = f"{file.name} names {package} by a path of one machine"
                yield _error(wiring, file.name, message)._replace(level="warning")
            elif not any(each.lines_for(path) or each.lines_for(WHEELS) for each in files):
                message = f"{file.name} does not say where the wheels of {package} are"
                yield Finding("warning", file.path, message, _for_pip(patched))
        elif file in wiring.for_pip:
            yield _error(wiring, file.name, f"{file.name} installs {package} unpatched")
        elif file.is_open_ended:
            message = f"{file.name} is not wired, so if it needs {package}, that is unpatched"
            yield Finding("note", file.path, message, f"If so, name {package} there, and rewire.")


def _locks(wiring: Wiring, patched: Patched) -> Iterator[Finding]:
    for each in wiring.locked():
        if not each.takes(patched):
            name = each.file.relative_to(wiring.project.root).as_posix()
            how = "from an earlier build of the series" if each.is_patched else "unpatched"
            export = wiring.project.for_hint(shell_line("uv", "export", "-o", name))
            hint = f"Export it again, as with '{export}'." * name.startswith("pylock")
            yield _error(wiring, name, f"{name} installs {patched.package} {how}", hint)


def _other_installs(wiring: Wiring, patched: Patched) -> Iterator[Finding]:
    """The ways of installing the project that no wiring reaches."""
    project, package = wiring.project, patched.package
    for tool, name in project.other_installers().items():
        message = f"{tool} is not wired, so it installs {package} unpatched"
        hint = f"Point it at {series_path(package)}/{WHEELS}/*.whl{_with_wheels(patched)}."
        yield Finding("warning", project.root / name, message, hint)
    for file in wiring.unwired_in_subdirectories():
        constraints = os.path.relpath(project.series_root(package) / CONSTRAINTS, file.path.parent)
        line = f"-c {constraints}" if patched.has_wheels else f"./{series_path(package)}"
        message = f"{file.name} is not wired, so it installs {package} unpatched"
        yield Finding(
            "warning", file.path, message, f"If it is this project's, add '{line}' to it."
        )
    if PIPENV in wiring.installers:
        message = f"in an environment that has {package} already, Pipenv keeps that copy unpatched"
        hint = "Run 'gpatch check --installed' wherever an environment is used again."
        yield Finding("note", project.root / wiring.pipfile.name, message, hint)
    document = read_toml(project.pyproject)
    is_listed = value_at(document, ("project", "dependencies")) is not None
    if not is_listed and wiring.pyproject.is_wired(POETRY_MAIN):
        if value_at(document, ("tool", POETRY, "package-mode")) is not False:
            message = f"'poetry build' writes this machine's path of {package} into the package"
            yield _error(wiring, wiring.pyproject.name, message)._replace(level="warning")
    elif (is_listed or project.is_package) and not any(f.is_read_by_build for f in wiring.for_pip):
        message = f"'pip install .' reads no wiring, so it installs {package} unpatched"
        level: Literal["warning", "note"] = "warning" if project.is_package else "note"
        manifest = project.pyproject if document else project.root / "setup.py"
        yield Finding(level, manifest, message, _for_pip(patched))


def _limits(wiring: Wiring, patched: Patched) -> Iterator[Finding]:
    project, package = wiring.project, patched.package
    for reason, _ in () if patched.has_wheels else obstacles_to_backend(wiring):
        hint = f"Commit wheels in place of the backend, with 'gpatch patch --wheel {package}'."
        yield Finding("warning", project.series_root(package), reason, hint)
    if project.would_package_the_series():
        message = "setuptools looks for the project's packages, and will take patched/ for one"
        yield Finding("warning", project.pyproject, message, LIST_PACKAGES)
    if (project.root / "uv.lock").is_file() and not wiring.locked():
        message = f"nothing in uv.lock requires {package}, so uv will not install it"
        add = project.for_hint(f"uv add {package}")
        yield Finding("warning", project.pyproject, message, f"Require it with '{add}'.")


def _error(wiring: Wiring, name: str, message: str, hint: str = "") -> Finding:
    hint = hint or f"Run 'gpatch patch --rewire {wiring.package}'."
    return Finding("error", wiring.project.root / name, message, hint)


def _for_pip(patched: Patched) -> str:
    return f"Give pip '-c {series_path(patched.package)}/{CONSTRAINTS}'{_with_wheels(patched)}."


def _with_wheels(patched: Patched) -> str:
    return "" if patched.has_wheels else f" after 'gpatch patch --wheel {patched.package}'"
