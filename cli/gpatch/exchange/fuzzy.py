"""Placing hunks as GNU patch does: at the nearest offset, and failing that with fuzz."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.lines import indent
from gpatch.engine.diff.model import ADDED, REMOVED, Hunk
from gpatch.engine.text import DEFINITION, Text, is_python

MAX_FUZZ = 2
_PYTHON_DEFINITION = re.compile(rb"[ \t]*" + DEFINITION)
# As in git's default headings, a definition starts in the first column.
_OTHER_DEFINITION = re.compile(rb"(?=[A-Za-z_$])[^(]*?\b(\w+) ?\(")


class Placement(NamedTuple):
    """Where a hunk applied."""

    offset: int  # in lines, from where its header says
    fuzz: int  # how many lines at each end of its context were ignored
    is_off_edge: bool = False  # its uneven context suggested the edge of the file, but it is not
    whitespace: bool = False  # its lines match only if whitespace is ignored


def place_hunks(
    data: bytes, hunks: list[Hunk], path: str, ignore_whitespace: bool = False
) -> tuple[bytes, list[Placement | None]]:
    """The patched bytes, and where each hunk went. One that does not apply is skipped."""
    old = split_lines(data)
    new: list[bytes] = []
    placements: list[Placement | None] = []
    offset = 0
    done = 0  # the lines up to the last change, which no later hunk may alter
    for hunk in hunks:
        found = _locate(old, hunk, path, hunk.start + offset, done, ignore_whitespace)
        if not found:
            placements.append(None)
            continue
        placements.append(found)
        offset = found.offset
        at = hunk.start + offset
        ending = b"\r\n" if found.whitespace and data.count(b"\r\n") * 2 > len(old) else b"\n"
        for line in hunk.lines:
            if line[0] in (ADDED, REMOVED):
                new += old[done:at]
                done = at + 1 if line[0] == REMOVED else at
            if line[0] == ADDED:
                new.append(re.sub(rb"\r?\n", ending, line[1:]) if found.whitespace else line[1:])
            else:
                at += 1
    new += old[done:]
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in new[:-1]]
    return b"".join(ended + new[-1:]), placements


def _locate(
    lines: list[bytes], hunk: Hunk, path: str, guess: int, done: int, ignore_whitespace: bool
) -> Placement | None:
    if not hunk.old_count:
        return Placement(guess - hunk.start, 0) if done <= guess <= len(lines) else None
    places: Iterable[Placement] = _places(lines, hunk, guess, done)
    if ignore_whitespace:
        squeezed = hunk.copy(lines=[line[:1] + _squeezed(line[1:]) for line in hunk.lines])
        loose = _places(list(map(_squeezed, lines)), squeezed, guess, done)
        marked = (place._replace(whitespace=True) for place in loose)
        places = heapq.merge(places, marked, key=lambda place: place.fuzz)
    allowed = cache(lambda: _definition_lines(lines, hunk, path))
    for place in places:
        first_change = hunk.start + place.offset + hunk.margins()[0]
        if not (place.fuzz or place.whitespace) or first_change in allowed():
            return place
    return None


def _squeezed(line: bytes) -> bytes:
    return b" ".join(line.split())


def _places(lines: list[bytes], hunk: Hunk, guess: int, done: int) -> Iterator[Placement]:
    """Where a hunk matches, with the least fuzz first."""
    leading, trailing = hunk.margins()
    width = max(leading, trailing)
    # Its context may overlap the hunk before it only if its line numbers say so.
    earliest = max(done - leading, min(guess, done), 0)

    for at in _matches(lines, hunk, guess, earliest, leading - width, trailing - width):
        yield Placement(at - hunk.start, 0)
    # Shorter context on one side usually marks the edge of a file, but people trim it too.
    new = hunk.new_lines()
    for at in _matches(lines, hunk, guess, earliest, 0, 0):
        if len(new) <= hunk.old_count or not _is_around(lines, new, at, hunk.old_count):
            yield Placement(at - hunk.start, 0, is_off_edge=True)
    for fuzz in range(1, min(MAX_FUZZ, width) + 1):
        head, tail = leading - width + fuzz, trailing - width + fuzz
        for at in _matches(lines, hunk, guess, earliest, head, tail):
            yield Placement(at - hunk.start, fuzz)


def _matches(
    lines: list[bytes], hunk: Hunk, guess: int, first: int, head: int, tail: int
) -> Iterator[int]:
    """Where a hunk matches without `head` and `tail` lines of its context, nearest first.

    A negative number ties that end of the hunk to that end of the file.
    """
    wanted = hunk.old_lines()
    core = wanted[max(head, 0) : len(wanted) - max(tail, 0)]
    last = len(lines) - len(wanted) + max(tail, 0)
    if head < 0 and hunk.start == 0:
        last = min(last, 0)
    if tail < 0:
        first = max(first, len(lines) - len(wanted))
    for at in _outward(guess, first, last):
        start = at + max(head, 0)
        if lines[start : start + len(core)] == core:
            yield at


def _outward(guess: int, first: int, last: int) -> Iterator[int]:
    """From `first` to `last`, nearest to the guess first, and of two as near the later."""
    guess = max(first, min(guess, last))
    for distance in range(max(last - guess, guess - first) + 1):
        if guess + distance <= last:
            yield guess + distance
        if distance and first <= guess - distance <= last:
            yield guess - distance


def _is_around(lines: list[bytes], new: list[bytes], at: int, count: int) -> bool:
    """Whether the lines matched at `at` are the start or end of a hunk that is applied already."""
    starts = (at, at + count - len(new))
    return any(start >= 0 and lines[start : start + len(new)] == new for start in starts)


def _definition_lines(lines: list[bytes], hunk: Hunk, path: str) -> set[int]:
    """The positions at which a hunk's first change is still in the definition it was made for."""
    pattern = _PYTHON_DEFINITION if is_python(path) else _OTHER_DEFINITION
    names = {at: found[1] for at, line in enumerate(lines) if (found := pattern.match(line))}
    allowed = set(range(len(lines) + 1))
    for name in _definition_names(hunk, pattern):
        if is_python(path):
            spans = Text(b"".join(lines)).lines_of(name.decode(errors="replace"))
        else:
            spans = [(at, at + 1) for at in names if names[at] == name]
        inside: set[int] = set()
        for first, end in spans:
            # A heading also names the code between its definition and the next.
            following = next((at for at in names if at >= end), len(lines))
            inside.update(range(first + 1, following + 1))
        # Outside Python, a heading that the file lacks may never have been a definition.
        if inside or is_python(path):
            allowed &= inside
    return allowed


def _definition_names(hunk: Hunk, pattern: re.Pattern[bytes]) -> list[bytes]:
    """A heading names the last definition above the hunk, and its context may start another."""
    if hunk.scope:
        return hunk.scope.encode().split(b".")
    heading = pattern.match(hunk.heading)
    if not heading:
        return []
    names = [heading[1]]
    for line in hunk.old_lines()[: hunk.margins()[0]]:
        if found := pattern.match(line):
            is_member = hunk.heading.startswith(b"class ") and indent(line)
            names = [names[0], found[1]] if is_member else [found[1]]
    return names
