"""Moving and squashing fixes, in every release at once."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from urllib.parse import quote

from gpatch.edit.fixes import EditResult, follow
from gpatch.engine.diff.blob import Blob
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, UsageError
from gpatch.series import sync
from gpatch.series.gaps import MISSING, UNPORTED, gaps_of
from gpatch.series.lock import Lock
from gpatch.series.model import Fix, Series
from gpatch.series.patches import load_stack, missing_patch, releases_with
from gpatch.series.transaction import Transaction, transaction
from gpatch.worktree.base import BaseTree, to_rearrange_on
from gpatch.worktree.export import export, with_paragraph
from gpatch.worktree.layers import Layer, files_of, layers_of
from gpatch.worktree.tree import WorkTree


class ReleasePatches:
    """One release's patches, to be rewritten without changing its fully patched tree."""

    def __init__(self, tree: WorkTree) -> None:
        self.tree = tree
        self.name = tree.release
        self.stack = load_stack(tree.series, self.name)

    @cached_property
    def base(self) -> BaseTree:
        return to_rearrange_on(self.tree.upstream, self.tree, self.stack.paths)

    def layers(self, order: Sequence[str]) -> list[Layer]:
        return layers_of(self.stack, self.base.files, [fix for fix in order if fix in self.stack])

    def rewrite(
        self, change: Transaction, layers: list[Layer], headers: Mapping[str, bytes] | None = None
    ) -> list[tuple[str, str]]:
        """Write these layers as the release's patches, and return the ones that changed."""
        exported = export(change, self.base, layers, headers)
        written = Stack([each.patch for each in exported])
        if self._fully_patched(written) != self._fully_patched(self.stack):
            raise Conflict(
                f"this would change the patched files of {self.name}, so nothing was written",
                f"Run 'gpatch refresh --renumber -r {self.name}', and then rerun the command.",
            )
        changed = [each.patch for each in exported if each.outcome != "unchanged"]
        for patch in changed:
            sync.record_rewrite(change.result(), change.lock, self.name, patch.name, patch.revision)
        return [(self.name, patch.name) for patch in changed]

    def _fully_patched(self, stack: Stack) -> dict[str, Blob | None]:
        files = files_of(self.base.files, {*self.stack.paths, *stack.paths})
        for layer in layers_of(stack, self.base.files):
            files |= layer.edits
        return files


def open_releases(trees: Sequence[WorkTree], *involved: str) -> list[ReleasePatches]:
    """`trees` has one for each release. No rebase may be in progress in any of them."""
    trees[0].series.require_writable()
    for name in involved:
        series = trees[0].series
        if not releases_with(series, series.fix(name).name, series.releases):
            for release in filter(series.fixes[name].has_patch_for, series.releases):
                raise missing_patch(series, release, name)
    releases = [ReleasePatches(tree) for tree in trees]
    for tree in trees:
        tree.require_idle()
    return releases


def require_in_step(change: Transaction, *names: str) -> None:
    """Once a fix's hunks are regrouped, an edit to it can no longer be told from the rest."""
    series = change.result()
    for release in series.releases:
        behind = sync.behind(series, change.lock, release)
        for name in (each for each in names if each in behind):
            source = behind[name][0]
            raise UsageError(
                f"{name} was edited in {source}, and {release} is behind; nothing was written",
                f"First run 'gpatch refresh --propagate -r {source}', or, if {release} does not "
                f"need the edit, 'gpatch rebase --accept {name} --to {release}'.",
            )


def _require_no_hidden_gap(series: Series, lock: Lock, names: Sequence[str]) -> None:
    """A release that lacks one of the fixes would seem to have the whole of the combined one."""
    for release in series.releases:
        if any(series.has_patch_file(release, name) for name in names):
            for gap in gaps_of(series, lock, release):
                if gap.fix in names and gap.kind in (MISSING, UNPORTED):
                    cause = f"{gap.message}, which a squash would hide; nothing was written"
                    raise UsageError(cause, *gap.hints)


