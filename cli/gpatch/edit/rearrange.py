"""Moving and squashing fixes, in every release at once."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from urllib.parse import quote

from gpatch.edit.fixes import EditResult, follow
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, UsageError
from gpatch.series import sync
from gpatch.series.editor import RELATIONS, SeriesEditor
from gpatch.series.gaps import MISSING, NEEDS_REVIEW, PARTIAL, UNPORTED, gaps_of
from gpatch.series.lock import Lock
from gpatch.series.model import Fix, Series
from gpatch.series.patches import load_stack, missing_patch, releases_with
from gpatch.series.transaction import Transaction, transaction
from gpatch.worktree.base import BaseTree, to_rearrange_on
from gpatch.worktree.export import export, with_paragraph
from gpatch.worktree.layers import Layer, files_of, is_reordered, layers_of, patched_with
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
        self,
        change: Transaction,
        layers: list[Layer],
        headers: Mapping[str, bytes] | None = None,
        among: Collection[str] = (),
    ) -> list[tuple[str, str]]:
        """Write these layers as the release's patches, and return the ones that changed.

        `among` are the releases in which the same command regroups hunks.
        """
        exported = export(change, self.base, layers, headers)
        written = Stack([each.patch for each in exported])
        paths = {*self.stack.paths, *written.paths}
        old, new = (patched_with(stack, self.base.files) for stack in (self.stack, written))
        if files_of(old, paths) != files_of(new, paths):
            raise Conflict(
                f"this would change the patched files of {self.name}, so nothing was written",
                f"Run 'gpatch refresh --renumber -r {self.name}', and then rerun the command.",
            )
        changed = [each.patch for each in exported if each.outcome != "unchanged"]
        series = change.result()  # not for each patch, since it parses all of series.toml
        for patch in changed:
            sync.record_rewrite(series, change.lock, self.name, patch.name, patch.revision, among)
        return [(self.name, patch.name) for patch in changed]


def open_releases(trees: Sequence[WorkTree], *involved: str) -> list[ReleasePatches]:
    """`trees` has one for each release. No rebase may be in progress in any of them."""
    series = trees[0].series
    series.require_writable()
    for fix in map(series.fix, involved):
        wanted_in = list(filter(fix.has_patch_for, series.releases))
        if wanted_in and not releases_with(series, fix.name, series.releases):
            raise missing_patch(series, wanted_in[0], fix.name)
    releases = [ReleasePatches(tree) for tree in trees]
    for tree in trees:
        tree.require_idle()
    return releases


def require_in_step(change: Transaction, *names: str) -> None:
    """Once a fix's hunks are regrouped, an edit to it can no longer be told from the rest."""
    series = change.result()
    for release in series.releases:
        behind = sync.behind(series, change.lock, release)
        if name := next((each for each in names if each in behind), None):
            source = behind[name][0]
            raise UsageError(
                f"{name} was edited in {source}, and {release} is behind; nothing was written",
                f"First run 'gpatch refresh --propagate -r {source}', or, if {release} does not "
                f"need the edit, 'gpatch rebase --accept {name} --to {release}'.",
            )


def _require_no_hidden_gap(series: Series, lock: Lock, names: Collection[str]) -> None:
    """A release that lacks one of the fixes would seem to have the whole of the combined one."""
    for release in series.releases:
        has_patch = any(series.has_patch_file(release, name) for name in names)
        hidden = (MISSING, UNPORTED) if has_patch else (PARTIAL, NEEDS_REVIEW)
        for gap in gaps_of(series, lock, release):
            if gap.fix in names and gap.kind in hidden:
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
            if is_reordered(release.stack, order):
                restacked += release.rewrite(change, release.layers(order))
    return EditResult(restacked, follow([tree for tree in trees if tree.state], change.result()))


def squash(trees: Sequence[WorkTree], names: Collection[str], into: str) -> EditResult:
    """Make one fix of these and `into`, whose name it has."""
    series, releases = trees[0].series, open_releases(trees, *names, into)
    if into in names:
        raise UsageError(f"{into} cannot be squashed into itself", "Name it only after --into.")
    renamed = {name: into for name in series.fixes if name in names}
    order = _order_for_squash(series, releases, {*renamed, into}, into)
    fixes = [series.fixes[name] for name in renamed]
    with transaction(series) as change:
        require_in_step(change, *renamed, into)
        _require_no_hidden_gap(series, change.lock, {*renamed, into})
        _merge_tables(change.editor, series, fixes, series.fixes[into])
        _replace_fixes(change.editor, series, renamed, into)
        change.editor.reorder([each for each in order if each not in renamed])
        _link_notes(change, series, fixes, series.fixes[into])
        restacked = []
        among = [each.name for each in releases if any(name in each.stack for name in renamed)]
        for release in releases:
            stack = release.stack
            if release.name in among or is_reordered(stack, order):
                layers = _folded(release.layers(order), renamed)
                restacked += release.rewrite(change, layers, _header(stack, renamed, into), among)
        for release, name in product(releases, renamed):
            _pass_on_doubts(change.lock, release.name, name, into)
            change.write(series.patch_path(release.name, name), None)
            change.lock.forget_fix(release.name, name)
    existing = [tree for tree in trees if tree.state]
    return EditResult(restacked, follow(existing, change.result(), renamed))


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


