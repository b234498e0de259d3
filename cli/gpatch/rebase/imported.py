"""Patches that were made for another revision, as the source of a rebase."""

from __future__ import annotations

from collections.abc import Mapping

from gpatch.engine.diff.prose import as_message
from gpatch.engine.diff.writer import write_changes
from gpatch.exchange.importer import ImportedFix, add_to_release
from gpatch.exchange.message import read_message
from gpatch.rebase.sources import ReleaseSource
from gpatch.rebase.state import FromImport
from gpatch.series.lock import Lock
from gpatch.series.model import Series
from gpatch.series.transaction import Transaction
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.layers import Layer
from gpatch.worktree.render import render
from gpatch.worktree.tree import stack_from


class ImportSource(ReleaseSource):
    """Imported patches over the revision that they were made for. Their fixes may be new."""

    file_names: Mapping[str, str] = {}  # by fix

    def record(
        self, series: Series, lock: Lock, fix: str, release: str, revision: str, merged: str
    ) -> None:
        """These are not a release's patches, even if they were made for one."""

    def unreviewed(self, lock: Lock, fix: str) -> tuple[str, ...]:
        return ()

    def add_release(self, change: Transaction, series: Series, fix: str, release: str) -> None:
        message, file_name = read_message(self.header(fix)), self.file_names.get(fix, "")
        add_to_release(change, series, fix, release, message, file_name)

    def mark_not_needed(
        self, change: Transaction, series: Series, fix: str, release: str, reason: str
    ) -> None:
        """A new patch that the release has already does not become a fix."""
        if fix in series.fixes:
            super().mark_not_needed(change, series, fix, release, reason)


def base_tree(onto: ReleaseTree, base: str) -> ReleaseTree:
    """The unpatched tree of a release, or else of a revision of the first upstream."""
    series = onto.series
    if base in series.releases:
        return onto.derive(release=series.releases[base])
    return onto.derive(at={series.first_upstream.name: base})


def record(label: str, base: ReleaseTree, fixes: list[ImportedFix]) -> FromImport:
    layers = [Layer(each.name, each.edits) for each in fixes]
    patches = render(base, layers, {each.name: 3 for each in fixes})
    texts = {
        each.name: as_message(each.header) + write_changes(patch.changes)
        for each, patch in zip(fixes, patches, strict=True)
    }
    patched = base.including(paths=[path for each in fixes for path in each.edits]).included
    pins = {name: base.snapshot(name).pin for name in patched}
    at = {name: pin.commit or pin.revision for name, pin in pins.items()}
    return FromImport(label, at, texts, {each.name: each.file_name for each in fixes})


def reopen(onto: ReleaseTree, saved: FromImport) -> ImportSource:
    stack = stack_from(saved.patches.items())
    base = onto.derive(at=saved.at).including(paths=stack.paths)
    identities = {name: base.snapshot(name).pin.identity for name in base.included}
    source = ImportSource(saved.label, base, stack, identities)
    source.file_names = saved.file_names
    return source
