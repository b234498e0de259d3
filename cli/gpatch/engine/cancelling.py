"""Finding fixes that together change nothing, from their patches alone."""

from __future__ import annotations

from collections.abc import Iterator

from gpatch.engine.diff.model import ADDED, KEPT, FileDiff, Patch
from gpatch.engine.graph import bits, position
from gpatch.engine.stack import Stack

_HASH_DIGITS = 7  # the fewest that git writes


def cancelling(stack: Stack) -> Iterator[list[str]]:
    """The groups in which the last fix undoes one fix that it needs, or all that it needs."""
    needs = stack.text_needs()
    effects = [(_effect(patch, True), _effect(patch, False)) for patch in stack.patches]
    for index, own in enumerate(effects):
        bit = 1 << index
        below = needs.with_needed(bit) & ~bit
        for group in (*reversed([*bits(below)]), below):
            theirs = [effects[position(each)] for each in bits(group)]
            if any(own[way] and own[way] == -sum(e[way] for e in theirs) for way in (0, 1)):
                yield stack.names_in(group | bit)
                break


def _effect(patch: Patch, by_lines: bool) -> int:
    """A checksum of what a patch does, such that the reverse patch has its negative.

    A checksum of changed lines works even when other fixes come between the two patches. One of
    file hashes also works when lines only move.
    """
    return sum(sign * hash(fact) for c in patch.changes for sign, fact in _facts(c, by_lines))


def _facts(change: FileDiff, by_lines: bool) -> Iterator[tuple[int, object]]:
    sides = (
        (-1, change.old_path, change.old_mode, change.old_hash),
        (1, change.new_path, change.new_mode, change.new_hash),
    )
    by_hash = bool(change.old_hash) and (bool(change.binary) or not by_lines)
    for sign, path, mode, digest in sides:
        if path:
            changed_mode = mode if change.changes_mode else 0
            yield sign, (path, changed_mode, digest[:_HASH_DIGITS] if by_hash else "")
    if by_hash:
        return
    for hunk in change.hunks:
        for line in hunk.lines:
            if line[0] != KEPT:
                yield (1 if line[0] == ADDED else -1), f"{change.path} {line[1:]!r}"
