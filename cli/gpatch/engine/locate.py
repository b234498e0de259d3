"""Finding the fixes' lines in one file: by line number, by search, or by renumbering the hunks."""

from __future__ import annotations

from itertools import pairwise

from gpatch.engine.diff.blob import EMPTY_HASH, blob_hash
from gpatch.engine.diff.model import FileDiff, Hunk, Patch
from gpatch.engine.graph import DependencyGraph
from gpatch.engine.history import FileHistory, Step
from gpatch.engine.matcher import Matcher
from gpatch.engine.prefix import splice
from gpatch.engine.search import constraint_for, search
from gpatch.engine.solver import NO_MATCH, Constraint, Match
from gpatch.engine.text import Text
from gpatch.engine.weave import Weave

_BYTES_HASHED_PER_STEP = 1000
_ONE_FIX = DependencyGraph([0])
_MOST_ATTEMPTS = 3


class FileMatch:
    """What a file's bytes say of its fixes, and where in it their lines are."""

    def __init__(self, weave: Weave, matcher: Matcher, constraints: list[Constraint]) -> None:
        self.weave = weave
        self.constraints = constraints
        self._matcher = matcher

    @property
    def lost(self) -> int:
        """The fixes with a hunk that has no place."""
        lost = 0
        for constraint in self.constraints:
            if not constraint.matches:
                lost |= constraint.fixes
        return lost

    def rewrite(self, state: int, goal: int, drifted: int) -> bytes | None:
        """The bytes at `goal`, of a file that is at `state`. Drifted fixes are left alone."""
        pieces = []
        for constraint in self.constraints:
            if constraint.fixes & (state ^ goal):
                match = constraint.match_for(state & ~drifted, ~state & ~drifted)
                if not match:
                    return None
                pieces.append((constraint.span, match))
        return self._matcher.rewrite(pieces, goal, drifted)


def locate(
    path: str, history: FileHistory, weave: Weave, data: bytes, needs: DependencyGraph, known: Match
) -> FileMatch:
    """Go by line numbers if hashes vouch for them, else by the lines, else by fresh numbers."""
    text = Text(data)
    matcher = Matcher(weave.segments, text, needs, known)
    hashes = history.hashes()
    if hashes and hashes[0] and weave.is_numbered:
        counted = _count(path, weave, matcher, hashes[0], hashes[-1])
        if counted:
            return counted
    searched = FileMatch(weave, matcher, search(path, weave.hunk_spans, matcher))
    if searched.lost or not weave.is_numbered or _are_out_of_order(searched.constraints):
        renumbered = _renumbered(path, history, searched, text, needs, known)
        if renumbered:
            return renumbered
    return searched


def _are_out_of_order(constraints: list[Constraint]) -> bool:
    """Whether the file has hunks in another order than their numbers give, or overlapping."""
    placed = sorted(
        (constraint for constraint in constraints if constraint.matches),
        key=lambda constraint: constraint.span.start,
    )
    return any(
        below.matches[-1].start < above.matches[0].end
        for above, below in pairwise(placed)
        if above.span.stop <= below.span.start
    )


