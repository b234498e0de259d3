"""Writing a release back to its patch files."""

from __future__ import annotations

import os
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from gpatch.engine.order import out_of_order
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, UsageError, shell_line
from gpatch.series.model import Fix, Series
from gpatch.series.patches import load_stack
from gpatch.series.transaction import Transaction
from gpatch.worktree.base import split_absent, to_refresh_on
from gpatch.worktree.commits import Work, WorkItem, read_work, with_edits_assigned
from gpatch.worktree.export import Exported, export, with_paragraph
from gpatch.worktree.layers import Layer, is_reordered, layers_of
from gpatch.worktree.moved import find_moves, require_not_moved, with_recommitted
from gpatch.worktree.restack import restack
from gpatch.worktree.tree import WorkTree


class Refreshed(NamedTuple):
    """The result of refreshing one release."""

    exported: list[Exported]
    applied: list[str]  # the fixes that the work tree should have afterwards
    on_base: dict[str, str]  # by upstream: the recorded base, if it was used in place of a branch
    redundant: list[str]  # the subjects of new commits whose changes the patches have already
    was_old: bool = False  # the tree had commits from an earlier build, as an old branch does


def refresh(
    change: Transaction,
    tree: WorkTree,
    named: str | None,
    *,
    renumber: bool = False,
    is_check: bool = False,
) -> Refreshed:
    """Put the edits into `change`. Writing them, and then `rebuild`, are left to the caller."""
    series, release = tree.series, tree.release
    stack = load_stack(series, release)
    tree.require_idle()
    work = _checked_work(tree, stack, named) if tree.state else None
    needed = (
        stack.paths if renumber or is_check or not work else _paths_to_read(series, stack, work)
    )
    upstreams = tree.upstream.including(paths=needed).included
    present, aside = split_absent(series, stack, upstreams)
    recorded = to_refresh_on(tree.upstream, tree, present.paths)
    base = recorded or tree.base_tree(present)
    if recorded or not work:
        applied = [*tree.state.applied, *tree.new_fixes()] if tree.state else []
        edits = dict(layers_of(present, base.files))
        layers = [Layer(name, edits.get(name, {})) for name in stack.names]
        exported = export(change, base, layers, renumber=renumber, aside=aside)
        return Refreshed(exported, applied, recorded.upstream.at if recorded else {}, [])

    work = work._replace(stack=split_absent(series, work.stack, upstreams)[0])
    new_fixes = _add_new_fixes(change, tree, work)
    _follow_commit_order(change, work)
    headers = _read_messages(change, tree, work.items, stack)
    wanted = [name for name, fix in change.result().fixes.items() if fix.has_patch_for(release)]
    layers = restack(work, base.files, present, _with_dropped(wanted, work.items), release)
    changing = {layer.fix for layer in layers if layer.edits}
    if gone := sorted(changing.difference(wanted)):
        raise Conflict(
            f"the work tree changes {gone[0]}, which {release} no longer has",
            "Put the fix back in series.toml, or discard the edits with "
            f"'gpatch reset -r {release}', which keeps a backup.",
        )
    redundant = {name: subject for name, subject in new_fixes.items() if name not in changing}
    for name in redundant:
        change.editor.remove_fix(name)
    # A fix that was started and never edited stays as it is, with no patch.
    layers = [layer for layer in layers if layer.edits or layer.fix in stack]
    # An old branch lacks the fixes that came after it, which does not mean that they are reverted.
    newer = (name for name in tree.built.applied if name not in work.stack)
    in_tree = {*(item.fix for item in work.items), *newer, *tree.new_fixes()} - redundant.keys()
    applied = [name for name in wanted if name in in_tree]
    _restack_other_releases(change, tree)
    exported = export(change, base, layers, headers, renumber=renumber, aside=aside)
    for each in exported:
        if each.outcome in ("created", "changed"):
            change.lock.partial.get(release, {}).pop(each.patch.name, None)
    return Refreshed(exported, applied, {}, list(redundant.values()), work.is_old)


def _paths_to_read(series: Series, stack: Stack, work: Work) -> list[str]:
    """Those whose upstreams are needed even if the tree lacks them: edited, or due a repair."""
    misread = out_of_order(stack) if len(series.upstreams) > 1 else ()
    return [*(path for item in work.items for path in item.edits), *(x.path for x in misread)]


def _checked_work(tree: WorkTree, stack: Stack, named: str | None) -> Work:
    """The tree's work, unless it has a conflict, or a squash or a split of a fix in `stack`."""
    copy = tree.take_snapshot()
    if copy.unmerged:
        paths = tree.repository.unmerged()
        add = shell_line("git", "-C", tree.directory, "add", "--", *paths)
        raise Conflict(
            f"{tree.directory} has unmerged paths: {', '.join(paths)}; nothing was written",
            f"Resolve their conflicts, run '{add}', and refresh again.",
        )
    work = read_work(tree, copy, named)
    moves = [move for move in find_moves(tree, work) if move.patch.name in stack]
    for move in moves:
        require_not_moved(tree.series, tree.release, move)
    return with_edits_assigned(with_recommitted(work, moves), tree.release)


