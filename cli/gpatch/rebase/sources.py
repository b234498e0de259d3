"""Where the fixes that are being rebased come from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import Patch
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict
from gpatch.series import sync
from gpatch.series.lock import Lock
from gpatch.series.model import Series
from gpatch.series.transaction import Transaction
from gpatch.worktree.layers import Layered, layers_of


class FixDelta(NamedTuple):
    """A fix as a change to a tree, and as a patch if it has one."""

    before: Tree
    edits: Edits
    patch: Patch | None = None


class FixSource(ABC):
    """A supply of fixes for a rebase: another release, upstream commits, or imported patches."""

    label: str  # names it in conflict markers and reports
    amends = False  # whether its deltas are edits of the patches that the release has
    is_dependent = True  # whether a fix is of no use without those that it needs

    @abstractmethod
    def delta(self, fix: str, absent: Collection[str]) -> FixDelta:
        """`absent` are the fixes that the new release goes without."""

    def needs(self, fix: str) -> list[str]:
        """The fixes that this one must be rebased after."""
        return []

    def header(self, fix: str) -> bytes:
        """For the top of its new patch file."""
        return b""

    def revisions_of(self, fix: str) -> dict[str, str]:
        """By upstream: what the fix was written against, where that is known."""
        return {}

    def upstreams(self, series: Series) -> set[str]:
        """Those that its fixes may change, in which a merge looks for moved files and names."""
        return set()

    def revision(self, fix: str) -> str:
        """That of the source's own patch, which may be edited while a conflict waits."""
        return ""

    def add_release(self, change: Transaction, series: Series, fix: str, release: str) -> None:
        """Make series.toml say that the fix is for this release. `series` is from before that."""
        listed = series.fixes[fix]
        if listed.releases is not None and release not in listed.releases:
            change.editor.set_wanted(fix, release)
        if release in listed.not_needed:
            change.editor.set_not_needed(fix, release, None)

    def record(
        self, series: Series, lock: Lock, fix: str, release: str, revision: str, merged: str
    ) -> None:
        """Note in series.lock that the fix gets this revision, from the source's `merged`."""
        return

    def unreviewed(self, lock: Lock, fix: str) -> tuple[str, ...]:
        """The guesses in the source's own patch that still need review."""
        return ()

    def mark_not_needed(
        self, change: Transaction, series: Series, fix: str, release: str, reason: str
    ) -> None:
        """Record that the release does not need the fix."""
        self.add_release(change, series, fix, release)
        change.editor.set_not_needed(fix, release, reason)
        change.write(series.patch_path(release, fix), None)


class ReleaseSource(FixSource):
    """A release's patches, over its upstream or over the overrides in `at`."""

    def __init__(
        self,
        label: str,
        base: Tree,
        stack: Stack,
        revisions: dict[str, str],
        at: Mapping[str, str] = {},
    ) -> None:
        self.label = label
        self.at = dict(at)
        self.revisions = revisions
        self.base = base
        self.stack = stack
        self._deltas: dict[frozenset[str], dict[str, FixDelta]] = {}
        self._whole: dict[str, FixDelta] = {}  # with no fix left out, which is the usual case

    def delta(self, fix: str, absent: Collection[str]) -> FixDelta:
        """Without the absent fixes' lines, which would only be noise in the merge."""
        stack, paths = self.stack, set(self.stack[fix].paths)
        others = (name for name in absent if name in stack and name != fix)
        nearby = [name for name in others if paths.intersection(stack[name].paths)]
        try:
            return self._without(nearby, fix)[fix]
        except Conflict:
            # Some other fix does not apply to this upstream, and this one may not need it.
            return self._without(stack.names, fix)[fix]

    def needs(self, fix: str) -> list[str]:
        return [name for name in self.stack.closure([fix]) if name != fix]

    def header(self, fix: str) -> bytes:
        return self.stack[fix].header

    def revision(self, fix: str) -> str:
        return self.stack[fix].revision

    def revisions_of(self, fix: str) -> dict[str, str]:
        return self.revisions

    def upstreams(self, series: Series) -> set[str]:
        return {series.upstream_of(path).name for path in self.stack.paths}

    def record(
        self, series: Series, lock: Lock, fix: str, release: str, revision: str, merged: str
    ) -> None:
        if self.label in series.releases:
            sync.record_rebase(series, lock, self.label, release, fix, revision, merged)

    def unreviewed(self, lock: Lock, fix: str) -> tuple[str, ...]:
        review = lock.reviews.get(self.label, {}).get(fix)
        return review.guesses if review else ()

    def _without(self, left_out: list[str], fix: str) -> dict[str, FixDelta]:
        stack = self.stack
        if not left_out and self._whole:
            return self._whole
        wanted = set(stack.names) - set(stack.dependents(left_out, declared=False))
        names = stack.closure([*wanted, fix], declared=False)
        if frozenset(names) not in self._deltas:
            deltas, before = {}, Layered(self.base)
            for name, edits in layers_of(stack, self.base, names):
                deltas[name] = FixDelta(before, edits, stack[name])
                before = before.plus(edits)
            self._deltas[frozenset(names)] = deltas
        if not left_out:
            self._whole = self._deltas[frozenset(names)]
        return self._deltas[frozenset(names)]
