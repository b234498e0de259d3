"""How many lines a patch adds to each file, and how many it removes."""

from __future__ import annotations

from typing import NamedTuple

from unidiff.patch import PatchSet

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.engine.diff.writer import write_changes


class FileStat(NamedTuple):
    path: str
    added: int
    removed: int
    remark: str  # what the counts do not tell

    def to_json(self) -> dict[str, object]:
        return {
            "path": self.path,
            "added": self.added,
            "removed": self.removed,
            "remark": self.remark,
        }


def diffstat(patch: Patch) -> list[FileStat]:
    return [FileStat(each.path, *_counts(each), _remark(each)) for each in patch.changes]


def _counts(change: FileDiff) -> tuple[int, int]:
    """unidiff gets the hunks alone, since it misreads quoted paths, copies and empty files."""
    bare = FileDiff("file", "file")
    bare.hunks = change.hunks
    parsed = PatchSet([line.decode("latin-1") for line in split_lines(write_changes([bare]))])
    return parsed.added, parsed.removed


def _remark(change: FileDiff) -> str:
    remarks = {
        "new": not change.old_path,
        "deleted": not change.new_path,
        f"{'copied' if change.is_copy else 'renamed'} from {change.old_path}": change.paths[1:],
        f"mode {change.new_mode:o}": change.changes_mode,
        "binary": change.binary,
    }
    return ", ".join(remark for remark, holds in remarks.items() if holds)
