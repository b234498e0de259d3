"""Where the cache is, and listing and clearing it.

It is laid out as KIND/KEY. Other files may share its directory, so gpatch marks what it makes:
each item of this package, and the directories of environments and logs as a whole.
"""

from __future__ import annotations

import json
import os
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from gpatch.errors import FileError
from gpatch.series.files import locked, write_atomically
from gpatch.target.files import remove
from gpatch.upstream.files import git_mode, read_chunks, walk

_MARKED_AS_A_WHOLE = ("environments", "logs")
_MARKED_BY_ITEM = ("downloads", "trees", "repositories", "histories", "revisions", "backend")
KINDS = (*_MARKED_BY_ITEM, *_MARKED_AS_A_WHOLE)
_MARKER = ".gpatch-entry"  # it holds the name that an item is listed under


class CacheItem(NamedTuple):
    """One row of `gpatch cache list`."""

    kind: str  # one of KINDS
    name: str
    size: int  # bytes
    path: Path

    def to_json(self) -> dict[str, object]:
        return {"kind": self.kind, "name": self.name, "size": self.size, "path": str(self.path)}


def cache_root() -> Path:
    """The cache's directory, with `environments` and `logs` ready in it if it can be written to."""
    root = _root()
    for kind in _MARKED_AS_A_WHOLE:
        with suppress(OSError):  # a directory that is already there may be someone else's
            (root / kind).mkdir(parents=True)
            (root / kind / _MARKER).touch()
    return root


def item_directory(kind: str, key: str) -> Path:
    return _root() / kind / key


@contextmanager
def writing(directory: Path, name: str) -> Iterator[Path]:
    """Lock a cache item for writing. Yields an empty scratch directory on the same file system."""
    scratch = directory / "scratch"
    with _reporting_failures(), locked(directory):
        (directory / _MARKER).write_text(name, encoding="utf-8", errors="replace")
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


def _root() -> Path:
    if chosen := os.environ.get("GPATCH_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return user_cache_path("gpatch")


def _is_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _marked(parent: Path) -> Iterator[tuple[str, Path]]:
    if (parent / _MARKER).exists():
        yield from ((path.name, path) for path in parent.iterdir() if path.name != _MARKER)
        return
    for marker in parent.glob(f"*/{_MARKER}"):
        if _is_directory(marker.parent):
            yield marker.read_text(encoding="utf-8", errors="replace"), marker.parent


def _remove_item(path: Path) -> None:
    if not _is_directory(path):
        path.unlink(missing_ok=True)
        return
    with locked(path):
        # The marker goes last, so that an interrupted run can be finished.
        for child in sorted(path.iterdir(), key=lambda child: child.name == _MARKER):
            remove(child)
        path.rmdir()


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):  # another process is changing it
        if _is_directory(path):
            return sum(status.st_size for _, status in walk(path))
        return path.lstat().st_size
    return 0


@contextmanager
def _reporting_failures() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"cannot update the cache in {_root()}: {error}",
            "Free some space there, or set GPATCH_CACHE_DIR to a directory that you can write to.",
        ) from error


class _FileRecord(NamedTuple):
    mode: int
    size: int
    modified: int
    checksum: int


class CachedFile(NamedTuple):
    """A file in the cache, which may since have been cleared or moved. Work trees store these."""

    place: str  # from the top of the cache
    mode: int
    size: int
    modified: int
    checksum: int

    @property
    def path(self) -> Path:
        return _root() / self.place

    def is_at(self, file: Path) -> bool:
        """Whether a file has this mode and these contents. It is read only if its time differs."""
        status = file.lstat() if os.path.lexists(file) else None
        if not status or (git_mode(status.st_mode), status.st_size) != (self.mode, self.size):
            return False
        return status.st_mtime_ns == self.modified or _checksum(file, status) == self.checksum


class CacheEntry:
    """A directory in the cache, with a manifest that shows whether it has been damaged."""

    def __init__(self, kind: str, key: str, name: str) -> None:
        self._directory = item_directory(kind, key)
        self._name = name
        self._manifest = self._directory / "seal.json"
        # git may add to a repository, but a source tree must not grow.
        self._may_grow = kind != "trees"
        self.content = self._directory / "content"

    def is_valid(self) -> bool:
        try:
            listed = self._read_manifest()
            found = self._scan(listed, include=lambda path: self._counts(path, listed))
        except (OSError, ValueError, TypeError, AttributeError):
            return False
        if found == listed:
            return self.content.is_dir()
        if _without_times(found) != _without_times(listed):
            return False
        # Only the times changed, as when the cache is copied. Save the next run from reading it.
        with suppress(OSError):
            self._write_manifest(found)
        return True

    def files(self) -> dict[str, CachedFile]:
        top = self.content.relative_to(_root())
        records = self._read_manifest().items()
        return {path: CachedFile(f"{top}/{path}", *record) for path, record in records}

    def ensure(self, build: Callable[[Path], None]) -> Path:
        """The content, which `build` makes in an empty directory unless it is already valid."""
        if not self.is_valid():
            with writing(self._directory, self._name) as scratch:
                self._rebuild_unless_valid(build, scratch)
        return self.content

    @contextmanager
    def extending(self, build: Callable[[Path], None]) -> Iterator[Path]:
        """Like `ensure`, for content that the block may change."""
        with writing(self._directory, self._name) as scratch:
            self._rebuild_unless_valid(build, scratch)
            try:
                yield self.content
            finally:
                self._write_manifest(self._scan(self._read_manifest()))

    def _rebuild_unless_valid(self, build: Callable[[Path], None], scratch: Path) -> None:
        if self.is_valid():
            return
        staged = scratch / "content"
        staged.mkdir()
        build(staged)
        remove(self._manifest)
        remove(self.content)
        staged.rename(self.content)
        self._write_manifest(self._scan({}))

    def _counts(self, path: str, listed: dict[str, _FileRecord]) -> bool:
        return path in listed or not (self._may_grow or "__pycache__/" in path)

    def _scan(
        self, known: dict[str, _FileRecord], include: Callable[[str], bool] = bool
    ) -> dict[str, _FileRecord]:
        found = {}
        for path, status in walk(self.content):
            if include(path):
                signature = (git_mode(status.st_mode), status.st_size, status.st_mtime_ns)
                if path in known and known[path][:3] == signature:
                    found[path] = known[path]
                else:
                    found[path] = _FileRecord(*signature, _checksum(self.content / path, status))
        return found

    def _read_manifest(self) -> dict[str, _FileRecord]:
        return {
            path: _FileRecord(*record)
            for path, record in json.loads(self._manifest.read_bytes()).items()
        }

    def _write_manifest(self, files: dict[str, _FileRecord]) -> None:
        write_atomically(self._manifest, json.dumps(files, sort_keys=True).encode())


def _without_times(files: dict[str, _FileRecord]) -> dict[str, _FileRecord]:
    return {path: record._replace(modified=0) for path, record in files.items()}


def _checksum(path: Path, status: os.stat_result) -> int:
    checksum = 0
    if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
        for chunk in read_chunks(path):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
