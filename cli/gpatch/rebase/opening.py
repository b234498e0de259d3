"""Opening a release as the source of a rebase."""

from __future__ import annotations

from typing import Any

from gpatch.errors import BadUsage
from gpatch.rebase.origins import ReleaseSource
from gpatch.series.patches import load_stack
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import Base
from gpatch.worktree.tree import WorkTree


def release_source(onto: ReleaseTree, name: str) -> ReleaseSource:
    """Another release of `onto`'s series, on the stand-in of its work tree if it has one."""
    series = onto.series
    tree = WorkTree(ReleaseTree(series, series.release(name), onto.store, onto.lock, {}))
    stack = load_stack(series, tree.release, allow_missing=True)
    base = tree.base_files(stack)
    if base is tree.upstream:
        known = {each: tree.upstream.snapshot(each).pin.identity for each in tree.upstream.included}
    else:
        known = tree.base.identities
    return ReleaseSource(tree.release, base, stack, known)


def facts_of(tree: WorkTree, name: str) -> dict[str, Any]:
    """What `open_source` needs, in a form that a waiting rebase can keep."""
    if tree.series.release(name).name != tree.release:
        return {"release": name}
    # The release's branch or pin has moved, and only its work tree knows what the patches fitted.
    if not tree.state:
        raise BadUsage(
            f"to carry {tree.release} onto itself, its work tree must be on the old upstream",
            f"Make it with 'gpatch apply -r {tree.release} --at UPSTREAM=OLD_REVISION'.",
        )
    return {"former": tree.built._asdict()}


def open_source(tree: WorkTree, facts: dict[str, Any]) -> ReleaseSource:
    if "release" in facts:
        return release_source(tree.upstream, facts["release"])
    base, stack = Base(**facts["former"]["base"]), load_stack(tree.series, tree.release)
    return ReleaseSource(tree.release, GitTree(tree.folder, base.commit), stack, base.identities)
