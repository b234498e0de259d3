"""What each part of a target says about which fixes it has, and solving those constraints."""

from __future__ import annotations

from gpatch.engine.diff.model import Hunk
from gpatch.engine.graph import DependencyGraph, bits

NO_MATCH = "its lines match neither before nor after the fix"
OUT_OF_SCOPE = "its lines match only outside its definition"
SEVERAL = "it matches in more than one place, and the file's hash does not say which"
ONLY_BY_HASH = "it has a twin, and the file's hash does not vouch for its line numbers"
NO_CONTEXT = "it has no context, and the file's hash does not vouch for its line numbers"
PARTLY = "the fix is only partly there, and this part is missing"
GONE = "the file is gone"
OTHER_BYTES = "the file has other bytes than the patch knows"
OTHER_MODE = "the file has another mode than the patch knows"
NOT_A_COPY = "the file that it is copied from is gone, or has other bytes"
OTHER_KIND = "the patch and the target disagree on whether this is a symlink"
_MOST_TRIALS = 5000


class Match:
    """One way to read a piece.

    The fixes in `on` are there and those in `off` are not. For each (adder, remover) in `undone`,
    either the first is not there or both are. Leaving that open keeps fixes that cancel from
    multiplying the number of fits.
    """

    __slots__ = ("end", "off", "on", "start", "undone")

    def __init__(self, on: int = 0, off: int = 0, undone: tuple[tuple[int, int], ...] = ()) -> None:
        self.on = on
        self.off = off
        self.undone = undone
        self.start = self.end = 0  # offsets in the file, for a piece that was searched for

    def __and__(self, other: Match) -> Match:
        return Match(self.on | other.on, self.off | other.off, self.undone + other.undone)

    def contradictions(self, on: int, off: int) -> int:
        """The fixes about which this fit disagrees with what is known."""
        clash = self.on & off | self.off & on
        for adder, remover in self.undone:
            if adder & on and remover & off:
                clash |= adder | remover
        return clash

    def smallest(self, needs: DependencyGraph | None = None) -> int | None:
        """The fewest fixes that explain this fit, if any do."""
        state, previous = self.on, -1
        while state != previous:
            previous = state
            for adder, remover in self.undone:
                if adder & state:
                    state |= remover
            state = needs.with_needed(state) if needs else state
        return None if state & self.off else state


def absence(adder: int, remover: int) -> Match:
    """What follows when something is missing that one fix adds and another removes."""
    if adder and remover:
        return Match(undone=((adder, remover),))
    return Match(on=remover, off=adder)


class Constraint:
    """A piece of a file and every way to read it. With none, its fixes have drifted."""

    __slots__ = ("fixes", "hunks", "matches", "path", "reason", "span")

    def __init__(self, path: str, fixes: int, matches: list[Match], reason: str = NO_MATCH) -> None:
        self.path = path
        self.fixes = fixes
        self.matches = matches
        self.reason = reason  # for there being no fit
        self.hunks: list[tuple[int, Hunk]] = []  # each with the bit of its fix
        self.span = range(0)  # of the runs of the file's braid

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
    """Clues narrow one another until nothing more follows. No choice is made before that."""

    def __init__(self, constraints: list[Constraint], needs: DependencyGraph, count: int) -> None:
        self.drifted = 0
        self.drifts: dict[int, list[Drift]] = {}  # by the bit of the fix
        self._needs = needs
        self._count = count
        self._on = self._off = 0
        for constraint in constraints:
            if not constraint.matches:
                self._blame(constraint, constraint.fixes, constraint.reason)
        self._open = [
            (constraint, constraint.matches) for constraint in constraints if constraint.matches
        ]
        while self._narrow():
            pass

    def allows(self, state: int) -> bool:
        """Whether the bytes are those of this selection, drifted fixes aside."""
        on, off = state & ~self.drifted, ~state & ~self.drifted
        if self._on & off or self._off & on:
            return False
        return all(
            any(not match.contradictions(on, off) for match in matches) for _, matches in self._open
        )

    def state(self, requires: DependencyGraph) -> int:
        """Of the selections with these bytes: the longest prefix, else the smallest."""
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
        for constraint, matches in self._open:
            clashes = [match.contradictions(state, ~state & ~self.drifted) for match in matches]
            self._blame(constraint, min(clashes, key=int.bit_count), PARTLY)
        return state & ~self.drifted

    def _blame(self, constraint: Constraint, fixes: int, reason: str) -> None:
        self.drifted |= fixes
        for bit in bits(fixes):
            hunks = [hunk for owner, hunk in constraint.hunks if owner == bit]
            drifts = [Drift(constraint.path, reason, hunk) for hunk in hunks]
            self.drifts.setdefault(bit, []).extend(drifts or [Drift(constraint.path, reason)])

    def _narrow(self) -> bool:
        """One round of drawing conclusions. False once there are no more."""
        before = self._on, self._off, self.drifted
        on, off = self._on & ~self.drifted, self._off & ~self.drifted
        absent: list[tuple[Constraint, int]] = []
        for index, (constraint, matches) in enumerate(self._open):
            if len(matches) > 1:
                matches = [
                    match for match in matches if not match.contradictions(on, off)
                ] or matches
                self._open[index] = constraint, matches
            surely_on, surely_off = _agreed(matches, on, off)
            self._on |= surely_on
            self._off |= surely_off
            absent.append((constraint, surely_off))
        self._on = self._needs.with_needed(self._on & ~self.drifted) | self._on
        torn = self._on & self._off & ~self.drifted
        if torn:
            for constraint, fixes in absent:
                self._blame(constraint, fixes & torn & constraint.fixes, PARTLY)
            for constraint, fixes in absent:
                self._blame(constraint, fixes & torn & ~self.drifted, PARTLY)
        if before != (self._on, self._off, self.drifted):
            return True
        for constraint, matches in self._open:
            if len({(match.start, match.end) for match in matches}) > 1:
                self._blame(constraint, constraint.fixes & ~self.drifted, SEVERAL)
        return False

    def _smallest(self, needs: DependencyGraph) -> int | None:
        settled = Match(self._on, self._off)
        choices = []
        for _, matches in self._open:
            if len(matches) == 1:
                settled &= Match(undone=matches[0].undone)
            else:
                choices.append(sorted(matches, key=lambda match: -match.on.bit_count()))
        best: int | None = None
        trials = [(0, settled)]
        for _ in range(_MOST_TRIALS + len(choices)):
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
        sound = ~self.drifted
        undone = tuple(pair for pair in match.undone if pair[0] & sound and pair[1] & sound)
        return Match(match.on & sound, match.off & sound, undone)


def _agreed(matches: list[Match], on: int, off: int) -> tuple[int, int]:
    """The fixes that are there, and those that are not, by every one of these fits."""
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