def _count(path: str, weave: Weave, matcher: Matcher, first: str, last: str) -> FileMatch | None:
    """Walk from the top, counting lines across gaps. A fit must give both of these hashes."""
    span, size = range(len(weave.segments)), len(matcher.text.data)
    matches = []
    for match in matcher.matches(span, 0):
        if match.end < size and EMPTY_HASH.startswith(first):
            continue
        matcher.spend(size // _BYTES_HASHED_PER_STEP)
        if all(
            blob_hash(matcher.rewrite([(span, match)], state) or b"").startswith(known)
            for state, known in ((0, first), (-1, last))
        ):
            match.end = size
            matches.append(match)
    if not matches:
        return None
    constraint = constraint_for(path, weave.hunk_spans, matches, NO_MATCH)
    constraint.span = span
    return FileMatch(weave, matcher, [constraint])


def _renumbered(
    path: str,
    history: FileHistory,
    searched: FileMatch,
    text: Text,
    needs: DependencyGraph,
    known: Match,
) -> FileMatch | None:
    base, numbered, lost = renumber(history.steps, text.data)
    weave = Weave.of(numbered)
    if not numbered or not weave.is_numbered:
        return None
    matcher = Matcher(weave.segments, text, needs, known)
    file_match = _count(path, weave, matcher, blob_hash(base), "")
    lost_fixes = sum({step.bit for step in lost})
    # Where drift is real the search has the better account of it, and of its neighbours.
    if not file_match or (lost and lost_fixes.bit_count() >= searched.lost.bit_count()):
        return None
    for constraint in searched.constraints:
        if constraint.fixes & lost_fixes and not constraint.matches:
            narrowed = Constraint(path, constraint.fixes & lost_fixes, [], constraint.reason)
            narrowed.hunks = constraint.hunks
            file_match.constraints.append(narrowed)
    return file_match if file_match.lost == lost_fixes else None


def renumber(steps: list[Step], data: bytes) -> tuple[bytes, list[Step], list[Step]]:
    """Take out the steps that are there, last first; then place them all, in order.

    Gives upstream's bytes, the steps with true numbers, and the steps that have no place.
    """
    attempts = []
    top = len(steps)
    for _ in range(_MOST_ATTEMPTS):
        base, taken_out = _take_out(steps[:top], data)
        attempts.append((base, *_put_in(steps, base)))
        if not taken_out or not attempts[-1][2]:
            break
        # A step that undoes an absent one looks applied. Try again without the topmost.
        top = taken_out[0]
    return min(attempts, key=lambda attempt: len(attempt[2]))


def _take_out(steps: list[Step], data: bytes) -> tuple[bytes, list[int]]:
    taken_out = []
    for index in reversed(range(len(steps))):
        if placed := _place(steps[index], data, is_applied=True):
            data = placed[1]
            taken_out.append(index)
    return data, taken_out


def _put_in(steps: list[Step], data: bytes) -> tuple[list[Step], list[Step]]:
    numbered, lost = [], []
    for step in steps:
        if placed := _place(step, data, is_applied=False):
            numbered.append(placed[0])
            data = placed[1]
        else:
            lost.append(step)
    return numbered, lost


def places_of(step: Step, hunk: Hunk, text: Text) -> list[tuple[bool, int]]:
    """Each place where one hunk matches: whether it is applied there, and at which line."""
    alone = Weave.of_hunk(Step(1, step.patch, step.change), hunk)
    constraints = search("", alone.hunk_spans, Matcher(alone.segments, text, _ONE_FIX, Match()))
    if not all(constraint.matches for constraint in constraints):
        return []
    return [(bool(match.on), text.line_at(match.start)) for match in constraints[0].matches]


def _place(step: Step, data: bytes, *, is_applied: bool) -> tuple[Step, bytes] | None:
    """The step with the numbers that it has here, and the bytes on its other side."""
    numbered = _by_lines(step, data, is_applied)
    other_side = splice(data, [numbered or step], reverse=is_applied)
    if other_side is None:
        return None
    before, known = other_side if is_applied else data, step.change.old_hash
    if numbered or (known and blob_hash(before).startswith(known)):
        return numbered or step, other_side
    return None


def _by_lines(step: Step, data: bytes, is_applied: bool) -> Step | None:
    text = Text(data)
    found: list[tuple[int, Hunk]] = []
    reads_both_ways = bool(step.change.hunks)
    for hunk in step.change.hunks:
        places = places_of(step, hunk, text)
        lines = [line for applied, line in places if applied == is_applied]
        if len(lines) != 1:
            return None
        reads_both_ways &= len(places) > 1
        found.append((lines[0], hunk))
    if reads_both_ways:
        return None
    hunks, growth = [], 0
    for line, hunk in sorted(found, key=lambda place: place[0]):
        hunks.append(hunk.copy(start=line - growth if is_applied else line))
        growth += hunk.new_count - hunk.old_count
    return Step(step.bit, step.patch, step.change.copy(hunks))


def has_twin(
    patch: Patch, change: FileDiff, hunk: Hunk, old: Text, new: Text, new_start: int
) -> bool:
    """Whether a hunk matches anywhere but in its own place, before or after it is applied."""
    step = Step(1, patch, change)
    is_alone = places_of(step, hunk, old) == [(False, hunk.start)]
    return not is_alone or places_of(step, hunk, new) != [(True, new_start)]
