"""Whether a hunk is at the top or the bottom of its file.

A diff shows that only by having less context on that side of the hunk than on the other.
"""

from __future__ import annotations

from typing import NamedTuple

from gpatch.engine.diff.blob import EMPTY_HASH
from gpatch.engine.diff.model import FileDiff, Hunk


class Edges(NamedTuple):
    """The edges of the file that a hunk's context reaches, and those that its changes touch."""

    near_top: bool
    near_bottom: bool
    at_top: bool
    at_bottom: bool


def edges_of(change: FileDiff, hunk: Hunk) -> Edges:
    if is_whole_file(change, hunk):
        return Edges(near_top=True, near_bottom=True, at_top=True, at_bottom=True)
    leading, trailing = hunk.margins()
    near_top = leading < trailing and hunk.start == 0
    near_bottom = trailing < leading and hunk is change.hunks[-1]
    return Edges(near_top, near_bottom, near_top and not leading, near_bottom and not trailing)


def is_whole_file(change: FileDiff, hunk: Hunk) -> bool:
    """Whether a hunk fills an empty file, or removes all of a file's lines."""
    if hunk.start or (hunk.old_count and hunk.new_count):
        return False
    known = change.new_hash if hunk.old_count else change.old_hash
    return EMPTY_HASH.startswith(known) and len(change.hunks) == 1
