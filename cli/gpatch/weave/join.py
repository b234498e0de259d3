"""Joining the clues of every file into one account of which fixes are there."""

from __future__ import annotations

from gpatch.weave import evidence
from gpatch.weave.evidence import Clue, Drift, Fit
from gpatch.weave.needs import Needs, bits

_MOST_TRIALS = 5000


class Account:
    """Clues narrow one another until nothing more follows. No choice is made before that."""

    def __init__(self, clues: list[Clue], needs: Needs, count: int) -> None:
        self.drifted = 0
        self.drifts: dict[int, list[Drift]] = {}  # by the bit of the fix
        self._needs = needs
        self._count = count
        self._on = self._off = 0
        for clue in clues:
            if not clue.fits:
                self._blame(clue, clue.fixes, clue.reason)
        self._open = [(clue, clue.fits) for clue in clues if clue.fits]
        while self._narrow():
            pass

    def allows(self, state: int) -> bool:
        """Whether the bytes are those of this selection, drifted fixes aside."""
        on, off = state & ~self.drifted, ~state & ~self.drifted
        if self._on & off or self._off & on:
            return False
        return all(any(not fit.contradictions(on, off) for fit in fits) for _, fits in self._open)

    def state(self, requires: Needs) -> int:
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
        for clue, fits in self._open:
            clashes = [fit.contradictions(state, ~state & ~self.drifted) for fit in fits]
            self._blame(clue, min(clashes, key=int.bit_count), evidence.PARTLY)
        return state & ~self.drifted

    def _blame(self, clue: Clue, fixes: int, reason: str) -> None:
        self.drifted |= fixes
        for bit in bits(fixes):
            hunks = [hunk for owner, hunk in clue.hunks if owner == bit]
            drifts = [Drift(clue.path, reason, hunk) for hunk in hunks]
            self.drifts.setdefault(bit, []).extend(drifts or [Drift(clue.path, reason)])

    def _narrow(self) -> bool:
        """One round of drawing conclusions. False once there are no more."""
        before = self._on, self._off, self.drifted
        on, off = self._on & ~self.drifted, self._off & ~self.drifted
        absent: list[tuple[Clue, int]] = []
        for index, (clue, fits) in enumerate(self._open):
            if len(fits) > 1:
                fits = [fit for fit in fits if not fit.contradictions(on, off)] or fits
                self._open[index] = clue, fits
            surely_on, surely_off = _agreed(fits, on, off)
            self._on |= surely_on
            self._off |= surely_off
            absent.append((clue, surely_off))
        self._on = self._needs.with_needed(self._on & ~self.drifted) | self._on
        torn = self._on & self._off & ~self.drifted
        if torn:
            for clue, fixes in absent:
                self._blame(clue, fixes & torn & clue.fixes, evidence.PARTLY)
            for clue, fixes in absent:
                self._blame(clue, fixes & torn & ~self.drifted, evidence.PARTLY)
        if before != (self._on, self._off, self.drifted):
            return True
        for clue, fits in self._open:
            if len({(fit.start, fit.end) for fit in fits}) > 1:
                self._blame(clue, clue.fixes & ~self.drifted, evidence.SEVERAL)
        return False

    def _smallest(self, needs: Needs) -> int | None:
        settled = Fit(self._on, self._off)
        choices = []
        for _, fits in self._open:
            if len(fits) == 1:
                settled &= Fit(undone=fits[0].undone)
            else:
                choices.append(sorted(fits, key=lambda fit: -fit.on.bit_count()))
        best: int | None = None
        trials = [(0, settled)]
        for _ in range(_MOST_TRIALS + len(choices)):
            if not trials:
                break
            made, fit = trials.pop()
            state = self._without_drifted(fit).smallest(needs)
            if state is None or (best is not None and state.bit_count() >= best.bit_count()):
                continue
            if made == len(choices):
                best = state
            else:
                trials += [(made + 1, fit & choice) for choice in choices[made]]
        return None if best is None else best & ~self.drifted

    def _without_drifted(self, fit: Fit) -> Fit:
        sound = ~self.drifted
        undone = tuple(pair for pair in fit.undone if pair[0] & sound and pair[1] & sound)
        return Fit(fit.on & sound, fit.off & sound, undone)


def _agreed(fits: list[Fit], on: int, off: int) -> tuple[int, int]:
    """The fixes that are there, and those that are not, by every one of these fits."""
    surely_on = surely_off = -1
    for fit in fits:
        fit_on, fit_off = fit.on, fit.off
        for adder, remover in fit.undone:
            if adder & on:
                fit_on |= remover
            if remover & off:
                fit_off |= adder
        surely_on &= fit_on
        surely_off &= fit_off
    return surely_on, surely_off
