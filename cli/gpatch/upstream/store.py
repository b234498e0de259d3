"""A series' upstreams, from the cache where possible and from their sources where not."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from hashlib import sha256
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from gpatch.errors import InputError, UnavailableError, UsageError
from gpatch.series.files import write_atomically
from gpatch.series.lock import Pin
from gpatch.series.model import Series, Upstream, project_of
from gpatch.upstream import cache
from gpatch.upstream.archive_source import ArchiveSource
from gpatch.upstream.git_source import COMMIT_ID, GitSource
from gpatch.upstream.locations import absolute, user_source, without_credentials
from gpatch.upstream.pypi_source import PypiSource
from gpatch.upstream.snapshot import (
    DOWNLOADED_FILE,
    ArchiveSnapshot,
    GitSnapshot,
    Progress,
    Snapshot,
    original,
)
from gpatch.upstream.source import Source, SourceUnavailable


class Store:
    """Supplies snapshots of a series' upstreams.

    `sources` are those of the command line. `progress` is entered around anything slow, and
    `notify` gets the notes that the user should see. `places` gives a project's indexes.
    """

    def __init__(
        self,
        series: Series,
        *,
        sources: Mapping[str, str] = {},
        offline: bool = False,
        progress: Progress = nullcontext,
        notify: Callable[[str], None] = lambda _: None,
        places: Callable[[], Sequence[object]] = lambda: [None],
    ) -> None:
        self._series = series
        self._sources = {
            series.upstream(name).name: absolute(location, Path())
            for name, location in sources.items()
        }
        self.offline = offline
        self.progress = progress
        self.notify = notify
        self._places = places
        # A branch resolves to one commit for as long as a command runs.
        self._snapshots: dict[tuple[str, Pin], Snapshot] = {}

    def configured_source(self, name: str) -> str | None:
        """The source that a flag, a variable or config.toml gives for an upstream."""
        return self._sources.get(name) or user_source(name)

    def with_repository(self, name: str, location: str) -> Store:
        """A store in which this upstream, of whatever kind, is the git repository at `location`."""
        upstreams = self._series.upstreams | {name: Upstream(name, "git", location)}
        series, sources = self._series._replace(upstreams=upstreams), {name: location}
        return Store(series, sources=sources, offline=self.offline, progress=self.progress)

    def get(
        self, upstream: str, revision: str, pin: Pin | None = None, *, update: bool = False
    ) -> Snapshot:
        """A snapshot of a revision, at `pin` if that is for it. `update` asks the source again."""
        source = self._source(upstream)
        wanted = _wanted(source, revision, None if update else pin)
        if update or (upstream, wanted) not in self._snapshots:

            def is_cached(pin: Pin) -> bool:
                return original(source.upstream, pin).is_valid() or (
                    isinstance(source, GitSource) and source.take_from_history(pin)
                )

            found = self._obtain(source, wanted, is_cached, source.fetch, update=update)
            kind = GitSnapshot if isinstance(source, GitSource) else ArchiveSnapshot
            self._snapshots[upstream, wanted] = kind(source.upstream, found, self.progress)
        return self._snapshots[upstream, wanted]

    def get_or_base(self, upstream: str, revision: str, base: str) -> Snapshot:
        """A git revision, or the commit `base` if the source cannot supply that revision."""
        key = f"{upstream} or {base}", Pin(revision)
        if key not in self._snapshots:
            try:
                self._snapshots[key] = self.get(upstream, revision)
            except UnavailableError as error:
                try:
                    self._snapshots[key] = self.get(upstream, base)
                except UnavailableError:
                    raise error from None
                why = "cannot be fetched" if isinstance(error, SourceUnavailable) else "is missing"
                self.notify(
                    f"{upstream} {revision} {why}, so gpatch uses {base[:12]}, the commit that "
                    "the patches were written on"
                )
        return self._snapshots[key]

    def versions(self, upstream: str) -> list[str]:
        """The revisions that name a version, oldest first, pre-releases among them."""
        source = self._source(upstream)
        known = self._revision_cache(source.upstream)
        try:
            self._require_online(source, "the list of its versions")
            with self.progress(f"Listing versions of {upstream}"), known.locked() as scratch:
                versions = source.versions(scratch)
                known.record_versions(versions)
                return versions
        except SourceUnavailable:
            if (remembered := known.versions()) is None:
                raise
            return remembered

    def hashes(self, upstream: str, revision: str) -> dict[str, str]:
        """The sha256 of each wheel and sdist of a version of a PyPI upstream, by file name."""
        source = self._source(upstream)
        assert isinstance(source, PypiSource)
        source.check_revision(revision)
        self._require_online(source, f"the list of the files of '{revision}'")
        doing = f"Listing the files of {upstream} {revision}"
        with self.progress(doing), self._revision_cache(source.upstream).locked() as scratch:
            return source.hashes(revision, scratch)

    def file(self, upstream: str, pin: Pin) -> Path:
        """The download that a pin names, checked against its hash. It has no file extension."""
        source = self._source(upstream)
        entry = original(source.upstream, _wanted(source, pin.revision, pin))
        if not entry.is_valid():
            self._require_online(source, pin.file or f"revision '{pin.revision}'")
            doing = f"Fetching {pin.file or upstream}"
            with self.progress(doing), self._revision_cache(source.upstream).locked() as scratch:
                source.fetch(pin, scratch)
        return entry.content / DOWNLOADED_FILE

    def history(self, upstream: str, *revisions: str) -> tuple[Path, list[str]]:
        """A bare repository with these revisions and all their ancestors, and their commit ids."""
        source = self._source(upstream)
        if not isinstance(source, GitSource):
            raise UsageError(
                f"{upstream} has no commits, since it is not a git upstream",
                f"Name its repository with `git` under [upstream.{upstream}] in series.toml.",
            )

        def is_cached(pin: Pin) -> bool:
            return source.has_history(pin) and (self.offline or not source.history_is_shallow())

        pins = [
            self._obtain(source, _wanted(source, revision, None), is_cached, source.fetch_history)
            for revision in revisions
        ]
        return source.history.content, [pin.identity for pin in pins]

    def _obtain(
        self,
        source: Source,
        wanted: Pin,
        is_cached: Callable[[Pin], bool],
        fetch: Callable[[Pin, Path], Pin],
        *,
        update: bool = False,
    ) -> Pin:
        known = self._revision_cache(source.upstream)

        def remembered(location: str | None) -> Pin | None:
            pin = None if update else known.pin(wanted.revision, location)
            return pin if pin and _is_complete(source.upstream, pin) else None

        def resolved_locally() -> Pin | None:
            if wanted.identity:
                return wanted if is_cached(wanted) else None
            if not source.location and project_of(self._series.root):
                return None  # each project has its own indexes, which may have other files
            pin = remembered(source.location)
            return pin if pin and not source.can_move(pin) and is_cached(pin) else None

        if pin := resolved_locally():
            return pin
        try:
            self._require_online(source, f"revision '{wanted.revision}'")
            doing = f"Fetching {source.upstream.name} {wanted.revision}"
            with self.progress(doing), known.locked() as scratch:
                # Another process may have fetched it while this one waited.
                pin = resolved_locally() or fetch(wanted, scratch)
                if not wanted.identity or not known.pin(wanted.revision):
                    known.record_pin(pin, source.location)
                return pin
        except SourceUnavailable:
            if not wanted.identity and (pin := remembered(None)) and is_cached(pin):
                return pin
            raise

    def _require_online(self, source: Source, what: str) -> None:
        if self.offline:
            raise source.unavailable(f"--offline is set, and the cache cannot supply {what}")

    def _source(self, name: str) -> Source:
        upstream = self._series.upstream(name)
        location = self.configured_source(name)
        if upstream.kind == "pypi":
            return PypiSource(upstream, location or "", self._places)
        location = location or absolute(upstream.location, self._series.root)
        if upstream.kind == "git":
            return GitSource(upstream, location, self._project_key(upstream))
        return ArchiveSource(upstream, location)

    def _revision_cache(self, upstream: Upstream) -> RevisionCache:
        return RevisionCache(self._project_key(upstream), upstream.name)

    def _project_key(self, upstream: Upstream) -> str:
        """A key for a project, from where series.toml says it is, whichever source supplies it."""
        if upstream.kind == "pypi":
            kind = "sdist" if upstream.sdist else "pypi"
            return short_hash(f"{kind} {canonicalize_name(upstream.location)}")
        home = without_credentials(absolute(upstream.location, self._series.root))
        return short_hash(f"{upstream.kind} {home}")


def _wanted(source: Source, revision: str, pin: Pin | None) -> Pin:
    """All that is known of a revision before anything is asked."""
    source.check_revision(revision)
    is_git = source.upstream.kind == "git"
    # A pin of another kind is from before the upstream changed its kind.
    if pin and pin.revision == revision and (pin.commit if is_git else pin.sha256):
        if not _is_complete(source.upstream, pin):
            raise InputError(
                f"series.lock has a malformed pin for {source.upstream.name} {revision}",
                "Run 'gpatch lock --update'.",
            )
        return pin
    return Pin(revision, commit=revision if is_git and COMMIT_ID.fullmatch(revision) else None)


def _is_complete(upstream: Upstream, pin: Pin) -> bool:
    digits = 40 if upstream.kind == "git" else 64
    return bool(re.fullmatch(f"[0-9a-f]{{{digits}}}", str(pin.identity)))


def short_hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


class RevisionCache:
    """What a project's revisions last resolved to, and the list of its versions.

    Sources are recorded as hashes, since a URL may hold a password.
    """

    def __init__(self, project_key: str, name: str) -> None:
        self._directory = cache.item_directory("revisions", project_key)
        self._name = name

    def locked(self) -> AbstractContextManager[Path]:
        """Keep other processes from asking the source. Yields a scratch directory."""
        return cache.writing(self._directory, self._name)

    def pin(self, revision: str, source: str | None = None) -> Pin | None:
        """What the revision resolved to. With `source`, only if it was resolved there."""
        match self._read(f"revision {revision}"):
            case [str(source_id), [name, commit, file, digest]]:
                if source is None or source_id == short_hash(source):
                    return Pin(name, commit=commit, file=file, sha256=digest)
        return None

    def versions(self) -> list[str] | None:
        versions = self._read("versions")
        return versions if isinstance(versions, list) else None

    def record_pin(self, pin: Pin, source: str) -> None:
        fields = [pin.revision, pin.commit, pin.file, pin.sha256]
        self._write(f"revision {pin.revision}", [short_hash(source), fields])

    def record_versions(self, versions: list[str]) -> None:
        self._write("versions", versions)

    def _read(self, key: str) -> Any:
        try:
            return json.loads((self._directory / short_hash(key)).read_bytes())
        except (OSError, ValueError):
            return None

    def _write(self, key: str, value: object) -> None:
        if self._read(key) != value:
            write_atomically(self._directory / short_hash(key), json.dumps(value).encode())
