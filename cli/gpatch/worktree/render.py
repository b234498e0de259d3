"""Turning layers into patches: git's diff, with each hunk's definition and its twins marked."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path

from gpatch.engine.diff.binary import literal_payload
from gpatch.engine.diff.blob import EMPTY_HASH, Blob
from gpatch.engine.diff.model import FileDiff, Hunk, Patch
from gpatch.engine.diff.parser import read_patch
from gpatch.engine.locate import has_twin
from gpatch.engine.text import Text, enclosing_names, is_python
from gpatch.upstream import git
from gpatch.worktree.layers import Layer, Layered, Tree, files_of
from gpatch.worktree.repository import Commit, Repository

_HASH_DIGITS = 12
_DIFF = ("-p", "-M", "--binary", "--full-index", "--diff-algorithm=myers", "--indent-heuristic")


def render(base: Tree, layers: list[Layer], contexts: Mapping[str, int]) -> Iterator[Patch]:
    """One patch for each layer, none of which may be empty. `contexts` is by fix."""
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
            _annotate(patch, change, old, new)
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


def _annotate(patch: Patch, change: FileDiff, old: Text, new: Text) -> None:
    if change.binary:
        change.binary = literal_payload(new.data), literal_payload(old.data)
        return
    change.old_hash, change.new_hash = (
        change.old_hash[:_HASH_DIGITS],
        change.new_hash[:_HASH_DIGITS],
    )
    if EMPTY_HASH[:_HASH_DIGITS] in (change.old_hash, change.new_hash):
        return
    for hunk, new_start in zip(change.hunks, _new_starts(change), strict=False):
        if is_python(change.path):
            names = _around(old, hunk, hunk.start, hunk.old_count)
            names &= _around(new, hunk, new_start, hunk.new_count)
            hunk.scope = max(sorted(names), key=len, default="")
        if hunk.old_count and hunk.new_count:
            hunk.twin = has_twin(patch, change, hunk, old, new, new_start)


def _new_starts(change: FileDiff) -> Iterator[int]:
    growths = accumulate((hunk.new_count - hunk.old_count for hunk in change.hunks), initial=0)
    return (hunk.start + growth for hunk, growth in zip(change.hunks, growths, strict=False))


def _around(text: Text, hunk: Hunk, start: int, count: int) -> set[str]:
    """The definitions that hold all of a hunk's changes, on one of its sides."""
    leading, trailing = hunk.margins()
    first, last = text.line_starts[start + leading], text.line_starts[start + count - trailing]
    return enclosing_names(text.definitions, first, last)
