"""Gathering clues from every path of a tree: is a file there, which one, its mode, its lines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gpatch.engine.diff.blob import Blob
from gpatch.engine.graph import bits
from gpatch.engine.history import Stay, Thread
from gpatch.engine.prefix import Chain
from gpatch.engine.solver import GONE, OTHER_BYTES, OTHER_KIND, OTHER_MODE, Clue, Fit, absence
from gpatch.engine.stack import Stack

if TYPE_CHECKING:
    from gpatch.engine.locate import Sighting

Files = Mapping[str, Blob | None]
_MOST_FITS = 64


class Survey:
    """A quick survey goes by hashes alone, and so sees only prefixes of the series."""

    def __init__(self, stack: Stack, files: Files) -> None:
        self._stack = stack
        self._files = files
        self._chains: dict[tuple[Thread, bytes], Chain | None] = {}
        self.sightings: dict[Stay, Sighting] = {}

    def clues(self, *, quick: bool) -> list[Clue] | None:
        """None if a quick survey meets a file that it does not know."""
        clues = []
        for path, stays in self._stack.threads.by_path.items():
            blob = self._files.get(path)
            found = self._present(stays, blob, quick) if blob else _absent(path, stays)
            if quick and not all(clue.fits for clue in found):
                return None
            clues += found
        return clues

    def chain(self, thread: Thread, data: bytes) -> Chain | None:
        if (thread, data) not in self._chains:
            hashes = thread.hashes()
            chain = Chain.recognise(thread.steps, hashes, data) if hashes else None
            self._chains[thread, data] = chain
        return self._chains[thread, data]

    def sight(self, path: str, thread: Thread, data: bytes, known: Fit) -> Sighting:
        from gpatch.engine.locate import sight

        braid, needs = self._stack.braid(thread), self._stack.text_needs()
        return sight(path, thread, braid, data, needs, known)

    def _present(self, stays: list[Stay], blob: Blob, quick: bool) -> list[Clue]:
        """Several files may hold one path in turn, and this may be any of them."""
        each = [self._read_as(stay, blob, quick) for stay in stays]
        sound = [clues for clues in each if all(clue.fits for clue in clues)]
        if len(sound) < 2:
            return sound[0] if sound else _likeliest(each)
        fixes = sum({bit for stay in stays for bit in bits(stay.thread.fixes)})
        return [Clue(stays[0].path, fixes, [fit for clues in sound for fit in _combined(clues)])]

    def _read_as(self, stay: Stay, blob: Blob, quick: bool) -> list[Clue]:
        thread, known = stay.thread, Fit(stay.on, stay.off)
        if thread.is_symlink != blob.is_symlink:
            return [Clue(stay.path, thread.fixes, [], OTHER_KIND)]
        clues = [Clue(stay.path, thread.fixes, [known]), *_mode_clues(stay, blob)]
        has_lines = any(step.change.hunks for step in thread.steps)
        if quick or thread.is_binary or not has_lines:
            chain = self.chain(thread, blob.data)
            states = (thread.state_after(done) for done in (chain.matches if chain else ()))
            fits = [Fit(on, thread.fixes & ~on) for on in states if on is not None]
            fits = [fit for fit in fits if not fit.contradictions(known.on, known.off)]
            return [*clues, Clue(stay.path, thread.fixes, fits, OTHER_BYTES)]
        self.sightings[stay] = self.sight(stay.path, thread, blob.data, known)
        return clues + self.sightings[stay].clues


def _absent(path: str, stays: list[Stay]) -> list[Clue]:
    return [
        Clue(path, stay.thread.fixes, [absence(stay.opener, stay.closer)])
        if stay.opener or stay.closer
        else Clue(path, stay.thread.fixes, [], GONE)
        for stay in stays
    ]


def _mode_clues(stay: Stay, blob: Blob) -> list[Clue]:
    steps = [step for step in stay.thread.steps if step.change.changes_mode]
    if not steps:
        return []
    fixes = sum({step.bit for step in steps})
    modes = {0: steps[0].change.old_mode}
    modes |= {fixes & (step.bit * 2 - 1): step.change.new_mode for step in steps}
    fits = [Fit(on, fixes & ~on) for on, mode in modes.items() if mode == blob.git_mode]
    return [Clue(stay.path, fixes, fits, OTHER_MODE)]


def _likeliest(each: list[list[Clue]]) -> list[Clue]:
    """The account with the most that still fits. If none has any, all of them have drifted."""
    placed = [sum(bool(clue.fits and clue.hunks) for clue in clues) for clues in each]
    if len(each) == 1 or any(placed):
        return each[placed.index(max(placed))] if each else []
    return [clue for clues in each for clue in clues if not clue.fits]


def _combined(clues: list[Clue]) -> list[Fit]:
    fits = [Fit()]
    for clue in clues:
        pairs = (mine & theirs for mine in fits for theirs in clue.fits)
        fits = [fit for fit in pairs if fit.smallest() is not None][:_MOST_FITS]
    return fits
