"""Finding which hunks of a file overlap from their lines alone, when line numbers are stale.

Two hunks are taken to overlap if they have the same lines where they would, and one of them changes
such a line. Repeated text can mislead this, so the result is only a first guess: `stale.py` checks
it against the file, and `export` renumbers the patches for which it is wrong.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

from gpatch.engine.diff.model import ADDED, KEPT, REMOVED, Hunk
from gpatch.engine.edges import edges_of
from gpatch.engine.history import Step

_DEFINITION_STARTS = (b"def ", b"async def ", b"class ")


class PlacedHunk(NamedTuple):
    """A hunk in a block. `start` counts the block's lines above it at the time it is applied."""

    order: int
    step: Step
    hunk: Hunk
    start: int


class Block:
    """Consecutive lines of a file, known from one side of a hunk or from hunks that overlap."""

    def __init__(self, step: Step, hunk: Hunk, side: int) -> None:
        """`side` is REMOVED for the hunk's old lines, and ADDED for its new ones."""
        self.lines = hunk.new_lines() if side == ADDED else hunk.old_lines()
        self.changed = _changed_lines(hunk, side)
        self.number = hunk.start  # of its first line, roughly
        self.scopes = {hunk.scope}
        self.reaches_top, self.reaches_bottom, _, _ = edges_of(step.change, hunk)
        self.hunks: list[PlacedHunk] = []
        self.joined_to: Block | None = None

    def overlap(self, other: Block, offset: int) -> tuple[slice, slice] | None:
        """The lines of each that they share if `other` starts at `offset`. None if they differ."""
        end, size = offset + len(other.lines), len(self.lines)
        if (self.reaches_top and offset < 0) or (other.reaches_top and offset > 0):
            return None
        if (self.reaches_bottom and end > size) or (other.reaches_bottom and end < size):
            return None
        low = max(offset, 0)
        high = max(min(end, size), low)
        mine, theirs = slice(low, high), slice(low - offset, high - offset)
        return (mine, theirs) if self.lines[mine] == other.lines[theirs] else None

    def alignments(self, other: Block) -> Iterator[tuple[int, slice, slice]]:
        """Each offset at which `other` could overlap this block, with the lines of each there."""
        if not self.lines or not other.lines or not _can_be_adjacent(self, other):
            return
        offsets = {at for at, line in enumerate(self.lines) if line == other.lines[0]}
        offsets |= {-at for at, line in enumerate(other.lines) if line == self.lines[0]}
        for offset in sorted(offsets):
            if shared := self.overlap(other, offset):
                yield offset, *shared

    def join(self, lower: Block, offset: int) -> None:
        """Take in a block that starts at `offset`, below all of this one's changes."""
        orders = [each.order for each in self.hunks]
        growths = [0, *accumulate(e.hunk.new_count - e.hunk.old_count for e in self.hunks)]
        for each in lower.hunks:
            later_growth = growths[-1] - growths[bisect_left(orders, each.order)]
            self.hunks.append(each._replace(start=each.start + offset - later_growth))
        self.hunks.sort(key=lambda each: each.order)
        shared = len(self.lines) - offset
        for at, is_changed in enumerate(lower.changed[:shared], offset):
            self.changed[at] |= is_changed
        self.lines += lower.lines[shared:]
        self.changed += lower.changed[shared:]
        self.scopes |= lower.scopes
        self.reaches_top |= lower.reaches_top
        self.reaches_bottom |= lower.reaches_bottom
        lower.joined_to = self

    def apply(self, placed: PlacedHunk) -> None:
        hunk = placed.hunk
        old = slice(placed.start, placed.start + hunk.old_count)
        was_changed, changed = iter(self.changed[old]), _changed_lines(hunk, ADDED)
        at = 0
        for line in hunk.lines:
            earlier = line[0] != ADDED and next(was_changed)
            if line[0] != REMOVED:
                changed[at] |= earlier
                at += 1
        self.lines[old], self.changed[old] = hunk.new_lines(), changed
        self.hunks.append(placed)


