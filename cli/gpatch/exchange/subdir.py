"""Other tools' paths start at the top of an upstream. A series' own start at its `subdir`."""

from __future__ import annotations

from collections.abc import Callable

from gpatch.errors import BadInput
from gpatch.series.model import Series
from gpatch.weave.patch import Patch
from gpatch.worktree.layers import Tree


def from_top(series: Series, patch: Patch) -> Patch:
    return _moved(patch, lambda path: f"{series.upstream_of(path).subdir}/{path}".lstrip("/"))


def from_subdir(series: Series, patch: Patch, tree: Tree) -> Patch:
    """A patch whose paths start at the subdir already is left as it is."""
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
            raise BadInput(
                f"{patch.origin}: {path} lies outside the series' subdir, {subdir}",
                "Take that file out of the patch.",
            )
    return _moved(patch, lambda path: inner.get(path, path))


def _moved(patch: Patch, move: Callable[[str], str]) -> Patch:
    changes = [change.copy() for change in patch.changes]
    for change in changes:
        change.old_path = change.old_path and move(change.old_path)
        change.new_path = change.new_path and move(change.new_path)
    return patch.with_changes(changes)
