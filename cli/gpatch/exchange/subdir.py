"""Converting paths: other tools' start at the top of an upstream, and a series' at its `subdir`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import Patch
from gpatch.errors import InputError
from gpatch.series.model import Series
from gpatch.target.paths import SOURCE_DIRECTORIES, in_packages

_TESTS_AND_DOCS = re.compile(
    r"(?i)(^|/)(tests?|testing|docs?|examples?|benchmarks?)/"
    r"|^\.|^(readme|change|news)[^/]*$|\.(md|rst)$"
)


def from_top(series: Series, patch: Patch) -> Patch:
    """The patch with paths that start at the top of the upstream."""
    return _moved(patch, lambda path: f"{series.upstream_of(path).subdir}/{path}".lstrip("/"))


def from_subdir(series: Series, patch: Patch, tree: Tree) -> Patch:
    """The patch with paths that start at the subdir, if they do not already."""
    inner = {
        path: rest
        for path in patch.paths
        for upstream in series.upstreams.values()
        if upstream.subdir
        and (rest := path.removeprefix(f"{upstream.subdir}/")) != path
        and series.upstream_of(rest) == upstream
        and path not in tree
    }
    if not inner:
        return patch
    for path in patch.paths:
        if path not in inner and (subdir := series.upstream_of(path).subdir):
            raise InputError(
                f"{patch.origin}: {path} lies outside the series' subdir, {subdir}",
                "Remove that file from the patch.",
            )
    return _moved(patch, lambda path: inner.get(path, path))


class WheelPaths:
    """Converts the paths of a repository for a tree that has its packages at the top."""

    def __init__(self, series: Series, tree: Tree, patches: list[Patch]) -> None:
        self._packages = tuple(name for each in series.upstreams.values() for name in each.packages)
        self._is_wheel = any(re.fullmatch(r"[^/]+\.dist-info/WHEEL", path) for path in tree)
        self._prefixes = []  # the directories that may hold the packages, the likeliest first
        if self._is_wheel:
            paths = {path for patch in patches for path in patch.paths}
            found = Counter(each for path in sorted(paths) for each in _prefixes_of(path, tree))
            self._prefixes = [*(prefix for prefix, _ in found.most_common()), ""]
        if any(in_packages(path, self._packages) for path in tree):
            self._prefixes += [f"{each}/" for each in SOURCE_DIRECTORIES if each]

    def convert(self, patch: Patch, tree: Tree) -> tuple[Patch, list[str]]:
        """The patch, and the paths that are left out of it, since the tree has no place for them.

        A patch that has nothing in a package is left as it is, unless it is only tests and docs.
        """
        inner = next(filter(None, (self._inner(patch, each, tree) for each in self._prefixes)), {})
        if not inner and not (self._is_wheel and all(map(_TESTS_AND_DOCS.search, patch.paths))):
            return patch, []
        kept = [each for each in patch.changes if any(p in inner or p in tree for p in each.paths)]
        shipped = patch.with_changes(kept)
        left_out = sorted({*patch.paths} - {*shipped.paths})
        return _moved(shipped, lambda path: inner.get(path, path)), left_out

    def _inner(self, patch: Patch, prefix: str, tree: Tree) -> dict[str, str]:
        """The paths that are in a package below `prefix`, each with its path in the tree."""
        below = {path: path[len(prefix) :] for path in patch.paths if path.startswith(prefix)}
        return {
            path: rest
            for path, rest in below.items()
            if in_packages(rest, self._packages) and (path == rest or path not in tree)
        }


def _prefixes_of(path: str, tree: Tree) -> list[str]:
    """The first directory of a path below which the rest is a file of the tree, if any."""
    starts = [0, *(slash.end() for slash in re.finditer("/", path))]
    found = [path[:start] for start in starts if path[start:] in tree]
    return [prefix for prefix in found[:1] if not _TESTS_AND_DOCS.search(prefix)]


def _moved(patch: Patch, move: Callable[[str], str]) -> Patch:
    changes = [change.copy() for change in patch.changes]
    for change in changes:
        change.old_path = change.old_path and move(change.old_path)
        change.new_path = change.new_path and move(change.new_path)
    return patch.with_changes(changes)
