"""Bytes as lines: what is text, and how its lines end."""

from __future__ import annotations

from collections.abc import Iterable

from gpatch.engine.diff.blob import Blob, split_lines
from gpatch.engine.diff.lines import Lines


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


def is_code(line: bytes) -> bool:
    return line.lstrip()[:1] not in (b"", b"#")


def is_trivial(line: bytes) -> bool:
    """Whether a line is too common to tell one place from another."""
    return line.strip(b"()[]{},:;\"' \t\r\n") in (b"", b"else", b"try", b"pass", b"return")


def comments(lines: Iterable[bytes]) -> set[bytes]:
    """Errs toward too many, since a "#" within a string counts."""
    return {line.partition(b"#")[2].strip() for line in lines if b"#" in line}


def squeezed(lines: Iterable[bytes]) -> Lines:
    """The text alone, without indentation and blank lines."""
    return [text for line in lines if (text := line.strip())]


def reindented(line: bytes, old: bytes, new: bytes) -> bytes:
    return new + line[len(old) :] if line.strip() and line.startswith(old) else line