def _pass_on_doubts(lock: Lock, release: str, name: str, into: str) -> None:
    """What needed review, or was left out by `import`, still does in the combined fix."""
    reviews, partial = lock.reviews.get(release, {}), lock.partial.get(release, {})
    if review := reviews.get(name):
        own = reviews[into].guesses if into in reviews else ()
        reviews[into] = review._replace(guesses=(*own, *review.guesses))
    if name in partial:
        files = [partial[each].files for each in (into, name) if each in partial]
        partial[into] = partial[name]._replace(files=", ".join(files))


def move(trees: Sequence[WorkTree], name: str, other: str, *, is_after: bool) -> EditResult:
    """Put a fix just before or after another."""
    series, releases = trees[0].series, open_releases(trees, name, other)
    if name == other:
        raise UsageError(f"{name} cannot be moved beside itself", "Name another fix.")
    order = [each for each in series.fixes if each != name]
    order.insert(order.index(other) + is_after, name)
    for later, needed in _predecessors(series, releases).items():
        for earlier, why in needed.items():
            if order.index(earlier) > order.index(later):
                raise UsageError(
                    f"{later} must stay after {earlier}, since {why}",
                    f"Move {earlier if later == name else later} too, or combine the two with "
                    f"'gpatch squash {later} --into {earlier}'.",
                )
    with transaction(series) as change:
        change.editor.reorder(order)
        restacked = []
        for release in releases:
            if _is_reordered(release.stack, order):
                restacked += release.rewrite(change, release.layers(order))
    return EditResult(restacked, follow([tree for tree in trees if tree.state], change.result()))


def squash(trees: Sequence[WorkTree], name: str, into: str) -> EditResult:
    """Make one fix of two. It has the name of `into`."""
    series, releases = trees[0].series, open_releases(trees, name, into)
    if name == into:
        raise UsageError(f"{name} cannot be squashed into itself", "Name another fix.")
    order = _order_for_squash(series, releases, name, into)
    with transaction(series) as change:
        require_in_step(change, name, into)
        _require_no_hidden_gap(series, change.lock, (name, into))
        _merge_tables(change, series, series.fixes[name], series.fixes[into])
        change.editor.reorder([each for each in order if each != name])
        _link_notes(change, series, series.fixes[name], series.fixes[into])
        restacked = []
        for release in releases:
            if name in release.stack or _is_reordered(release.stack, order):
                layers = _folded(release.layers(order), name, into)
                restacked += release.rewrite(change, layers, _header(release.stack, name, into))
            _pass_on_doubts(change.lock, release.name, name, into)
            change.write(series.patch_path(release.name, name), None)
        for release in releases:
            change.lock.forget_fix(release.name, name)
    existing = [tree for tree in trees if tree.state]
    return EditResult(restacked, follow(existing, change.result(), {name: into}))


def _predecessors(series: Series, releases: list[ReleasePatches]) -> dict[str, dict[str, str]]:
    """By fix, the fixes that must come before it, each with the reason."""
    found: dict[str, dict[str, str]] = {name: {} for name in series.fixes}
    for name, fix in series.fixes.items():
        found[name] |= dict.fromkeys(fix.after, "series.toml lists it under `after`")
        found[name] |= dict.fromkeys(fix.requires, "it requires it")
    for release in releases:
        for name, needed in release.stack.undeclared().items():
            found[name] |= dict.fromkeys(needed, f"it builds on its lines in {release.name}")
    return found


def _is_reordered(stack: Stack, order: list[str]) -> bool:
    """Whether two fixes that change one file have changed places."""
    rank = {name: index for index, name in enumerate(order)}
    return any(names != sorted(names, key=rank.__getitem__) for names in stack.fixes_by_file())


def _order_for_squash(
    series: Series, releases: list[ReleasePatches], name: str, into: str
) -> list[str]:
    """An order with the two side by side, as near to the place of `into` as the others allow."""
    order, predecessors = list(series.fixes), _predecessors(series, releases)
    start, stop = sorted(map(order.index, (name, into)))
    first, *between, last = order[start : stop + 1]
    before, after = {last}, {first}
    for each in reversed(order[start + 1 : stop + 1]):
        if each in before:
            before.update(predecessors[each])
    for each in between:
        if not after.isdisjoint(predecessors[each]):
            after.add(each)
    if caught := [each for each in between if each in before & after]:
        raise UsageError(
            f"{caught[0]} must come after {first} and before {last}, so they cannot be one fix",
            f"Squash it first, with 'gpatch squash {caught[0]} --into {into}'.",
        )
    if into == first:
        ahead = [each for each in between if each in before]
    else:
        ahead = [each for each in between if each not in after]
    behind = [each for each in between if each not in ahead]
    return [*order[:start], *ahead, first, last, *behind, *order[stop + 1 :]]


