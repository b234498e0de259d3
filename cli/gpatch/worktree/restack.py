"""Merging the work in a work tree with the patch files, which may have changed meanwhile.

At each fix there are three trees: what gpatch built, what the user made of it, and what the patch
files give now. Merging the three there covers amended commits, fixes that are not applied, and
a pull, all in one way.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, split_lines
from gpatch.engine.diff.lines import diff, patched
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict
from gpatch.worktree.commits import WorkItem
from gpatch.worktree.layers import Layer, Layered, Tree, files_of, layers_of

Delta = dict[str, tuple[Blob | None, Blob | None]]  # by path: before and after


class _Step(NamedTuple):
    item: WorkItem
    alone: Delta  # what this item changes
    so_far: Delta  # how the tree, up to this item, differs from what gpatch built


class Side(NamedTuple):
    """One side of the merge: patches, and the files that they apply to."""

    base: Tree
    stack: Stack


def restack(built: Side, items: list[WorkItem], current: Side, order: list[str]) -> list[Layer]:
    """The layer of each fix in `order`. Fixes that the series has dropped are in it too."""
    steps = _steps(built, items)
    rank = {name: index for index, name in enumerate(order)}
    stored = dict(layers_of(current.stack, current.base, [n for n in order if n in current.stack]))
    pulled = _paths_of_changed_patches(built.stack, current.stack)
    in_files, result, layers = Layered(current.base), Layered(current.base), []
    edited: set[str] = set()
    for name in order:
        in_files = in_files.plus(stored.get(name, {}))
        merged: Edits = {}
        for delta in _deltas_through(steps, rank, rank[name]):
            for path, (before, after) in delta.items():
                other = merged[path] if path in merged else files_of(in_files, [path])[path]
                try:
                    merged[path] = merge(before, after, other, keep_both=path not in pulled)
                except Overlap as overlap:
                    raise _conflict(name, path, overlap.line, path in pulled) from None
        edited |= merged.keys()
        files = files_of(in_files, edited | stored.get(name, {}).keys()) | merged
        before_fix = files_of(result, files)
        layers.append(Layer(name, {p: blob for p, blob in files.items() if blob != before_fix[p]}))
        result = result.plus(layers[-1].edits)
    return layers


def _steps(built: Side, items: list[WorkItem]) -> list[_Step]:
    own = [item.fix for item in items if not item.is_amendment and item.fix in built.stack]
    original = dict(layers_of(built.stack, built.base, own))
    was, now = Layered(built.base), Layered(built.base)
    steps: list[_Step] = []
    for item in items:
        expected = {} if item.is_amendment else original.get(item.fix, {})
        alone = {path: (now.get(path), blob) for path, blob in item.edits.items()}
        was, now = was.plus(expected), now.plus(item.edits)
        paths = {*expected, *item.edits, *(steps[-1].so_far if steps else ())}
        pairs = ((path, (was.get(path), now.get(path))) for path in paths)
        steps.append(_Step(item, alone, {path: pair for path, pair in pairs if pair[0] != pair[1]}))
    return steps


def _deltas_through(steps: list[_Step], rank: dict[str, int], limit: int) -> list[Delta]:
    """The work that belongs to the fixes up to this rank."""
    count = next((at for at, s in enumerate(steps) if rank[s.item.fix] > limit), len(steps))
    deltas = [steps[count - 1].so_far] if count else []
    for previous, step in zip(steps[count:], steps[count + 1 :], strict=False):
        if rank[step.item.fix] <= limit:
            if step.item.is_amendment:
                deltas.append(step.alone)
            elif step.so_far != previous.so_far:
                raise Conflict(
                    f"the commit of {step.item.fix} was amended, and series.toml has since "
                    "changed the order of the fixes",
                    "Put the commits in the series' order, with 'git rebase -i upstream'.",
                )
    return deltas


def _paths_of_changed_patches(built: Stack, current: Stack) -> set[str]:
    old, new = ({patch.text: patch for patch in stack.patches} for stack in (built, current))
    return {path for text in old.keys() ^ new.keys() for path in (old | new)[text].paths}


def _conflict(fix: str, path: str, line: int, was_pulled: bool) -> Conflict:
    place = f"{path}:{line}" if line else path
    if was_pulled:
        return Conflict(
            f"{place}: the work tree and the patch files have both changed this, at {fix}; "
            "nothing was written",
            "Run 'gpatch reset', which keeps your work under a backup ref, and redo the edit.",
        )
    return Conflict(
        f"{place}: at {fix}, the edit conflicts with the lines of another fix; nothing was written",
        "Add the edit to the last fix whose lines it changes. If that fix is not applied, run "
        "'git stash', 'gpatch apply FIX' and 'git stash pop' first.",
    )


class Overlap(Exception):
    """Both sides changed the same thing."""

    def __init__(self, line: int = 0) -> None:
        self.line = line  # in the base, from 1; 0 for the file as a whole


def merge(
    base: Blob | None, mine: Blob | None, other: Blob | None, *, keep_both: bool
) -> Blob | None:
    """With `keep_both`, two insertions at one place are both kept, mine first."""
    if other == base:
        return mine
    if mine in (base, other):
        return other
    if not (base and mine and other) or any(blob.is_symlink for blob in (base, mine, other)):
        raise Overlap
    mode = other.mode if mine.mode == base.mode else mine.mode
    if base.data in (mine.data, other.data):
        return Blob(other.data if mine.data == base.data else mine.data, mode)
    if b"\0" in base.data[:8000]:
        raise Overlap

    lines = split_lines(base.data)
    edits = diff(lines, split_lines(mine.data))
    edits += [edit for edit in diff(lines, split_lines(other.data)) if edit not in edits]
    edits.sort(key=lambda edit: (edit.start, edit.end))
    for above, below in pairwise(edits):
        at_one_place = above.start == below.end
        joins_lines = above.end == below.start and not (above.lines or (b"\n",))[-1].endswith(b"\n")
        if above.end > below.start or joins_lines or (at_one_place and not keep_both):
            raise Overlap(below.start + 1)
    return Blob(b"".join(patched(lines, edits)), mode)
