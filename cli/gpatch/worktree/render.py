"""Turning layers into patches: git's diff, with each hunk's definition and enough context."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.binary import literal_payload
from gpatch.engine.diff.blob import EMPTY_HASH, Blob, Tree, split_lines
from gpatch.engine.diff.model import REMOVED, FileDiff, Hunk, Patch
from gpatch.engine.diff.parser import read_patch
from gpatch.engine.renumber import has_twin
from gpatch.engine.text import Text, enclosing_names, is_python
from gpatch.upstream import git
from gpatch.worktree.layers import Layer, Layered, files_of
from gpatch.worktree.repository import Commit, Repository

_HASH_DIGITS = 12
_MAX_CONTEXT = 200
_DIFF = ("-p", "-M", "--binary", "--full-index", "--diff-algorithm=myers", "--indent-heuristic")


def render(base: Tree, layers: list[Layer], contexts: Mapping[str, int]) -> Iterator[Patch]:
    """One patch for each layer, none of which may be empty.

    `contexts` gives each fix's least number of context lines. A hunk gets more if that makes it
    match only once.
    """
    files = files_of(base, {path for layer in layers for path in layer.edits})
    before = Layered({}, files)
    texts: dict[str, Text] = {}  # the latest of each path, since finding definitions is slow
    for layer, diff in zip(layers, _diffs(files, layers, contexts), strict=True):
        patch, after = read_patch(layer.fix, diff), before.plus(layer.edits)
        for change in patch.changes:
            old, new = (
                _text(texts, path, tree.get(path))
                for path, tree in ((change.old_path, before), (change.new_path, after))
            )
            _finish(patch, change, old, new, contexts[layer.fix])
        yield patch
        before = after


def _diffs(
    files: dict[str, Blob | None], layers: list[Layer], contexts: Mapping[str, int]
) -> list[bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        repository = Repository(Path(scratch))
        repository.create()
        row = [Commit("", None, edits) for edits in (files, *(layer.edits for layer in layers))]
        commits = dict(zip(repository.commit(None, row)[1:], layers, strict=True))
        diffs = {}
        for width in {contexts[layer.fix] for layer in layers}:
            ids = [commit for commit, layer in commits.items() if contexts[layer.fix] == width]
            listing = "".join(f"{commit}\n" for commit in ids).encode()
            options = (*_DIFF, f"-U{width}", "--stdin")
            output = git.run(repository.directory, "diff-tree", *options, stdin=listing)
            end = len(output)
            for commit in reversed(ids):
                start = output.rindex(f"{commit}\ndiff --git ".encode(), 0, end)
                diffs[commit], end = output[start + len(commit) + 1 : end], start
    return [diffs[commit] for commit in commits]


def _text(texts: dict[str, Text], path: str, blob: Blob | None) -> Text:
    data = blob.data if blob else b""
    if path not in texts or texts[path].data != data:
        texts[path] = Text(data)
    return texts[path]


def _finish(patch: Patch, change: FileDiff, old: Text, new: Text, context: int) -> None:
    if change.binary:
        change.binary = literal_payload(new.data), literal_payload(old.data)
        return
    change.old_hash, change.new_hash = (
        change.old_hash[:_HASH_DIGITS],
        change.new_hash[:_HASH_DIGITS],
    )
    if EMPTY_HASH[:_HASH_DIGITS] in (change.old_hash, change.new_hash):
        return
    narrow = change.hunks
    cores = [_core(hunk, context) for hunk in narrow]
    unique: dict[tuple[int, int], str] = {}
    while _mark_hunks(patch, change, old, new, unique):
        if max((core.context for core in cores), default=0) >= _MAX_CONTEXT:
            change.hunks = narrow
            return
        pairs = zip(cores, change.hunks, strict=True)
        cores = _merged([_wider(core) if hunk.twin else core for core, hunk in pairs], old)
        change.hunks = [_with_context(core, old) for core in cores]


def _mark_hunks(
    patch: Patch, change: FileDiff, old: Text, new: Text, unique: dict[tuple[int, int], str]
) -> bool:
    """Set each hunk's definition and twin mark, and return whether any hunk has a twin.

    `unique` remembers the definitions of the hunks that match once, by their range of old lines.
    """
    for hunk, new_start in zip(change.hunks, _new_starts(change), strict=True):
        lines = hunk.start, hunk.old_count
        if lines in unique:
            hunk.scope = unique[lines]
            continue
        if is_python(change.path):
            names = _around(old, hunk, hunk.start, hunk.old_count)
            names &= _around(new, hunk, new_start, hunk.new_count)
            hunk.scope = max(sorted(names), key=len, default="")
        hunk.twin = has_twin(patch, change, hunk, old, new, new_start)
        if not hunk.twin:
            unique[lines] = hunk.scope
    return any(hunk.twin for hunk in change.hunks)


class _Core(NamedTuple):
    """A hunk from its first change to its last, and how much context it is to have."""

    start: int  # in the old file
    stop: int
    lines: list[bytes]
    context: int


def _core(hunk: Hunk, context: int) -> _Core:
    leading, trailing = hunk.margins()
    lines = hunk.lines[leading : len(hunk.lines) - trailing]
    return _Core(hunk.start + leading, hunk.start + hunk.old_count - trailing, lines, context)


def _wider(core: _Core) -> _Core:
    return core._replace(context=core.context + 1 + core.context // 10)


def _merged(cores: list[_Core], old: Text) -> list[_Core]:
    """The cores, with those joined whose context would touch."""
    merged: list[_Core] = []
    for core in cores:
        while merged and merged[-1].stop + merged[-1].context >= core.start - core.context:
            above = merged.pop()
            lines = above.lines + _context(old, above.stop, core.start) + core.lines
            core = _Core(above.start, core.stop, lines, max(above.context, core.context))
        merged.append(core)
    return merged


def _with_context(core: _Core, old: Text) -> Hunk:
    start = max(core.start - core.context, 0)
    stop = min(core.stop + core.context, len(old.line_starts) - 1)
    lines = _context(old, start, core.start) + core.lines + _context(old, core.stop, stop)
    return Hunk(start, lines, stop - start, sum(line[0] != REMOVED for line in lines))


def _context(text: Text, start: int, stop: int) -> list[bytes]:
    data = text.data[text.line_starts[start] : text.line_starts[stop]]
    return [b" " + line for line in split_lines(data)]


def _new_starts(change: FileDiff) -> Iterator[int]:
    growths = accumulate((hunk.new_count - hunk.old_count for hunk in change.hunks), initial=0)
    return (hunk.start + growth for hunk, growth in zip(change.hunks, growths, strict=False))


def _around(text: Text, hunk: Hunk, start: int, count: int) -> set[str]:
    """The definitions that hold all of a hunk's changes, on one of its sides."""
    leading, trailing = hunk.margins()
    first, last = text.line_starts[start + leading], text.line_starts[start + count - trailing]
    return enclosing_names(text.definitions, first, last)
