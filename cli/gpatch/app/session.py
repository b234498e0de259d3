"""What the shared options said, and the things that they name, each loaded on first use."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpatch.engine.selection import Request
from gpatch.errors import InputError, UsageError
from gpatch.series.find import find_series, is_found_unnamed
from gpatch.series.lock import Lock, read_lock
from gpatch.series.model import Release, Series, project_of
from gpatch.series.patches import catalog_of
from gpatch.ui.hints import keep_in_hints
from gpatch.ui.terminal import err, note, warn

# These load git and the network code, which `check` and `status` must not wait for.
if TYPE_CHECKING:
    from gpatch.upstream.release_tree import ReleaseTree
    from gpatch.upstream.store import Store
    from gpatch.worktree.tree import WorkTree


class Session:
    """One run of gpatch: its flags, its series, and what it has fetched."""

    series_flag: str | None = None
    release_flag: str | None = None
    source_flags: tuple[str, ...] = ()
    at_flags: tuple[str, ...] = ()
    target_flags: tuple[str, ...] = ()
    fix_names: tuple[str, ...] = ()
    profile_flags: tuple[str, ...] = ()
    with_flags: tuple[str, ...] = ()
    without_flags: tuple[str, ...] = ()
    python: str | None = None
    overlay: str | None = None
    installed = False
    offline = False
    as_json = False
    _has_told_of_markers = False

    @cached_property
    def series(self) -> Series:
        keep_in_hints(self.series_flag, self.source_flags)
        series = find_series(self.series_flag)
        flag = self.series_flag if self.series_flag and not is_found_unnamed(series) else None
        project = project_of(series.root)
        is_outside = project is not None and not Path.cwd().is_relative_to(project)
        keep_in_hints(flag, self.source_flags, os.path.relpath(str(project)) if is_outside else "")
        return series

    @cached_property
    def lock(self) -> Lock:
        lock = read_lock(self.series)
        if lock.had_conflict and not self._has_told_of_markers:
            self._has_told_of_markers = True
            note("series.lock has conflict markers, which 'gpatch refresh' resolves")
        for warning in lock.warnings:
            warn(warning)
        return lock

    @cached_property
    def lock_if_readable(self) -> Lock:
        """For a command that needs no pin, and so can go on with a warning."""
        try:
            return self.lock
        except InputError as error:
            warn(" ".join((f"{error.cause}.", *error.hints)))
            return Lock()

    @cached_property
    def store(self) -> Store:
        from gpatch.dependency.indexes import InstallerSettings
        from gpatch.upstream.store import Store

        sources = self.by_upstream("--source", "LOCATION", self.source_flags)
        settings = InstallerSettings(self.series.root)
        return Store(
            self.series,
            sources=sources,
            offline=self.offline,
            progress=progress,
            notify=note,
            places=lambda: settings.places() if project_of(self.series.root) else [None],
        )

    @property
    def at(self) -> dict[str, str]:
        return self.by_upstream("--at", "REV", self.at_flags)

    @property
    def has_target(self) -> bool:
        """Whether the command is about a directory or installed packages, and not a work tree."""
        return bool(self.target_flags or self.installed or self.overlay)

    @property
    def request(self) -> Request:
        return Request(self.fix_names, self.profile_flags, self.with_flags, self.without_flags)

    def named_fixes(self) -> list[str] | None:
        """The fixes that FIX and --profile name, in order. None if neither is given."""
        return catalog_of(self.series, next(iter(self.series.releases))).named(self.request)

    def for_series(self, path: str | None, release: str | None = None) -> Session:
        """A new session with the same flags, for this series and release, with nothing loaded."""
        session = copy(self)
        session.series_flag, session.release_flag = path, release
        session.reload()
        vars(session).pop("store", None)
        return session

    def without_source(self, upstream: str) -> Session:
        """A new session that lacks this upstream's --source."""
        session = self.for_series(self.series_flag, self.release_flag)
        session.source_flags = tuple(
            x for x in self.source_flags if x.partition("=")[0] != upstream
        )
        return session

    def reload(self) -> None:
        """Forget the series and its lock, after a change to them."""
        for name in ("series", "lock", "lock_if_readable"):
            vars(self).pop(name, None)

    def chosen_release(self) -> Release | None:
        """The release that -r names, or that of the current work tree, or the only one."""
        series = self.series
        if self.release_flag:
            return series.release(self.release_flag)
        here = Path.cwd()
        for release in series.releases.values():
            if here.is_relative_to((series.work_root / release.name).resolve()):
                return release
        return next(iter(series.releases.values())) if len(series.releases) == 1 else None

    def release(self) -> Release:
        if release := self.chosen_release():
            return release
        raise UsageError("the series has several releases", self.choose_a_release())

    def releases(self) -> list[Release]:
        """The chosen release, or else every release. --at is for one release only."""
        if self.at_flags or self.chosen_release():
            return [self.release()]
        return list(self.series.releases.values())

    def choose_a_release(self) -> str:
        return f"Choose one with -r: {', '.join(self.series.releases)}."

    def upstream(self, release: Release) -> ReleaseTree:
        from gpatch.upstream.release_tree import ReleaseTree

        return ReleaseTree(self.series, release, self.store, self.lock, self.at)

    def work_tree(self, release: Release) -> WorkTree:
        from gpatch.worktree.tree import WorkTree

        return WorkTree(self.upstream(release))

    def every_tree(self) -> list[WorkTree]:
        """A WorkTree for each release. --at overrides only where the release has no pin."""
        from gpatch.worktree.tree import WorkTree

        trees = []
        for release in self.series.releases.values():
            at = {name: rev for name, rev in self.at.items() if not self.lock.pin(release, name)}
            trees.append(WorkTree(self.upstream(release).derive(at=at)))
        return trees

    def by_upstream(self, flag: str, what: str, values: tuple[str, ...]) -> dict[str, str]:
        pairs = {}
        for value in values:
            name, _, rest = value.partition("=")
            if not rest:
                raise UsageError(
                    f"{flag} takes NAME={what}, not '{value}'",
                    f"Write {flag} {self.series.first_upstream.name}={what}.",
                )
            pairs[self.series.upstream(name).name] = rest
        return pairs


def progress(doing: str) -> AbstractContextManager[object]:
    """A spinner on a terminal, and one line elsewhere."""
    if not sys.stderr.isatty():
        err(doing)
        return nullcontext()
    from rich.console import Console  # slow to import, and only a terminal needs it
    from rich.text import Text

    return Console(stderr=True).status(Text(doing))
