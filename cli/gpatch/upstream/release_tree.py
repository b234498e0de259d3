"""A release as one tree: all of the first upstream, and the packages of the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from gpatch.engine.diff.blob import Blob
from gpatch.errors import UsageError
from gpatch.series.lock import Lock, Pin, read_lock
from gpatch.series.model import Release, Series
from gpatch.upstream.snapshot import Snapshot
from gpatch.upstream.store import Store


@dataclass(frozen=True, eq=False)
class ReleaseTree(Mapping[str, Blob]):
    """The unpatched files of a release, by path. Reading one may fetch its upstream.

    Any path can be read, but only those of the `included` upstreams are listed.
    """

    series: Series
    release: Release
    store: Store
    lock: Lock
    _asked: Mapping[str, str]  # revisions that override the release's own, by upstream
    _additional: frozenset[str] = frozenset()
    _bases: Mapping[str, Pin] = field(default_factory=dict)  # used in place of the pins
    _snapshots: dict[tuple[str, str, Pin | None], Snapshot] = field(default_factory=dict)

    def derive(
        self, *, release: Release | None = None, at: Mapping[str, str] | None = None
    ) -> ReleaseTree:
        """A new tree of the same series, for this release or another, with just these overrides."""
        return ReleaseTree(self.series, release or self.release, self.store, self.lock, at or {})

    def including(self, upstreams: Iterable[str] = (), paths: Iterable[str] = ()) -> ReleaseTree:
        """A tree that also lists these upstreams, and those that supply these paths."""
        suppliers = (self.series.upstream_of(path).name for path in paths)
        return replace(self, _additional=self._additional.union(upstreams, suppliers))

    def with_defaults(self, at: Mapping[str, str]) -> ReleaseTree:
        """A tree that has these overrides for the upstreams that were given none."""
        return replace(self, _asked={**at, **self._asked})

    def with_series(self, series: Series) -> ReleaseTree:
        """The tree after a change to series.toml or series.lock."""
        return replace(self, series=series, lock=read_lock(series))

    def on_base(self) -> ReleaseTree | None:
        """The release as it was when its patches were written, if series.lock records that."""
        bases = self.lock.bases.get(self.release.name, {})
        moved = {
            name: base
            for name, base in bases.items()
            if name in self.series.upstreams and not self._is_pinned_to(name, base)
        }
        at = {name: base.commit or base.revision for name, base in moved.items()}
        return replace(self.derive(at=at), _bases=moved) if bases else None

    def _is_pinned_to(self, upstream: str, base: Pin) -> bool:
        pin = self.lock.pin(self.release, upstream)
        return pin is not None and pin.identity == base.identity

    def revision(self, upstream: str) -> str:
        """The revision that was asked for: an override, or the release's own."""
        return self.at.get(upstream) or self.release.revisions[upstream]

    def overrides(self) -> dict[str, str]:
        """Like `at`, with each base that was read in place of a missing branch."""
        return self.at | {
            name: snapshot.pin.revision
            for (name, asked, _), snapshot in self._snapshots.items()
            if snapshot.pin.revision != asked
        }

    @property
    def at(self) -> dict[str, str]:
        own = self.release.revisions
        return {name: rev for name, rev in self._asked.items() if rev != own.get(name, rev)}

    @property
    def included(self) -> list[str]:
        first, *additional = self.series.upstreams
        return [first, *(name for name in additional if name in self._additional)]

    def snapshot(self, upstream: str) -> Snapshot:
        pin = None if upstream in self.at else self.lock.pin(self.release, upstream)
        wanted = upstream, self.revision(upstream), self._bases.get(upstream, pin)
        if wanted not in self._snapshots:
            self._snapshots[wanted] = self._fetch(*wanted)
        return self._snapshots[wanted]

    def _fetch(self, upstream: str, revision: str, pin: Pin | None) -> Snapshot:
        base = self.lock.base(self.release, upstream)
        is_default = not pin and upstream not in self._asked
        if is_default and base and base.commit and base.revision == revision:
            return self.store.get_or_base(upstream, revision, base.commit)
        return self.store.get(upstream, revision, pin)

    def require_own_revisions(self) -> None:
        """Refuse an override of a pin: a pinned release's patches are written against its pins."""
        for upstream, revision in self.at.items():
            if self.lock.pin(self.release, upstream):
                own = self.release.revisions[upstream]
                raise UsageError(
                    f"{self.release.name} is pinned, so its patches are not rewritten at "
                    f"{upstream}={revision}",
                    f"Go back with --at {upstream}={own}, or add a release for that revision.",
                )

    def paths_of(self, upstream: str) -> Iterator[str]:
        paths = self.snapshot(upstream).files()
        return (path for path in paths if self.series.upstream_of(path).name == upstream)

    def __getitem__(self, path: str) -> Blob:
        return self._files_for(path)[path]

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and path in self._files_for(path)

    def __iter__(self) -> Iterator[str]:
        for name in self.included:
            yield from self.paths_of(name)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _files_for(self, path: str) -> Mapping[str, Blob]:
        return self.snapshot(self.series.upstream_of(path).name).files()
