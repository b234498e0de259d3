"""A release as one tree: all of the first upstream, and the packages of the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from gpatch.errors import BadUsage
from gpatch.series.lock import Lock, Pin
from gpatch.series.model import Release, Series
from gpatch.upstream.store import Snapshot, Store
from gpatch.weave.blob import Blob


class ReleaseTree(Mapping[str, Blob]):
    """A further upstream is fetched, and listed, once a path in it is asked for.

    `at` gives revisions that stand in for the release's own, by upstream.
    """

    def __init__(
        self, series: Series, release: Release, store: Store, lock: Lock, at: Mapping[str, str]
    ) -> None:
        self.series = series
        self.release = release
        self.store = store
        self.lock = lock
        self._asked = dict(at)
        self._snapshots: dict[tuple[str, str, Pin | None], Snapshot] = {}
        self._included = {series.first_upstream.name}

    @property
    def at(self) -> dict[str, str]:
        own = self.release.revisions
        return {name: rev for name, rev in self._asked.items() if rev != own.get(name, rev)}

    def fall_back_on(self, at: Mapping[str, str]) -> None:
        """Use these stand-ins for the upstreams that were given none."""
        self._asked = {**at, **self._asked}

    @property
    def included(self) -> list[str]:
        return [name for name in self.series.upstreams if name in self._included]

    def include(self, upstreams: Iterable[str] = (), paths: Iterable[str] = ()) -> None:
        self._included.update(upstreams, (self.series.upstream_of(path).name for path in paths))

    def snapshot(self, upstream: str) -> Snapshot:
        stand_in = self.at.get(upstream)
        pin = None if stand_in else self.lock.pin(self.release, upstream)
        wanted = upstream, stand_in or self.release.revisions[upstream], pin
        if wanted not in self._snapshots:
            self._snapshots[wanted] = self.store.get(*wanted)
        return self._snapshots[wanted]

    def require_own_revisions(self) -> None:
        """Patches of a pinned release are written against its pins and nothing else."""
        for upstream, revision in self.at.items():
            if self.lock.pin(self.release, upstream):
                own = self.release.revisions[upstream]
                raise BadUsage(
                    f"{self.release.name} is pinned, so its patches are not rewritten at "
                    f"{upstream}={revision}",
                    f"Go back with --at {upstream}={own}, or add a release for that revision.",
                )

    def __getitem__(self, path: str) -> Blob:
        return self._files_for(path)[path]

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and path in self._files_for(path)

    def __iter__(self) -> Iterator[str]:
        for name in self.included:
            paths = self.snapshot(name).files()
            yield from (path for path in paths if self.series.upstream_of(path).name == name)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _files_for(self, path: str) -> Mapping[str, Blob]:
        name = self.series.upstream_of(path).name
        self._included.add(name)
        return self.snapshot(name).files()
