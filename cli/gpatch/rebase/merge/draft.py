"""A merge under way, from which each rule takes the part of the fix that it can settle."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise

from gpatch.engine.diff.lines import Edit, Lines, indent, patched
from gpatch.rebase.merge.alignment import Alignment, Version
from gpatch.rebase.merge.diff3 import Region, Sides, plain, regions
from gpatch.rebase.merge.outline import Outline


class Remainder:
    """Three versions of a file, of which `base` and `fixed` differ by what is left to carry."""

    def __init__(self, onto: Version, base: Version, fixed: Version, wary: bool) -> None:
        self.onto = onto
        self.base = base
        self.fixed = fixed
        self.wary = wary

    @cached_property
    def regions(self) -> list[Region]:
        return regions(Sides(self.onto.lines, self.base.lines, self.fixed.lines))

    @cached_property
    def troubled(self) -> list[Region]:
        """What the rules should look at: the conflicts, or everything once a guard objected."""
        return [region for region in self.regions if self.wary or plain(region.sides) is None]

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment(self.base, self.onto)

    @cached_property
    def own_alignment(self) -> Alignment:
        return Alignment(self.base, self.fixed)

    @property
    def outlines(self) -> tuple[Outline, Outline, Outline] | None:
        onto, base, fixed = self.onto.outline, self.base.outline, self.fixed.outline
        return (onto, base, fixed) if onto and base and fixed else None

    def troubles_base(self, start: int, end: int) -> bool:
        return any(r.base_at <= end and start <= r.base_end for r in self.troubled)

    def troubles_fixed(self, start: int, end: int) -> bool:
        return any(r.fixed_at <= end and start <= r.fixed_end for r in self.troubled)


class Draft:
    """`edits` are settled and `conflicts` are not. Both count lines in the new release's file."""

    def __init__(self, left: Remainder) -> None:
        self.left = left
        self.edits: list[Edit] = []
        self.conflicts: list[Region] = []
        self.rules: list[str] = []
        self.notes: list[str] = []
        self.partly_upstream = False

    def settle(
        self,
        rule: str,
        *,
        onto: Iterable[Edit] = (),
        base: Iterable[Edit] = (),
        fixed: Iterable[Edit] = (),
    ) -> None:
        """Record edits of the new release, and take them out of what is left to carry."""
        left = self.left
        self.rules.append(rule)
        self.edits += onto
        self.left = Remainder(
            left.onto, _edited(left.base, base), _edited(left.fixed, fixed), left.wary
        )

    def has_overlaps(self) -> bool:
        claims = in_order([*self.edits, *(region.edit([]) for region in self.conflicts)])
        return any(first.end > second.start for first, second in pairwise(claims))

    def lines(self, marked: Callable[[Sides], Lines]) -> Lines:
        conflicts = (region.edit(marked(region.sides)) for region in self.conflicts)
        return patched(self.left.onto.lines, in_order([*self.edits, *conflicts]))


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    """Of two insertions at one place the deeper goes first, since it ends the block above."""

    def position(edit: Edit) -> tuple[int, int, int]:
        first = next(filter(bytes.strip, edit.lines), b"")
        return edit.start, edit.end, -len(indent(first))

    return sorted(edits, key=position)


def _edited(version: Version, edits: Iterable[Edit]) -> Version:
    ordered = in_order(edits)
    return Version(patched(version.lines, ordered), version.python) if ordered else version
