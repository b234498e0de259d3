"""A three-way merge in which edits to neighbouring lines do not clash."""

from __future__ import annotations

from itertools import pairwise

from gpatch.weave.blob import Blob, split_lines
from gpatch.weave.line_diff import diff, patched


class Overlap(Exception):
    """Both sides changed the same thing."""

    def __init__(self, line: int = 0) -> None:
        self.line = line  # in the base, from 1; 0 for the file as a whole


def merge(
    base: Blob | None, mine: Blob | None, other: Blob | None, *, share_spots: bool
) -> Blob | None:
    """With `share_spots`, two insertions at one spot are both kept, mine first."""
    if other == base:
        return mine
    if mine in (base, other):
        return other
    if not (base and mine and other) or any(blob.is_symlink for blob in (base, mine, other)):
        raise Overlap
    mode = other.mode if mine.mode == base.mode else mine.mode
    if base.data in (mine.data, other.data):
        return Blob(other.data if mine.data == base.data else mine.data, mode)
    if b"\0" in base.data[:8000]:
        raise Overlap

    lines = split_lines(base.data)
    edits = diff(lines, split_lines(mine.data))
    edits += [edit for edit in diff(lines, split_lines(other.data)) if edit not in edits]
    edits.sort(key=lambda edit: (edit.start, edit.end))
    for above, below in pairwise(edits):
        at_one_spot = above.start == below.end
        joins_lines = above.end == below.start and not (above.lines or (b"\n",))[-1].endswith(b"\n")
        if above.end > below.start or joins_lines or (at_one_spot and not share_spots):
            raise Overlap(below.start + 1)
    return Blob(b"".join(patched(lines, edits)), mode)
