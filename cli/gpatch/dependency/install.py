"""Making a series installable, and undoing that: its hashes, and its backend or its wheels."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gpatch.dependency.backend_files import (
    PYPROJECT,
    backend_files,
    file_names,
    hooks_module,
    is_out_of_date,
    updated_backend_files,
)
from gpatch.dependency.committed_wheels import wheel_files, wheel_patterns
from gpatch.dependency.locks import Locked
from gpatch.dependency.patched import CONSTRAINTS, WHEELS, Patched
from gpatch.dependency.project import PIP, PIPENV, POETRY, UV
from gpatch.dependency.series_pyproject import series_pyproject
from gpatch.dependency.wiring import Wiring
from gpatch.errors import InputError, UnavailableError, shell_line
from gpatch.series.lock import Lock
from gpatch.series.model import Release, Series
from gpatch.series.transaction import transaction
from gpatch.target.versions import names_version
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.upstream.store import Store

# The usual .gitignore for Python has wheels/, and the series' own overrides that.
_KEEP_WHEELS = f"\n# The patched wheels are committed.\n!/{WHEELS}/\n".encode()
_KEEP_SERIES = b"\n# These are committed, whatever the project ignores.\n!*.patch\n!/series.lock\n"
_CONFTEST = b'''\
"""Written by gpatch patch, to keep upstream's tests out of the project's own."""

import os

collect_ignore = os.listdir(os.path.dirname(__file__))
'''


def keep_in_git(series: Series) -> None:
    """A project may ignore *.patch or *.lock, and no clone could then install the new series."""
    file = series.root / ".gitignore"
    with transaction(series, undoable=False) as change:
        change.write(file, file.read_bytes() + _KEEP_SERIES)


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


def upstream_hashes(lock: Lock, release: Release) -> list[str]:
    return [each for files in lock.hashes.get(release.name, {}).values() for each in files.values()]


def require_locked_file(upstream: ReleaseTree, wiring: Wiring) -> None:
    """Another index may have another package of the same name and version."""
    release, name = upstream.release, upstream.series.first_upstream.name
    version, pin = release.revisions[name], upstream.lock.pin(release, name)
    ours = set(upstream_hashes(upstream.lock, release))
    for each in wiring.locked():
        if each.is_patched or not names_version(version, each.version):
            continue
        theirs = each.hashes or _hashes_at_its_index(upstream, each)
        # A lock file may leave out the wheels that its project cannot use.
        if theirs is not None and not (pin and pin.sha256 in theirs) and not ours >= theirs:
            raise InputError(
                f"the {wiring.package} {version} that gpatch found is not the one in "
                f"{each.file.name}: their hashes differ",
                f"Name the index that the project takes it from, with --source {name}=URL.",
            )


def _hashes_at_its_index(upstream: ReleaseTree, locked: Locked) -> set[str] | None:
    """A lock file has no hashes from an index that gives none. None if it cannot be asked."""
    name, index = upstream.series.first_upstream.name, locked.source
    if not index:
        return None
    place = index if "://" in index else str(locked.file.parent / index)
    store = Store(upstream.series, sources={name: place}, offline=upstream.store.offline)
    try:
        return set(store.hashes(name, locked.version).values())
    except UnavailableError as error:
        upstream.store.notify(f"{name} is not compared with {locked.file.name}: {error.cause}")
        return None


def series_files(
    upstream: ReleaseTree,
    wiring: Wiring,
    patched: Patched,
    patterns: Sequence[str],
    wheels: Mapping[str, bytes],
) -> dict[Path, bytes | None]:
    """Those that make the series installable. What is left of the other mode gets None."""
    root = upstream.series.root
    files = {PYPROJECT: series_pyproject(upstream, wiring, patterns)}
    if patterns:
        files |= wheel_files(patched, wheels, for_pip_compile=wiring.uses_pip_compile)
    else:
        files |= backend_files(hooks_module(root))
    if _has_tests(upstream) and not (root / "conftest.py").exists():
        files["work/conftest.py"] = _CONFTEST  # not committed, as mypy would find two of them
    if (root / ".gitignore").exists() or patterns:
        files[".gitignore"] = _gitignore(root / ".gitignore", has_wheels=bool(patterns))
    return {**without_installable(root), **{root / name: data for name, data in files.items()}}


def _gitignore(file: Path, *, has_wheels: bool) -> bytes:
    data = file.read_bytes() if file.exists() else b""
    if not has_wheels:
        return data.replace(_KEEP_WHEELS, b"")
    return data if f"!/{WHEELS}/".encode() in data else data + _KEEP_WHEELS


def update_backend(series: Series) -> bool:
    """Write this gpatch's backend in place of another. Says whether there was one."""
    if not is_out_of_date(series):
        return False
    with transaction(series) as change:
        for name, data in updated_backend_files(series.root).items():
            change.write(series.root / name, data)
        return bool(change.differences())


def without_installable(root: Path) -> dict[Path, bytes | None]:
    """None for each file of the backend and of the wheels."""
    names = [*file_names(root), *([CONSTRAINTS] if wheel_patterns(root) else [])]
    patterns = ("*.whl", ".git*", "*/index.html") if wheel_patterns(root) else ()
    wheels = (path for each in patterns for path in (root / WHEELS).glob(each))
    return dict.fromkeys(path for path in (*(root / n for n in names), *wheels) if path.is_file())


def remove_empty_directories(root: Path) -> None:
    shutil.rmtree(root / "backend" / "__pycache__", ignore_errors=True)
    for directory in (root / "backend", root / WHEELS / root.name, root / WHEELS):
        with suppress(OSError):  # it is in use, or holds a file of the user's
            directory.rmdir()


def _has_tests(paths: Iterable[str]) -> bool:
    names = (path.rpartition("/")[2] for path in paths if path.endswith(".py"))
    return any(n.startswith(("test_", "conftest.")) or n.endswith("_test.py") for n in names)


def install_command(wiring: Wiring, *, is_installed_patched: bool) -> str:
    """The command that gives the project's environment the package as it is now wired."""
    installer, package = next(iter(wiring.installers), UV), wiring.package
    project, root = wiring.project.root, wiring.project.series_root(package)
    if installer == PIP:
        file = wiring.for_pip[0]
        needs_constraint = file.is_read_by_build and wheel_patterns(root)
        constraint = (
            ["-c", os.path.relpath(root / CONSTRAINTS, project)] if needs_constraint else []
        )
        line = shell_line("pip", "install", "-r", os.path.relpath(file.path, project), *constraint)
    elif installer == POETRY and is_installed_patched and not wheel_patterns(root):
        # Poetry does not install a directory again when only its files have changed.
        line = f"poetry run pip uninstall -y {package} && poetry install"
    elif installer == PIPENV:  # it drops the local label before it compares versions
        line = f"pipenv run pip uninstall -y {package} && pipenv sync"
    else:
        line = "poetry install" if installer == POETRY else f"{installer} sync"
    return wiring.project.for_hint(line)
