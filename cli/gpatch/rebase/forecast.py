"""What a rebase would do to each fix on a revision that is not a release yet. All in memory."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from gpatch.engine.plan import NOT_NEEDED
from gpatch.engine.stack import Stack
from gpatch.errors import UnavailableError, UsageError
from gpatch.proof.verify import Settings, Verification, verify
from gpatch.rebase.replay import FixOutcome, Replay, Watcher, remembered_in
from gpatch.rebase.resume import release_source
from gpatch.rebase.revisions import Candidate, matching_revision
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.series.model import Series
from gpatch.series.patches import releases_with, stack_of
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.render import render


@dataclass
class ForecastCell:
    outcome: FixOutcome | None  # None for a fix that is not needed
    finding: Verification | None = None

    @property
    def method(self) -> str:
        return self.outcome.method if self.outcome else NOT_NEEDED


@dataclass
class ForecastColumn:
    label: str
    at: dict[str, str]
    cells: dict[str, ForecastCell] = field(default_factory=dict)  # by fix
    error: str = ""  # why it lacks cells, or verdicts


class Forecast(FixSource):
    """The fixes to try, each from the newest reachable release that has its patch.

    `newest` is the release that says which fixes are not needed, and how tests are run. With
    `is_only`, no other release is used.
    """

    def __init__(self, newest: ReleaseTree, names: Sequence[str], *, is_only: bool) -> None:
        self.label = newest.release.name
        self.newest = newest
        self.sources: dict[str, ReleaseSource] = {}  # by fix
        self.unavailable: dict[str, UnavailableError] = {}  # by release
        self._opened: dict[str, ReleaseSource] = {}
        series = self._series = newest.series
        self._releases = [self.label] if is_only else [r.name for r in series.oldest_first()][::-1]
        wanted = {series.fix(name).name for name in names} or set(series.fixes)
        for name, fix in reversed(series.fixes.items()):
            if name not in wanted or self.label in fix.not_needed:
                continue
            if source := self._source_of(name):
                self.sources[name] = source
                wanted.update(source.needs(name))
            elif name in names:
                raise UsageError(
                    f"{name} has no patch for {', '.join(self._releases)}",
                    "Give --from a release that has one.",
                )
            else:
                wanted.remove(name)
        self.fixes = [name for name in series.fixes if name in wanted]

    def upstreams(self, series: Series) -> set[str]:
        return {name for source in self.sources.values() for name in source.upstreams(series)}

    def delta(self, fix: str, absent: Collection[str]) -> FixDelta:
        return self.sources[fix].delta(fix, absent)

    def needs(self, fix: str) -> list[str]:
        return self.sources[fix].needs(fix)

    def column(self, revision: Candidate, *, for_tests: bool) -> ForecastColumn:
        """An empty one, with a revision for each upstream that will be read."""
        first, at = self._series.first_upstream.name, dict(revision.at)
        patched = self.upstreams(self._series)
        for name in self._series.upstreams:
            if name not in at and (for_tests or name == first or name in patched):
                same = name != first and matching_revision(self.newest.store, name, at[first])
                at[name] = same or self._own(name)
        return ForecastColumn(revision.label, at)

    def fill(self, column: ForecastColumn, settings: Settings | None, watcher: Watcher) -> None:
        """With `settings`, the fixes that could be rebased are verified too."""
        series, newest = self._series, self.newest
        tree = newest.derive(at=column.at).including(self.upstreams(series))
        tree.snapshot(series.first_upstream.name)  # a mistyped revision must not pass unread
        onto = ReleaseSource(column.label, tree, Stack([]), {})
        replay = Replay(self, onto, remembered_in(series))
        replay.run(list(series.fixes), self.sources, watcher)
        outcomes = {each.fix: each for each in replay.outcomes}
        column.cells = {name: ForecastCell(outcomes.get(name)) for name in self.fixes}
        if not settings:
            return
        settings = with_title(settings, column.label)
        contexts = {name: fix.context for name, fix in series.fixes.items()}
        stack = stack_of(series, list(render(tree, replay.layers, contexts)))
        methods = (NOT_NEEDED, "upstreamed", "dropped")
        unneeded = [name for name, cell in column.cells.items() if cell.method in methods]
        for names, unpatched in ((list(stack.names), False), (unneeded, True)):
            for finding in verify(tree, stack, names, settings, unpatched=unpatched):
                column.cells[finding.fix].finding = finding

    def _own(self, upstream: str) -> str:
        opened = self._opened.get(self.label)
        return (opened and opened.at.get(upstream)) or self.newest.release.revisions[upstream]

    def _source_of(self, fix: str) -> ReleaseSource | None:
        failure = None
        for release in releases_with(self._series, fix, self._releases):
            if release not in self._opened and release not in self.unavailable:
                try:
                    self._opened[release] = release_source(self.newest, release)
                except UnavailableError as error:
                    self.unavailable[release] = error
            if release in self._opened:
                return self._opened[release]
            failure = failure or self.unavailable[release]
        if failure:
            raise failure
        return None


def with_title(settings: Settings, label: str) -> Settings:
    """The settings, with progress that names the revision being tried instead of the release."""
    return replace(
        settings,
        watcher=lambda title, *count: settings.watcher(
            f"{label}:{title.partition(':')[2]}", *count
        ),
    )
