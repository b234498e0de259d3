"""Making a series installable, and undoing that: its hashes, its backend and the lock files."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable
from contextlib import suppress

from gpatch.dependency.backend_files import FILE_NAMES, PYPROJECT, backend_files
from gpatch.dependency.indexes import read_toml
from gpatch.dependency.project import PIP, POETRY, UV, Project
from gpatch.dependency.series_pyproject import series_pyproject
from gpatch.dependency.wiring import Wiring
from gpatch.errors import InputError
from gpatch.series.model import Series
from gpatch.series.transaction import transaction
from gpatch.upstream.release_tree import ReleaseTree

_CONFTEST = b'''\
"""Written by gpatch patch, to keep upstream's tests out of the project's own."""

collect_ignore = ["work"]
'''


def record_hashes(upstream: ReleaseTree, *, update: bool) -> None:
    """Put the hash of each of the release's files in series.lock. `update` adds newer files."""
    release, name = upstream.release, upstream.series.first_upstream.name
    pin = upstream.snapshot(name).pin
    known = upstream.lock.hashes.get(release.name, {}).get(name, {})
    if known.get(pin.file or "") != pin.sha256:
        known = {}
    elif not update:
        return
    hashes = upstream.store.hashes(name, pin.revision) | known
    if hashes.get(pin.file or "") != pin.sha256:
        raise InputError(
            f"the index no longer has {pin.file} with the sha256 that series.lock pins",
            "Run 'gpatch lock --update' if you trust the change.",
        )
    with transaction(upstream.series) as change:
        change.lock.set_pins(release.name, {name: pin})
        change.lock.hashes[release.name] = {name: hashes}


def write_backend(upstream: ReleaseTree, wiring: Wiring) -> None:
    """Write the backend and the project's files, all or none."""
    series = upstream.series
    files = backend_files() | {PYPROJECT: series_pyproject(upstream) + wiring.undo_as_toml()}
    if _has_tests(upstream) and not (series.root / "conftest.py").exists():
        files["conftest.py"] = _CONFTEST
    with transaction(series) as change:
        for name, data in files.items():
            change.write(series.root / name, data)
        for path, data in wiring.edited_files().items():
            change.write(path, data)


def remove_backend(series: Series, wiring: Wiring) -> None:
    with transaction(series) as change:
        for name in FILE_NAMES:
            change.write(series.root / name, None)
        for path, data in wiring.edited_files().items():
            change.write(path, data)
    shutil.rmtree(series.root / "backend" / "__pycache__", ignore_errors=True)
    with suppress(OSError):  # it may be gone already, or hold a file of the user's
        (series.root / "backend").rmdir()


def _has_tests(paths: Iterable[str]) -> bool:
    names = (path.rpartition("/")[2] for path in paths if path.endswith(".py"))
    return any(n.startswith(("test_", "conftest.")) or n.endswith("_test.py") for n in names)


def lock_commands(project: Project, keep: str | None = None) -> dict[str, list[str]]:
    """The command that updates each of its lock files. `keep` is a pin for uv to prefer."""
    commands = {UV: [UV, "lock"], POETRY: [POETRY, "lock"]}
    if keep:
        commands[UV] += ["--upgrade-package", keep]
    # Poetry 1, which wrote the older formats, would upgrade every package.
    if read_toml(project.lock_file(POETRY)).get("metadata", {}).get("lock-version", "") < "2.1":
        commands[POETRY].append("--no-update")
    files = {project.lock_file(tool): command for tool, command in commands.items()}
    return {file.name: command for file, command in files.items() if file.is_file()}


def install_command(wiring: Wiring, package: str, *, is_installed_patched: bool) -> str:
    """The command that gives the project's environment the package as it is now wired."""
    installer = wiring.installers[0]
    if installer == UV:
        return "uv sync"
    if installer == PIP:
        return shlex.join(["pip", "install", "-r", os.path.relpath(wiring.files_for_pip()[0])])
    # Poetry does not install a directory again when only its files have changed.
    first = f"poetry run pip uninstall -y {package} && " if is_installed_patched else ""
    return f"{first}poetry install"
