"""Locating the fixes' lines in one file: by line number, by search, or after renumbering."""

from __future__ import annotations

from itertools import pairwise

from gpatch.engine.diff.blob import EMPTY_HASH, blob_hash
from gpatch.engine.graph import DependencyGraph
from gpatch.engine.history import FileHistory
from gpatch.engine.matcher import Matcher
from gpatch.engine.renumber import renumber
from gpatch.engine.search import constraint_for, search
from gpatch.engine.solver import NO_MATCH, Constraint, Match
from gpatch.engine.text import Text
from gpatch.engine.weave import Weave

_BYTES_HASHED_PER_STEP = 1000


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
    hashes = history.hashes
    if hashes and hashes[0] and weave.is_numbered:
        by_number = match_by_line_numbers(path, weave, matcher, hashes[0], hashes[-1])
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


def match_by_line_numbers(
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
    file_match = match_by_line_numbers(path, weave, matcher, blob_hash(base), "")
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
