"""Turning other tools' patches into fixes of a release."""

from __future__ import annotations

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.engine.diff.writer import write_changes
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, UsageError
from gpatch.exchange.incoming import Incoming
from gpatch.exchange.message import Message
from gpatch.exchange.patching import Adjustment, Reject, apply_loosely
from gpatch.exchange.subdir import WheelPaths, from_subdir
from gpatch.series.model import Series
from gpatch.series.names import fix_name, require_free, taken_names
from gpatch.series.patches import check_paths, load_stack
from gpatch.series.sync import record_partial
from gpatch.series.transaction import Transaction
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.export import export
from gpatch.worktree.layers import Layer, Layered, files_of, layers_of
from gpatch.worktree.render import render


class ImportedFix(NamedTuple):
    """A patch that has been applied in memory, and the fix that it is to become."""

    name: str
    message: Message
    header: bytes
    edits: Edits
    adjustments: list[Adjustment]
    rejects: list[Reject]
    file_name: str

    def rejected_diff(self) -> bytes:
        """The part of the patch that did not apply, with one diff for each file's hunks."""
        changes: list[FileDiff] = []
        for change in (change for reject in self.rejects for change in reject.changes):
            if changes and change.hunks and changes[-1].paths == change.paths:
                changes[-1] = changes[-1].copy(changes[-1].hunks + change.hunks)
            else:
                changes.append(change)
        return write_changes(changes, keep_headings=True)


class ImportPlan(NamedTuple):
    """What importing some patches would add to a release."""

    fixes: list[ImportedFix]
    empty: list[str]  # the origins of the patches that change nothing
    left_out: list[str]  # paths that a wheel does not have
    rejects: list[Reject]
    files: dict[Path, list[Patch]]  # with the paths of the release
    failed: set[Path]


def plan_import(
    series: Series,
    release: str,
    tree: Tree,
    incoming: list[Incoming],
    as_fix: str | None,
    ignore_whitespace: bool,
) -> ImportPlan:
    """Apply the patches to `tree` in turn. With `as_fix`, they all become that one fix."""
    if as_fix is not None:
        _require_no_patch(series, release, as_fix)
    wheel = WheelPaths(series, tree, [each.patch for each in incoming if each.patch])
    plan, current = ImportPlan([], [], [], [], {}, set()), Layered(tree)
    for each in incoming:
        if not each.patch:
            plan.empty.append(each.origin)
            continue
        check_paths(each.patch)
        patch, left_out = wheel.convert(from_subdir(series, each.patch, current), current)
        applied = apply_loosely(patch, current, ignore_whitespace)
        plan.files.setdefault(each.file, []).append(patch)
        if applied.rejects:
            plan.failed.add(each.file)
        current = current.plus(applied.edits)
        plan.left_out.extend(left_out)
        plan.rejects.extend(applied.rejects)
        if applied.edits or any(reject.changes for reject in applied.rejects):
            name = as_fix or _name_for(series, release, each.title, plan.fixes)
            outcome = applied.edits, applied.adjustments, applied.rejects, each.file_name
            plan.fixes.append(ImportedFix(name, each.message, each.header, *outcome))
        elif patch.changes and not applied.rejects:
            plan.empty.append(each.origin)
    if as_fix and len(plan.fixes) > 1:
        return plan._replace(fixes=_squashed(plan.fixes, tree))
    return plan


def _lacks_patch(series: Series, release: str, fix: str) -> bool:
    return not series.patch_path(release, fix).exists()


def _require_no_patch(series: Series, release: str, fix: str) -> None:
    if fix not in series.fixes:
        require_free("fix", fix, taken_names(series))
    elif not _lacks_patch(series, release, fix):
        raise UsageError(
            f"{fix} has a patch for {release} already",
            f"To replace it, delete {series.patch_path(release, fix)} first.",
        )


