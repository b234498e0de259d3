"""Applying another tool's patch as GNU patch would: at the nearest offset, then with fuzz."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpatch.engine.diff.binary import apply_payload
from gpatch.engine.diff.blob import REGULAR, Blob, blob_hash, split_lines
from gpatch.engine.diff.model import ADDED, REMOVED, FileDiff, Hunk, Patch
from gpatch.engine.diff.paths import read_marked_name, strip_prefix
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits, as_written
from gpatch.errors import Conflict, InputError
from gpatch.worktree.layers import Layered, Tree, files_of

_MISFIT_HINTS = (
    "Nothing was imported. Each patch goes on top of the series' fixes and the patches before it.",
    "Check that -r names the release that it was made for, or correct the patch.",
)
_PATH_HINTS = (
    _MISFIT_HINTS[0],
    "Check that -r names the release that it was made for, and that -p is right.",
)
_OPPOSITE = {b"+": b"-", b"-": b"+", b" ": b" "}
MAX_FUZZ = 2


class Adjustment(NamedTuple):
    """A hunk that did not apply where its patch said."""

    path: str
    hunk: int  # counted from 1 in its file
    offset: int
    fuzz: int

    def to_json(self) -> dict[str, object]:
        return {"path": self.path, "hunk": self.hunk, "offset": self.offset, "fuzz": self.fuzz}


class Applied(NamedTuple):
    edits: Edits
    adjustments: list[Adjustment]


def apply_loosely(patch: Patch, tree: Tree) -> Applied:
    """With offsets and fuzz. A patch that is in the tree already is refused."""
    if patch.was_crlf or patch.is_open_ended:
        [patch] = as_written(Stack([patch]), files_of(tree, patch.paths)).patches
    patch = patch.with_changes([_with_present_name(patch, each, tree) for each in patch.changes])
    try:
        applied = _apply(patch, tree)
    except Conflict:
        _refuse_if_present(patch, tree)
        raise
    if any(each.fuzz for each in applied.adjustments):
        _refuse_if_present(patch, tree)  # fuzz would let it add its lines a second time
    return applied


def reversed_patch(patch: Patch) -> Patch:
    return patch.with_changes([_reversed(change) for change in reversed(patch.changes)])


def _reversed(change: FileDiff) -> FileDiff:
    hunks, growth = [], 0
    for hunk in change.hunks:
        lines = [_OPPOSITE[line[:1]] + line[1:] for line in hunk.lines]
        hunks.append(Hunk(hunk.start + growth, lines, hunk.new_count, hunk.old_count, hunk.line))
        growth += hunk.new_count - hunk.old_count
    result = change.copy(hunks)
    result.old_path, result.new_path = change.new_path, change.old_path
    result.old_mode, result.new_mode = change.new_mode, change.old_mode
    result.old_hash, result.new_hash = change.new_hash, change.old_hash
    result.binary = change.binary and (change.binary[1], change.binary[0])
    result.is_copy = False
    return result


def _with_present_name(patch: Patch, change: FileDiff, tree: Tree) -> FileDiff:
    """A plain diff's two names may differ, and then its file is the one that is there."""
    if change.old_path != change.new_path or change.path in tree:
        return change
    names = split_lines(patch.text.replace(b"\r\n", b"\n"))[change.line - 1 :][:2]
    if not names[0].startswith(b"--- "):
        return change
    old, new = (read_marked_name(line)[0] for line in names)
    depth = new.count("/") - change.path.count("/")
    for path in (strip_prefix(old, depth), strip_prefix(new, depth)):
        if path in tree:
            change = change.copy()
            change.old_path = change.new_path = path
    return change


def _refuse_if_present(patch: Patch, tree: Tree) -> None:
    try:
        undone = _apply(reversed_patch(patch), tree)
    except (Conflict, InputError):
        return
    if undone.edits and not any(each.fuzz for each in undone.adjustments):
        raise Conflict(
            f"{patch.origin}: its changes are there already, from upstream or an earlier fix",
            "Nothing was imported. Leave that patch out, and import the rest.",
        )


def _apply(patch: Patch, before: Tree) -> Applied:
    edits: Edits = {}
    adjustments: list[Adjustment] = []
    # In a git diff, renames and copies start from the tree before the patch, in any order.
    renamed = {c.old_path for c in patch.changes if len(c.paths) == 2 and not c.is_copy}
    for change in patch.changes:
        where = f"{patch.origin}:{change.line}"
        now = Layered(before, edits)
        is_move = len(change.paths) == 2
        old = before.get(change.old_path) if is_move else None
        old = old or (now.get(change.old_path) if change.old_path else None)
        if change.old_path and not old and not _can_create(change):
            raise Conflict(f"{where}: there is no file {change.old_path}", *_PATH_HINTS)
        if change.new_path and change.new_path != change.old_path:
            in_the_way = None if change.new_path in renamed else now.get(change.new_path)
            if in_the_way and in_the_way.data:
                raise Conflict(f"{where}: {change.new_path} is there already", *_MISFIT_HINTS)
        data = _patched(patch, change, old.data if old else b"", adjustments)
        if not change.new_path:
            if data:
                raise Conflict(f"{where}: {change.path} has more than it deletes", *_MISFIT_HINTS)
            edits[change.old_path] = None
            continue
        if is_move and not change.is_copy and not _is_refilled(change, patch, edits):
            edits[change.old_path] = None
        keeps_mode = old and not change.changes_mode
        mode = old.git_mode if old and keeps_mode else change.new_mode or REGULAR
        edits[change.new_path] = Blob(data, mode)
    was = files_of(before, edits)
    created = {path for path, blob in edits.items() if blob and not was[path]}
    _require_room(patch, created, Layered(before, edits))
    return Applied({path: blob for path, blob in edits.items() if blob != was[path]}, adjustments)


