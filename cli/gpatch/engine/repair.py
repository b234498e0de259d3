"""Damage to patch files that only the target's bytes reveal: lost CRs, and truncation."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from gpatch.engine.diff.blob import blob_hash, split_lines
from gpatch.engine.diff.model import ADDED, REMOVED, FileDiff, Hunk
from gpatch.engine.history import FileHistory, Step
from gpatch.engine.prefix import splice, splice_hunks
from gpatch.engine.scan import Files
from gpatch.engine.stack import Stack
from gpatch.errors import InputError

_MAX_LINES_TO_TRY = 10  # each with both line endings, so 1024 combinations


def with_file_endings(stack: Stack, files: Files) -> Stack:
    """The stack with the CRs restored that were lost when its patches were converted to CRLF.

    Some converters leave an existing CRLF as it is, so undoing the conversion removes that CR too.
    """
    restored: dict[FileDiff, FileDiff] = {}
    for history in stack.histories.all:
        steps = [step for step in history.steps if step.patch.was_crlf]
        if steps and not history.is_binary:
            data = history.bytes_in(files)
            if 0 < data.count(b"\n") == data.count(b"\r\n"):
                for step in steps:
                    lines = [_with_cr(line) for hunk in step.change.hunks for line in hunk.lines]
                    restored[step.change] = _with_lines(step.change, lines)
            restored.update(_by_hash(history, data))
    return stack.with_changes(restored)


def _by_hash(history: FileHistory, data: bytes) -> Iterator[tuple[FileDiff, FileDiff]]:
    """Each diff and its repaired form, where the hash of its result says how its lines end."""
    done = history.steps_done_by_hash(data)
    if done is None:
        return
    for reverse, steps in ((False, history.steps[done:]), (True, history.steps[:done][::-1])):
        lines = split_lines(data)
        for step in steps:
            is_in_doubt = step.patch.was_crlf and step.change.hunks
            change = _with_true_endings(step, lines, reverse) if is_in_doubt else step.change
            if not change or not splice_hunks(lines, change.hunks, reverse=reverse):
                break
            yield step.change, change


def _with_true_endings(step: Step, lines: list[bytes], reverse: bool) -> FileDiff | None:
    change = step.change
    wanted = change.old_hash if reverse else change.new_hash
    known = _as_in_file(change, lines, reverse)
    if not wanted or not known:
        return None
    for guess in _guesses(known, REMOVED if reverse else ADDED):
        candidate, result = _with_lines(change, guess), lines.copy()
        splice_hunks(result, candidate.hunks, reverse=reverse)
        if blob_hash(b"".join(result)).startswith(wanted):
            return candidate
    if len({_has_cr(line) for line in lines if line[-1:] == b"\n"}) > 1:
        raise InputError(
            f"{step.patch.origin}:{change.line}: the patch was converted to CRLF and {change.path} "
            "has mixed line endings, so those of the changed lines are lost",
            "Get the patch again. '*.patch -text' in .gitattributes stops git converting it.",
        )
    return None


def _as_in_file(change: FileDiff, lines: list[bytes], reverse: bool) -> list[bytes] | None:
    """The lines of all its hunks, with the file's endings on those that the file has."""
    known, growth = [], 0
    for hunk in change.hunks:
        at = hunk.start + growth if reverse else hunk.start
        growth += hunk.new_count - hunk.old_count
        for line in hunk.lines:
            if line[0] != (REMOVED if reverse else ADDED):
                there = line[:1] + b"".join(lines[at : at + 1])
                if there not in (line, _with_cr(line), line + b"\r"):
                    return None
                line, at = there, at + 1
            known.append(line)
    return known


def _guesses(lines: list[bytes], unknown: int) -> Iterator[list[bytes]]:
    """The possible endings of the lines that have the marker `unknown`, the likeliest first."""
    yield lines
    yield [_with_cr(line) if line[0] == unknown else line for line in lines]
    for direction in (1, -1):  # like the nearest line above, or below
        guess: list[bytes] = []
        for line in lines[::direction]:
            follows_cr = line[0] == unknown and guess and _has_cr(guess[-1])
            guess.append(_with_cr(line) if follows_cr else line)
        yield guess[::direction]
    if sum(line[0] == unknown for line in lines) <= _MAX_LINES_TO_TRY:
        endings = (
            (line, _with_cr(line) if line.endswith(b"\n") else line + b"\r")
            if line[0] == unknown
            else (line,)
            for line in lines
        )
        yield from map(list, product(*endings))


def _has_cr(line: bytes) -> bool:
    return line.endswith(b"\r\n")


def _with_cr(line: bytes) -> bytes:
    return line if _has_cr(line) else line.replace(b"\n", b"\r\n")


def _with_lines(change: FileDiff, lines: list[bytes]) -> FileDiff:
    rest = iter(lines)
    return change.copy([hunk.copy(lines=[next(rest) for _ in hunk.lines]) for hunk in change.hunks])


def refuse_if_truncated(history: FileHistory, step: Step, files: Files) -> None:
    """Raise if a patch that lacks its final newline has lost part of its last line.

    The hunk's counts cannot show that. The `index` line can, given the file that it names.
    """
    change = step.change
    before = _bytes_before(history, step, files)
    if before is None or not change.hunks:
        return
    lines, last = split_lines(before), change.hunks[-1]
    if _ends_inside_an_old_line(last, lines) or (
        splice_hunks(lines, change.hunks)
        and not blob_hash(b"".join(lines)).startswith(change.new_hash)
    ):
        raise step.truncation_error()


def _bytes_before(history: FileHistory, step: Step, files: Files) -> bytes | None:
    data, index = history.bytes_in(files), history.steps.index(step)
    done = history.steps_done_by_hash(data)
    return None if done is None or done > index else splice(data, history.steps[done:index])


def _ends_inside_an_old_line(hunk: Hunk, lines: list[bytes]) -> bool:
    shown, there = hunk.old_lines(), lines[hunk.start : hunk.start + hunk.old_count]
    if hunk.lines[-1][0] == ADDED or shown == there or len(shown) != len(there):
        return False
    return shown[:-1] == there[:-1] and there[-1].startswith(shown[-1].rstrip(b"\n"))
