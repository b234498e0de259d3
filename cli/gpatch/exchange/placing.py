"""Placing another tool's hunks where GNU patch would: at the nearest offset, then with fuzz."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpatch.weave.blob import split_lines
from gpatch.weave.patch import ADDED, REMOVED, Hunk

MAX_FUZZ = 2


class Placement(NamedTuple):
    offset: int  # in lines, from where its header says
    fuzz: int  # how many lines at each end of its context did not count


class Misfit(Exception):
    def __init__(self, hunk: Hunk) -> None:
        self.hunk = hunk


def place_hunks(data: bytes, hunks: list[Hunk]) -> tuple[bytes, list[Placement]]:
    """The patched bytes, and where each hunk went."""
    old = split_lines(data)
    new: list[bytes] = []
    placements: list[Placement] = []
    done = 0  # the lines up to the last change, which no later hunk may alter
    for hunk in hunks:
        guess = hunk.start + (placements[-1].offset if placements else 0)
        at, fuzz = _locate(old, hunk, guess, done)
        placements.append(Placement(at - hunk.start, fuzz))
        for line in hunk.lines:
            if line[0] in (ADDED, REMOVED):
                new += old[done:at]
                new += [line[1:]] if line[0] == ADDED else []
                done = at + (line[0] == REMOVED)
            at += line[0] != ADDED
    new += old[done:]
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in new[:-1]]
    return b"".join(ended + new[-1:]), placements


def _locate(lines: list[bytes], hunk: Hunk, guess: int, done: int) -> tuple[int, int]:
    wanted = hunk.old_lines()
    if not wanted:
        if guess < done:
            raise Misfit(hunk)
        return guess, 0
    leading, trailing = hunk.margins()
    width = max(leading, trailing)
    # Its context may overlap the hunk before it only if its line numbers say so.
    earliest = max(done - leading, min(guess, done), 0)
    for fuzz in range(min(MAX_FUZZ, width) + 1):
        # Fuzz narrows the context. A side that is narrower still stands at the file's edge.
        head, tail = leading - (width - fuzz), trailing - (width - fuzz)
        core = wanted[max(head, 0) : len(wanted) - max(tail, 0)]
        first, last = earliest, len(lines) - len(wanted) + max(tail, 0)
        if head < 0 and hunk.start == 0:
            last = min(last, 0)
        if tail < 0:
            first = max(first, last)
        for at in _outward(guess, first, last):
            start = at + max(head, 0)
            if lines[start : start + len(core)] == core:
                return at, fuzz
    raise Misfit(hunk)


def _outward(guess: int, first: int, last: int) -> Iterator[int]:
    """From `first` to `last`, nearest to the guess first, and of two as near the later."""
    guess = max(first, min(guess, last))
    for distance in range(max(last - guess, guess - first) + 1):
        for at in (guess + distance, guess - distance) if distance else (guess,):
            if first <= at <= last:
                yield at