def _can_create(change: FileDiff) -> bool:
    """A plain diff need not say that its file is new."""
    return [(hunk.start, hunk.old_count) for hunk in change.hunks] == [(0, 0)]


def _is_refilled(rename: FileDiff, patch: Patch, edits: Edits) -> bool:
    """Whether the patch has by now put another file where this one was."""
    path = rename.old_path
    return path in edits and any(c.new_path == path != c.old_path for c in patch.changes)


def _patched(patch: Patch, change: FileDiff, old: bytes, adjustments: list[Adjustment]) -> bytes:
    if change.binary:
        return _patched_binary(f"{patch.origin}:{change.line}", change, change.binary[0], old)
    try:
        new, placements = place_hunks(old, change.hunks)
    except HunkRejected as rejected:
        raise Conflict(
            f"{patch.origin}:{rejected.hunk.line}: hunk {change.hunks.index(rejected.hunk) + 1} "
            f"does not apply to {change.path}, even with fuzz",
            *_MISFIT_HINTS,
        ) from None
    adjustments += [
        Adjustment(change.path, number, *placement)
        for number, placement in enumerate(placements, 1)
        if any(placement)
    ]
    return new


def _patched_binary(where: str, change: FileDiff, payload: list[bytes], old: bytes) -> bytes:
    if not blob_hash(old).startswith(change.old_hash):
        raise Conflict(f"{where}: it is for another version of {change.path}", *_MISFIT_HINTS)
    try:
        new = apply_payload(payload, old)
        if not blob_hash(new).startswith(change.new_hash):
            raise ValueError("its result has the wrong hash")
    except ValueError as error:
        raise InputError(
            f"{where}: the binary patch of {change.path} is damaged: {error}",
            "Get the whole patch again.",
        ) from None
    return new


def _require_room(patch: Patch, created: set[str], after: Tree) -> None:
    """One name cannot be both a file and a directory."""
    starts = tuple(f"{path}/" for path in created)
    below = [path for path in after if path.startswith(starts)] if created else []
    for path in sorted([*created, *below]):
        directory = path
        while directory := directory.rpartition("/")[0]:
            if directory in after:
                cause = "is a directory" if directory in created else "is not a directory"
                raise Conflict(f"{patch.origin}: {directory} {cause}", *_PATH_HINTS)


class Placement(NamedTuple):
    offset: int  # in lines, from where its header says
    fuzz: int  # how many lines at each end of its context did not count


class HunkRejected(Exception):
    def __init__(self, hunk: Hunk) -> None:
        self.hunk = hunk


def place_hunks(data: bytes, hunks: list[Hunk]) -> tuple[bytes, list[Placement]]:
    """The patched bytes, and where each hunk went."""
    old = split_lines(data)
    new: list[bytes] = []
    placements: list[Placement] = []
    done = 0  # the lines up to the last change, which no later hunk may alter
    for hunk in hunks:
        guess = hunk.start + (placements[-1].offset if placements else 0)
        at, fuzz = _locate(old, hunk, guess, done)
        placements.append(Placement(at - hunk.start, fuzz))
        for line in hunk.lines:
            if line[0] in (ADDED, REMOVED):
                new += old[done:at]
                new += [line[1:]] if line[0] == ADDED else []
                done = at + (line[0] == REMOVED)
            at += line[0] != ADDED
    new += old[done:]
    ended = [line if line.endswith(b"\n") else line + b"\n" for line in new[:-1]]
    return b"".join(ended + new[-1:]), placements


def _locate(lines: list[bytes], hunk: Hunk, guess: int, done: int) -> tuple[int, int]:
    wanted = hunk.old_lines()
    if not wanted:
        if guess < done:
            raise HunkRejected(hunk)
        return guess, 0
    leading, trailing = hunk.margins()
    width = max(leading, trailing)
    # Its context may overlap the hunk before it only if its line numbers say so.
    earliest = max(done - leading, min(guess, done), 0)
    for fuzz in range(min(MAX_FUZZ, width) + 1):
        # Fuzz narrows the context. A side that is narrower still stands at the file's edge.
        head, tail = leading - (width - fuzz), trailing - (width - fuzz)
        core = wanted[max(head, 0) : len(wanted) - max(tail, 0)]
        first, last = earliest, len(lines) - len(wanted) + max(tail, 0)
        if head < 0 and hunk.start == 0:
            last = min(last, 0)
        if tail < 0:
            first = max(first, last)
        for at in _outward(guess, first, last):
            start = at + max(head, 0)
            if lines[start : start + len(core)] == core:
                return at, fuzz
    raise HunkRejected(hunk)


def _outward(guess: int, first: int, last: int) -> Iterator[int]:
    """From `first` to `last`, nearest to the guess first, and of two as near the later."""
    guess = max(first, min(guess, last))
    for distance in range(max(last - guess, guess - first) + 1):
        for at in (guess + distance, guess - distance) if distance else (guess,):
            if first <= at <= last:
                yield at
