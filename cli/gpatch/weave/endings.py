"""Patches that were converted to CRLF as a whole, for files that had CRLF to begin with."""

from __future__ import annotations

from gpatch.weave.blob import blob_hash
from gpatch.weave.patch import Change
from gpatch.weave.stack import Stack
from gpatch.weave.survey import Files
from gpatch.weave.thread import Thread


def with_file_endings(stack: Stack, files: Files) -> Stack:
    """Some converters leave a CRLF as it is, so reading the patch took its CR off. Put it back."""
    if not any(patch.was_crlf for patch in stack.patches):
        return stack
    restored = {
        step.change: _with_crlf(step.change)
        for thread in stack.threads.all
        if _has_crlf(thread, files)
        for step in thread.steps
        if step.patch.was_crlf
    }
    patches = [
        patch.with_changes([restored.get(change, change) for change in patch.changes])
        for patch in stack.patches
    ]
    return Stack(patches, stack.requires)


def _has_crlf(thread: Thread, files: Files) -> bool:
    for stay in thread.stays:
        if blob := files.get(stay.path):
            return 0 < blob.data.count(b"\n") == blob.data.count(b"\r\n")
    for step in thread.steps:
        change = _with_crlf(step.change)
        if len(change.hunks) == 1 and not (change.old_path and change.new_path):
            whole = b"".join(line[1:] for line in change.hunks[0].lines)
            known = change.new_hash if change.new_path else change.old_hash
            return bool(known) and blob_hash(whole).startswith(known)
    return False


def _with_crlf(change: Change) -> Change:
    def convert(line: bytes) -> bytes:
        return line if line.endswith(b"\r\n") else line.replace(b"\n", b"\r\n")

    return change.copy([hunk.copy(lines=list(map(convert, hunk.lines))) for hunk in change.hunks])
