"""A diff of two files without git, for showing to a person."""

from __future__ import annotations

from gpatch.engine.diff.binary import literal_payload
from gpatch.engine.diff.blob import EMPTY_HASH, Blob, split_lines
from gpatch.engine.diff.lines import Edit, diff
from gpatch.engine.diff.model import ADDED, REMOVED, FileDiff, Hunk

_CONTEXT = 3


def compare(path: str, old: Blob | None, new: Blob | None) -> list[FileDiff]:
    """The diff of one path. As in git, a change between file and symlink takes two."""
    if old and new and old.is_symlink != new.is_symlink:
        return compare(path, old, None) + compare(path, None, new)
    change = FileDiff(path if old else "", path if new else "")
    change.old_mode, change.new_mode = (blob.git_mode if blob else 0 for blob in (old, new))
    change.old_hash, change.new_hash = (blob.hash if blob else EMPTY_HASH for blob in (old, new))
    before, after = (blob.data if blob else b"" for blob in (old, new))
    if before != after and b"\0" in before[:8000] + after[:8000]:
        change.binary = literal_payload(after), literal_payload(before)
    elif before != after:
        change.hunks = _hunks(split_lines(before), split_lines(after))
    return [change]


def _hunks(old: list[bytes], new: list[bytes]) -> list[Hunk]:
    groups: list[list[Edit]] = []  # edits whose context would touch share a hunk
    for edit in diff(old, new):
        if not groups or edit.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(edit)
    return [_hunk(old, edits) for edits in groups]


def _hunk(old: list[bytes], edits: list[Edit]) -> Hunk:
    start = at = max(edits[0].start - _CONTEXT, 0)
    lines = []
    for edit in edits:
        lines += [b" " + line for line in old[at : edit.start]]
        lines += [b"-" + line for line in old[edit.start : edit.end]]
        lines += [b"+" + line for line in edit.lines]
        at = edit.end
    lines += [b" " + line for line in old[at : at + _CONTEXT]]
    old_count, new_count = (sum(line[0] != other for line in lines) for other in (ADDED, REMOVED))
    return Hunk(start, lines, old_count, new_count)
