"""Telling a patch that lost only its final newline from one that was cut off in its last line."""

from __future__ import annotations

from gpatch.errors import BadInput
from gpatch.weave.blob import blob_hash, split_lines
from gpatch.weave.patch import ADDED, Hunk
from gpatch.weave.splice import splice, splice_hunks
from gpatch.weave.survey import Files
from gpatch.weave.thread import Step, Thread


def refuse_if_cut(thread: Thread, step: Step, files: Files) -> None:
    """The counts cannot tell, but the `index` line can, given the file that it names."""
    change = step.change
    before = _bytes_before(thread, step, files)
    if before is None or not change.hunks:
        return
    lines, last = split_lines(before), change.hunks[-1]
    if _ends_inside_an_old_line(last, lines) or (
        splice_hunks(lines, change.hunks)
        and not blob_hash(b"".join(lines)).startswith(change.new_hash)
    ):
        raise BadInput(
            f"{step.patch.origin}:{len(split_lines(step.patch.text))}: the patch is truncated: "
            "it stops inside this line, and does not give the hash in its 'index' line",
            "Get the whole patch again. If you edited it by hand, end it with a newline.",
        )


def _bytes_before(thread: Thread, step: Step, files: Files) -> bytes | None:
    data, index = thread.bytes_in(files), thread.steps.index(step)
    done = thread.steps_done_by_hash(data)
    return None if done is None or done > index else splice(data, thread.steps[done:index])


def _ends_inside_an_old_line(hunk: Hunk, lines: list[bytes]) -> bool:
    shown, there = hunk.old_lines(), lines[hunk.start : hunk.start + hunk.old_count]
    if hunk.lines[-1][0] == ADDED or shown == there or len(shown) != len(there):
        return False
    return shown[:-1] == there[:-1] and there[-1].startswith(shown[-1].rstrip(b"\n"))
