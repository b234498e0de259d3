"""The text in a file that is most like a hunk that does not match."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.model import ADDED, REMOVED, Hunk
from gpatch.engine.solver import Drift
from gpatch.engine.state import TreeState
from gpatch.engine.text import Text

_TOO_COMMON = 50  # a line that occurs more often says nothing of where a hunk belongs
_SLACK = 8  # lines that the file may have gained inside the hunk
_PAST_EDGE = 3  # lines to show beyond a hunk that was at the edge of its file
_MAX_COMPARED = 2000
_MAX_SIMILAR = 10  # lines of a hunk to look for inexactly, which is slow

Row = tuple[str, int, bytes]  # "both", "patch" or "file"; the line's number in the file; its text


def beside_nearest(hunk: Hunk, data: bytes, was_applied: bool) -> tuple[bool, list[Row]]:
    """Whether the file is more like the hunk's new lines than its old, and a diff with those."""
    text, lines = Text(data), split_lines(data)
    spans = text.definitions.get(hunk.scope, ()) if hunk.scope else ()
    regions = [range(text.line_at(start), text.line_at(end)) for start, end in spans]
    places: dict[bytes, list[int]] = {}
    for region in regions or [range(len(lines))]:
        for number in region:
            places.setdefault(lines[number].strip(), []).append(number)
    old, new = (
        _align(side[:_MAX_COMPARED], lines, _likeliest_start(side, places, hunk.start))
        for side in (hunk.old_lines(), hunk.new_lines())
    )
    # Where as many lines match either way, what gpatch last did is the better guess.
    is_patched = _similarity(new) + (1 if was_applied else 0) > _similarity(old)
    return is_patched, _with_lines_past_edge(new if is_patched else old, hunk, lines)


def _with_lines_past_edge(rows: list[Row], hunk: Hunk, lines: list[bytes]) -> list[Row]:
    """If nothing else differs, add the file's lines on the side where the hunk has no context."""
    if not rows or any(kind != "both" for kind, _, _ in rows):
        return rows
    leading, trailing = hunk.margins()
    first, stop = rows[0][1] - 1, rows[-1][1]
    above = range(first if leading else max(first - _PAST_EDGE, 0), first)
    below = range(stop, stop if trailing else min(stop + _PAST_EDGE, len(lines)))
    before, after = ([("file", at + 1, lines[at]) for at in side] for side in (above, below))
    return [*before, *rows, *after]


def without_neighbours(rows: list[Row], drift: Drift, tree_state: TreeState) -> list[Row]:
    """The rows without the differences that other fixes explain, unless none would be left."""
    present: set[bytes] = set()
    missing: set[bytes] = set()
    for patch in tree_state.stack.patches:
        bit = tree_state.stack.bit[patch.name]
        added, removed = (present, missing) if bit & tree_state.state else (missing, present)
        hunks = [hunk for each in patch.changes if drift.path in each.paths for hunk in each.hunks]
        for hunk in hunks:
            if not bit & tree_state.drifted and drift.hunk and hunk.scope == drift.hunk.scope:
                added.update(line[1:] for line in hunk.lines if line[0] == ADDED)
                removed.update(line[1:] for line in hunk.lines if line[0] == REMOVED)
    kept = [
        ("both" if kind == "file" and line in present else kind, number, line)
        for kind, number, line in rows
        if not (kind == "patch" and line in missing)
    ]
    return kept if any(kind != "both" for kind, _, _ in kept) else rows


def _likeliest_start(side: list[bytes], places: dict[bytes, list[int]], stated: int) -> int:
    """Where most of the lines are or, if none is left as it was, the most similar ones."""
    lines = [(index, line.strip()) for index, line in enumerate(side) if line.strip()]
    votes = _votes(lines, places)
    if not votes:
        texts = [text.decode("latin-1") for text in places]
        similar = (
            (index, text.encode("latin-1"))
            for index, line in lines[:_MAX_SIMILAR]
            for text in get_close_matches(line.decode("latin-1"), texts, n=1, cutoff=0.5)
        )
        votes = _votes(similar, places)
    if not votes:  # at least stay inside its definition
        numbers = (number for found in places.values() for number in found)
        return min(numbers, key=lambda number: abs(number - stated), default=stated)
    return max(votes, key=lambda start: (votes[start], -abs(start - stated)))


def _votes(lines: Iterable[tuple[int, bytes]], places: dict[bytes, list[int]]) -> Counter[int]:
    votes: Counter[int] = Counter()
    for index, line in lines:
        if len(found := places.get(line, [])) <= _TOO_COMMON:
            votes.update(number - index for number in found)
    return votes


def _align(side: list[bytes], lines: list[bytes], start: int) -> list[Row]:
    top = max(start - _SLACK, 0)
    near = lines[top : max(start, 0) + len(side) + _SLACK]
    rows: list[Row] = []
    for tag, low, high, first, stop in SequenceMatcher(None, side, near, False).get_opcodes():
        if tag != "equal":
            rows += [("patch", 0, line) for line in side[low:high]]
            # Of the file's lines outside the hunk, keep only as many as the hunk has there.
            if low == 0 and high == len(side):
                first = max(start, 0) - top
            if high == len(side):
                stop = min(stop, first + high - low)
            elif low == 0:
                first = max(first, stop - high)
        kind = "both" if tag == "equal" else "file"
        rows += [(kind, top + at + 1, near[at]) for at in range(first, stop)]
    return rows


def _similarity(rows: list[Row]) -> float:
    expected, found = (
        b"".join(line for kind, _, line in rows if kind == side)[:_MAX_COMPARED]
        for side in ("patch", "file")
    )
    shared = sum(kind == "both" for kind, _, _ in rows)
    return 2 * shared - len(rows) + SequenceMatcher(None, expected, found).ratio()
