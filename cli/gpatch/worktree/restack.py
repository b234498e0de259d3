"""Merging the work in a work tree with the patch files, which may have changed meanwhile.

At each fix there are three trees: what gpatch built, what the user made of it, and what the patch
files give now. Merging the three there covers amended commits, fixes that are not applied, and
a pull, all in one way.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict
from gpatch.merge.diff3 import first_new_marker
from gpatch.merge.disjoint import Overlap, merge
from gpatch.worktree.commits import Work, WorkItem
from gpatch.worktree.layers import Layer, files_of, layers_of

_Pair = tuple[Blob | None, Blob | None]  # a file before and after
Delta = dict[str, _Pair]  # by path

_SAME: _Pair = (None, None)


class _Step(NamedTuple):
    """One work item, as changes to files."""

    item: WorkItem
    alone: Delta  # what this item changes
    so_far: Delta  # where it changes the difference from what gpatch built: the new difference


def restack(work: Work, base: Tree, stack: Stack, order: list[str], release: str) -> list[Layer]:
    """The layer of each fix in `order`, on `base`. `order` also has the fixes that were dropped."""
    stored = dict(layers_of(stack, base, [name for name in order if name in stack]))
    pulled = _paths_of_changed_patches(work.stack, stack)
    paths = {*stack.paths, *work.stack.paths, *(path for item in work.items for path in item.edits)}
    in_files = files_of(base, paths)
    result = dict(in_files)
    edits = _EditsByFix(_steps(work, paths, release))
    layers = []
    for name in order:
        own, edited = stored.get(name, {}), edits.add(name)
        changed: Edits = {}
        for path in sorted(edited | own.keys()):
            # With no new edit, merging the last result with this fix keeps both diffs small.
            deltas = edits.deltas(path) if path in edited else [(in_files[path], result[path])]
            blob = in_files[path] = own.get(path, in_files[path])
            try:
                for before, after in deltas:
                    blob = merge(before, after, blob, keep_both=path not in pulled)
            except Overlap as overlap:
                raise _conflict(name, path, overlap.line, path in pulled, release) from None
            if blob is not in_files[path]:
                _require_no_new_markers(path, blob, in_files[path], release)
            if blob != result[path]:
                changed[path] = blob
        result |= changed
        layers.append(Layer(name, changed))
    return layers


def _steps(work: Work, paths: set[str], release: str) -> list[_Step]:
    own = [item.fix for item in work.items if not item.is_amendment and item.fix in work.stack]
    try:
        original = dict(layers_of(work.stack, work.base, own))
    except Conflict as error:
        raise Conflict(
            f"the commits cannot be compared with their patches: {error.cause}",
            f"Run 'gpatch reset -r {release}', which keeps a backup. Rearrange fixes that build "
            "on each other with 'gpatch squash', 'gpatch split' and 'gpatch move'.",
        ) from None
    built = files_of(work.base, paths)
    now = dict(built)
    differing: Delta = {}
    steps = []
    for item in work.items:
        expected = {} if item.is_amendment else original.get(item.fix, {})
        alone = {path: (now[path], blob) for path, blob in item.edits.items()}
        built |= expected
        now |= item.edits
        so_far: Delta = {}
        for path in expected.keys() | item.edits.keys():
            pair = _SAME if built[path] == now[path] else (built[path], now[path])
            if pair != differing.get(path, _SAME):
                so_far[path] = differing[path] = pair
        steps.append(_Step(item, alone, so_far))
    return steps


class _EditsByFix:
    """The user's edits that belong to the fixes added so far, which come in the series' order."""

    def __init__(self, steps: list[_Step]) -> None:
        self._steps = steps
        self._places: dict[str, list[int]] = {}
        for at, step in enumerate(steps):
            self._places.setdefault(step.item.fix, []).append(at)
        self._added: set[str] = set()
        self._count = 0  # of the steps at the bottom, all of whose fixes have been added
        self._so_far: Delta = {}  # of those steps
        self._higher: set[int] = set()  # the other steps of these fixes, such as fixups

    def add(self, fix: str) -> set[str]:
        """Add the next fix, and return the paths whose deltas have changed."""
        self._added.add(fix)
        self._higher.update(self._places.get(fix, ()))
        changed: set[str] = set()
        while self._count < len(self._steps) and self._steps[self._count].item.fix in self._added:
            step = self._steps[self._count]
            self._so_far |= step.so_far
            changed.update(step.so_far)
            if self._count in self._higher and step.item.is_amendment:
                changed.update(step.alone)
            self._higher.discard(self._count)
            self._count += 1
        for at in self._higher.intersection(self._places.get(fix, ())):
            step = self._steps[at]
            if step.item.is_amendment:
                changed.update(step.alone)
            elif step.so_far:
                raise Conflict(
                    f"the commit of {fix} was amended, and series.toml has since changed the "
                    "order of the fixes",
                    "Put the commits in the series' order, with 'git rebase -i upstream'.",
                )
            else:
                self._higher.remove(at)
        return changed

    def deltas(self, path: str) -> Iterator[_Pair]:
        yield self._so_far.get(path, _SAME)
        for at in sorted(self._higher):
            yield self._steps[at].alone.get(path, _SAME)


def _require_no_new_markers(
    path: str, blob: Blob | None, stored: Blob | None, release: str
) -> None:
    if line := blob and first_new_marker(blob.data, stored.data if stored else b""):
        raise Conflict(
            f"work/{release}/{path}:{line}: there is a conflict marker; nothing was written",
            "Resolve the conflict and remove its markers, then refresh again.",
        )


def _paths_of_changed_patches(built: Stack, current: Stack) -> set[str]:
    old, new = ({patch.text: patch for patch in stack.patches} for stack in (built, current))
    return {path for text in old.keys() ^ new.keys() for path in (old | new)[text].paths}


def _conflict(fix: str, path: str, line: int, was_pulled: bool, release: str) -> Conflict:
    place = f"{path}:{line}" if line else path
    if was_pulled:
        return Conflict(
            f"{place}: the work tree and the patch files have both changed this, at {fix}; "
            "nothing was written",
            f"Run 'gpatch reset -r {release}', which keeps a backup, and redo the edit.",
        )
    return Conflict(
        f"{place}: at {fix}, the edit conflicts with the lines of another fix; nothing was written",
        "Add the edit to the last fix whose lines it changes. If that fix is not applied, run "
        "'git stash', 'gpatch apply FIX' and 'git stash pop' first.",
    )
