"""Working out a file's line numbers afresh, for patches whose own are stale."""

from __future__ import annotations

from gpatch.weave.blob import blob_hash
from gpatch.weave.braid import Braid
from gpatch.weave.evidence import Fit
from gpatch.weave.needs import Needs
from gpatch.weave.patch import Change, Hunk, Patch
from gpatch.weave.search import search
from gpatch.weave.splice import splice
from gpatch.weave.text import Text
from gpatch.weave.thread import Step
from gpatch.weave.walk import Walker

_ONE_FIX = Needs([0])
_MOST_ATTEMPTS = 3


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
