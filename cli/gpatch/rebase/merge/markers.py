"""Conflict markers in git's diff3 style: writing them and reading them back."""

from __future__ import annotations

import re

from gpatch.engine.diff.lines import Lines
from gpatch.rebase.merge.diff3 import Sides

Labels = tuple[str, str, str]

# A row of "=" alone is also a heading's underline, so it proves nothing.
MARKER = re.compile(rb"(<{7}|\|{7}|>{7})(\s|$)")


def marked(sides: Sides, labels: Labels, newline: bytes) -> Lines:
    onto, base, fixed = (label.encode(errors="replace") + newline for label in labels)
    return [
        b"<<<<<<< " + onto,
        *sides.onto,
        b"||||||| " + base,
        *sides.base,
        b"=======" + newline,
        *sides.fixed,
        b">>>>>>> " + fixed,
    ]


def unmarked(lines: Lines) -> list[bytes | Sides]:
    """A file's plain lines, and the conflicts between them."""
    pieces: list[bytes | Sides] = []
    opened = based = parted = -1
    for number, line in enumerate(lines):
        pieces.append(line)
        if line.startswith(b"<<<<<<< "):
            opened = number
        elif line.startswith(b"||||||| "):
            based = number
        elif line.rstrip() == b"=======" and parted < based:
            parted = number
        elif line.startswith(b">>>>>>> ") and -1 < opened < based < parted:
            pieces[opened - number - 1 :] = [
                Sides(
                    lines[opened + 1 : based], lines[based + 1 : parted], lines[parted + 1 : number]
                )
            ]
            opened = -1
    return pieces
