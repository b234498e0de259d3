"""Applying another tool's patch to a tree in memory, as far as it applies."""

from __future__ import annotations

import re
from itertools import groupby
from typing import NamedTuple

from gpatch.engine.diff.binary import apply_payload
from gpatch.engine.diff.blob import REGULAR, Blob, Tree, blob_hash
from gpatch.engine.diff.model import FileDiff, Hunk, Patch
from gpatch.engine.diff.paths import strip_prefix
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits, as_written
from gpatch.errors import InputError
from gpatch.exchange.fuzzy import place_hunks
from gpatch.worktree.layers import Layered, files_of

_OPPOSITE = {b"+": b"-", b"-": b"+", b" ": b" "}
_LOG = re.compile(rb"\s*(commit )?[0-9a-f]{7,64}\s")


class Adjustment(NamedTuple):
    """A hunk that did not apply where its patch said."""

    path: str
    hunk: int  # counted from 1 in its file
    offset: int
    fuzz: int
    whitespace: bool

    @property
    def is_guess(self) -> bool:
        return bool(self.fuzz or self.whitespace)

    def described(self) -> str:
        needs = []
        if self.offset:
            needs.append(f"offset {self.offset:+}")
        if self.fuzz:
            needs.append(f"fuzz {self.fuzz}")
        if self.whitespace:
            needs.append("whitespace ignored")
        return f"{self.path}, hunk {self.hunk}: {', '.join(needs)}"


class Reject(NamedTuple):
    """A part of a patch that does not apply."""

    cause: str  # starts with the patch's file and line
    changes: list[FileDiff]  # what is left to do by hand
    is_whitespace: bool = False  # only its whitespace differs from the file's


class Applied:
    """The result of applying a patch: what it changes, and how well it applied."""

    def __init__(self, ignores_whitespace: bool = False) -> None:
        self.ignores_whitespace = ignores_whitespace
        self.edits: Edits = {}
        self.adjustments: list[Adjustment] = []
        self.rejects: list[Reject] = []
        self.wrong_hashes = 0  # how many diffs were made for another version of their file
        self.is_loose = False  # a hunk needed fuzz, or was not at the edge that its context implies


def apply_loosely(patch: Patch, tree: Tree, ignore_whitespace: bool = False) -> Applied:
    """Apply with offsets and fuzz. A patch that is in the tree already is rejected."""
    if patch.was_crlf or patch.is_open_ended:
        [patch] = as_written(Stack([patch]), files_of(tree, patch.paths)).patches
    patch = patch.with_changes([_with_present_name(each, tree) for each in patch.changes])
    applied = _apply_in_best_order(patch, tree, ignore_whitespace)
    has_guess = any(each.is_guess for each in applied.adjustments)
    # Fuzz would let such a patch add its lines a second time.
    if (applied.rejects or has_guess) and _is_present(patch, tree, ignore_whitespace):
        applied = Applied()
        cause = f"{patch.origin}: its changes are there already, from upstream or an earlier fix"
        applied.rejects.append(Reject(cause, []))
    return applied


def reversed_patch(patch: Patch) -> Patch:
    return patch.with_changes([_reversed(change) for change in reversed(patch.changes)])


def _reversed(change: FileDiff) -> FileDiff:
    hunks, growth = [], 0
    for hunk in change.hunks:
        lines = [_OPPOSITE[line[:1]] + line[1:] for line in hunk.lines]
        hunks.append(Hunk(hunk.start + growth, lines, hunk.new_count, hunk.old_count, hunk.line))
        hunks[-1].heading = hunk.heading
        growth += hunk.new_count - hunk.old_count
    result = change.copy(hunks)
    result.old_path, result.new_path = change.new_path, change.old_path
    result.old_mode, result.new_mode = change.new_mode, change.old_mode
    result.old_hash, result.new_hash = change.new_hash, change.old_hash
    result.binary = change.binary and (change.binary[1], change.binary[0])
    result.is_copy = False
    return result


def _with_present_name(change: FileDiff, tree: Tree) -> FileDiff:
    """A plain diff's two names may differ, and then its file is the one that exists."""
    if not change.names or change.old_path != change.new_path or change.path in tree:
        return change
    depth = change.names[1].count("/") - change.path.count("/")
    for name in change.names:
        if (path := strip_prefix(name, depth)) in tree:
            change = change.copy()
            change.old_path = change.new_path = path
    return change


def _is_present(patch: Patch, tree: Tree, ignore_whitespace: bool) -> bool:
    try:
        undone = _apply(patch.origin, _commits(reversed_patch(patch)), tree, ignore_whitespace)
    except InputError:
        return False
    return bool(undone.edits) and not undone.rejects and not undone.is_loose


def _commits(patch: Patch) -> list[list[FileDiff]]:
    return [list(changes) for _, changes in groupby(patch.changes, lambda each: each.commit)]


def _apply_in_best_order(patch: Patch, tree: Tree, ignore_whitespace: bool) -> Applied:
    """`git log -p` lists the newest commit first, unless it was given --reverse."""
    commits = _commits(patch)
    forward = _apply(patch.origin, commits, tree, ignore_whitespace)
    if len(commits) == 1 or patch.header.startswith(b"From "):
        return forward
    backward = _apply(patch.origin, commits[::-1], tree, ignore_whitespace)
    ranks = [(each.wrong_hashes, len(each.rejects)) for each in (forward, backward)]
    if ranks[0] == ranks[1] and forward.edits != backward.edits and _LOG.match(patch.header):
        raise InputError(
            f"{patch.origin}:1: the log does not show which of its commits is the oldest",
            "Write the commits with 'git format-patch --stdout', and import that.",
        )
    return backward if ranks[1] < ranks[0] else forward


