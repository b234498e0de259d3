"""Whether a fix still does what its stored patch did, once the lines around it have changed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import KEPT, Patch
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, InputError
from gpatch.worktree.layers import Layer, layers_of

_NEAR = 3  # lines of context

Surroundings = tuple[set[bytes], set[bytes]]  # the context above a changed line, and below it


def has_same_effect(
    old: Patch, new: Patch, before: Tree, layer: Layer, release: Iterable[Patch]
) -> bool:
    """`new` is the patch of `layer`, on top of `before`. `release` has the neighbours' patches."""
    try:
        return layers_of(Stack([old]), before) == [layer]
    except (Conflict, InputError):
        pass  # a neighbour has changed its context
    if old.changes_digest != new.changes_digest:
        return False
    theirs = {
        line[1:].strip()
        for patch in release
        for change in patch.changes
        if patch.name != new.name and change.path in new.paths
        for hunk in change.hunks
        for line in hunk.lines
        if line[0] != KEPT
    }
    pairs = zip(_surroundings(old), _surroundings(new), strict=True)
    return not any(_has_moved(was, now, theirs) for was, now in pairs)


def _has_moved(was: Surroundings, now: Surroundings, theirs: set[bytes]) -> bool:
    """Whether a line has passed another, or is among other lines of upstream than before."""
    (was_above, was_below), (above, below) = was, now
    if (was_above - was_below) & (below - above) or (was_below - was_above) & (above - below):
        return True
    if was_above & above or was_below & below:
        return False
    return bool((was_above | was_below) - theirs and (above | below) - theirs)


def _surroundings(patch: Patch) -> Iterator[Surroundings]:
    for change in sorted(patch.changes, key=lambda change: change.path):
        for hunk in change.hunks:
            context = [line[1:].strip() for line in hunk.lines if line[0] == KEPT]
            at = 0
            for line in hunk.lines:
                if line[0] == KEPT:
                    at += 1
                else:
                    above, below = context[max(at - _NEAR, 0) : at], context[at : at + _NEAR]
                    yield set(above) - {b""}, set(below) - {b""}
