"""Names for the fixes and releases that commands add to a series."""

from __future__ import annotations

import re
from collections.abc import Iterable

from gpatch.errors import BadUsage
from gpatch.series.load import NAME_RULE, is_name


def release_name(revision: str) -> str:
    """`releases/v1.2` is the release v1.2, and a commit goes by its first digits."""
    name = revision[:12] if re.fullmatch(r"[0-9a-f]{40}", revision) else revision
    name = re.sub(r"[~!:]", "-", name.rpartition("/")[2])
    if not is_name(name) or revision.startswith("-") or not revision.isprintable():
        raise BadUsage(
            f"'{revision}' cannot be a release", "Give a version, a tag, a branch or a commit."
        )
    return name


def require_free(what: str, name: str, taken: Iterable[str]) -> None:
    """Names become file names, which on a Mac ignore case."""
    if not is_name(name):
        raise BadUsage(f"'{name}' cannot be the name of a {what}", NAME_RULE)
    for other in taken:
        if other.lower() == name.lower():
            raise BadUsage(f"the series has a {what} '{other}' already", "Choose another name.")
