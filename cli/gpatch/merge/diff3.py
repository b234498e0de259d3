"""The three-way merge of lines, and its conflict markers in git's diff3 style."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, split_lines
from gpatch.engine.diff.lines import Edit, Lines, diff, patched

Labels = tuple[str, str, str]
# A row of "=" alone is also a heading's underline, so it proves nothing.
MARKER = re.compile(rb"(<{7}|\|{7}|>{7})(\s|$)")


class Sides(NamedTuple):
    """Some text in the new release, in the old one, and in the old one with the fix."""

    onto: Lines
    base: Lines
    fixed: Lines


class Region(NamedTuple):
    """Text that the fix changes, and the index at which each side of it starts in its file."""

    sides: Sides
    onto_at: int
    base_at: int
    fixed_at: int

    @property
    def onto_end(self) -> int:
        return self.onto_at + len(self.sides.onto)

    @property
    def base_end(self) -> int:
        return self.base_at + len(self.sides.base)

    @property
    def fixed_end(self) -> int:
        return self.fixed_at + len(self.sides.fixed)

    def edit(self, lines: Lines) -> Edit:
        """The edit of the new release's file that puts these lines here."""
        return Edit(self.onto_at, self.onto_end, lines)


def regions(file: Sides) -> list[Region]:
    """Each of the fix's edits, widened to take in the edits of upstream's that touch it."""
    found = []
    onto_shift = fixed_shift = 0
    for in_onto, in_fixed in _clusters(diff(file.base, file.onto), diff(file.base, file.fixed)):
        start = min(edit.start for edit in in_onto + in_fixed)
        end = max(edit.end for edit in in_onto + in_fixed)
        onto, fixed = (patched(file.base, edits, start, end) for edits in (in_onto, in_fixed))
        if in_fixed:
            sides = Sides(onto, file.base[start:end], fixed)
            found.append(Region(sides, start + onto_shift, start, start + fixed_shift))
        onto_shift += len(onto) - (end - start)
        fixed_shift += len(fixed) - (end - start)
    return found


def plain(sides: Sides) -> Lines | None:
    """The merge, if only one side changed the text or both did the same."""
    if sides.base == sides.onto:
        return sides.fixed
    return sides.onto if sides.fixed in (sides.base, sides.onto) else None


def _clusters(
    in_onto: Iterable[Edit], in_fixed: Iterable[Edit]
) -> Iterator[tuple[list[Edit], ...]]:
    tagged = sorted([(edit, 0) for edit in in_onto] + [(edit, 1) for edit in in_fixed])
    cluster: tuple[list[Edit], ...] = ([], [])
    end = 0
    for edit, side in tagged:
        if edit.start > end and any(cluster):
            yield cluster
            cluster = ([], [])
        cluster[side].append(edit)
        end = max(end, edit.end)
    if any(cluster):
        yield cluster


def marker_lines(blob: Blob | None) -> list[int]:
    """The line at which each conflict in a file starts."""
    lines = enumerate(split_lines(blob.data) if blob else [], 1)
    return [number for number, line in lines if line.startswith(b"<<<<<<< ")]


def first_new_marker(data: bytes, *parents: bytes) -> int | None:
    """The line of a marker. Those that the parents have, as in a test's data, do not count."""
    if not any(sign * 7 in data for sign in (b"<", b"|", b">")):
        return None
    known = Counter(line for parent in parents for line in split_lines(parent))
    for number, line in enumerate(split_lines(data), 1):
        known[line] -= 1
        if known[line] < 0 and MARKER.match(line):
            return number
    return None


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
