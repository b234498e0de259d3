"""The conflict resolutions that a series remembers: one file each, under resolutions/."""

from __future__ import annotations

from pathlib import Path

from gpatch.engine.state import Edits
from gpatch.merge.rerere import replayed, resolutions
from gpatch.merge.text import whole_lines
from gpatch.series.model import Series
from gpatch.series.transaction import Transaction


def remembered(series: Series) -> dict[str, bytes]:
    return {file.stem: file.read_bytes() for file in _directory(series).glob("*.txt")}


def learn(conflicted: Edits, resolved: Edits) -> dict[str, bytes]:
    """The resolutions of a fix's conflicts, or none unless replaying them gives the whole result.

    Otherwise the edits that were made outside the markers would be lost the next time.
    """
    learnt: dict[str, bytes] = {}
    pairs = [(conflicted[path], resolved[path]) for path in conflicted]
    for before, after in pairs:
        if before and after and before != after:
            learnt |= resolutions(before.data, after.data)
    for before, after in pairs:
        if before != after and not (
            before and after and replayed(before.data, learnt) == whole_lines(after.data)
        ):
            return {}
    return learnt


def keep(change: Transaction, series: Series, learnt: dict[str, bytes]) -> None:
    for key, text in learnt.items():
        change.write(_directory(series) / f"{key}.txt", text)


def _directory(series: Series) -> Path:
    return series.root / "resolutions"
