"""Giving stale patches their true line numbers and hashes for one tree, in memory.

`refresh` does not rewrite a patch whose lines are unchanged, so after an edit to one fix the later
patches of the same file have stale numbers and hashes. The true ones follow from the unpatched
file, so the work here is to find that file from the one in the tree.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from gpatch.engine.diff.blob import blob_hash
from gpatch.engine.diff.model import FileDiff
from gpatch.engine.graph import DependencyGraph
from gpatch.engine.history import FileHistory, Step
from gpatch.engine.locate import match_by_line_numbers
from gpatch.engine.matcher import Matcher
from gpatch.engine.renumber import apply_all, unpatched_versions
from gpatch.engine.scan import Files
from gpatch.engine.search import search
from gpatch.engine.solver import Match
from gpatch.engine.stack import Stack
from gpatch.engine.text import Text
from gpatch.engine.weave import Weave

_MAX_GUESSES = 16
_MAX_TRIALS = 5000


def renumbered_for(stack: Stack, files: Files) -> Stack:
    """The stack with true numbers for each file that all of its patches apply to.

    The other files' patches stay as they are, for the search to say where they have drifted.
    """
    fresh: dict[FileDiff, FileDiff] = {}
    no_needs = DependencyGraph([0] * len(stack.patches))
    for history in stack.histories.all:
        if history.is_stale and not history.is_binary:
            steps = _true_steps(stack, history, history.bytes_in(files), no_needs)
            for old, new in zip(history.steps, steps, strict=False):
                _refuse_if_truncated(old, new.change)
                fresh[old.change] = new.change
    return stack.with_changes(fresh)


def _true_steps(
    stack: Stack, history: FileHistory, data: bytes, no_needs: DependencyGraph
) -> list[Step]:
    """The file's steps with true numbers. Empty unless one unpatched file explains its bytes."""
    # The first patch of a file seldom goes stale, and then its hash confirms a guess.
    known = next((step.change.old_hash for step in history.steps if step.change.hunks), "")

    def is_known(base: bytes) -> bool:
        return bool(known) and blob_hash(base).startswith(known)

    def explaining(base: bytes) -> list[Step]:
        steps, unmatched = apply_all(history.steps, base)
        return steps if not unmatched and _is_selection(data, steps, no_needs) else []

    if is_known(data) and (steps := explaining(data)):
        return steps
    reverted = []
    for base in unpatched_versions(history.steps, data):
        if is_known(base) and (steps := explaining(base)):
            return steps
        reverted.append(base)
    searched = list(dict.fromkeys(islice(_searched(stack, history, data), _MAX_GUESSES)))
    for base in filter(is_known, searched):
        if steps := explaining(base):
            return steps
    explanations = [steps for base in {*reverted, *searched} if (steps := explaining(base))]
    return explanations[0] if len(explanations) == 1 else []


def _is_selection(data: bytes, steps: list[Step], no_needs: DependencyGraph) -> bool:
    """Whether some selection of these steps, which have true numbers, gives these bytes."""
    first = steps[0].change.old_hash
    if blob_hash(data) in (first, *(step.change.new_hash for step in steps)):
        return True
    weave = Weave.of(steps)
    matcher = Matcher(weave.segments, Text(data), no_needs, Match())
    return bool(match_by_line_numbers("", weave, matcher, first, ""))


def _searched(stack: Stack, history: FileHistory, data: bytes) -> Iterator[bytes]:
    """The unpatched file by each consistent way in which the search can match all the hunks."""
    weave, needs = stack.weave(history), stack.text_needs()
    matcher = Matcher(weave.segments, Text(data), needs, Match())
    constraints = sorted(search("", weave.hunk_spans, matcher), key=lambda each: len(each.matches))
    trials: list[tuple[Match, list[tuple[range, Match]]]] = [(Match(), [])]
    for _ in range(_MAX_TRIALS + len(constraints)):
        if not trials:
            return
        so_far, pieces = trials.pop()
        if len(pieces) == len(constraints):
            if (base := matcher.rewrite(pieces, 0)) is not None:
                yield base
            continue
        constraint = constraints[len(pieces)]
        for match in constraint.matches:
            if (both := so_far & match).smallest() is not None:
                trials.append((both, [*pieces, (constraint.span, match)]))


def _refuse_if_truncated(step: Step, true: FileDiff) -> None:
    """A stale patch has two wrong hashes. One that was cut off has only a wrong new hash."""
    change = step.change
    if not (step.patch.is_open_ended and change is step.patch.changes[-1] and change.old_hash):
        return
    if true.old_hash.startswith(change.old_hash) and not true.new_hash.startswith(change.new_hash):
        raise step.truncation_error()