def _name_for(series: Series, release: str, title: str, earlier: list[ImportedFix]) -> str:
    """A patch that is named like a fix without a patch here is that fix's. Others are new."""
    used = {each.name.lower() for each in earlier}
    plain = fix_name(title, used).lower()
    for fix in series.fixes:
        if fix.lower() == plain and _lacks_patch(series, release, fix):
            return fix
    return fix_name(title, taken_names(series) | used)


def _squashed(fixes: list[ImportedFix], tree: Tree) -> list[ImportedFix]:
    edits = {path: blob for each in fixes for path, blob in each.edits.items()}
    was = files_of(tree, edits)
    whole = fixes[0]._replace(
        header=b"".join(each.header for each in fixes),
        file_name="",
        edits={path: blob for path, blob in edits.items() if blob != was[path]},
        adjustments=[adjustment for each in fixes for adjustment in each.adjustments],
        rejects=[reject for each in fixes for reject in each.rejects],
    )
    return [whole] if whole.edits or whole.rejects else []


class PatchedRelease:
    """A release with all the patches that it has so far, on top of which patches are imported."""

    def __init__(self, series: Series, upstream: ReleaseTree) -> None:
        self._upstream = upstream
        self._release = upstream.release.name
        self._stack = load_stack(series, self._release)
        self._layers = [layer for layer in layers_of(self._stack, upstream) if layer.edits]
        edits = {path: blob for layer in self._layers for path, blob in layer.edits.items()}
        self.tree = Layered(upstream.including(paths=edits), edits)
        self.files = {Path(patch.origin): [patch] for patch in self._stack.patches}

    def add(self, change: Transaction, fixes: list[ImportedFix]) -> None:
        """Write the fixes' patches, and their entries in series.toml."""
        before = change.result()
        for each in fixes:
            add_to_release(change, before, each.name, self._release, each.message, each.file_name)
        series = change.result()
        new = [Layer(each.name, each.edits) for each in fixes if each.edits]
        layers = self._in_series_order(series, self._layers + new)
        export(change, BaseTree.of(self._upstream), layers, {e.name: e.header for e in fixes})
        for each in fixes:
            if each.rejects:
                paths = [diff.path for reject in each.rejects for diff in reject.changes]
                record_partial(series, change.lock, self._release, each.name, paths)
            else:  # it may take the place of an import that was incomplete
                change.lock.partial.get(self._release, {}).pop(each.name, None)
        # The patches ahead of the new ones are left for refresh to rewrite.
        for fix, _ in takewhile(lambda layer: layer.fix in self._stack, layers):
            change.write(series.patch_path(self._release, fix), self._stack[fix].text)

    def _in_series_order(self, series: Series, layers: list[Layer]) -> list[Layer]:
        """A fix that other releases have already may belong ahead of some in this one."""
        names = [layer.fix for layer in layers]
        order = [name for name in series.fixes if name in names]
        if order == names:
            return layers
        stack = Stack(list(render(self._upstream, layers, dict.fromkeys(names, 3))))
        for index, name in enumerate(order):
            needed = stack.closure([name], declared=False)
            if later := [other for other in order[index + 1 :] if other in needed]:
                raise Conflict(
                    f"{name} builds on the lines of {later[-1]}, which comes later in the series",
                    f"Run 'gpatch move {name} --after {later[-1]}', and then import it.",
                )
        return layers_of(stack, self._upstream, order)


def add_to_release(
    change: Transaction,
    series: Series,
    name: str,
    release: str,
    message: Message,
    file_name: str = "",
) -> None:
    """Make series.toml say that a fix, new or not, has a patch for the release."""
    fix = series.fixes.get(name)
    if not fix:
        change.editor.add_fix(
            name,
            summary=message.subject,
            links=message.links(),
            upstream_status=message.upstream_status(),
            file_name="" if file_name == f"{name}.patch" else file_name,
            not_for=series.releases_but(release),
        )
        return
    if fix.releases is not None and release not in fix.releases:
        change.editor.set_wanted(name, release)
    if release in fix.not_needed:
        change.editor.set_not_needed(name, release, None)
