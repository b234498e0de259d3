"""The conflict resolutions that a series remembers: one file each, under resolutions/."""

from __future__ import annotations

from pathlib import Path

from gpatch.engine.state import Edits
from gpatch.rebase.merge.rerere import resolutions
from gpatch.series.model import Series
from gpatch.series.transaction import Transaction


def remembered(series: Series) -> dict[str, bytes]:
    return {file.stem: file.read_bytes() for file in _directory(series).glob("*.txt")}


def learn(conflicted: Edits, settled: Edits) -> dict[str, bytes]:
    learnt: dict[str, bytes] = {}
    for path, blob in conflicted.items():
        if blob and (after := settled.get(path)):
            learnt |= resolutions(blob.data, after.data)
    return learnt


def keep(change: Transaction, series: Series, learnt: dict[str, bytes]) -> None:
    for key, text in learnt.items():
        change.write(_directory(series) / f"{key}.txt", text)


def _directory(series: Series) -> Path:
    return series.root / "resolutions"
