"""Find the edit that a guard objects to, so that markers can show it."""

from __future__ import annotations

import re

from gpatch.rebase.ladder.diff import Edit
from gpatch.rebase.ladder.diff3 import Region, Sides
from gpatch.rebase.ladder.draft import Draft, in_order
from gpatch.rebase.ladder.guards import Failure
from gpatch.rebase.ladder.text import Lines


def blame(draft: Draft, failures: list[Failure]) -> list[tuple[str, Region | None]]:
    """Move the edits at fault to the draft's conflicts, and give each reason its conflict."""
    onto = draft.left.onto.lines
    edits = in_order(draft.edits)
    if not edits:
        return [(failure.reason, None) for failure in failures]
    culprits = [_culprit(failure, edits, onto) for failure in failures]
    regions = {number: _as_conflict(edits[number], onto) for number in culprits}
    draft.edits = [edit for number, edit in enumerate(edits) if number not in regions]
    draft.conflicts += regions.values()
    return [(x.reason, regions[number]) for x, number in zip(failures, culprits, strict=True)]


def _culprit(failure: Failure, edits: list[Edit], onto: Lines) -> int:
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
    return ranks.index(min(ranks))


def _as_conflict(edit: Edit, onto: Lines) -> Region:
    replaced = onto[edit.start : edit.end]
    return Region(Sides(replaced, replaced, edit.lines), edit.start, edit.start, edit.start)
