"""What a piece of a target says about which fixes are in it."""

from __future__ import annotations

from gpatch.weave.needs import Needs
from gpatch.weave.patch import Hunk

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


class Fit:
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

    def __and__(self, other: Fit) -> Fit:
        return Fit(self.on | other.on, self.off | other.off, self.undone + other.undone)

    def contradictions(self, on: int, off: int) -> int:
        """The fixes about which this fit disagrees with what is known."""
        clash = self.on & off | self.off & on
        for adder, remover in self.undone:
            if adder & on and remover & off:
                clash |= adder | remover
        return clash

    def smallest(self, needs: Needs | None = None) -> int | None:
        """The fewest fixes that explain this fit, if any do."""
        state, previous = self.on, -1
        while state != previous:
            previous = state
            for adder, remover in self.undone:
                if adder & state:
                    state |= remover
            state = needs.with_needed(state) if needs else state
        return None if state & self.off else state


def absence(adder: int, remover: int) -> Fit:
    """What follows when something is missing that one fix adds and another removes."""
    if adder and remover:
        return Fit(undone=((adder, remover),))
    return Fit(on=remover, off=adder)


class Clue:
    """A piece of a file and every way to read it. With none, its fixes have drifted."""

    __slots__ = ("fits", "fixes", "hunks", "path", "reason", "span")

    def __init__(self, path: str, fixes: int, fits: list[Fit], reason: str = NO_MATCH) -> None:
        self.path = path
        self.fixes = fixes
        self.fits = fits
        self.reason = reason  # for there being no fit
        self.hunks: list[tuple[int, Hunk]] = []  # each with the bit of its fix
        self.span = range(0)  # of the runs of the file's braid

    def fit_for(self, on: int, off: int) -> Fit | None:
        return next((fit for fit in self.fits if not fit.contradictions(on, off)), None)


class Drift:
    """Why a fix has drifted, at one place."""

    __slots__ = ("hunk", "path", "reason")

    def __init__(self, path: str, reason: str, hunk: Hunk | None = None) -> None:
        self.path = path
        self.reason = reason
        self.hunk = hunk
