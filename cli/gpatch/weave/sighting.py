"""Reading one file against its braid, whatever selection of fixes it holds."""

from __future__ import annotations

from itertools import pairwise

from gpatch.weave import evidence
from gpatch.weave.blob import EMPTY_HASH, blob_hash
from gpatch.weave.braid import Braid
from gpatch.weave.evidence import Clue, Fit
from gpatch.weave.needs import Needs
from gpatch.weave.renumber import renumber
from gpatch.weave.search import clue_for, search
from gpatch.weave.text import Text
from gpatch.weave.thread import Thread
from gpatch.weave.walk import Walker

_BYTES_HASHED_PER_STEP = 1000


class Sighting:
    """What a file's bytes say of its fixes, and where in it their lines are."""

    def __init__(self, braid: Braid, walker: Walker, clues: list[Clue]) -> None:
        self.braid = braid
        self.clues = clues
        self._walker = walker

    @property
    def lost(self) -> int:
        """The fixes with a hunk that has no place."""
        lost = 0
        for clue in self.clues:
            if not clue.fits:
                lost |= clue.fixes
        return lost

    def rewrite(self, state: int, goal: int, drifted: int) -> bytes | None:
        """The bytes at `goal`, of a file that is at `state`. Drifted fixes are left alone."""
        pieces = []
        for clue in self.clues:
            if clue.fixes & (state ^ goal):
                fit = clue.fit_for(state & ~drifted, ~state & ~drifted)
                if not fit:
                    return None
                pieces.append((clue.span, fit))
        return self._walker.rewrite(pieces, goal, drifted)


def sight(
    path: str, thread: Thread, braid: Braid, data: bytes, needs: Needs, known: Fit
) -> Sighting:
    """Go by line numbers if hashes vouch for them, else by the lines, else by fresh numbers."""
    text = Text(data)
    walker = Walker(braid.runs, text, needs, known)
    hashes = thread.hashes()
    if hashes and hashes[0] and braid.is_numbered:
        counted = _count(path, braid, walker, hashes[0], hashes[-1])
        if counted:
            return counted
    searched = Sighting(braid, walker, search(path, braid.strands, walker))
    if searched.lost or not braid.is_numbered or _are_out_of_order(searched.clues):
        renumbered = _renumbered(path, thread, searched, text, needs, known)
        if renumbered:
            return renumbered
    return searched


def _are_out_of_order(clues: list[Clue]) -> bool:
    """Whether the file has hunks in another order than their numbers give, or overlapping."""
    placed = sorted((clue for clue in clues if clue.fits), key=lambda clue: clue.span.start)
    return any(
        below.fits[-1].start < above.fits[0].end
        for above, below in pairwise(placed)
        if above.span.stop <= below.span.start
    )


def _count(path: str, braid: Braid, walker: Walker, first: str, last: str) -> Sighting | None:
    """Walk from the top, counting lines across gaps. A fit must give both of these hashes."""
    span, size = range(len(braid.runs)), len(walker.text.data)
    fits = []
    for fit in walker.fits(span, 0):
        if fit.end < size and EMPTY_HASH.startswith(first):
            continue
        walker.spend(size // _BYTES_HASHED_PER_STEP)
        if all(
            blob_hash(walker.rewrite([(span, fit)], state) or b"").startswith(known)
            for state, known in ((0, first), (-1, last))
        ):
            fit.end = size
            fits.append(fit)
    if not fits:
        return None
    clue = clue_for(path, braid.strands, fits, evidence.NO_MATCH)
    clue.span = span
    return Sighting(braid, walker, [clue])


def _renumbered(
    path: str, thread: Thread, searched: Sighting, text: Text, needs: Needs, known: Fit
) -> Sighting | None:
    base, numbered, lost = renumber(thread.steps, text.data)
    braid = Braid.of(numbered)
    if not numbered or not braid.is_numbered:
        return None
    walker = Walker(braid.runs, text, needs, known)
    sighting = _count(path, braid, walker, blob_hash(base), "")
    lost_fixes = sum({step.bit for step in lost})
    # Where drift is real the search has the better account of it, and of its neighbours.
    if not sighting or (lost and lost_fixes.bit_count() >= searched.lost.bit_count()):
        return None
    for clue in searched.clues:
        if clue.fixes & lost_fixes and not clue.fits:
            narrowed = Clue(path, clue.fixes & lost_fixes, [], clue.reason)
            narrowed.hunks = clue.hunks
            sighting.clues.append(narrowed)
    return sighting if sighting.lost == lost_fixes else None
