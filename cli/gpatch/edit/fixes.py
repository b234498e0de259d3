"""Renaming, dropping and retiring fixes. The patches, the lock and the work trees follow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.stack import Stack
from gpatch.engine.state import read_tree
from gpatch.errors import Conflict, GpatchError, InputError, UsageError
from gpatch.series.model import Series
from gpatch.series.names import require_free
from gpatch.series.patches import load_patch, load_stack
from gpatch.series.transaction import Transaction, transaction
from gpatch.target.files import read_limited
from gpatch.worktree.base import split_absent, to_rearrange_on
from gpatch.worktree.commits import read_work
from gpatch.worktree.export import export
from gpatch.worktree.layers import Layer, files_of, layers_of
from gpatch.worktree.moved import find_moves, other_releases, same_edit_everywhere
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.snapshot import take_snapshot
from gpatch.worktree.tree import WorkTree


class EditResult(NamedTuple):
    """What else changed when a fix was renamed or removed."""

    restacked: list[tuple[str, str]]  # each patch that was rewritten, by release and fix
    left: list[tuple[WorkTree, GpatchError | None]]  # not rebuilt: it has edits, or this failed


def rename(trees: Sequence[WorkTree], old: str, new: str) -> EditResult:
    """Rename a fix. `trees` has one for each release, whether or not it has been made."""
    series = trees[0].series
    series.fix(old)
    require_free("fix", new, (name for name in series.fixes if name != old or old == new))
    _require_no_rebase(trees)
    for tree in trees:
        if tree.state and old in tree.state.applied:
            tree.require_clean()  # its commit has the old name
    with transaction(series) as change:
        change.editor.rename_fix(old, new)
        for release in series.releases:
            _move_patch(change, series, release, old, new)
        change.lock.rename_fix(old, new)
    return EditResult([], follow(_built_with(trees, old), change.result(), {old: new}))


def finish_renames(series: Series) -> list[tuple[Path, Path]]:
    """Rename the patches that a merge has brought in under a fix's old name."""
    moved = []
    with transaction(series) as change:
        for (old, new), release in product(change.lock.renamed.items(), series.releases):
            source, goal = (series.patch_path(release, name) for name in (old, new))
            is_renamed = old not in series.fixes and new in series.fixes
            if is_renamed and source.exists() and not goal.exists():
                _move_patch(change, series, release, old, new)
                moved.append((source, goal))
    return moved


def drop(trees: Sequence[WorkTree], name: str) -> EditResult:
    series = trees[0].series
    series.fix(name)
    if needing := [fix.name for fix in series.fixes.values() if name in fix.requires]:
        raise UsageError(
            f"{name} cannot be dropped: it is required by {', '.join(needing)}",
            f"Drop {' and '.join(reversed(needing))} first, or remove {name} from `requires`.",
        )
    _require_no_rebase(trees)
    for tree in _built_with(trees, name):
        _require_not_moved_in(tree, name)
    with transaction(series) as change:
        change.editor.remove_fix(name)
        restacked = [each for tree in trees for each in _remove_patch(change, tree, name)]
    return EditResult(restacked, follow(_built_with(trees, name), change.result()))


def retire(tree: WorkTree, name: str, why: str) -> EditResult:
    tree.series.fix(name)
    if not why.strip():
        raise UsageError(
            "the reason is empty", "Say with --why why the release does not need the fix."
        )
    with transaction(tree.series) as change:
        change.editor.set_not_needed(name, tree.release, why)
        for key in ("releases", "not_for"):
            change.editor.remove_from(name, key, tree.release)
        is_new = tree.release not in tree.series.fixes[name].not_needed
        restacked = _remove_patch(change, tree, name) if is_new else []
    return EditResult(restacked, follow(_built_with([tree], name), change.result()))


def follow(
    trees: Sequence[WorkTree],
    series: Series,
    renamed: Mapping[str, str] = {},
    added: Sequence[str] = (),
) -> list[tuple[WorkTree, GpatchError | None]]:
    """Rebuild work trees after a change to the series, and return those that were not rebuilt."""
    left: list[tuple[WorkTree, GpatchError | None]] = []
    for tree in trees:
        try:
            with tree.locked():
                if tree.is_rebasing:
                    continue  # the rebase rebuilds it when it ends
                if tree.has_unexported():
                    left.append((tree, None))
                else:
                    applied = (*tree.built.applied, *tree.new_fixes())
                    names = [renamed.get(name, name) for name in applied]
                    rebuild(tree, series, [*names, *added])
        except GpatchError as error:
            left.append((tree, error))
    return left


