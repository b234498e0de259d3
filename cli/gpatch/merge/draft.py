"""A merge in progress, from which each rule takes the part of the fix that it can resolve."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from gpatch.engine.diff.lines import Edit, indent, patched
from gpatch.merge.alignment import Alignment, FileVersion
from gpatch.merge.diff3 import Region, Sides, plain, regions
from gpatch.merge.outline import Outline


@dataclass
class MergeInputs:
    """Three versions of a file, of which `base` and `fixed` differ by what is left to merge."""

    onto: FileVersion
    base: FileVersion
    fixed: FileVersion
    all_regions: bool

    @cached_property
    def regions(self) -> list[Region]:
        return regions(Sides(self.onto.lines, self.base.lines, self.fixed.lines))

    @cached_property
    def conflicting(self) -> list[Region]:
        """What the rules should look at: the conflicts, or everything once a guard objected."""
        return [
            region for region in self.regions if self.all_regions or plain(region.sides) is None
        ]

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment(self.base, self.onto)

    @property
    def outlines(self) -> tuple[Outline, Outline, Outline] | None:
        onto, base, fixed = self.onto.outline, self.base.outline, self.fixed.outline
        return (onto, base, fixed) if onto and base and fixed else None

    def conflicts_in_base(self, start: int, end: int) -> bool:
        return any(r.base_at <= end and start <= r.base_end for r in self.conflicting)

    def conflicts_in_fixed(self, start: int, end: int) -> bool:
        return any(r.fixed_at <= end and start <= r.fixed_end for r in self.conflicting)


class Draft:
    """The `edits` that are decided and the `conflicts` that are not, in the new release's file."""

    def __init__(self, inputs: MergeInputs) -> None:
        self.inputs = inputs
        self.edits: list[Edit] = []
        self.conflicts: list[Region] = []
        self.rules: list[tuple[str, int]] = []  # each with the index of the line where it acted
        self.notes: list[str] = []
        self.partly_upstream = False

    def resolve(self, rule: str, at: list[int], *, onto: list[Edit], fixed: list[Edit]) -> None:
        """Record what a rule did `at` these lines, and remove it from what is left to merge."""
        inputs = self.inputs
        self.rules += [(rule, index) for index in at]
        self.edits += onto
        rest = FileVersion(patched(inputs.fixed.lines, in_order(fixed)), inputs.fixed.python)
        self.inputs = MergeInputs(inputs.onto, inputs.base, rest, inputs.all_regions)

    def has_overlaps(self) -> bool:
        claims = in_order([*self.edits, *(region.edit([]) for region in self.conflicts)])
        return any(first.end > second.start for first, second in pairwise(claims))


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """Of two insertions at one place the deeper goes first, since it ends the block above."""

    def position(edit: Edit) -> tuple[int, int, int]:
        first = next(filter(bytes.strip, edit.lines), b"")
        return edit.start, edit.end, -len(indent(first))

    return sorted(edits, key=position)
