"""Constraints on which fixes a tree has, and the solver that combines them."""

from __future__ import annotations

from gpatch.engine.diff.model import Hunk
from gpatch.engine.graph import DependencyGraph, bits

# The reasons for drift, as they are shown to the user.
NO_MATCH = "the hunk's lines match neither before nor after the fix"
OUT_OF_SCOPE = "the hunk matches only outside the function or class that it was made for"
NOT_AT_TOP = "the hunk belongs at the start of the file, but other lines now come before it"
NOT_AT_BOTTOM = "the hunk belongs at the end of the file, but other lines now follow it"
SEVERAL = "the hunk matches in more than one place, and the file's hash does not say which is meant"
ONLY_BY_HASH = "the hunk matches in two places, and the file differs from the one it was made for"
NO_CONTEXT = "the hunk has no context, and the file differs from the one it was made for"
PARTLY = "the fix is only partly applied, and this part is missing"
GONE = "the file is gone"
OTHER_BYTES = "the file differs from the one that the patch was made for"
OTHER_MODE = "the file's mode is neither the old nor the new one in the patch"
NOT_A_COPY = "the file that it is copied from is missing or has changed"
OTHER_KIND = "the patch and the target disagree on whether this is a symlink"

_MAX_TRIALS = 5000


class Match:
    """One explanation of part of a tree, as a condition on the fixes.

    The fixes in `on` are applied and those in `off` are not. `undone` has a pair (adder, remover)
    for each missing line that one fix adds and another removes: either the adder is not applied, or
    both are. Leaving that undecided keeps fixes that cancel from multiplying the matches.
    """

    __slots__ = ("end", "off", "on", "start", "undone")

    def __init__(self, on: int = 0, off: int = 0, undone: tuple[tuple[int, int], ...] = ()) -> None:
        self.on = on
        self.off = off
        self.undone = undone
        self.start = self.end = 0  # offsets in the file, if lines were matched

    def __and__(self, other: Match) -> Match:
        return Match(self.on | other.on, self.off | other.off, self.undone + other.undone)

    def contradictions(self, on: int, off: int) -> int:
        """The fixes about which this match disagrees with what is known."""
        conflicting = self.on & off | self.off & on
        for adder, remover in self.undone:
            if adder & on and remover & off:
                conflicting |= adder | remover
        return conflicting

    def smallest(self, needs: DependencyGraph | None = None) -> int | None:
        """The smallest selection that satisfies this match, or None if there is none."""
        state, previous = self.on, -1
        while state != previous:
            previous = state
            for adder, remover in self.undone:
                if adder & state:
                    state |= remover
            state = needs.with_needed(state) if needs else state
        return None if state & self.off else state


def absence(adder: int, remover: int) -> Match:
    """The match for a missing line or file, given the fixes that add and remove it."""
    if adder and remover:
        return Match(undone=((adder, remover),))
    return Match(on=remover, off=adder)


class Constraint:
    """Part of a tree, and the matches of which one must hold.

    If there is no match, the constraint's fixes have drifted.
    """

    __slots__ = ("fixes", "hunks", "matches", "path", "reason", "span")

    def __init__(self, path: str, fixes: int, matches: list[Match], reason: str = NO_MATCH) -> None:
        self.path = path
        self.fixes = fixes
        self.matches = matches
        self.reason = reason  # to show if there is no match
        self.hunks: list[tuple[int, Hunk]] = []  # each with the bit of its fix
        self.span = range(0)  # its segments in the file's weave

    def match_for(self, on: int, off: int) -> Match | None:
        return next((match for match in self.matches if not match.contradictions(on, off)), None)


class Drift:
    """Why a fix has drifted, at one place."""

    __slots__ = ("hunk", "path", "reason")

    def __init__(self, path: str, reason: str, hunk: Hunk | None = None) -> None:
        self.path = path
        self.reason = reason
        self.hunk = hunk


