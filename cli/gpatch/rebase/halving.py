"""Finding where a row of things turns from old to new, though some cannot be judged."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

_TRIES_AMONG_SKIPPED = 6


def turning_point(count: int, is_new: Callable[[int], bool | None]) -> tuple[int, int]:
    """The last that is known to be old, and the first known to be new, or `count` if none is.

    The first thing is old. The last is asked about before any other. None skips one.
    """
    old, new, tries = 0, count, _TRIES_AMONG_SKIPPED
    skipped: list[int] = []
    at = count - 1
    while old < at < new:
        answer = is_new(at)
        if answer is None:
            skipped.append(at)
        elif answer:
            new = at
        else:
            old = at
        marks = [old, *sorted(each for each in skipped if old < each < new), new]
        gaps = [(start, end) for start, end in pairwise(marks) if end - start > 1]
        # What lies between two skipped ones most likely fails alike, so it is only sampled.
        edges = [gap for gap in gaps if gap[0] == old or gap[1] == new]
        tries -= not edges
        if not gaps or (not edges and tries < 0):
            break
        at = sum(max(edges or gaps, key=lambda gap: gap[1] - gap[0])) // 2
    return old, new
