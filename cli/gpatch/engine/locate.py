"""Finding the fixes' lines in one file: by line number, by search, or by renumbering the hunks."""

from __future__ import annotations

from itertools import pairwise

from gpatch.engine.diff.blob import EMPTY_HASH, blob_hash
from gpatch.engine.diff.model import Change, Hunk, Patch
from gpatch.engine.graph import Needs
from gpatch.engine.history import Step, Thread
from gpatch.engine.matcher import Walker
from gpatch.engine.prefix import splice
from gpatch.engine.search import clue_for, search
from gpatch.engine.solver import NO_MATCH, Clue, Fit
from gpatch.engine.text import Text
from gpatch.engine.weave import Braid

_BYTES_HASHED_PER_STEP = 1000
_ONE_FIX = Needs([0])
_MOST_ATTEMPTS = 3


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
    clue = clue_for(path, braid.strands, fits, NO_MATCH)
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


def readings(step: Step, hunk: Hunk, text: Text) -> list[tuple[bool, int]]:
    """Each place where one hunk matches: whether it is applied there, and at which line."""
    alone = Braid.of_hunk(Step(1, step.patch, step.change), hunk)
    clues = search("", alone.strands, Walker(alone.runs, text, _ONE_FIX, Fit()))
    if not all(clue.fits for clue in clues):
        return []
    return [(bool(fit.on), text.line_at(fit.start)) for fit in clues[0].fits]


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
        places = readings(step, hunk, text)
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
    patch: Patch, change: Change, hunk: Hunk, old: Text, new: Text, new_start: int
) -> bool:
    """Whether a hunk matches anywhere but in its own place, before or after it is applied."""
    step = Step(1, patch, change)
    is_alone = readings(step, hunk, old) == [(False, hunk.start)]
    return not is_alone or readings(step, hunk, new) != [(True, new_start)]
