"""Matching a weave against a file, by deciding for each segment whether the file has it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from gpatch.engine.graph import DependencyGraph
from gpatch.engine.solver import Match
from gpatch.engine.text import Text
from gpatch.engine.weave import Segment

# Matching backtracks only where text repeats. This budget makes it end on any input.
_SPARE_STEPS = 50_000
_STEPS_PER_SEGMENT = 40

# `Match.undone` as a linked list, so that branches share what they have in common.
Undone: TypeAlias = "tuple[tuple[int, int], Undone] | None"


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
        segments, data, known, needs = self.segments, self.text.data, self.known, self._needs
        # `must` is `on` with the fixes that those need, and `never` is `off` with their dependents.
        must, never = needs.with_needed(known.on), needs.with_dependents(known.off)
        branches: list[tuple[int, int, int, int, int, int, Undone]]
        branches = [(span.start, start, known.on, known.off, must, never, None)]
        while branches and not self.is_exhausted:
            first, offset, on, off, must, never, undone = branches.pop()
            for index in range(first, span.stop):
                self._steps_left -= 1
                segment = segments[index]
                if segment.unseen:
                    past_gap = self.text.skip_lines(offset, segment.unseen)
                    if past_gap is None:
                        break
                    offset = past_gap
                    continue
                adder, remover, end = segment.adder, segment.remover, offset + len(segment.text)
                can_be_there = (
                    not (adder & never or remover & must or (adder and adder == remover))
                    and data.startswith(segment.text, offset)
                    and (end == len(data) or segment.text.endswith(b"\n"))
                )
                was_added = not adder or adder & must
                was_kept = not remover or remover & never
                # `absent` is what follows if the file lacks the segment; None if it cannot.
                if was_added and was_kept:
                    absent = None
                elif was_added:
                    more = must if remover & must else must | needs.with_needed(remover)
                    absent = on | remover, off, more, never, undone
                elif was_kept:
                    more = never if adder & never else never | needs.with_dependents(adder)
                    absent = on, off | adder, must, more, undone
                elif adder & never or remover & must:
                    absent = on, off, must, never, undone
                else:
                    absent = on, off, must, never, ((adder, remover), undone)

                if can_be_there:
                    if absent:
                        branches.append((index + 1, offset, *absent))
                    offset, on, off = end, on | adder, off | remover
                    must = must if was_added else must | needs.with_needed(adder)
                    never = never if was_kept else never | needs.with_dependents(remover)
                elif absent:
                    on, off, must, never, undone = absent
                else:
                    break
                if must & never:
                    break
            else:
                match = Match(on, off, _unlink(undone))
                match.start, match.end = start, offset
                if match.smallest(needs) is not None:
                    yield match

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
