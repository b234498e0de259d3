"""Finding the true line numbers of a file's hunks, by placing one step at a time by its lines."""

from __future__ import annotations

from collections.abc import Iterator

from gpatch.engine.diff.blob import blob_hash
from gpatch.engine.diff.model import FileDiff, Hunk, Patch
from gpatch.engine.graph import DependencyGraph
from gpatch.engine.history import Step
from gpatch.engine.matcher import Matcher
from gpatch.engine.prefix import splice
from gpatch.engine.search import search
from gpatch.engine.solver import Match
from gpatch.engine.text import Text
from gpatch.engine.weave import Weave

_ONE_FIX = DependencyGraph([0])
_MAX_ATTEMPTS = 3


def renumber(steps: list[Step], data: bytes) -> tuple[bytes, list[Step], list[Step]]:
    """Revert the steps that a file has, and then apply them all.

    Returns the unpatched bytes, the renumbered steps, and the steps that do not apply.
    """
    attempts = []
    for base in unpatched_versions(steps, data):
        numbered, unmatched = apply_all(steps, base)
        attempts.append((base, numbered, unmatched))
        if not unmatched:
            break
    return min(attempts, key=lambda attempt: len(attempt[2]))


def unpatched_versions(steps: list[Step], data: bytes) -> Iterator[bytes]:
    """Guesses at the unpatched file, made by reverting the steps that it has, the last first."""
    for _ in range(_MAX_ATTEMPTS):
        base, reverted = data, []
        for index in reversed(range(len(steps))):
            if placed := _place(steps[index], base, is_applied=True):
                base = placed[1]
                reverted.append(index)
        yield base
        if not reverted:
            return
        # A step that undoes an absent one looks applied. Try again without the topmost.
        steps = steps[: reverted[0]]


def apply_all(steps: list[Step], data: bytes) -> tuple[list[Step], list[Step]]:
    """The steps that apply to a file in turn, with true numbers and hashes, and the others."""
    numbered, unmatched = [], []
    old_hash = blob_hash(data)
    for step in steps:
        if placed := _place(step, data, is_applied=False):
            change, data = placed[0].change.copy(), placed[1]
            change.old_hash, change.new_hash = old_hash, blob_hash(data)
            old_hash = change.new_hash
            numbered.append(Step(step.bit, step.patch, change))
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