def rebuild(
    tree: WorkTree, series: Series, names: list[str], *, refetch: bool = False
) -> str | None:
    """Build the tree from the patch files, with these fixes and those that they need."""
    tree.follow(series)
    stack = load_stack(series, tree.release)
    listed = {name for name, fix in series.fixes.items() if fix.has_patch_for(tree.release)}
    if tree.state:  # an empty commit would make a deleted patch look like a fix just started
        listed -= {name for name, _ in tree.state.patches if name not in stack}
    selection = {*listed.intersection(names), *stack.closure(names)}
    return tree.build(stack, selection, refetch=refetch)


def _add_new_fixes(change: Transaction, tree: WorkTree, work: Work) -> dict[str, str]:
    """Give the release a fix for each new commit. Returns the subjects of those that are new."""
    release, known = tree.release, {*work.built, *tree.built.applied}
    subjects: dict[str, str] = {}
    for item in work.items:
        subjects.setdefault(item.fix, item.subject)
    added = {}
    for name, subject in subjects.items():
        fix = tree.series.fixes.get(name)
        if name in known or (fix and fix.has_patch_for(release)):
            continue
        if not fix:
            change.editor.add_fix(name, summary=subject, not_for=tree.series.releases_but(release))
            added[name] = subject
        elif release in fix.not_needed:
            raise UsageError(
                f"series.toml says that {release} does not need {name}",
                "Remove the release from that fix's `not_needed` first.",
            )
        else:
            change.editor.set_wanted(name, release)
    return added


def _read_messages(
    change: Transaction, tree: WorkTree, items: list[WorkItem], stack: Stack
) -> dict[str, bytes]:
    """A new subject becomes the summary. Returns the headers that gain an author or a body."""
    stored = {patch.name: patch.header for patch in stack.patches}
    headers: dict[str, bytes] = {}
    for item in items:
        if item.is_reworded and item.fix in tree.series.fixes:
            change.editor.set(item.fix, "summary", item.subject)
        if item.body or (item.author and item.fix not in stored):
            author = f"From: {item.author}\n" if item.author else ""
            opening = os.fsencode(f"{author}Subject: {item.subject}\n\n")
            header = headers.get(item.fix) or stored.get(item.fix) or opening
            headers[item.fix] = with_paragraph(header, os.fsencode(item.body))
    return headers


def _follow_commit_order(change: Transaction, work: Work) -> None:
    """If the user moved commits, or put a new one among them, the series follows."""
    listed = change.result().fixes
    order = [item.fix for item in work.items if not item.is_amendment and item.fix in listed]
    present = set(order)
    as_built = [name for name in work.built if name in present]
    if order[: len(as_built)] != as_built:
        change.editor.reorder(_series_order(listed, order, as_built))


def _series_order(fixes: dict[str, Fix], commits: list[str], built: list[str]) -> list[str]:
    """Fixes that have no commit keep their places, as far as `requires` and `after` allow."""
    others = [name for name in fixes if name not in commits]
    graph = TopologicalSorter({name: (*fix.requires, *fix.after) for name, fix in fixes.items()})
    for earlier, later in (*pairwise(commits), *pairwise(others)):
        graph.add(later, earlier)
    try:
        graph.prepare()
    except CycleError:
        return commits  # reading the series then names the two fixes
    place = {name: at for at, name in enumerate(fixes)}
    places, following = sorted(place[name] for name in built), len(fixes)
    for name in reversed(commits):  # a new commit goes just ahead of the next old one
        following = place[name] = places.pop() if name in built else following
    order: list[str] = []
    ready: list[str] = []
    while graph.is_active():
        ready = sorted([*ready, *graph.get_ready()], key=place.__getitem__)
        order.append(ready.pop(0))
        graph.done(order[-1])
    return order


def _with_dropped(wanted: list[str], items: list[WorkItem]) -> list[str]:
    """A fix that left the series keeps its commit's place, to show if it was edited."""
    order, known = list(wanted), set(wanted)
    for previous, item in pairwise([None, *items]):
        if item and item.fix not in known:
            order.insert(order.index(previous.fix) + 1 if previous else 0, item.fix)
            known.add(item.fix)
    return order


def _restack_other_releases(change: Transaction, tree: WorkTree) -> None:
    """Every release's patches are written in the series' order, so a new order rewrites them."""
    old, new = tree.series, change.result()
    if [name for name in new.fixes if name in old.fixes] == list(old.fixes):
        return
    for release in old.releases.values():
        stack = load_stack(old, release.name)
        order = [name for name in new.fixes if name in stack]
        if release.name != tree.release and is_reordered(stack, order):
            other_tree = WorkTree(tree.upstream.derive(release=release))
            base = other_tree.base_tree(stack)
            other_tree.upstream.require_own_revisions()
            try:
                layers = layers_of(stack, base.files, order)
            except Conflict as error:
                fix, other = next(p for p in zip(order, stack.names, strict=True) if p[0] != p[1])
                raise Conflict(
                    f"{release.name} cannot follow the new order: {error.cause}",
                    f"Run 'gpatch reset -r {tree.release}', which keeps a backup. Then "
                    f"'gpatch move {fix} --before {other}' moves it in every release, or says "
                    "what prevents that.",
                ) from None
            export(change, base, layers)
