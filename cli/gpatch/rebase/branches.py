"""Merging the edits that two git branches made to the same patch files.

git merges a patch as text, so any two edits conflict on its `index` line. Here the patched files
are merged instead. Edits that do overlap are left to a rebase, which waits in the work tree.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.parser import read_patch
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, InputError, shell_line
from gpatch.merge.disjoint import Overlap, merge
from gpatch.rebase.history import committed_patches
from gpatch.rebase.run import delta_between
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.rebase.state import FromBranch, PatchTexts
from gpatch.series import sync
from gpatch.series.lock import GIT_MERGE, Lock, Partial
from gpatch.series.model import Series
from gpatch.series.toml import conflict_sides
from gpatch.series.transaction import Transaction
from gpatch.target.files import read_limited
from gpatch.worktree.base import split_absent, to_rearrange_on
from gpatch.worktree.export import Exported, export
from gpatch.worktree.layers import Layer, Layered, files_of
from gpatch.worktree.tree import WorkTree, stack_from

_DIFF = re.compile(rb"^(?:diff |--- |Index: )", re.MULTILINE)


class Unmerged(NamedTuple):
    """A patch file that git could not merge."""

    base: bytes  # empty if both branches added it
    ours: bytes
    theirs: bytes
    marked: bytes  # as git left it


class BranchMerge:
    """The merge of one release's patches. `waiting` has the edits of theirs that overlap ours."""

    def __init__(
        self, tree: WorkTree, unmerged: dict[str, Unmerged], locks: list[dict[str, Any]]
    ) -> None:
        """`locks` are the base, our version and theirs of series.lock, if that is unmerged too."""
        series, release = self._series, self._release = tree.series, tree.release
        names = (name for name in series.fixes if series.has_patch_file(release, name))
        texts = {name: read_limited(series.patch_path(release, name)) for name in names}
        stacks = self._stacks = [
            self._stack(texts | {name: each[stage] for name, each in unmerged.items()})
            for stage in range(3)
        ]
        _, self._ours, self._theirs = stacks
        self._locks = locks[1:]
        paths = [path for stack in stacks for path in stack.paths_patched_by(unmerged)]
        self._base = to_rearrange_on(tree.upstream, tree, paths)
        self._unmerged = unmerged
        self._sources = [self._source(stack) for stack in (self._ours, self._theirs, stacks[0])]
        self.waiting: dict[str, tuple[Edits, Edits]] = {}  # by fix: the files before and after

    def export(self, change: Transaction) -> list[Exported]:
        """Write the patches. One that is left waiting is written as ours has it, and is a gap."""
        tree, layers = Layered(self._base.files), []
        present, aside = split_absent(self._series, self._ours, self._base.upstream.included)
        for name in self._ours.names:
            edits = self._merged(name, tree) if name in present else {}
            before = files_of(tree, edits)
            layers.append(Layer(name, {p: blob for p, blob in edits.items() if blob != before[p]}))
            tree = tree.plus(edits)
        headers = {name: self._header(name) for name in self._unmerged}
        stored = {patch.name: patch for patch in self._ours.patches}
        exported = export(change, self._base, layers, headers, aside=aside, stored=stored)
        for at, (patch, _, now_requires) in enumerate(exported):
            if patch.name in self._unmerged:
                exported[at] = Exported(patch, "changed", now_requires)
                self._keep_in_step(change.lock, patch.name, patch.revision)
        for name, (base, theirs) in self.waiting.items():
            files = ", ".join(path for path in base if base[path] != theirs[path])
            partial = change.lock.partial.setdefault(self._release, {})
            partial.setdefault(name, Partial(GIT_MERGE, files))
        return exported

    def _keep_in_step(self, lock: Lock, fix: str, revision: str) -> None:
        """A release that had this fix's edits on both branches gets both from its own merge."""
        release = self._release
        for other in self._series.releases if self._locks else ():
            seen = (
                x.get("synced", {}).get(other, {}).get(fix, {}).get(release) for x in self._locks
            )
            pairs = zip(seen, (self._ours[fix].revision, self._theirs[fix].revision), strict=True)
            if all(had and lock.is_same_revision(release, fix, had, now) for had, now in pairs):
                lock.synced.setdefault(other, {}).setdefault(fix, {})[release] = revision

    def _merged(self, fix: str, tree: Layered) -> Edits:
        if fix not in self._unmerged:
            return self._applied(fix, self._ours[fix].text, tree)
        versions = [self._applied(fix, x[fix].text, tree) if fix in x else {} for x in self._stacks]
        paths = sorted(set(chain(*versions)))
        base, ours, theirs = (files_of(tree.plus(edits), paths) for edits in versions)
        if not self._unmerged[fix].base and ours != theirs:
            self._require_not_ported(fix)
        try:
            return {
                path: merge(base[path], ours[path], theirs[path], keep_both=False) for path in paths
            }
        except Overlap:
            self.waiting[fix] = base, theirs
            return ours

    def _require_not_ported(self, fix: str) -> None:
        """Two ports have no common version, and their sum would have a moved line twice."""
        series, release = self._series, self._release
        if source := series.source_for(fix, release):
            file = shell_line(series.patch_path(release, fix))
            raise Conflict(
                f"both branches ported {fix} to {release}, with different results; "
                "nothing was written",
                f"Run 'git checkout --ours {file}', 'git add {file}' and 'gpatch refresh'.",
                f"Then port it again, with 'gpatch rebase {fix} --from {source} --to {release}'.",
            )

    def _applied(self, fix: str, text: bytes, tree: Tree) -> Edits:
        """One version of a fix, over the merged fixes before it.

        Its context may have lines of its branch's other patches, which the history then gives.
        """
        committed = committed_patches(self._series, self._release, fix, text.__eq__)
        older = (self._source(stack_from(texts.items())) for texts in committed)
        for source in chain(self._sources, older):
            if fix in source.stack and source.stack[fix].text == text:
                with suppress(Conflict, InputError, Overlap):
                    before, edits, _ = source.delta(fix, ())
                    old, now = files_of(before, edits), files_of(tree, edits)
                    return {p: merge(old[p], now[p], edits[p], keep_both=True) for p in edits}
        files = shell_line(*(self._series.patch_path(self._release, n) for n in self._unmerged))
        raise Conflict(
            f"{self._release} has a merge conflict: one branch's {fix} does not apply over the "
            "other's fixes; nothing was written",
            f"Take one side with 'git checkout --ours {files}', and make the other side's edits "
            "again in the work tree.",
        )

    def _header(self, fix: str) -> bytes:
        """The text above the diff, as git or a person has merged it."""
        ours, theirs = (_DIFF.split(side)[0] for side in conflict_sides(self._unmerged[fix].marked))
        if ours != theirs:
            raise Conflict(
                f"{self._series.patch_path(self._release, fix)} has a merge conflict above its "
                "diff; nothing was written",
                "Resolve that one by hand, leave any others as they are, and refresh again.",
            )
        return ours

    def _stack(self, texts: PatchTexts) -> Stack:
        origins = {name: str(self._series.patch_path(self._release, name)) for name in texts}
        return Stack([read_patch(n, text, origins[n]) for n, text in texts.items() if text])

    def _source(self, stack: Stack) -> ReleaseSource:
        present, _ = split_absent(self._series, stack, self._base.upstream.included)
        return ReleaseSource(self._release, self._base.files, present, {})


class BranchSource(FixSource):
    """The other branch's edits of some fixes, as the source of a rebase."""

    label = GIT_MERGE
    amends = True

    def __init__(self, tree: WorkTree, saved: FromBranch) -> None:
        self._tree = tree
        self._commits = saved.commits

    def delta(self, fix: str, absent: Collection[str]) -> FixDelta:
        return delta_between(self._tree, *self._commits[fix])

    def record(
        self, series: Series, lock: Lock, fix: str, release: str, revision: str, merged: str
    ) -> None:
        sync.record_rewrite(series, lock, release, fix, revision)
