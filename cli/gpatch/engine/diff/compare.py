"""A diff of two files without git, for showing to a person."""

from __future__ import annotations

from difflib import SequenceMatcher

from gpatch.engine.diff.binary import literal_payload
from gpatch.engine.diff.blob import EMPTY_HASH, Blob, split_lines
from gpatch.engine.diff.model import FileDiff, Hunk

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
    # difflib is slow on long files, so it sees only the middle, where they differ.
    top = _common_length(old, new)
    bottom = _common_length(old[top:][::-1], new[top:][::-1])
    top, bottom = max(top - _CONTEXT, 0), max(bottom - _CONTEXT, 0)
    old, new = old[top : len(old) - bottom], new[top : len(new) - bottom]
    hunks = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        lines = []
        for tag, old_start, old_stop, new_start, new_stop in group:
            lines += [(b" " if tag == "equal" else b"-") + line for line in old[old_start:old_stop]]
            if tag != "equal":
                lines += [b"+" + line for line in new[new_start:new_stop]]
        first, last = group[0], group[-1]
        hunks.append(Hunk(top + first[1], lines, last[2] - first[1], last[4] - first[3]))
    return hunks


def _common_length(old: list[bytes], new: list[bytes]) -> int:
    differing = (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))
