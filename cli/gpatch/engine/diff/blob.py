"""A file's bytes and mode."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000
EMPTY_HASH = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
MAX_FILE_BYTES = 256 << 20


class Blob:
    """A file in memory. `mode` is an `st_mode`; a symlink's `data` is where it points."""

    __slots__ = ("_hash", "data", "mode")

    def __init__(self, data: bytes, mode: int = REGULAR) -> None:
        self.data = data
        self.mode = mode
        self._hash = ""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and (self.data, self.mode) == (other.data, other.mode)

    def __repr__(self) -> str:
        return f"Blob({self.data!r}, {self.mode:#o})"

    @property
    def hash(self) -> str:
        self._hash = self._hash or blob_hash(self.data)
        return self._hash

    @property
    def is_symlink(self) -> bool:
        return self.mode & 0o170000 == SYMLINK

    @property
    def git_mode(self) -> int:
        if self.is_symlink:
            return SYMLINK
        return EXECUTABLE if self.mode & 0o100 else REGULAR


Tree = Mapping[str, Blob]  # by path


def blob_hash(data: bytes) -> str:
    """Git's object name for these bytes, as in a patch's `index` line."""
    return hex_digest("sha1", b"blob %d\0" % len(data), data)


def hex_digest(algorithm: str, *parts: bytes) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def split_lines(data: bytes) -> list[bytes]:
    """Lines with their endings. Only LF ends a line, as in a diff."""
    if b"\r" not in data:
        return data.splitlines(keepends=True)
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])
