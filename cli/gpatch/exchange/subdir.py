"""Converting paths: other tools' start at the top of an upstream, and a series' at its `subdir`."""

from __future__ import annotations

from collections.abc import Callable

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import Patch
from gpatch.errors import InputError
from gpatch.series.model import Series
from gpatch.target.paths import in_packages
from gpatch.upstream.layout import SOURCE_DIRECTORIES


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


def into_wheel(series: Series, patch: Patch, tree: Tree) -> tuple[Patch, list[str]]:
    """A patch from a repository whose packages sit under src/, for a tree that has them at its top.

    Also gives the paths that are left out, such as tests, since the tree has no place for them.
    """
    packages = tuple(name for each in series.upstreams.values() for name in each.packages)
    inner = {
        path: rest
        for path in patch.paths
        for top, _, rest in [path.partition("/")]
        if top in SOURCE_DIRECTORIES and in_packages(rest, packages) and path not in tree
    }
    if not inner or not any(in_packages(path, packages) for path in tree):
        return patch, []
    kept = [each for each in patch.changes if all(p in inner or p in tree for p in each.paths)]
    shipped = patch.with_changes(kept)
    left_out = [path for path in patch.paths if path not in shipped.paths]
    return _moved(shipped, lambda path: inner.get(path, path)), left_out


def _moved(patch: Patch, move: Callable[[str], str]) -> Patch:
    changes = [change.copy() for change in patch.changes]
    for change in changes:
        change.old_path = change.old_path and move(change.old_path)
        change.new_path = change.new_path and move(change.new_path)
    return patch.with_changes(changes)
