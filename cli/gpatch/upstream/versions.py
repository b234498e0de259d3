"""Putting revisions in the order of the versions that they name."""

from __future__ import annotations

from collections.abc import Iterable

from packaging.version import Version

from gpatch.target.versions import version_in


def version_of(revision: str) -> Version | None:
    version = version_in(revision)
    return Version(version) if version else None


def in_version_order(revisions: Iterable[str]) -> list[str]:
    """The revisions that name a version, oldest first. Equal versions keep their order."""
    versions = {each: version for each in revisions if (version := version_of(each))}
    return sorted(versions, key=versions.__getitem__)
