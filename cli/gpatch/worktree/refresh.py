"""Writing a release back to its patch files."""

from __future__ import annotations

import os
from typing import NamedTuple

from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, UnavailableError, UsageError
from gpatch.series.model import Series
from gpatch.series.patches import load_stack, missing_patch
from gpatch.series.transaction import Transaction
from gpatch.upstream.git_tree import GitTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.commits import WorkItem, read_work
from gpatch.worktree.export import Exported, export, with_paragraph
from gpatch.worktree.layers import layers_of
from gpatch.worktree.restack import Side, restack
from gpatch.worktree.tree import WorkTree


class Refreshed(NamedTuple):
    """The result of refreshing one release."""

    exported: list[Exported]
    applied: list[str]  # the fixes that the work tree should have afterwards
    on_base: dict[str, str]  # by upstream: the recorded base, if it was used in place of a branch


def refresh(change: Transaction, tree: WorkTree, named: str | None) -> Refreshed:
    """Put the edits into `change`. Writing them, and then `rebuild`, are left to the caller."""
    series, release = tree.series, tree.release
    stack = load_stack(series, release, allow_missing=True)
    tree.require_idle()
    recorded = _recorded_base(tree)
    base = recorded or tree.base_tree(stack)
    if recorded or not tree.state:
        applied = tree.state.applied if tree.state else []
        _require_patches(series, release, {*applied, *stack.names})
        exported = export(change, base, layers_of(stack, base.files))
        return Refreshed(exported, applied, recorded.upstream.at if recorded else {})

    current = Side(base.files, stack)
    built = Side(GitTree(tree.directory, tree.base.commit), tree.built_stack())
    items = read_work(tree, built.base, named)
    _add_new_fixes(change, tree, items)
    _follow_commit_order(change, tree, items)
    headers = _read_messages(change, tree, items, stack)
    series = change.result()
    wanted = [name for name, fix in series.fixes.items() if fix.has_patch_for(release)]
    layers = restack(built, items, current, _with_dropped(wanted, items))
    for layer in layers:
        if layer.edits and layer.fix not in wanted:
            raise Conflict(
                f"the work tree changes {layer.fix}, which {release} no longer has",
                "Put the fix back in series.toml, or discard the edits with "
                f"'gpatch reset -r {release}', which keeps a backup.",
            )
    # A fix that was started and never edited stays as it is, with no patch.
    layers = [layer for layer in layers if layer.edits or layer.fix in stack]
    applied = [name for name in wanted if any(item.fix == name for item in items)]
    _require_patches(series, release, {*applied, *stack.names})
    _restack_other_releases(change, tree)
    return Refreshed(export(change, base, layers, headers), applied, {})


def _recorded_base(tree: WorkTree) -> BaseTree | None:
    """The base of an unpinned release that has no edits, whose patches must not follow its branch.

    Otherwise every clone would rewrite their line numbers whenever upstream moves.
    """
    upstream, lock = tree.upstream, tree.upstream.lock
    on_base = upstream.on_base()
    if not on_base or not on_base.at or upstream.at or tree.has_unexported():
        return None
    for name in on_base.at:
        base = lock.bases[tree.release][name]
        if lock.pin(upstream.release, name) or base.revision != upstream.revision(name):
            return None
        if tree.state and tree.base.identities.get(name) == base.identity:
            return None
        try:
            on_base.snapshot(name)
        except UnavailableError:
            return None
    return BaseTree.of(on_base)


def rebuild(
    tree: WorkTree, series: Series, names: list[str], *, refetch: bool = False
) -> str | None:
    """Build the tree from the patch files, with these fixes and those that they need."""
    tree.upstream.series = series
    stack = load_stack(series, tree.release, allow_missing=True)
    started = [
        n for n in names if n in series.fixes and series.fixes[n].has_patch_for(tree.release)
    ]
    selection = {*started, *stack.closure(names)}
    return tree.build(stack, selection, refetch=refetch)


def _require_patches(series: Series, release: str, known: set[str]) -> None:
    for name, fix in series.fixes.items():
        if fix.has_patch_for(release) and name not in known:
            raise missing_patch(series, release, name)


def _add_new_fixes(change: Transaction, tree: WorkTree, items: list[WorkItem]) -> None:
    release = tree.release
    subjects: dict[str, str] = {}
    for item in items:
        subjects.setdefault(item.fix, item.subject)
    for name, subject in subjects.items():
        fix = tree.series.fixes.get(name)
        if name in tree.built.applied or (fix and fix.has_patch_for(release)):
            continue
        if not fix:
            change.editor.add_fix(name, summary=subject, releases=[release])
        elif release in fix.not_needed:
            raise UsageError(
                f"series.toml says that {release} does not need {name}",
                "Remove the release from that fix's `not_needed` first.",
            )
        else:
            change.editor.add_to(name, "releases", [release])


def _read_messages(
    change: Transaction, tree: WorkTree, items: list[WorkItem], stack: Stack
) -> dict[str, bytes]:
    """A new subject becomes the summary. Returns the headers that gain an author or a body."""
    built = tree.repository.history(tree.base.commit, tree.built.head) or []
    subjects = {commit.fix: commit.subject for commit in built}
    filed = {patch.name: patch.header for patch in stack.patches}
    headers: dict[str, bytes] = {}
    for item in items:
        is_own = not item.is_amendment and item.fix in tree.series.fixes
        if is_own and subjects.get(item.fix, item.subject) != item.subject:
            change.editor.set(item.fix, "summary", item.subject)
        if item.body or (item.author and item.fix not in filed):
            author = f"From: {item.author}\n" if item.author else ""
            opening = os.fsencode(f"{author}Subject: {item.subject}\n\n")
            header = headers.get(item.fix) or filed.get(item.fix) or opening
            headers[item.fix] = with_paragraph(header, os.fsencode(item.body))
    return headers


def _follow_commit_order(change: Transaction, tree: WorkTree, items: list[WorkItem]) -> None:
    """If the user moved commits, or put a new one among them, the series follows."""
    listed = list(change.result().fixes)
    order = [item.fix for item in items if not item.is_amendment and item.fix in listed]
    as_built = [name for name in tree.built.applied if name in order]
    if order[: len(as_built)] != as_built:
        change.editor.reorder(order)


def _with_dropped(wanted: list[str], items: list[WorkItem]) -> list[str]:
    """A fix that left the series keeps its commit's place, to show if it was edited."""
    order, at = list(wanted), 0
    for item in items:
        if item.fix not in order:
            order.insert(at, item.fix)
        at = order.index(item.fix) + 1
    return order


def _restack_other_releases(change: Transaction, tree: WorkTree) -> None:
    """Every release's patches are written in the series' order, so a new order rewrites them."""
    old, new = tree.series, change.result()
    if [name for name in new.fixes if name in old.fixes] == list(old.fixes):
        return
    for release in old.releases.values():
        stack = load_stack(old, release.name, allow_missing=True)
        order = [name for name in new.fixes if name in stack]
        rank = {name: index for index, name in enumerate(order)}
        ranks = ([rank[name] for name in names] for names in stack.fixes_by_file())
        if release.name != tree.release and any(each != sorted(each) for each in ranks):
            upstream = tree.upstream.derive(release=release)
            base = WorkTree(upstream).base_tree(stack)
            upstream.require_own_revisions()
            export(change, base, layers_of(stack, base.files, order))
