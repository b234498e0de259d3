"""Matching a weave against a file, by deciding for each segment whether the file has it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from gpatch.engine.graph import DependencyGraph
from gpatch.engine.solver import Match
from gpatch.engine.text import Text
from gpatch.engine.weave import Segment

# Matching backtracks only where text repeats. This budget makes it end on any input.
_SPARE_STEPS = 50_000
_STEPS_PER_SEGMENT = 40

# `Match.undone` as a linked list, so that branches share what they have in common.
Undone: TypeAlias = "tuple[tuple[int, int], Undone] | None"


class _Assumed(NamedTuple):
    """What the segments so far say of the fixes, on one branch of the matching."""

    on: int
    off: int
    must: int  # `on`, with the fixes that those need
    never: int  # `off`, with their dependents
    undone: Undone


_Branch = tuple[int, int, _Assumed]  # the next segment's index, and its offset in the file


class Matcher:
    """Matches segments against one file. `known` is what its path already says of the fixes."""

    def __init__(
        self, segments: list[Segment], text: Text, needs: DependencyGraph, known: Match
    ) -> None:
        self.segments = segments
        self.text = text
        self.known = known
        self._needs = needs
        self.reset_budget(len(segments))

    def reset_budget(self, segments: int) -> None:
        """Allow enough steps to match this many segments."""
        self._steps_left = _SPARE_STEPS + _STEPS_PER_SEGMENT * segments

    @property
    def is_exhausted(self) -> bool:
        return self._steps_left <= 0

    def spend(self, steps: int) -> None:
        self._steps_left -= steps

    def is_certain(self, segment: Segment) -> bool:
        """Whether the file has this segment under every selection that is possible."""
        return not segment.adder & ~self.known.on and not segment.remover & ~self.known.off

    def matches(self, span: range, start: int) -> Iterator[Match]:
        """Every way in which these segments match the file from this offset."""
        on, off, needs = self.known.on, self.known.off, self._needs
        known = _Assumed(on, off, needs.with_needed(on), needs.with_dependents(off), None)
        branches = [(span.start, start, known)]
        while branches and not self.is_exhausted:
            if finished := self._follow(branches.pop(), span.stop, branches):
                _, end, assumed = finished
                match = Match(assumed.on, assumed.off, _unlink(assumed.undone))
                match.start, match.end = start, end
                if match.smallest(needs) is not None:
                    yield match

    def _follow(self, branch: _Branch, stop: int, others: list[_Branch]) -> _Branch | None:
        """Take a branch up to the segment `stop`, if it gets there.

        Where the file may both have and lack a segment, the second case is added to `others`.
        """
        first, offset, assumed = branch
        for index in range(first, stop):
            self._steps_left -= 1
            segment = self.segments[index]
            if segment.unseen:
                past_gap = self.text.skip_lines(offset, segment.unseen)
                if past_gap is None:
                    return None
                offset = past_gap
                continue
            present = self._if_present(segment, offset, assumed)
            absent = self._if_absent(segment, assumed)
            if present and absent:
                others.append((index + 1, offset, absent))
            taken = present or absent
            if not taken or taken.must & taken.never:
                return None
            assumed = taken
            offset += len(segment.text) if present else 0
        return stop, offset, assumed

    def _if_present(self, segment: Segment, offset: int, assumed: _Assumed) -> _Assumed | None:
        """What follows if the file has the segment at this offset. None if it cannot."""
        data, adder, remover = self.text.data, segment.adder, segment.remover
        on, off, must, never, undone = assumed
        is_ruled_out = adder & never or remover & must or (adder and adder == remover)
        ends_a_line = segment.text.endswith(b"\n") or offset + len(segment.text) == len(data)
        if is_ruled_out or not ends_a_line or not data.startswith(segment.text, offset):
            return None
        if adder & ~must:
            must |= self._needs.with_needed(adder)
        if remover & ~never:
            never |= self._needs.with_dependents(remover)
        return _Assumed(on | adder, off | remover, must, never, undone)

    def _if_absent(self, segment: Segment, assumed: _Assumed) -> _Assumed | None:
        """What follows if the file lacks the segment. None if it cannot."""
        adder, remover = segment.adder, segment.remover
        on, off, must, never, undone = assumed
        was_added, was_kept = not adder or adder & must, not remover or remover & never
        if was_added and was_kept:
            return None
        if was_added:  # so it was removed
            on |= remover
            must |= 0 if remover & must else self._needs.with_needed(remover)
        elif was_kept:  # so it was never added
            off |= adder
            never |= 0 if adder & never else self._needs.with_dependents(adder)
        elif not (adder & never or remover & must):  # either, and nothing says which yet
            undone = (adder, remover), undone
        return _Assumed(on, off, must, never, undone)

    def offsets(self, span: range, match: Match) -> Iterator[tuple[int, int, bool]]:
        """Each segment's index, its offset in the file, and whether the file has it."""
        state, offset = match.smallest(self._needs) or 0, match.start
        for index in span:
            segment = self.segments[index]
            is_there = segment.is_in(state)
            yield index, offset, is_there
            if segment.unseen:
                offset = self.text.skip_lines(offset, segment.unseen) or offset
            elif is_there:
                offset += len(segment.text)

    def rewrite(
        self, pieces: list[tuple[range, Match]], goal: int, untouched: int = 0
    ) -> bytes | None:
        """The file with the fixes in `goal`, made by adding and removing matched segments.

        The fixes in `untouched` stay as they are. The result is None if two changes overlap.
        """
        changes: dict[int, tuple[int, bool]] = {}
        for span, match in pieces:
            wanted = goal & ~untouched
            if untouched:
                wanted |= (match.smallest(self._needs) or 0) & untouched
            for index, offset, is_there in self.offsets(span, match):
                if self.segments[index].is_in(wanted) != is_there:
                    changes[index] = offset, is_there
        data, parts, copied = self.text.data, [], 0
        for index in sorted(changes, key=lambda index: (changes[index][0], index)):
            (offset, is_there), lines = changes[index], self.segments[index].text
            if offset < copied:
                return None
            parts += [data[copied:offset], b"" if is_there else lines]
            copied = offset + len(lines) if is_there else offset
        return b"".join(parts) + data[copied:]


def _unlink(undone: Undone) -> tuple[tuple[int, int], ...]:
    pairs = set()
    while undone:
        pair, undone = undone
        pairs.add(pair)
    return tuple(sorted(pairs))