def _apply(
    origin: str, commits: list[list[FileDiff]], tree: Tree, ignore_whitespace: bool
) -> Applied:
    applied = Applied(ignore_whitespace)
    for changes in commits:
        before = Layered(tree, dict(applied.edits))
        renamed = {c.old_path for c in changes if len(c.paths) == 2 and not c.is_copy}
        written: set[str] = set()
        for change in changes:
            try:
                _apply_file(origin, change, before, renamed, written, applied)
            except _FileRejected as reason:
                applied.rejects.append(Reject(f"{origin}:{change.line}: {reason}", [change]))
    was = files_of(tree, applied.edits)
    applied.edits = {path: blob for path, blob in applied.edits.items() if blob != was[path]}
    created = {path for path, blob in applied.edits.items() if blob and not was[path]}
    if conflict := _path_conflict(created, Layered(tree, applied.edits)):
        applied = Applied()
        applied.rejects.append(Reject(f"{origin}: {conflict}", [c for cs in commits for c in cs]))
    return applied


class _FileRejected(Exception):
    """No part of a file's diff can be applied."""


def _apply_file(
    origin: str,
    change: FileDiff,
    before: Layered,
    renamed: set[str],
    written: set[str],
    applied: Applied,
) -> None:
    """Add one diff to `applied`. `before`, `renamed` and `written` are about its commit."""
    now = Layered(before.base, applied.edits)
    # Within a commit, renames and copies start from the tree before it, in any order.
    is_simultaneous = len(change.paths) == 2 and change.old_path in before
    source = before if is_simultaneous else now
    old = source.get(change.old_path) if change.old_path else None
    if change.old_path and not old and not _can_create(change):
        raise _FileRejected(_no_such_file(change, now))
    if change.new_path not in ("", change.old_path, *renamed):
        existing = now.get(change.new_path)
        if existing and existing.data:
            raise _FileRejected(f"{change.new_path} is there already")
    data = _patched(origin, change, old.data if old else b"", applied)
    is_replaced = is_simultaneous and change.old_path in written
    if change.old_path not in ("", change.new_path) and not (change.is_copy or is_replaced):
        applied.edits[change.old_path] = None
    if change.new_path:
        mode = old.git_mode if old and not change.changes_mode else change.new_mode or REGULAR
        applied.edits[change.new_path] = Blob(data, mode)
        written.add(change.new_path)


def _can_create(change: FileDiff) -> bool:
    """A plain diff need not say that its file is new."""
    return [(hunk.start, hunk.old_count) for hunk in change.hunks] == [(0, 0)]


def _no_such_file(change: FileDiff, tree: Tree) -> str:
    path = change.old_path
    shorter = {change.strip + n: strip_prefix(path, n) for n in range(1, path.count("/") + 1)}
    found = [f"-p{level} would find {each}" for level, each in shorter.items() if each in tree]
    return f"there is no file {path}" + (f", but {' and '.join(found)}" if found else "")


def _patched(origin: str, change: FileDiff, old: bytes, applied: Applied) -> bytes:
    """A file's new bytes. How its hunks applied is added to `applied`."""
    has_old_hash = blob_hash(old).startswith(change.old_hash)
    if not has_old_hash:
        applied.wrong_hashes += 1
    if not change.hunks and change.old_hash != change.new_hash:
        if not has_old_hash:
            raise _FileRejected(f"it is for another version of {change.path}")
        return _patched_whole(f"{origin}:{change.line}", change, old)
    new, placements = place_hunks(old, change.hunks, change.path, applied.ignores_whitespace)
    if new and not change.new_path:
        raise _FileRejected(f"{change.path} differs from the file that the patch deletes")
    for number, (hunk, placement) in enumerate(zip(change.hunks, placements, strict=True), 1):
        if placement is None:
            cause = f"{origin}:{hunk.line}: hunk {number} does not apply to {change.path}"
            [loose] = place_hunks(old, [hunk], change.path, ignore_whitespace=True)[1]
            if is_whitespace := bool(loose and loose.whitespace):
                cause += ": its whitespace or line endings differ from the file's"
            rest = FileDiff(change.path, change.path).copy([hunk])
            applied.rejects.append(Reject(cause, [rest], is_whitespace))
            continue
        offset, fuzz, is_off_edge, whitespace = placement
        if offset or fuzz or whitespace:
            applied.adjustments.append(Adjustment(change.path, number, offset, fuzz, whitespace))
        if fuzz or is_off_edge:
            applied.is_loose = True
    return new


def _patched_whole(where: str, change: FileDiff, old: bytes) -> bytes:
    """The result of a binary patch, or of a deletion that `git diff -D` gives by hash alone."""
    try:
        new = apply_payload(change.binary[0], old) if change.binary else b""
        if not blob_hash(new).startswith(change.new_hash):
            raise ValueError("its result has the wrong hash")
    except ValueError as error:
        raise InputError(
            f"{where}: the patch of {change.path} is damaged: {error}", "Get the whole patch again."
        ) from None
    return new


def _path_conflict(created: set[str], after: Tree) -> str | None:
    """Why these files cannot be created: one name would be both a file and a directory."""
    starts = tuple(f"{path}/" for path in created)
    below = [path for path in after if path.startswith(starts)] if created else []
    for path in sorted([*created, *below]):
        directory = path
        while directory := directory.rpartition("/")[0]:
            if directory in created:
                return f"{directory} is a directory"
            if directory in after:
                return f"{directory} is not a directory"
    return None
