"""Merge one text file: three ways, then by rule, then past the guards."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpatch.rebase.ladder.diff import Edit, Lines, patched
from gpatch.rebase.ladder.diff3 import Region, Sides, plain, regions
from gpatch.rebase.ladder.guards import Failure, check
from gpatch.rebase.ladder.markers import Labels, marked
from gpatch.rebase.ladder.memory import recall
from gpatch.rebase.ladder.text import lacks_newline, newline_of, whole_lines, with_newline


@dataclass
class Merged:
    data: bytes = b""
    rules: list[str] = field(default_factory=list)
    conflicts: list[tuple[str, tuple[int, int] | None]] = field(default_factory=list)
    partly_upstream: bool = False


def merge_text(
    path: str,
    base: bytes,
    fixed: bytes,
    onto: bytes,
    remembered: Mapping[str, bytes],
    labels: Labels,
) -> Merged:
    merged = Merged()
    newline = newline_of(onto or fixed)
    if base and newline_of(base) == newline_of(fixed) != newline:
        base, fixed = with_newline(base, newline), with_newline(fixed, newline)
    file = Sides(whole_lines(onto), whole_lines(base), whole_lines(fixed))
    found = regions(file)
    settled: list[Lines | None] = []
    for region in found:
        lines = plain(region.sides)
        if lines is None and (lines := recall(region.sides, remembered)) is not None:
            merged.rules.append("remembered")
        if lines is None:
            merged.conflicts.append(("both changed these lines", _range(region, file)))
        merged.partly_upstream |= lines == region.sides.onto
        settled.append(lines)

    def edits() -> list[Edit]:
        return [
            region.edit(marked(region.sides, labels, newline) if lines is None else lines)
            for region, lines in zip(found, settled, strict=True)
        ]

    if not merged.conflicts:
        done = edits()
        result = b"".join(patched(file.onto, done))
        for failure in check(path, result, onto=onto, fixed=fixed, base=base):
            at = _blamed(failure, done)
            settled[at] = None
            merged.conflicts.append((failure.reason, _range(found[at], file)))
    merged.data = b"".join(patched(file.onto, edits()))
    bare = lacks_newline(fixed if lacks_newline(base) != lacks_newline(fixed) else onto)
    if bare and not merged.conflicts:
        merged.data = merged.data.removesuffix(newline)
    return merged


def _range(region: Region, file: Sides) -> tuple[int, int] | None:
    last = min(max(region.onto_end, region.onto_at + 1), len(file.onto))
    return (min(region.onto_at + 1, last), last) if last else None


def _blamed(failure: Failure, edits: list[Edit]) -> int:
    distances = []
    shift = 0
    for edit in edits:
        first = edit.start + shift + 1
        distances.append(max(first - failure.line, failure.line - first - len(edit.lines) + 1, 0))
        shift += len(edit.lines) - (edit.end - edit.start)
    return distances.index(min(distances))
