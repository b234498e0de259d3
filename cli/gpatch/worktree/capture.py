"""Making a fix of the edits that someone made in a folder or in installed packages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gpatch.errors import BadUsage, Conflict
from gpatch.series.change import changing
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.series.scaffold import start_fix
from gpatch.target.folders import Target
from gpatch.weave.blob import Blob, split_lines
from gpatch.weave.line_diff import diff
from gpatch.weave.plan import APPLIED, DRIFTED, ORPHANED, OUTDATED, Plan
from gpatch.weave.reading import Edits
from gpatch.weave.stack import Stack
from gpatch.worktree.export import Exported, export
from gpatch.worktree.layers import Layer, Layered, Tree, files_of, layers_of
from gpatch.worktree.merge import Overlap, merge
from gpatch.worktree.target_edits import edits_in
from gpatch.worktree.tree import WorkTree


class Captured(NamedTuple):
    series: Series
    exported: Exported


def capture(
    tree: WorkTree, target: Target, plan: Plan, name: str, summary: str, upstreams: Iterable[str]
) -> Captured:
    """`plan` tells which fixes the target has. The target itself is only read."""
    series, release = tree.series, tree.release
    stack = load_stack(series, release)
    tree.upstream.include(upstreams)
    onto = tree.base_tree(stack)
    base = onto.files
    tree.upstream.require_own_revisions()
    expected = _with(stack, base, _present(stack, base, target, plan))

    edits: Edits = {}
    for each in tree.upstream.included:
        edits |= edits_in(target, expected, series, series.upstreams[each], set(stack.paths))
    if not edits:
        others = [each for each in series.upstreams if each not in tree.upstream.included]
        raise BadUsage(
            f"there are no edits in {target.label}, beyond {release} and its fixes",
            *(f"To look in {each} too, add --upstream {each}." for each in others),
            "Make the edits there first, or leave out the target to use a work tree.",
        )

    layers = layers_of(stack, base)
    full = _with(stack, base, stack.names)
    layers.append(Layer(name, _on_top(edits, expected, full, stack)))
    with changing(series) as change:
        start_fix(change, name, release, summary)
        exported = export(change, onto, layers)
    return Captured(change.result(), exported[-1])


def _with(stack: Stack, base: Tree, fixes: list[str]) -> Layered:
    layers = layers_of(stack, base, fixes)
    return Layered(base, {path: blob for layer in layers for path, blob in layer.edits.items()})


def _present(stack: Stack, base: Tree, target: Target, plan: Plan) -> list[str]:
    """An edit in or beside a fix makes it read as drifted. It is there if that explains more."""
    if stale := [name for name, state in plan.states.items() if state in (OUTDATED, ORPHANED)]:
        raise Conflict(
            f"there is an older revision of {', '.join(stale)} in {target.label}",
            "Run 'gpatch apply' on it first, which keeps your edits.",
        )

    def unexplained(fixes: list[str], paths: list[str]) -> int:
        files = _with(stack, base, fixes)
        return sum(_distance(files.get(path), target.read(path, as_link=True)) for path in paths)

    sure = [name for name, state in plan.states.items() if state == APPLIED]
    present = stack.closure([*sure, *plan.placed], declared=False)
    for patch in plan.stack.patches:
        if plan.states[patch.name] == DRIFTED:
            more = stack.closure([*present, patch.name], declared=False)
            if unexplained(more, patch.paths) < unexplained(present, patch.paths):
                present = more
    return present


def _distance(one: Blob | None, other: Blob | None) -> int:
    old, new = (split_lines(blob.data) if blob else [] for blob in (one, other))
    return sum(edit.end - edit.start + len(edit.lines) for edit in diff(old, new))


def _on_top(edits: Edits, expected: Tree, full: Tree, stack: Stack) -> Edits:
    """A patch is written over all the fixes before it, also those that the target lacks."""
    before, after = files_of(expected, edits), files_of(full, edits)
    merged: Edits = {}
    for path, blob in edits.items():
        try:
            merged[path] = merge(before[path], blob, after[path], share_spots=True)
        except Overlap as overlap:
            touching = ", ".join(patch.name for patch in stack.patches if path in patch.paths)
            raise Conflict(
                f"{path}:{overlap.line or 1}: the edit clashes with a fix that the target lacks "
                f"(this file is patched by {touching}); nothing was written",
                "Run 'gpatch new NAME' with no target, and redo the edit in the work tree.",
            ) from None
    return {path: blob for path, blob in merged.items() if blob != after[path]}
