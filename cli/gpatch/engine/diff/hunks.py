"""Reading hunks, and the notes that gpatch keeps in their headers."""

from __future__ import annotations

import re

from gpatch.engine.diff.cursor import COLOURED, Cursor
from gpatch.engine.diff.model import ADDED, KEPT, REMOVED, Hunk

SIGNATURE = (b"-- \n", b"--\n")
SEPARATOR = b"---\n"
_HEADER = re.compile(rb"@@ -(\d{1,99})(?:,(\d{1,99}))? \+\d+(?:,(\d{1,99}))? @@(.*)")


def read_hunks(cursor: Cursor) -> list[Hunk]:
    hunks = []
    cursor.end_of_diff = cursor.at
    while cursor.peek().startswith(b"@@"):
        hunks.append(_read_hunk(cursor))
        cursor.end_of_diff = cursor.at
        _check_end_of(hunks[-1], cursor)
    return [hunk for hunk in hunks if any(line[0] != KEPT for line in hunk.lines)]


def header_note(hunk: Hunk) -> bytes:
    """`[in Class.method, twin]`. No other tool starts a hunk's heading with a bracket."""
    parts = []
    if hunk.scope:
        parts.append(f"in {hunk.scope}")
    if hunk.twin:
        parts.append("twin")
    return f" [{', '.join(parts)}]".encode() if parts else b""


def _read_note(hunk: Hunk, heading: bytes) -> None:
    if heading.startswith(b"[") and heading.endswith(b"]"):
        for part in heading[1:-1].decode(errors="replace").split(", "):
            if part == "twin":
                hunk.twin = True
            elif part.startswith("in ") and all(map(str.isidentifier, part[3:].split("."))):
                hunk.scope = part[3:]


def _read_hunk(cursor: Cursor) -> Hunk:
    header = _HEADER.match(cursor.peek())
    if not header:
        raise cursor.error("this hunk header is not of the form '@@ -1,3 +1,4 @@'")
    start, old_count, new_count = int(header[1]), int(header[2] or 1), int(header[3] or 1)
    line = cursor.number_of(cursor.at)
    cursor.at += 1
    hunk = Hunk(max(start - 1, 0) if old_count else start, [], old_count, new_count, line)
    hunk.heading = header[4].strip()
    _read_note(hunk, hunk.heading)
    hunk.lines = _read_plain_body(hunk, cursor) or _read_body(hunk, cursor)
    return hunk


def _read_plain_body(hunk: Hunk, cursor: Cursor) -> list[bytes] | None:
    """Nearly every hunk is as git wrote it, and can be counted without a loop."""
    markers = cursor.markers[cursor.at : cursor.at + hunk.old_count + hunk.new_count]
    size = len(markers) - len(markers.lstrip(b" +-"))
    if size and cursor.peek(size - 1) in SIGNATURE:
        size -= 1  # if it is a removed line after all, the counts will not agree
    counts = size - markers.count(ADDED, 0, size), size - markers.count(REMOVED, 0, size)
    if counts != (hunk.old_count, hunk.new_count) or cursor.peek(size).startswith(b"\\"):
        return None
    cursor.at += size
    return cursor.lines[cursor.at - size : cursor.at]


def _read_body(hunk: Hunk, cursor: Cursor) -> list[bytes]:
    lines: list[bytes] = []
    old_left, new_left = hunk.old_count, hunk.new_count
    while old_left or new_left:
        line = b" \n" if cursor.peek() == b"\n" else cursor.peek()
        if line == b"\r\n":
            line = b" " + line
        if line.startswith(b"\x1b["):
            raise cursor.error(COLOURED)
        if not line.startswith((b" ", b"+", b"-")):
            raise _truncated(hunk, cursor, old_left, new_left)
        old_left -= line[0] != ADDED
        new_left -= line[0] != REMOVED
        if old_left < 0 or new_left < 0:
            if line in SIGNATURE or cursor.at_file_names():
                raise _truncated(hunk, cursor, max(old_left, 0), max(new_left, 0))
            raise _past_the_count(hunk, cursor)
        cursor.at += 1
        if cursor.peek().startswith(b"\\"):
            more = (line[0] != ADDED and old_left) or (line[0] != REMOVED and new_left)
            if more or len(line) == 2:
                raise cursor.error("'No newline at end of file' does not follow a last line")
            line = line[:-1]
            cursor.at += 1
        lines.append(line)
    return lines


def _check_end_of(hunk: Hunk, cursor: Cursor) -> None:
    if cursor.peek().startswith(b"@@"):
        ends_in_names = [line[:4] for line in hunk.lines[-2:]] == [b"--- ", b"+++ "]
        if ends_in_names and hunk.lines[0][0] == KEPT:  # it swallowed those of the next file
            raise _truncated(hunk, cursor, 1, 1)
        return
    while cursor.peek().isspace():
        cursor.at += 1
    line = cursor.peek()
    expected = line in SIGNATURE or line == SEPARATOR or cursor.at_file_names()
    if line.startswith((b" ", b"+", b"-")) and not expected:
        raise _past_the_count(hunk, cursor)


def _truncated(hunk: Hunk, cursor: Cursor, old_left: int, new_left: int) -> Exception:
    return cursor.error(
        f"this hunk is truncated: it ends {old_left} old and {new_left} new lines short of the "
        "counts in its header",
        "Get the whole patch again. An editor may have cut blank lines from its end.",
        hunk.line,
    )


def _past_the_count(hunk: Hunk, cursor: Cursor) -> Exception:
    return cursor.error(
        f"this line is past the count in the header of the hunk at line {hunk.line}",
        "Correct the counts in that header, or remove the line.",
    )
