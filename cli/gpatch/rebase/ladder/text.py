"""Bytes as lines: what is text, and how its lines end."""

from __future__ import annotations

from gpatch.rebase.ladder.diff import Lines
from gpatch.weave.blob import Blob, split_lines


def is_text(blob: Blob) -> bool:
    return not blob.is_symlink and b"\0" not in blob.data


def newline_of(data: bytes) -> bytes:
    """The ending that most lines have."""
    return b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"


def lacks_newline(data: bytes) -> bool:
    return bool(data) and not data.endswith(b"\n")


def whole_lines(data: bytes) -> Lines:
    """Lines that all have an ending, so that any may follow any other."""
    return split_lines(data + newline_of(data) if lacks_newline(data) else data)


def with_newline(data: bytes, newline: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\n", newline)
