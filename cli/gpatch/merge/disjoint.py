"""The three-way merge of two people's edits to one release, which refuses only real overlaps.

Unlike `diff3.py`, it accepts edits of neighbouring lines, as different fixes often make.
"""

from __future__ import annotations

from itertools import pairwise

from gpatch.engine.diff.blob import Blob, split_lines
from gpatch.engine.diff.lines import Edit, diff, patched


class Overlap(Exception):
    """Both sides changed the same thing."""

    def __init__(self, line: int = 0) -> None:
        self.line = line  # in the base, from 1; 0 for the file as a whole


def merge(
    base: Blob | None, mine: Blob | None, other: Blob | None, *, keep_both: bool
) -> Blob | None:
    """With `keep_both`, two insertions at one place are both kept, mine first."""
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
    edits = _without_repeats(*(diff(lines, split_lines(blob.data)) for blob in (mine, other)))
    edits.sort(key=lambda edit: (edit.start, edit.end))
    for above, below in pairwise(edits):
        at_one_place = above.start == below.end
        joins_lines = above.end == below.start and not (above.lines or (b"\n",))[-1].endswith(b"\n")
        if above.end > below.start or joins_lines or (at_one_place and not keep_both):
            raise Overlap(below.start + 1)
    return Blob(b"".join(patched(lines, edits)), mode)


def _without_repeats(mine: list[Edit], other: list[Edit]) -> list[Edit]:
    """The edits of both sides, with those that both made only once."""

    def is_part_of(small: Edit, large: Edit) -> bool:
        # A diff makes one edit of neighbouring lines, which different fixes may have replaced.
        if small.start < large.start or small.end > large.end:
            return False
        if any(len(edit.lines) != edit.end - edit.start for edit in (small, large)):
            return small == large
        return large.lines[small.start - large.start : small.end - large.start] == small.lines

    other = [edit for edit in other if not any(is_part_of(edit, each) for each in mine)]
    return [edit for edit in mine if not any(is_part_of(edit, each) for each in other)] + other
