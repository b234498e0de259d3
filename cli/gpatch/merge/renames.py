"""Renamed files: those that the fix renames, and those that upstream renamed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from posixpath import basename, dirname, join, splitext

from gpatch.engine.diff.blob import Blob, Tree, split_lines
from gpatch.engine.diff.lines import likeness
from gpatch.merge.text import is_text

_ALIKE = 0.5
_CLEAR_LEAD = 0.1
_SIBLINGS_ASKED = 8


def renamed_by_fix(base: Tree, changed: Mapping[str, Blob | None]) -> dict[str, str]:
    """The new path of each deleted file that lives on as an added one."""
    added = {path: blob for path, blob in changed.items() if blob and path not in base}
    pairs = {}
    for path, blob in changed.items():
        if blob is None and path in base and (new := _most_similar(base[path], added, added)):
            pairs[path] = new
            del added[new]
    return pairs


class Renames:
    """Where the old release's paths are in the new one."""

    def __init__(self, base: Tree, onto: Tree) -> None:
        self._base = base
        self._onto = onto

    @cached_property
    def _new_paths(self) -> list[str]:
        return sorted(set(self._onto) - set(self._base))

    def of_file(self, path: str) -> str | None:
        """None if upstream deleted it, or if two files could be it."""
        if path in self._onto:
            return path
        old = self._base[path]
        same_name = [new for new in self._new_paths if basename(new) == basename(path)]
        same_type = (new for new in self._new_paths if splitext(new)[1] == splitext(path)[1])
        return _most_similar(old, same_name, self._onto) or _most_similar(
            old, same_type, self._onto
        )

    def of_addition(self, path: str) -> str:
        """A new file follows its directory, if all of that is gone and most went to one place."""
        directory = dirname(path)
        while directory and not any(kept.startswith(directory + "/") for kept in self._onto):
            if siblings := sorted(old for old in self._base if dirname(old) == directory):
                moved = filter(None, map(self.of_file, siblings[:_SIBLINGS_ASKED]))
                votes = Counter(map(dirname, moved))
                for home, count in votes.most_common(1):
                    if 2 * count > votes.total():
                        return join(home, path[len(directory) + 1 :])
                break
            directory = dirname(directory)
        return path


def _most_similar(old: Blob, paths: Iterable[str], tree: Tree) -> str | None:
    """The one file that is much like `old`. Empty files are all alike, so none is."""
    if not old.data:
        return None
    lines = split_lines(old.data)

    def score(new: Blob) -> float:
        if new.data == old.data:
            return 1 + _CLEAR_LEAD
        return likeness(lines, split_lines(new.data)) if is_text(old) and is_text(new) else 0

    ranked = sorted(((score(tree[path]), path) for path in paths), reverse=True)
    (best, path), (second, _) = [*ranked, (0, ""), (0, "")][:2]
    return path if best >= _ALIKE and best - second >= _CLEAR_LEAD else None
