"""Finding the edit that a guard objects to, so that conflict markers can show it."""

from __future__ import annotations

import re

from gpatch.engine.diff.lines import Edit, Lines
from gpatch.merge.diff3 import Region, Sides
from gpatch.merge.draft import Draft, in_order
from gpatch.merge.guards.check import NOT_REMOVED, GuardFailure


def blame(draft: Draft, failures: list[GuardFailure]) -> list[tuple[str, Region]]:
    """Move the edits at fault to the draft's conflicts, and give each reason its conflict."""
    onto = draft.inputs.onto.lines
    edits = in_order(draft.edits)
    regions = []
    for failure in failures:
        at = _untouched(failure.line - 1, edits)
        # A line that should have gone is in no edit, so provides its removal.
        if at is not None and (failure.guard == NOT_REMOVED or not edits):
            edit = Edit(at, at + 1, [])
        else:
            edit = _edit_at_fault(failure, edits, onto)
        regions.append(_as_conflict(edit, onto))
    blamed = [region.edit(region.sides.fixed) for region in regions]
    draft.edits = [edit for edit in edits if edit not in blamed]
    draft.conflicts += {(x.onto_at, x.onto_end, *x.sides.fixed): x for x in regions}.values()
    return [(failure.reason, region) for failure, region in zip(failures, regions, strict=True)]


def _untouched(at: int, edits: list[Edit]) -> int | None:
    """The index before the edits of a line of the result, unless an edit wrote it."""
    shift = 0
    for start, end, lines in edits:
        if at < start + shift:
            break
        if at < start + shift + len(lines):
            return None
        shift += len(lines) - (end - start)
    return at - shift


def _edit_at_fault(failure: GuardFailure, edits: list[Edit], onto: Lines) -> Edit:
    """The nearest edit that mentions the name at stake, or else the nearest."""
    word = re.compile(rb"\b" + re.escape(failure.name.encode()) + rb"\b")
    ranks = []
    shift = 0
    for start, end, lines in edits:
        first = start + shift + 1
        distance = max(first - failure.line, failure.line - (first + len(lines) - 1), 0)
        silent = bool(failure.name) and not word.search(b"".join(onto[start:end] + lines))
        ranks.append((silent, distance))
        shift += len(lines) - (end - start)
    return edits[ranks.index(min(ranks))]


def _as_conflict(edit: Edit, onto: Lines) -> Region:
    replaced = onto[edit.start : edit.end]
    return Region(Sides(replaced, replaced, edit.lines), edit.start, edit.start, edit.start)
