"""The edits that were made to fixes in one release, as the source of a rebase onto another."""

from __future__ import annotations

from collections.abc import Collection
from itertools import chain

from gpatch.engine.diff.parser import read_patch
from gpatch.engine.stack import Stack
from gpatch.errors import InputError
from gpatch.rebase.history import committed_patches
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.rebase.state import PatchTexts
from gpatch.series import sync
from gpatch.series.lock import Lock
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.worktree.layers import Layered, files_of, layers_of
from gpatch.worktree.origins import earlier_builds


class EditSource(FixSource):
    """The difference between each fix's earlier patch and the one that its release has now.

    `earlier` gives, for each edited fix, the release's patches from before that edit.
    """

    amends = True

    def __init__(self, release: ReleaseSource, earlier: dict[str, PatchTexts]) -> None:
        self.label = release.label
        self._release = release
        self._earlier = earlier

    def delta(self, fix: str, absent: Collection[str]) -> FixDelta:
        texts = self._earlier[fix].items()
        old = Stack([read_patch(name, text) for name, text in texts])
        new = self._release.stack
        names = {*old.closure([fix], declared=False), *new.closure([fix], declared=False)}
        before, after = (self._tree_with(stack, names) for stack in (old, new))
        paths = sorted({*old[fix].paths, *new[fix].paths})
        was, now = files_of(before, paths), files_of(after, paths)
        return FixDelta(before, {path: now[path] for path in paths if now[path] != was[path]})

    def needs(self, fix: str) -> list[str]:
        return self._release.needs(fix)

    def header(self, fix: str) -> bytes:
        return self._release.header(fix)

    def revision(self, fix: str) -> str:
        return self._release.revision(fix)

    def revisions_of(self, fix: str) -> dict[str, str]:
        return self._release.revisions_of(fix)

    def upstreams(self, series: Series) -> set[str]:
        return self._release.upstreams(series)

    def record(
        self, series: Series, lock: Lock, fix: str, release: str, revision: str, merged: str
    ) -> None:
        sync.record_rewrite(series, lock, release, fix, revision)
        sync.mark_up_to_date(series, lock, release, fix, self.label, merged)

    def _tree_with(self, stack: Stack, names: Collection[str]) -> Layered:
        tree = Layered(self._release.base)
        for layer in layers_of(stack, tree.base, stack.closure(names, declared=False)):
            tree = tree.plus(layer.edits)
        return tree


def patch_texts(series: Series, release: str) -> PatchTexts:
    patches = load_stack(series, release).patches
    return {patch.name: patch.text for patch in patches}


def find_earlier(
    series: Series, lock: Lock, release: str, fix: str, revision: str, recent: PatchTexts
) -> PatchTexts | None:
    """A release's patches from when a fix had this revision.

    They are `recent`, or those of an earlier build of its work tree, or those of a git commit.
    """

    def is_wanted(text: bytes) -> bool:
        try:
            return lock.is_same_revision(release, fix, revision, read_patch("", text).revision)
        except InputError:
            return False

    builds = earlier_builds(series.work_root / release)
    for texts in chain([recent], map(dict, builds)):
        # The fix may have been renamed since.
        for old in [fix] if fix in texts else texts.keys() - series.fixes.keys():
            if is_wanted(texts[old]):
                return {fix if name == old else name: text for name, text in texts.items()}
    return next(committed_patches(series, release, fix, is_wanted), None)
