"""Working without the additional upstreams that no selected fix needs, and so are not fetched."""

from __future__ import annotations

from collections.abc import Container

from gpatch.engine.diff.model import FileDiff
from gpatch.engine.stack import Stack
from gpatch.series.model import Series


def split_absent(
    series: Series, stack: Stack, present: Container[str]
) -> tuple[Stack, dict[str, list[FileDiff]]]:
    """The patches as far as they change the `present` upstreams, and each fix's other changes."""
    absent = {path for path in stack.paths if series.upstream_of(path).name not in present}
    if not absent:
        return stack, {}
    patches, aside = [], {}
    for patch in stack.patches:
        if changes := [each for each in patch.changes if absent.intersection(each.paths)]:
            aside[patch.name] = changes
        if rest := [each for each in patch.changes if each not in changes]:
            patches.append(patch.with_changes(rest) if changes else patch)
    return Stack(patches, stack.requires), aside
