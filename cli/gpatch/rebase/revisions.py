"""Which of a series' releases is the newest, and which upstream revisions lie beyond it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from packaging.version import Version

from gpatch.errors import UnavailableError, UsageError
from gpatch.rebase.commits import short
from gpatch.series.model import Series
from gpatch.upstream.source import version_of
from gpatch.upstream.store import Store


class Candidate(NamedTuple):
    """Revisions that could become a release. Upstreams not in `at` are as in the newest one."""

    label: str
    at: dict[str, str]


def worth_trying(store: Store, upstream: str) -> dict[Version, str]:
    """Oldest first: the final versions, and the pre-releases that are newer than them all."""
    found: dict[Version, str] = {}
    for revision in store.versions(upstream):  # a tag comes before the branch of its version
        if version := version_of(revision):
            found.setdefault(version, revision)
    last = max((version for version in found if not version.is_prerelease), default=Version("0"))
    return {v: name for v, name in found.items() if not v.is_prerelease or v > last}


def newer(series: Series, store: Store, patched: Collection[str]) -> list[Candidate]:
    """The newer revisions of the first upstream, and of additional ones that are `patched`."""
    first, found = series.first_upstream.name, []
    covered: set[Version] = set()
    for upstream in (name for name in series.upstreams if name == first or name in patched):
        releases = series.releases.values()
        known = [version_of(release.revisions[upstream]) for release in releases]
        if upstream == first and not any(known):
            known = [version_of(release.name) for release in releases]
        newest = max(filter(None, known), default=None)
        if not newest and upstream == first:
            raise UsageError(
                f"no release of the series names a version of {upstream}, so none is newer",
                f"Say what to look at, with --at {upstream}=REV.",
            )
        if not newest:
            continue
        for version, revision in worth_trying(store, upstream).items():
            if version > newest and version not in covered:
                found.append(_revision(series, {upstream: revision}))
                if upstream == first:
                    covered.add(version)
    return found


def asked_for(series: Series, revisions: Mapping[str, Sequence[str]]) -> list[Candidate]:
    """Upstreams with several revisions go in step, and one with a single revision stays there."""
    count = max(map(len, revisions.values()))
    if any(len(each) not in (1, count) for each in revisions.values()):
        raise UsageError(
            "the upstreams in --at have different numbers of revisions",
            "Give each the same number, to be paired in order, or just one.",
        )
    rows = ({name: each[n % len(each)] for name, each in revisions.items()} for n in range(count))
    return list({each.label: each for each in (_revision(series, at) for at in rows)}.values())


def matching_revision(store: Store, upstream: str, revision: str) -> str | None:
    """This upstream's revision of the same version, or of the one that it is a build of."""
    if version := version_of(revision):
        with suppress(UnavailableError):
            offered = {version_of(each): each for each in reversed(store.versions(upstream))}
            return offered.get(version) or offered.get(Version(version.base_version))
    return None


def _revision(series: Series, at: dict[str, str]) -> Candidate:
    first = series.first_upstream.name
    parts = (at[n] if n == first else f"{n}={at[n]}" for n in series.upstreams if n in at)
    return Candidate(short(" ".join(parts)), at)