class BlockIndex:
    """Blocks by their lines, so that a hunk need not be compared with every other."""

    def __init__(self) -> None:
        self._showing: dict[bytes, list[Block]] = defaultdict(list)
        self._changing: dict[bytes, list[Block]] = defaultdict(list)

    def add(self, block: Block) -> None:
        for line, is_changed in set(zip(block.lines, block.changed, strict=True)):
            self._showing[line].append(block)
            if is_changed:
                self._changing[line].append(block)

    def candidates(self, block: Block) -> list[Block]:
        """The blocks that have a line which this one changes, or change a line that it has."""
        found: dict[Block, None] = {}
        for line, is_changed in dict.fromkeys(zip(block.lines, block.changed, strict=True)):
            for other in (self._showing if is_changed else self._changing).get(line, ()):
                found[_current(other)] = None
        return list(found)


def overlapping_blocks(steps: list[Step]) -> list[Block]:
    """The blocks that a file's hunks form, roughly from the top of the file to its bottom."""
    index = BlockIndex()
    blocks: list[Block] = []
    for step in steps:
        for hunk in step.change.hunks:
            old = Block(step, hunk, REMOVED)
            starts = _place_around(old, step, index.candidates(old))
            block, *others = sorted(starts, key=starts.__getitem__)
            for other in others:
                block.join(other, starts[other] - starts[block])
            block.apply(PlacedHunk(len(blocks), step, hunk, -starts[block]))
            block.number = hunk.start + starts[block]
            blocks.append(old)
            new = Block(step, hunk, ADDED)
            new.joined_to = block
            index.add(new)
    whole = [block for block in blocks if not block.joined_to]
    return sorted(whole, key=lambda each: (each.reaches_bottom, not each.reaches_top, each.number))


def _place_around(old: Block, step: Step, candidates: list[Block]) -> dict[Block, int]:
    """Where the blocks that overlap a hunk's old lines start, relative to those lines."""
    found = []
    for block in candidates:
        last = block.hunks[-1]
        for offset, theirs, own in block.alignments(old):
            # The hunks of one diff come in order, and do not overlap.
            if last.step is step and offset < last.start + last.hunk.new_count:
                continue
            if any(block.changed[theirs]) or any(old.changed[own]):
                distance = abs(block.number + offset - old.number)
                found.append(((own.start - own.stop, distance), block, -offset))
    starts: dict[Block, int] = {}
    for _, block, start in sorted(found, key=lambda each: each[0]):
        if block not in starts and all(
            _share_only_context(other, block, start - at) for other, at in starts.items()
        ):
            starts[block] = start
    return starts | {old: 0}


def _share_only_context(one: Block, other: Block, offset: int) -> bool:
    shared = one.overlap(other, offset)
    return shared is not None and not any(one.changed[shared[0]] + other.changed[shared[1]])


def _current(block: Block) -> Block:
    """The block that this one has become part of."""
    whole = block
    while whole.joined_to:
        whole = whole.joined_to
    if whole is not block:
        block.joined_to = whole
    return whole


def _changed_lines(hunk: Hunk, side: int) -> list[bool]:
    """Which lines of one side a hunk changes. The lines beside the other side's count too."""
    changed: list[bool] = []
    beside = []
    for is_context, run in groupby((line[0] for line in hunk.lines), lambda mark: mark == KEPT):
        count = sum(mark in (KEPT, side) for mark in run)
        if not count:
            beside += [len(changed) - 1, len(changed)]
        changed += [not is_context] * count
    for at in beside:
        if 0 <= at < len(changed):
            changed[at] = True
    return changed


def _can_be_adjacent(one: Block, other: Block) -> bool:
    """Hunks in two functions overlap only if one of them shows where a definition starts."""
    if any(a.startswith(b) or b.startswith(a) for a in one.scopes for b in other.scopes):
        return True
    return any(line.lstrip().startswith(_DEFINITION_STARTS) for line in one.lines + other.lines)
