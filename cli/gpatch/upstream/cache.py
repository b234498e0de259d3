"""Where the cache is, and listing and clearing it.

It is laid out as KIND/KEY. A marker in each such folder says that gpatch made it.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gpatch.errors import IOFailure
from gpatch.series.files import locked

KINDS = ("downloads", "trees", "repositories", "histories", "revisions", "environments", "logs")
_MARKER = ".gpatch-entry"


class CacheItem(NamedTuple):
    kind: str  # one of KINDS
    name: str
    size: int  # bytes
    path: Path


def cache_root() -> Path:
    if chosen := os.environ.get("GPATCH_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("gpatch")


def claim(folder: Path, name: str) -> None:
    """Make the folder of a cache item, which is then listed under this name and can be cleared."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).write_text(name, encoding="utf-8", errors="replace")


@contextmanager
def writing(folder: Path, name: str) -> Iterator[Path]:
    """Have a cache item to oneself. Gives an empty scratch folder on the same file system."""
    scratch = folder / "scratch"
    with _reporting_failures(), locked(folder):
        claim(folder, name)
        remove(scratch)  # left by a process that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def list_items() -> list[CacheItem]:
    with _reporting_failures():
        return [
            CacheItem(kind, name, _size(folder), folder)
            for kind in KINDS
            for name, folder in sorted(_claimed(cache_root() / kind))
        ]


def clear(*kinds: str) -> list[CacheItem]:
    """Delete the items of these kinds, or of all, and return them."""
    items = [item for item in list_items() if not kinds or item.kind in kinds]
    with _reporting_failures():
        for item in items:
            with locked(item.path):
                # The marker goes last, so that an interrupted run can be finished.
                for child in sorted(item.path.iterdir(), key=lambda path: path.name == _MARKER):
                    remove(child)
                item.path.rmdir()
    return items


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _claimed(parent: Path) -> Iterator[tuple[str, Path]]:
    for marker in parent.glob(f"*/{_MARKER}"):
        if not marker.parent.is_symlink():
            name = marker.read_text(encoding="utf-8", errors="replace")
            yield name or marker.parent.name, marker.parent


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


@contextmanager
def _reporting_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IOFailure(
            f"cannot update the cache in {cache_root()}: {error}",
            "Make room there, or set GPATCH_CACHE_DIR to a folder that you can write to.",
        ) from error
