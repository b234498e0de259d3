"""Locating the fixes' lines in one file: by line number, by search, or after renumbering."""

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
_MAX_ATTEMPTS = 3


class FileMatch:
    """Where one file has the lines of its fixes, and what that says about which are applied."""

    def __init__(self, weave: Weave, matcher: Matcher, constraints: list[Constraint]) -> None:
        self.weave = weave
        self.constraints = constraints
        self._matcher = matcher

    @property
    def unmatched(self) -> int:
        """The fixes with a hunk that matches nowhere."""
        unmatched = 0
        for constraint in self.constraints:
            if not constraint.matches:
                unmatched |= constraint.fixes
        return unmatched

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
    """Match a file by line number if its hashes confirm that, and otherwise by searching.

    If the search fails, the hunks are renumbered for this file and matched again.
    """
    text = Text(data)
    matcher = Matcher(weave.segments, text, needs, known)
    hashes = history.hashes()
    if hashes and hashes[0] and weave.is_numbered:
        by_number = _by_line_numbers(path, weave, matcher, hashes[0], hashes[-1])
        if by_number:
            return by_number
    searched = FileMatch(weave, matcher, search(path, weave.hunk_spans, matcher))
    if searched.unmatched or not weave.is_numbered or _are_out_of_order(searched.constraints):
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


def _by_line_numbers(
    path: str, weave: Weave, matcher: Matcher, first: str, last: str
) -> FileMatch | None:
    """Match the whole weave from the top of the file, counting lines across its gaps.

    A match counts only if the file then has the hash `first` with no fix applied, and `last` with
    all of them.
    """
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
    base, numbered, unmatched = renumber(history.steps, text.data)
    weave = Weave.of(numbered)
    if not numbered or not weave.is_numbered:
        return None
    matcher = Matcher(weave.segments, text, needs, known)
    file_match = _by_line_numbers(path, weave, matcher, blob_hash(base), "")
    unmatched_fixes = sum({step.bit for step in unmatched})
    # If the file has really drifted, the search says better which hunks are affected.
    if not file_match or (
        unmatched and unmatched_fixes.bit_count() >= searched.unmatched.bit_count()
    ):
        return None
    for constraint in searched.constraints:
        if constraint.fixes & unmatched_fixes and not constraint.matches:
            narrowed = Constraint(path, constraint.fixes & unmatched_fixes, [], constraint.reason)
            narrowed.hunks = constraint.hunks
            file_match.constraints.append(narrowed)
    return file_match if file_match.unmatched == unmatched_fixes else None


def renumber(steps: list[Step], data: bytes) -> tuple[bytes, list[Step], list[Step]]:
    """Find the steps' true line numbers: revert those that are applied, then apply them all.

    Returns the unpatched bytes, the renumbered steps, and the steps that do not apply.
    """
    attempts = []
    top = len(steps)
    for _ in range(_MAX_ATTEMPTS):
        base, reverted = _revert_applied(steps[:top], data)
        attempts.append((base, *_apply_all(steps, base)))
        if not reverted or not attempts[-1][2]:
            break
        # A step that undoes an absent one looks applied. Try again without the topmost.
        top = reverted[0]
    return min(attempts, key=lambda attempt: len(attempt[2]))


def _revert_applied(steps: list[Step], data: bytes) -> tuple[bytes, list[int]]:
    reverted = []
    for index in reversed(range(len(steps))):
        if placed := _place(steps[index], data, is_applied=True):
            data = placed[1]
            reverted.append(index)
    return data, reverted


def _apply_all(steps: list[Step], data: bytes) -> tuple[list[Step], list[Step]]:
    numbered, unmatched = [], []
    for step in steps:
        if placed := _place(step, data, is_applied=False):
            numbered.append(placed[0])
            data = placed[1]
        else:
            unmatched.append(step)
    return numbered, unmatched


def places_of(step: Step, hunk: Hunk, text: Text) -> list[tuple[bool, int]]:
    """Each place where one hunk matches: whether it is applied there, and at which line."""
    alone = Weave.of_hunk(Step(1, step.patch, step.change), hunk)
    constraints = search("", alone.hunk_spans, Matcher(alone.segments, text, _ONE_FIX, Match()))
    if not all(constraint.matches for constraint in constraints):
        return []
    return [(bool(match.on), text.line_at(match.start)) for match in constraints[0].matches]


def _place(step: Step, data: bytes, *, is_applied: bool) -> tuple[Step, bytes] | None:
    """The step with its line numbers in this file, and the bytes after applying or reverting it."""
    numbered = _by_lines(step, data, is_applied)
    other_side = splice(data, [numbered or step], reverse=is_applied)
    if other_side is None:
        return None
    before, known = other_side if is_applied else data, step.change.old_hash
    if numbered or (known and blob_hash(before).startswith(known)):
        return numbered or step, other_side
    return None


def _by_lines(step: Step, data: bytes, is_applied: bool) -> Step | None:
    """The step, renumbered to where its hunks match. None unless each matches exactly once."""
    text = Text(data)
    found: list[tuple[int, Hunk]] = []
    matches_both_ways = bool(step.change.hunks)
    for hunk in step.change.hunks:
        places = places_of(step, hunk, text)
        lines = [line for applied, line in places if applied == is_applied]
        if len(lines) != 1:
            return None
        matches_both_ways &= len(places) > 1
        found.append((lines[0], hunk))
    if matches_both_ways:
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