class Solver:
    """Finds the selections that satisfy all the constraints, and the fixes that have drifted.

    Each constraint rules out matches of the others, until nothing more follows. Only then is a
    choice made between the selections that remain.
    """

    def __init__(self, constraints: list[Constraint], needs: DependencyGraph, count: int) -> None:
        self.drifted = 0
        self.drifts: dict[int, list[Drift]] = {}  # by the bit of the fix
        self._needs = needs
        self._count = count
        self._on = self._off = 0
        for constraint in constraints:
            if not constraint.matches:
                self._mark_drifted(constraint, constraint.fixes, constraint.reason)
        self._candidates = [
            (constraint, constraint.matches) for constraint in constraints if constraint.matches
        ]
        while self._narrow():
            pass

    def allows(self, state: int) -> bool:
        """Whether this selection gives the tree's bytes, ignoring the fixes that have drifted."""
        on, off = state & ~self.drifted, ~state & ~self.drifted
        if self._on & off or self._off & on:
            return False
        return all(
            any(not match.contradictions(on, off) for match in matches)
            for _, matches in self._candidates
        )

    def state(self, requires: DependencyGraph) -> int:
        """The selection to report: the longest prefix that is allowed, or else the smallest."""
        off = self._off & ~self.drifted
        longest = (off & -off).bit_length() - 1 if off else self._count
        for length in range(longest, (self._on & ~self.drifted).bit_length() - 1, -1):
            if self.allows((1 << length) - 1):
                return (1 << length) - 1 & ~self.drifted
        for needs in (requires, self._needs):
            state = self._smallest(needs)
            if state is not None:
                return state
        state = self._on & ~self.drifted
        for constraint, matches in self._candidates:
            conflicting = [match.contradictions(state, ~state & ~self.drifted) for match in matches]
            self._mark_drifted(constraint, min(conflicting, key=int.bit_count), PARTLY)
        return state & ~self.drifted

    def _mark_drifted(self, constraint: Constraint, fixes: int, reason: str) -> None:
        self.drifted |= fixes
        for bit in bits(fixes):
            hunks = [hunk for owner, hunk in constraint.hunks if owner == bit]
            drifts = [Drift(constraint.path, reason, hunk) for hunk in hunks]
            self.drifts.setdefault(bit, []).extend(drifts or [Drift(constraint.path, reason)])

    def _narrow(self) -> bool:
        """Rule out the matches that contradict what is known. False once nothing changes."""
        before = self._on, self._off, self.drifted
        on, off = self._on & ~self.drifted, self._off & ~self.drifted
        absent: list[tuple[Constraint, int]] = []
        for index, (constraint, matches) in enumerate(self._candidates):
            if len(matches) > 1:
                matches = [
                    match for match in matches if not match.contradictions(on, off)
                ] or matches
                self._candidates[index] = constraint, matches
            surely_on, surely_off = _common_to(matches, on, off)
            self._on |= surely_on
            self._off |= surely_off
            absent.append((constraint, surely_off))
        self._on = self._needs.with_needed(self._on & ~self.drifted) | self._on
        contradictory = self._on & self._off & ~self.drifted
        if contradictory:
            for constraint, fixes in absent:
                self._mark_drifted(constraint, fixes & contradictory & constraint.fixes, PARTLY)
            for constraint, fixes in absent:
                self._mark_drifted(constraint, fixes & contradictory & ~self.drifted, PARTLY)
        if before != (self._on, self._off, self.drifted):
            return True
        for constraint, matches in self._candidates:
            if len({(match.start, match.end) for match in matches}) > 1:
                self._mark_drifted(constraint, constraint.fixes & ~self.drifted, SEVERAL)
        return False

    def _smallest(self, needs: DependencyGraph) -> int | None:
        """The smallest selection that satisfies every constraint, found by backtracking."""
        certain = Match(self._on, self._off)
        choices = []
        for _, matches in self._candidates:
            if len(matches) == 1:
                certain &= Match(undone=matches[0].undone)
            else:
                choices.append(sorted(matches, key=lambda match: -match.on.bit_count()))
        best: int | None = None
        trials = [(0, certain)]
        for _ in range(_MAX_TRIALS + len(choices)):
            if not trials:
                break
            made, match = trials.pop()
            state = self._without_drifted(match).smallest(needs)
            if state is None or (best is not None and state.bit_count() >= best.bit_count()):
                continue
            if made == len(choices):
                best = state
            else:
                trials += [(made + 1, match & choice) for choice in choices[made]]
        return None if best is None else best & ~self.drifted

    def _without_drifted(self, match: Match) -> Match:
        intact = ~self.drifted
        undone = tuple(pair for pair in match.undone if pair[0] & intact and pair[1] & intact)
        return Match(match.on & intact, match.off & intact, undone)


def _common_to(matches: list[Match], on: int, off: int) -> tuple[int, int]:
    """The fixes that all of these matches say are applied, and those that all say are not."""
    surely_on = surely_off = -1
    for match in matches:
        match_on, match_off = match.on, match.off
        for adder, remover in match.undone:
            if adder & on:
                match_on |= remover
            if remover & off:
                match_off |= adder
        surely_on &= match_on
        surely_off &= match_off
    return surely_on, surely_off
