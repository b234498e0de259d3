"""The edits that were made to fixes in one release, as the source of a rebase onto another."""

from __future__ import annotations

from collections.abc import Collection
from itertools import chain

from gpatch.engine.diff.parser import read_patch
from gpatch.errors import InputError
from gpatch.rebase.history import committed_patches
from gpatch.rebase.sources import FixDelta, ReleaseSource
from gpatch.rebase.state import PatchTexts
from gpatch.series import sync
from gpatch.series.lock import Lock
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.worktree.layers import files_of, patched_with
from gpatch.worktree.origins import earlier_builds
from gpatch.worktree.tree import stack_from


class EditSource(ReleaseSource):
    """The difference between each fix's earlier patch and the one that its release has now.

    `earlier` gives, for each edited fix, the release's patches from before that edit.
    """

    amends = True

    def __init__(self, release: ReleaseSource, earlier: dict[str, PatchTexts]) -> None:
        super().__init__(release.label, release.base, release.stack, release.revisions)
        self._earlier = earlier

    def delta(self, fix: str, absent: Collection[str]) -> FixDelta:
        old, new = stack_from(self._earlier[fix].items()), self.stack
        names = {*old.closure([fix], declared=False), *new.closure([fix], declared=False)}
        before, after = (
            patched_with(x, self.base, x.closure(names, declared=False)) for x in (old, new)
        )
        paths = sorted({*old[fix].paths, *new[fix].paths})
        was, now = files_of(before, paths), files_of(after, paths)
        return FixDelta(before, {path: now[path] for path in paths if now[path] != was[path]})

    def record(
        self, series: Series, lock: Lock, fix: str, release: str, revision: str, merged: str
    ) -> None:
        sync.record_rewrite(series, lock, release, fix, revision)
        sync.mark_up_to_date(series, lock, release, fix, self.label, merged)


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
