"""How many lines a patch adds to each file, and how many it removes."""

from __future__ import annotations

from typing import NamedTuple

from unidiff.patch import PatchSet

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.engine.diff.paths import quote
from gpatch.engine.diff.writer import write_changes
from gpatch.errors import plural


class FileStat(NamedTuple):
    """One file's row in a diffstat."""

    path: str
    added: int
    removed: int
    remark: str  # what the counts do not show, such as a rename


def diffstat(patch: Patch) -> list[FileStat]:
    return [FileStat(each.path, *_counts(each), _remark(each)) for each in patch.changes]


def format_diffstat(changes: list[FileDiff]) -> bytes:
    """The diffstat as it appears in a mail."""
    names = [quote(change.path) for change in changes]
    width = max(map(len, names))
    rows, total_added, total_removed = [], 0, 0
    for name, change in zip(names, changes, strict=True):
        added, removed = _counts(change)
        size = b"Bin" if change.binary else b"%d" % (added + removed)
        rows.append(b" %s | %s\n" % (name.ljust(width), size))
        total_added, total_removed = total_added + added, total_removed + removed
    files = plural(len(changes), "file")
    total = f" {files} changed, {total_added} insertions(+), {total_removed} deletions(-)\n"
    return b"".join(rows) + total.encode()


def _counts(change: FileDiff) -> tuple[int, int]:
    """unidiff gets the hunks alone, since it misreads quoted paths, copies and empty files."""
    bare = FileDiff("file", "file")
    bare.hunks = change.hunks
    parsed = PatchSet([line.decode("latin-1") for line in split_lines(write_changes([bare]))])
    return parsed.added, parsed.removed


def _remark(change: FileDiff) -> str:
    remarks = []
    if not change.old_path:
        remarks.append("new")
    elif not change.new_path:
        remarks.append("deleted")
    elif change.old_path != change.new_path:
        remarks.append(f"{'copied' if change.is_copy else 'renamed'} from {change.old_path}")
    if change.changes_mode:
        remarks.append(f"mode {change.new_mode:o}")
    if change.binary:
        remarks.append("binary")
    return ", ".join(remarks)