def _folded(layers: list[Layer], name: str, into: str) -> list[Layer]:
    """The layers, with those of the two fixes, which are neighbours, as one."""
    folded: list[Layer] = []
    for fix, edits in layers:
        fix = into if fix == name else fix
        if folded and folded[-1].fix == fix:
            edits = folded.pop().edits | edits
        folded.append(Layer(fix, edits))
    return folded


def _header(stack: Stack, name: str, into: str) -> dict[str, bytes]:
    """The text above the combined patch, which keeps what was written above and below either."""
    if name not in stack:
        return {}
    own = stack[name].header + stack[name].trailer
    if into not in stack:
        return {into: own}
    return {into: with_paragraph(stack[into].header, own.removeprefix(b"Subject: ").strip())}


def _merge_tables(change: Transaction, series: Series, fix: Fix, into: Fix) -> None:
    """Give `into` all that series.toml says about `fix`, and remove the table of `fix`."""
    editor, pair = change.editor, (fix.name, into.name)
    if fix.has_test and into.has_test and fix.test_command != into.test_command:
        raise UsageError(
            f"the tests of {fix.name} and {into.name} cannot be combined, as one is a command",
            f"Make the test of {into.name} cover both, and remove that of {fix.name}.",
        )
    lists = {
        "test": fix.test,
        "links": fix.links,
        "requires": fix.requires,
        "after": fix.after,
        "recommends": fix.recommends,
    }
    for key, values in lists.items():
        if added := [each for each in values if each not in pair]:
            editor.add_to(into.name, key, added)
    if fix.test_command and not into.test_command:
        editor.set(into.name, "test_command", list(fix.test_command))
    if fix.notes and not into.notes:
        editor.set(into.name, "notes", fix.notes)
    if fix.affects not in into.affects:
        editor.set(into.name, "affects", "; ".join(filter(None, (into.affects, fix.affects))))
    if fix.context > into.context:
        editor.set(into.name, "context", fix.context)
    if not fix.optional and (into.optional or into.optional_in):
        both = [release for release in fix.optional_in if into.is_optional(release)]
        editor.set(into.name, "optional", both or None)
    if into.not_needed_if != fix.not_needed_if:  # it would speak for only a part of the fix
        editor.set(into.name, "not_needed_if", None)
    for release in series.releases:
        is_open = not fix.covers(release) and not into.has_patch_for(release)
        if fix.has_patch_for(release) or (is_open and release in into.not_needed):
            editor.set_not_needed(into.name, release, None)
            editor.set_wanted(into.name, release, fix.has_patch_for(release))
    for other in series.fixes.values():
        links = {"requires": other.requires, "after": other.after, "recommends": other.recommends}
        for key in (key for key, names in links.items() if fix.name in names):
            if other.name not in pair:
                editor.add_to(other.name, key, [into.name])
            editor.remove_from(other.name, key, fix.name)
    editor.add_to_profiles(fix.name, into.name)
    editor.remove_fix(fix.name)


def _link_notes(change: Transaction, series: Series, fix: Fix, into: Fix) -> None:
    """If each has a page, the page of `into` gets a link to the other."""
    if not fix.notes or not into.notes or fix.notes == into.notes:
        return
    page, other = series.root / into.notes, series.root / fix.notes
    if page.is_file() and other.is_file():
        link = f"[{fix.name}]({quote(os.path.relpath(other, page.parent))})"
        text = page.read_bytes()
        newline = b"\r\n" if b"\r\n" in text else b"\n"
        line = f"This fix includes {link}.".encode()
        change.write(page, text.rstrip() + newline * 2 + line + newline)
