"""Where the cache is, and listing and clearing it.

It is laid out as KIND/KEY. It may share a folder with other files, so gpatch marks what it makes:
each item of this package, and the folders of environments and logs as a whole.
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
from gpatch.upstream.folders import walk

_MARKED_AS_A_WHOLE = ("environments", "logs")
KINDS = ("downloads", "trees", "repositories", "histories", "revisions", *_MARKED_AS_A_WHOLE)
_MARKER = ".gpatch-entry"  # it holds the name that an item is listed under


class CacheItem(NamedTuple):
    kind: str  # one of KINDS
    name: str
    size: int  # bytes
    path: Path

    def to_json(self) -> dict[str, object]:
        return {"kind": self.kind, "name": self.name, "size": self.size, "path": str(self.path)}


def cache_root() -> Path:
    """The cache's folder, with `environments` and `logs` ready in it if it can be written to."""
    root = _root()
    for kind in _MARKED_AS_A_WHOLE:
        with suppress(OSError):  # a folder that is already there may be someone else's
            (root / kind).mkdir(parents=True)
            (root / kind / _MARKER).touch()
    return root


def item_folder(kind: str, key: str) -> Path:
    return _root() / kind / key


@contextmanager
def writing(folder: Path, name: str) -> Iterator[Path]:
    """Have a cache item to oneself. Gives an empty scratch folder on the same file system."""
    scratch = folder / "scratch"
    with _reporting_failures(), locked(folder):
        (folder / _MARKER).write_text(name, encoding="utf-8", errors="replace")
        remove(scratch)  # left by a process that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def list_items() -> list[CacheItem]:
    with _reporting_failures():
        return [
            CacheItem(kind, name, _size(path), path)
            for kind in KINDS
            for name, path in sorted(_marked(_root() / kind))
        ]


def clear(*kinds: str) -> list[CacheItem]:
    """Delete the items of these kinds, or of all, and return them."""
    items = [item for item in list_items() if not kinds or item.kind in kinds]
    with _reporting_failures():
        for item in items:
            _remove_item(item.path)
    return items


def remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _root() -> Path:
    if chosen := os.environ.get("GPATCH_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("gpatch")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _marked(parent: Path) -> Iterator[tuple[str, Path]]:
    if (parent / _MARKER).exists():
        yield from ((path.name, path) for path in parent.iterdir() if path.name != _MARKER)
        return
    for marker in parent.glob(f"*/{_MARKER}"):
        if _is_folder(marker.parent):
            yield marker.read_text(encoding="utf-8", errors="replace"), marker.parent


def _remove_item(path: Path) -> None:
    if not _is_folder(path):
        path.unlink(missing_ok=True)
        return
    with locked(path):
        # The marker goes last, so that an interrupted run can be finished.
        for child in sorted(path.iterdir(), key=lambda child: child.name == _MARKER):
            remove(child)
        path.rmdir()


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):  # another process is at work in it
        if _is_folder(path):
            return sum(status.st_size for _, status in walk(path))
        return path.lstat().st_size
    return 0


@contextmanager
def _reporting_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IOFailure(
            f"cannot update the cache in {_root()}: {error}",
            "Make room there, or set GPATCH_CACHE_DIR to a folder that you can write to.",
        ) from error