def _order_for_squash(
    series: Series, releases: list[ReleasePatches], group: set[str], into: str
) -> list[str]:
    """An order with the group side by side, as near to the place of `into` as the others allow."""
    order, predecessors = list(series.fixes), _predecessors(series, releases)
    before, after = set(group), set(group)  # with the fixes that must come before it, and after it
    for name in reversed(order):
        if name in before:
            before.update(predecessors[name])
    for name in order:
        if not after.isdisjoint(predecessors[name]):
            after.add(name)
    others = [name for name in order if name not in group]
    if caught := [name for name in others if name in before and name in after]:
        raise UsageError(
            f"{caught[0]} must come after one of these fixes and before another, "
            "so they cannot be one fix",
            f"Squash it first, with 'gpatch squash {caught[0]} --into {into}', or name it too.",
        )
    ahead = before | (set(order[: order.index(into)]) - after)
    return sorted(order, key=lambda name: 1 if name in group else 0 if name in ahead else 2)


def _folded(layers: list[Layer], renamed: Mapping[str, str]) -> list[Layer]:
    """The layers, with those of the squashed fixes, which are neighbours, as one."""
    folded: dict[str, Edits] = {}
    for fix, edits in layers:
        folded.setdefault(renamed.get(fix, fix), {}).update(edits)
    return [Layer(fix, edits) for fix, edits in folded.items()]


def _header(stack: Stack, names: Iterable[str], into: str) -> dict[str, bytes]:
    """The text above the combined patch, which keeps what was written above and below each."""
    texts = [stack[name].header + stack[name].trailer for name in names if name in stack]
    if not texts:
        return {}
    header = stack[into].header if into in stack else texts.pop(0)
    for text in texts:
        header = with_paragraph(header, text.removeprefix(b"Subject: ").strip())
    return {into: header}


def _merge_tables(editor: SeriesEditor, series: Series, fixes: list[Fix], into: Fix) -> None:
    """Give `into` all that series.toml says about the other fixes."""
    every = [into, *fixes]
    tests = {fix.test_command: fix for fix in reversed(every) if fix.has_test}
    if len(tests) > 1:
        one, other, *_ = (fix.name for fix in tests.values())
        raise UsageError(
            f"the tests of {one} and {other} cannot be combined, as one is a command",
            f"Make the test of {other} cover both, and remove that of {one}.",
        )
    names = {fix.name for fix in every}
    for key in ("test", "links", *RELATIONS):
        values = dict.fromkeys(value for fix in fixes for value in getattr(fix, key))
        if added := [value for value in values if value not in names]:
            editor.add_to(into.name, key, added)
    for key, value in _combined_keys(series, every).items():
        editor.set(into.name, key, value)
    for release in series.releases:
        has_patch = any(fix.has_patch_for(release) for fix in fixes)
        is_open = not all(fix.covers(release) for fix in fixes)
        if has_patch or (is_open and release in into.not_needed):
            editor.set_not_needed(into.name, release, None)
            editor.set_wanted(into.name, release, has_patch)


def _combined_keys(series: Series, fixes: list[Fix]) -> dict[str, object]:
    """The keys of the first fix that the others change. None removes one."""
    into, *others = fixes
    keys: dict[str, object] = {}
    affects = into.affects
    for fix in others:
        if fix.test_command and not into.test_command:
            keys["test_command"] = list(fix.test_command)
        if fix.notes and not into.notes:
            keys.setdefault("notes", fix.notes)
        if fix.affects not in affects:
            affects = keys["affects"] = "; ".join(filter(None, (affects, fix.affects)))
        if fix.not_needed_if != into.not_needed_if:  # it would speak for only a part of the fix
            keys["not_needed_if"] = None
    if (context := max(fix.context for fix in fixes)) > into.context:
        keys["context"] = context
    if not all(fix.optional for fix in others):
        optional_in = [x for x in series.releases if all(fix.is_optional(x) for fix in fixes)]
        keys["optional"] = optional_in or None
    return keys


def _replace_fixes(editor: SeriesEditor, series: Series, names: Collection[str], into: str) -> None:
    """Remove the tables of these fixes, and name `into` wherever one of them is named."""
    staying = (fix for fix in series.fixes.values() if fix.name not in names)
    for fix, key in product(staying, RELATIONS):
        for name in (each for each in getattr(fix, key) if each in names):
            if fix.name != into:
                editor.add_to(fix.name, key, [into])
            editor.remove_from(fix.name, key, name)
    for name in names:
        editor.add_to_profiles(name, into)
        editor.remove_fix(name)


def _link_notes(change: Transaction, series: Series, fixes: list[Fix], into: Fix) -> None:
    """The page that the combined fix has gets a link to each of the other pages."""
    pages = {fix.notes: fix.name for fix in reversed([into, *fixes]) if fix.notes}
    own = next((fix.notes for fix in (into, *fixes) if fix.notes), None)
    if not own or not (page := series.root / own).is_file():
        return
    text = page.read_bytes()
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    for notes, name in reversed(pages.items()):
        if notes != own and (other := series.root / notes).is_file():
            link = f"[{name}]({quote(os.path.relpath(other, page.parent))})"
            text = text.rstrip() + newline * 2 + f"This fix includes {link}.".encode() + newline
            change.write(page, text)
