"""Finding patches that were written for another order of the series, from the patches alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpatch.engine.diff.model import ADDED, REMOVED, Hunk
from gpatch.engine.history import FileHistory, Step
from gpatch.engine.overlap import Block, BlockIndex, PlacedHunk, overlapping_blocks
from gpatch.engine.stack import Stack


class OutOfOrder(NamedTuple):
    """Two fixes that change neighbouring lines, whose patches do not apply one after the other."""

    earlier: str
    later: str
    path: str
    is_swapped: bool  # `earlier` was written on top of `later`, and not merely without it

    @property
    def message(self) -> str:
        if self.is_swapped:
            return (
                f"{self.earlier} was written on top of the change that {self.later} makes to "
                f"{self.path}, but comes before it"
            )
        return (
            f"{self.later} was written without the change that {self.earlier} makes to the lines "
            f"next to it in {self.path}"
        )

    def hint(self, release: str) -> str:
        if self.is_swapped:
            return (
                f"Put {self.later} back before {self.earlier} in series.toml. To reorder them, "
                f"then run 'gpatch move {self.earlier} --before {self.later}'."
            )
        return f"Run 'gpatch refresh -r {release}', which updates its context."


def out_of_order(stack: Stack) -> list[OutOfOrder]:
    """Each pair of fixes once. Editing series.toml by hand or merging branches can cause them."""
    found: dict[tuple[str, str], OutOfOrder] = {}
    for history in stack.histories.all:
        if history.is_stale:
            for each in sorted(_in_file(history), key=lambda each: not each.is_swapped):
                found.setdefault((each.earlier, each.later), each)
    return list(found.values())


def _in_file(history: FileHistory) -> Iterator[OutOfOrder]:
    blocks = overlapping_blocks(history.steps)
    for side in (ADDED, REMOVED):
        index = BlockIndex()
        owners: dict[Block, tuple[Block, PlacedHunk]] = {}
        for block in blocks:
            for placed in block.hunks:
                alone = Block(placed.step, placed.hunk, side)
                owners[alone] = block, placed
                index.add(alone)
        for block, (_, step, hunk, _) in owners.values():
            old = Block(step, hunk, REMOVED)
            for other in index.candidates(old):
                other_block, (_, changer, changing, _) = owners[other]
                if other_block is block or not _shows_change(old, other, changing, side):
                    continue
                names = step.patch.name, changer.patch.name
                if side == ADDED and step.bit < changer.bit:
                    yield OutOfOrder(*names, step.change.path, is_swapped=True)
                elif side == REMOVED and changer.bit < step.bit and _was_before(step, changer):
                    yield OutOfOrder(*names[::-1], step.change.path, is_swapped=False)


def _shows_change(old: Block, other: Block, hunk: Hunk, side: int) -> bool:
    """Whether `old` has lines of `other`, a side of `hunk`, that the hunk's other side lacks."""
    leading, trailing = hunk.margins()
    first, stop = leading, len(other.lines) - trailing
    for _, shared, _ in other.alignments(old):
        if shared.start < stop and first < shared.stop:
            return True
        # Both append to the file, or both prepend to it.
        at_bottom = not trailing and old.reaches_bottom and other.reaches_bottom
        at_top = not leading and old.reaches_top and other.reaches_top
        if side == REMOVED and (at_bottom or at_top):
            return True
    return False


def _was_before(step: Step, other: Step) -> bool:
    """Whether hashes show that a step was written on a file that did not have the other yet."""
    known = other.change.old_hash
    return bool(known) and known in (step.change.old_hash, step.change.new_hash)
