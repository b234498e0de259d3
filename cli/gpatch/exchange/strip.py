"""Finding the strip level of patches whose paths do not start at the top of the tree."""

from __future__ import annotations

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import Patch
from gpatch.exchange.incoming import Incoming
from gpatch.exchange.patching import apply_loosely
from gpatch.series.model import Series


def with_strip_levels(series: Series, incoming: list[Incoming], tree: Tree) -> list[Incoming]:
    """The patches, each read again with another -p if it applies with just that one."""
    changes = [change for each in incoming if each.patch for change in each.patch.changes]
    created = {change.new_path for change in changes if change.new_path != change.old_path}
    known = {_top(path) for path in [*tree, *(each.subdir for each in series.upstreams.values())]}
    levels: dict[str, int] = {}  # by the directory that the paths start with
    lost = {}  # that directory, by the place of each patch that has no file in the tree
    for at, each in enumerate(incoming):
        if each.patch and each.reread and not known & {*map(_top, each.patch.paths)} - {""}:
            lost[at] = _top(each.patch.paths[0])
            edits_upstream = {change.old_path for change in each.patch.changes} - {"", *created}
            is_open = lost[at] not in levels and not any(path in tree for path in edits_upstream)
            if edits_upstream and is_open and len(found := _fits(each, tree)) == 1:
                levels[lost[at]] = found[0]
    # One patch decides for the rest, which may build on it, or only add files and so fit anywhere.
    return [
        each._replace(patch=each.reread(level), found_strip=level)
        if each.reread and at in lost and (level := levels.get(lost[at])) is not None
        else each
        for at, each in enumerate(incoming)
    ]


def _fits(incoming: Incoming, tree: Tree) -> list[int]:
    assert incoming.patch and incoming.reread
    deepest = min(each.strip + each.path.count("/") for each in incoming.patch.changes)
    patches = {level: incoming.reread(level) for level in range(deepest + 1)}
    return [
        level
        for level, patch in patches.items()
        if _has_one_prefix(incoming.patch, patch)
        and any(change.old_path in tree for change in patch.changes)
        and not apply_loosely(patch, tree).rejects
    ]


def _has_one_prefix(before: Patch, after: Patch) -> bool:
    """Stripping both src/ and tests/ would mix the files of two directories."""
    pairs = zip(before.changes, after.changes, strict=True)
    return len({old.path[: -len(new.path)] for old, new in pairs}) == 1


def _top(path: str) -> str:
    return path.partition("/")[0]
