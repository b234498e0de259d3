"""Writing files atomically, and locking directories against other gpatch processes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpatch.target.locking import DirectoryLock


def write_atomically(path: Path, data: bytes) -> None:
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.{os.urandom(4).hex()}.new")
    try:
        with staged.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            staged.chmod(path.stat().st_mode)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep other gpatch processes out of a directory, making it if need be."""
    directory.mkdir(parents=True, exist_ok=True)
    with DirectoryLock([str(directory)], exclusive=True):
        yield


_held_work_locks: set[Path] = set()


@contextmanager
def work_lock(work_root: Path) -> Iterator[None]:
    """The lock on a series' work trees. The command that holds it may take it again."""
    if work_root in _held_work_locks:
        yield
        return
    with locked(work_root):
        _held_work_locks.add(work_root)
        try:
            yield
        finally:
            _held_work_locks.remove(work_root)
