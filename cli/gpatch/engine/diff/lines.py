"""Line diffs: anchored on unique lines, so that big files take near linear time."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import compress, pairwise
from operator import ne
from typing import NamedTuple

Lines = list[bytes]

# difflib is quadratic, so it sees only gaps up to this product of lengths.
_SMALL_GAP = 40_000
_MAX_DEPTH = 30
_WINDOW = 12


class Edit(NamedTuple):
    """A replacement: `lines` in place of the old lines from `start` up to `end`."""

    start: int
    end: int
    lines: Lines


def diff(old: Lines, new: Lines) -> list[Edit]:
    """The edits that turn `old` into `new`. No two of them touch."""
    head, tail = _common_ends(old, new)
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    pairs = [(-1, -1), *_middle(was, now, 0), (len(was), len(now))]
    edits = [
        Edit(head + i + 1, head + next_i, now[j + 1 : next_j])
        for (i, j), (next_i, next_j) in pairwise(pairs)
        if next_i > i + 1 or next_j > j + 1
    ]
    return _slide(old, edits)


def patched(old: Lines, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> Lines:
    """`old[start:end]` after these edits, which are in order and lie within it."""
    new: Lines = []
    for edit in edits:
        new += old[start : edit.start] + edit.lines
        start = edit.end
    return new + old[start:end]


def likeness(one: Iterable[bytes], other: Iterable[bytes]) -> float:
    """From 0 to 1: how much text two runs share, whatever its order and indentation."""
    left, right = Counter(map(bytes.strip, one)), Counter(map(bytes.strip, other))
    total = _weight(left) + _weight(right)
    return 2 * _weight(left & right) / total if total else 0.0


def matches(old: Sequence[bytes], new: Sequence[bytes], depth: int = 0) -> list[tuple[int, int]]:
    """Increasing pairs of indexes at which the two sequences agree."""
    head, tail = _common_ends(old, new)
    middle = _middle(old[head : len(old) - tail], new[head : len(new) - tail], depth)
    return [
        *((n, n) for n in range(head)),
        *((head + i, head + j) for i, j in middle),
        *((len(old) - n, len(new) - n) for n in range(tail, 0, -1)),
    ]


def _common_ends(old: Sequence[bytes], new: Sequence[bytes]) -> tuple[int, int]:
    """How many lines both start with, and how many of the rest both end with."""
    most = min(len(old), len(new))
    head = next(compress(range(most), map(ne, old, new)), most)
    rest = most - head
    return head, next(compress(range(rest), map(ne, reversed(old), reversed(new))), rest)


def _middle(old: Sequence[bytes], new: Sequence[bytes], depth: int) -> list[tuple[int, int]]:
    if not old or not new:
        return []
    anchors = _anchors(old, new) if depth < _MAX_DEPTH else []
    if not anchors and len(old) * len(new) > _SMALL_GAP:
        anchors = _anchors(_windows(old), _windows(new)) if depth < _MAX_DEPTH else []
        if not anchors:
            return []
    if not anchors:
        blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        return [(i + n, j + n) for i, j, size in blocks for n in range(size)]
    pairs = []
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *anchors, (len(old), len(new))]):
        if next_i > i + 1 and next_j > j + 1:
            gap = matches(old[i + 1 : next_i], new[j + 1 : next_j], depth + 1)
            pairs += [(i + 1 + a, j + 1 + b) for a, b in gap]
        pairs.append((next_i, next_j))
    return pairs[:-1]


def _windows(lines: Sequence[bytes]) -> Lines:
    """Where no line is unique, a line with those that follow it may be."""
    return [b"\0".join(lines[at : at + _WINDOW]) for at in range(len(lines))]


def _anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """The longest increasing subsequence of the lines that each side has once."""
    in_old, in_new = Counter(old), Counter(new)
    where = {line: j for j, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    ends: list[int] = []
    ranked = []
    for i, line in enumerate(old):
        if line in where and line.strip():
            rank = bisect_left(ends, where[line])
            ends[rank : rank + 1] = [where[line]]
            ranked.append((rank, i, where[line]))
    run: list[tuple[int, int]] = []
    for rank, i, j in reversed(ranked):
        if rank == len(ends) - 1 - len(run):
            run.append((i, j))
    return run[::-1]


def _slide(old: Lines, edits: list[Edit]) -> list[Edit]:
    """Move each insertion or deletion that could go in several places to a block's edge."""
    slid: list[Edit] = []
    for number, edit in enumerate(edits):
        if edit.lines and edit.start < edit.end:
            slid.append(edit)
            continue
        low = slid[-1].end + 1 if slid else 0
        high = edits[number + 1].start - 1 if number + 1 < len(edits) else len(old)
        slid.append(_best_place(old, edit, low, high))
    return slid


def _best_place(old: Lines, edit: Edit, low: int, high: int) -> Edit:
    start, end, _ = edit
    block = edit.lines or old[start:end]
    size = len(block)
    up = down = 0
    while start - up > low and old[start - up - 1] == block[(-up - 1) % size]:
        up += 1
    while end + down < high and old[end + down] == block[down % size]:
        down += 1

    def penalty(shift: int) -> tuple[int, bool, int]:
        rotated = (block[(shift + n) % size] for n in range(min(size, 4)))
        first = next(filter(bytes.strip, rotated), b"")
        above = old[start + shift - 1] if shift <= 0 < start + shift else block[(shift - 1) % size]
        closes = first.lstrip().startswith((b")", b"]", b"}"))
        apart = not above.strip() or not block[shift % size].strip()
        return len(indent(first)) + 4 * closes, not apart, -shift

    shift = min(range(-up, down + 1), key=penalty)
    turn = shift % size
    return Edit(start + shift, end + shift, edit.lines[turn:] + edit.lines[:turn])


def _weight(lines: Counter[bytes]) -> int:
    return sum(len(line) * count for line, count in lines.items())


def indent(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]
