"""The versions that revisions name."""

from __future__ import annotations

import re
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

_RELEASE = re.compile(r"(?:(?:releases?|rel|stable|version)[/_-])?v?(\d.*?)(?:\.x)?", re.I)
_WITH_PROJECT = re.compile(r"[a-z][\w-]*-v?(\d+\..*)", re.I)
_COMMIT = re.compile(r"(?!\d{8}$)[0-9a-f]{7,40}")  # eight digits are more likely a date


def version_of(revision: str) -> Version | None:
    """The version in a name such as `v1.2`, `releases/v1.2`, `rel_1_2` or `project-1.2`."""
    found = _RELEASE.fullmatch(revision) or _WITH_PROJECT.fullmatch(revision)
    if not found or _COMMIT.fullmatch(revision):
        return None
    try:
        return Version(re.sub(r"(?<=\d)_(?=\d)", ".", found[1]))
    except InvalidVersion:
        return None


def is_release_branch(branch: str) -> bool:
    """Whether a branch is named for a release, unlike `bump-1.2` or `123`."""
    return bool(_RELEASE.fullmatch(branch)) and not re.fullmatch(r"[\d-]+", branch)


def in_version_order(revisions: Iterable[str]) -> list[str]:
    """Those that name a version, oldest first. Equal versions keep their order."""
    versions = {each: version for each in revisions if (version := version_of(each))}
    return sorted(versions, key=versions.__getitem__)
