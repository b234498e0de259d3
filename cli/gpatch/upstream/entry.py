"""Cached content that is known to be whole.

A seal, written last, lists each file. Content that is half made or damaged does not match it,
and counts as absent. Reading takes no lock and needs no write access.
"""

from __future__ import annotations

import json
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gpatch.series.files import write_atomically
from gpatch.upstream import cache
from gpatch.upstream.folders import git_mode, read_chunks, walk


class _Facts(NamedTuple):
    mode: int
    size: int
    modified: int
    checksum: int


class Entry:
    def __init__(self, kind: str, key: str, name: str) -> None:
        self._folder = cache.item_folder(kind, key)
        self._name = name
        self._seal = self._folder / "seal.json"
        # git may add to a repository, but a source tree must not grow.
        self._may_grow = kind != "trees"
        self.content = self._folder / "content"

    def is_whole(self) -> bool:
        try:
            sealed = self._read_seal()
            found = self._survey(sealed, include=lambda path: self._counts(path, sealed))
        except (OSError, ValueError, TypeError, AttributeError):
            return False
        if found == sealed:
            return self.content.is_dir()
        if _timeless(found) != _timeless(sealed):
            return False
        # Only the times changed, as when the cache is copied. Spare the next run the reading.
        with suppress(OSError):
            self._write_seal(found)
        return True

    def paths(self) -> list[str]:
        return list(self._read_seal())

    def ensure(self, build: Callable[[Path], None]) -> Path:
        """The content, which `build` makes in an empty folder unless it is there and whole."""
        if not self.is_whole():
            with cache.writing(self._folder, self._name) as scratch:
                self._rebuild_unless_whole(build, scratch)
        return self.content

    @contextmanager
    def extending(self, build: Callable[[Path], None]) -> Iterator[Path]:
        """Like `ensure`, for content that the block may change."""
        with cache.writing(self._folder, self._name) as scratch:
            self._rebuild_unless_whole(build, scratch)
            try:
                yield self.content
            finally:
                self._write_seal(self._survey(self._read_seal()))

    def _rebuild_unless_whole(self, build: Callable[[Path], None], scratch: Path) -> None:
        if self.is_whole():
            return
        staged = scratch / "content"
        staged.mkdir()
        build(staged)
        cache.remove(self._seal)
        cache.remove(self.content)
        staged.rename(self.content)
        self._write_seal(self._survey({}))

    def _counts(self, path: str, sealed: dict[str, _Facts]) -> bool:
        return path in sealed or not (self._may_grow or "__pycache__/" in path)

    def _survey(
        self, known: dict[str, _Facts], include: Callable[[str], bool] = bool
    ) -> dict[str, _Facts]:
        found = {}
        for path, status in walk(self.content):
            if include(path):
                looks = (git_mode(status.st_mode), status.st_size, status.st_mtime_ns)
                if path in known and known[path][:3] == looks:
                    found[path] = known[path]
                else:
                    found[path] = _Facts(*looks, _checksum(self.content / path, status))
        return found

    def _read_seal(self) -> dict[str, _Facts]:
        return {path: _Facts(*facts) for path, facts in json.loads(self._seal.read_bytes()).items()}

    def _write_seal(self, files: dict[str, _Facts]) -> None:
        write_atomically(self._seal, json.dumps(files, sort_keys=True).encode())


def _timeless(files: dict[str, _Facts]) -> dict[str, _Facts]:
    return {path: facts._replace(modified=0) for path, facts in files.items()}


def _checksum(path: Path, status: os.stat_result) -> int:
    checksum = 0
    if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
        for chunk in read_chunks(path):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