def _require_no_rebase(trees: Sequence[WorkTree]) -> None:
    """A rebase that waits knows its fixes by their names."""
    if rebasing := [tree for tree in trees if tree.is_rebasing]:
        rebasing[0].require_idle()


def _built_with(trees: Sequence[WorkTree], name: str) -> list[WorkTree]:
    """The work trees that were built when the release had this fix."""
    return [
        tree
        for tree in trees
        if tree.state and name in (*tree.state.applied, *(each for each, _ in tree.state.patches))
    ]


def _require_not_moved_in(tree: WorkTree, name: str) -> None:
    """After a squash or a split with git, only this release has the fix's lines elsewhere."""
    others = other_releases(tree.series, tree.release, name)
    if not others or not tree.has_unexported():
        return
    try:
        work = read_work(tree, take_snapshot(tree.repository), None)
    except (Conflict, UsageError):  # refresh will report it, and cannot take such commits
        return
    for move in find_moves(tree, work):
        if move.patch.name == name and name not in move.into:
            raise UsageError(
                f"{tree.directory} has the lines of {name} in other commits, but "
                f"{' and '.join(others)} would lose them, so it was not dropped",
                *same_edit_everywhere(tree.series, tree.release, move),
                f"To drop its lines everywhere, first run 'gpatch reset -r {tree.release}'.",
            )


def _move_patch(change: Transaction, series: Series, release: str, old: str, new: str) -> None:
    source, goal = (series.patch_path(release, name) for name in (old, new))
    if goal.exists():
        is_same_file = source.exists() and goal.samefile(source)  # where names ignore case
        raise UsageError(
            f"{goal} is in the way",
            "Rename the fix in two steps, by a third name." if is_same_file else "Move it away.",
        )
    if source.exists():
        text, subject = read_limited(source), f"Subject: {old}\n".encode()
        if text.startswith(subject):  # as it is for a fix with no summary
            text = f"Subject: {new}\n".encode() + text.removeprefix(subject)
        change.write(goal, text)
        change.write(source, None)


def _remove_patch(change: Transaction, tree: WorkTree, name: str) -> list[tuple[str, str]]:
    """Delete a fix's patch and proof in one release, and rewrite later patches to its files."""
    series, release = tree.series, tree.release
    change.write(series.patch_path(release, name), None)
    change.lock.forget_fix(release, name)
    if not series.fixes[name].has_patch_for(release) or not _is_readable(series, release, name):
        return []
    whole = load_stack(series, release)
    if not any(name in names[:-1] for names in whole.fixes_by_file()):
        return []

    needed = tree.upstream.including(paths=whole[name].paths).included
    stack, aside = split_absent(series, whole, needed)
    if tree.is_rebasing:  # its base may be one that the patches are still to be rebased onto
        base = to_rearrange_on(tree.upstream, tree, stack.paths)
    else:
        base = tree.base_tree(stack)
    tree.upstream.require_own_revisions()
    files = files_of(base.files, stack.paths)
    tree_state = read_tree(stack, files)
    if name not in tree_state.in_upstream:
        _require_unneeded(whole, name, release)
    # Patches that have drifted, or that upstream already has, are left as they are.
    skipped = {name, *tree_state.in_upstream, *tree_state.dependents(tree_state.drifted_fixes)}
    edits = dict(layers_of(stack, base.files, [x for x in stack.names if x not in skipped]))
    kept = [x for x in whole.names if edits.get(x) or x not in stack]
    exported = export(change, base, [Layer(x, edits.get(x, {})) for x in kept], aside=aside)
    return [(release, each.patch.name) for each in exported if each.outcome != "unchanged"]


def _is_readable(series: Series, release: str, name: str) -> bool:
    """A patch that is missing or broken must not keep its fix from being dropped."""
    try:
        return bool(load_patch(series, release, name))
    except InputError:
        return False


def _require_unneeded(stack: Stack, name: str, release: str) -> None:
    if needing := stack.dependents([name], declared=False)[1:]:
        raise UsageError(
            f"{name} must stay in {release}: its lines are needed by {', '.join(needing)}",
            f"First drop or retire {' and '.join(reversed(needing))}.",
        )
