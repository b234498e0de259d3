"""The version that a tag, a branch or a release names.

Bundles use this, so it cannot be left to `packaging`, which the tests compare it with.
"""

from __future__ import annotations

import re

_RELEASE = re.compile(r"(?:(?:releases?|rel|stable|version)[/_-])?v?(\d.*?)(?:\.x)?", re.I)
_WITH_PROJECT = re.compile(r"[a-z][\w-]*[-/]v?(\d+\..*)", re.I)
_COMMIT = re.compile(r"(?!\d{8}$)[0-9a-f]{7,40}")  # eight digits are more likely a date
_PEP_440 = re.compile(
    r"""
    v?(?:(?P<epoch>\d+)!)?(?P<release>\d+(?:\.\d+)*)
    (?:[-_.]?(?P<phase>alpha|a|beta|b|preview|pre|c|rc)[-_.]?(?P<pre>\d*))?
    (?:-(?P<implicit>\d+)|[-_.]?(?:post|rev|r)[-_.]?(?P<post>\d*))?
    (?:[-_.]?dev[-_.]?(?P<dev>\d*))?
    (?:\+[a-z0-9]+(?:[-_.][a-z0-9]+)*)?
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_PHASES = {"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "preview": "rc"}


def version_in(revision: str) -> str | None:
    """The PEP 440 version in a name such as `v1.2`, `releases/v1.2`, `rel_1_2` or `project-1.2`."""
    found = _RELEASE.fullmatch(revision) or _WITH_PROJECT.fullmatch(revision)
    if not found or _COMMIT.fullmatch(revision):
        return None
    version = re.sub(r"(?<=\d)_(?=\d)", ".", found[1])
    return version if _PEP_440.fullmatch(version) else None


def is_release_branch(branch: str) -> bool:
    """Whether a branch is named for a release, unlike `bump-1.2` or `123`."""
    return bool(_RELEASE.fullmatch(branch)) and not re.fullmatch(r"[\d-]+", branch)


def names_version(revision: str, version: str) -> bool:
    """Whether `releases/v0.30.0`, say, stands for `0.30.0+local`."""
    named = version_in(revision)
    return revision == version or (named is not None and public_key(named) == public_key(version))


def order_key(version: str) -> tuple[object, ...]:
    """A value that sorts as PEP 440 does, whatever the local label. It is empty for other text."""
    if not (key := public_key(version)):
        return ()
    epoch, release, phase, pre, post, dev = key
    is_early = phase or (dev is not None and post is None)
    stage = (not is_early, phase, pre or 0)
    return epoch, release, stage, -1 if post is None else post, dev is None, dev or 0


def public_key(version: str) -> tuple[object, ...] | None:
    """A value that is equal for versions that PEP 440 calls equal, whatever their local labels."""
    found = _PEP_440.fullmatch(version.strip())
    if not found:
        return None
    release = [int(part) for part in found["release"].split(".")]
    while release and release[-1] == 0:
        release.pop()
    phase = (found["phase"] or "").lower()
    numbers = (found["pre"], found["implicit"] or found["post"], found["dev"])
    suffixes = [None if number is None else int(number or 0) for number in numbers]
    return int(found["epoch"] or 0), tuple(release), _PHASES.get(phase, phase), *suffixes
