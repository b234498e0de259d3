"""Choosing the patch files that need not be rewritten, although their numbers are stale.

If an edit to one fix rewrote the `index` and `@@` lines of every later patch, two branches that
edit different fixes would conflict in git.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import groupby

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import FileDiff, Hunk, Patch
from gpatch.engine.history import FileHistory
from gpatch.engine.order import out_of_order
from gpatch.engine.search import why_hash_is_needed
from gpatch.engine.stack import Stack
from gpatch.engine.text import Text
from gpatch.worktree.layers import Layer, Layered

_NUMBERS = re.compile(rb"^(?:(index) \w+\.\.\w+|(@@) -\S+ \+\S+)", re.MULTILINE)
_MAX_PLACES = 1000


def unchanged_patches(
    base: Tree, layers: list[Layer], fresh: Stack, stored: Mapping[str, Patch]
) -> dict[str, Patch]:
    """The stored patches, by fix, that can stay in place of those just rendered from `layers`."""
    kept = {}
    before = Layered(base)
    for layer, new in zip(layers, fresh.patches, strict=True):
        old = stored.get(new.name)
        if old and (old.text == new.text or _can_stay(old, new, before)):
            kept[new.name] = old
        before = before.plus(layer.edits)
    # Renumbering one file's patches also renumbers them in their other files, so repeat.
    while stale := {name for name, old in kept.items() if old.text != fresh[name].text}:
        misleading = stale & _misleading(Stack([kept.get(p.name, p) for p in fresh.patches]), fresh)
        if not misleading:
            break
        kept = {name: old for name, old in kept.items() if name not in misleading}
    return kept


def _can_stay(old: Patch, new: Patch, before: Tree) -> bool:
    """Whether a patch differs only in its numbers and hashes, and those mislead no one."""
    if old.header != new.header or _without_numbers(old) != _without_numbers(new):
        return False
    for stored, true in zip(old.changes, new.changes, strict=True):
        moved = [(a.start, b) for a, b in zip(stored.hunks, true.hunks, strict=True)]
        moved = [(start, hunk) for start, hunk in moved if start != hunk.start]
        if stored.old_hash.startswith(true.old_hash):
            # A patch that names the right file is trusted, so all the rest must be right too.
            if moved or not stored.new_hash.startswith(true.new_hash):
                return False
        elif moved:
            text = Text(before[true.old_path].data)
            if not all(_git_finds(hunk, start, text) for start, hunk in moved):
                return False
    return True


def _without_numbers(patch: Patch) -> bytes:
    return _NUMBERS.sub(rb"\1\2", patch.text)


def _git_finds(hunk: Hunk, stated: int, text: Text) -> bool:
    """Whether `git apply` puts a hunk in its place, though its header says it is at `stated`.

    git ignores definitions and takes the nearest match. It never moves a hunk from line 1.
    """
    offsets = text.find_lines(b"".join(hunk.old_lines()), _MAX_PLACES)
    if stated == 0 or offsets is None:
        return False
    if len(offsets) == 1:
        return True
    others = {text.line_at(offset) for offset in offsets} - {hunk.start}
    return all(abs(line - stated) > abs(hunk.start - stated) for line in others)


def _misleading(stored: Stack, fresh: Stack) -> set[str]:
    """The fixes of each file that the engine needs true numbers for."""
    names: set[str] = set()
    misread = {each.path for each in out_of_order(stored)}
    for old, new in zip(stored.histories.all, fresh.histories.all, strict=True):
        pairs = zip(old.steps, new.steps, strict=True)
        is_exact = all(a.change.old_hash.startswith(b.change.old_hash) for a, b in pairs)
        if not is_exact and (
            any(span.path in misread for span in new.path_spans)
            or _needs_hashes(new)
            or _overlaps(stored, old) != _overlaps(fresh, new)
        ):
            names.update(fresh.names_in(new.fixes))
    return names


def _needs_hashes(history: FileHistory) -> bool:
    changes: list[FileDiff] = [step.change for step in history.steps]
    return history.is_binary or any(
        why_hash_is_needed(change, hunk) for change in changes for hunk in change.hunks
    )


def _overlaps(stack: Stack, history: FileHistory) -> list[object]:
    """What the weave says of each hunk: the fixes that it needs, and who changes its lines."""
    weave = stack.weave(history)
    spans = {each.hunk: each.span for each in weave.hunk_spans}
    facts: list[object] = []
    for step in history.steps:
        facts.append(weave.needs.get(step.bit, 0))
        for hunk in step.change.hunks:
            segments = (weave.segments[index] for index in spans[hunk])
            runs = groupby(segments, lambda segment: (segment.adder, segment.remover))
            facts.append([(fixes, b"".join(each.text for each in run)) for fixes, run in runs])
    return facts
