"""Opening the source of a rebase, at its start or after a conflict."""

from __future__ import annotations

from typing import Any

from gpatch.errors import BadInput, BadUsage, Conflict, Unreachable
from gpatch.rebase import picking
from gpatch.rebase.origins import ReleaseSource, Source
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import Base
from gpatch.worktree.state import read_state
from gpatch.worktree.tree import WorkTree

_RESTORE = "Put that back, or give the rebase up with 'gpatch rebase --abort'."


def release_source(beside: ReleaseTree, name: str) -> ReleaseSource:
    """A release of the same series, on the stand-in of its work tree if it has one.

    If it is out of reach, a stand-in that its proofs name will do.
    """
    try:
        return _opened(beside, name, {})
    except Unreachable:
        proofs = beside.lock.proofs.get(beside.series.release(name).name, {})
        if at := next((proof.at for proof in proofs.values() if proof.at), None):
            return _opened(beside, name, at)
        raise


def _opened(beside: ReleaseTree, name: str, at: dict[str, str]) -> ReleaseSource:
    series = beside.series
    tree = WorkTree(ReleaseTree(series, series.release(name), beside.store, beside.lock, at))
    stack = load_stack(series, tree.release, allow_missing=True)
    base = tree.base_files(stack)
    if base is tree.upstream:
        known = {each: tree.upstream.snapshot(each).pin.identity for each in tree.upstream.included}
    else:
        known = tree.base.identities
    return ReleaseSource(tree.release, base, stack, known, tree.upstream.at)


def facts_of(tree: WorkTree, name: str) -> dict[str, Any]:
    """What `open_source` needs, in a form that a waiting rebase can keep."""
    if (release := tree.series.release(name).name) != tree.release:
        return {"release": release}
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


def reopen(tree: WorkTree, facts: dict[str, Any], moving: list[str]) -> Source:
    """The series may have been edited while the rebase waited."""
    if "pick" in facts:
        return picking.reopen(tree.upstream, facts["pick"])
    if "release" in facts and facts["release"] not in tree.series.releases:
        raise BadInput(f"the series no longer has {facts['release']} to carry from", _RESTORE)
    source = open_source(tree, facts)
    if gone := [name for name in moving if name not in source.stack.bit]:
        raise BadInput(f"{source.label} no longer has a patch of {', '.join(gone)}", _RESTORE)
    return source


def require_no_rebase_from(series: Series, release: str) -> None:
    for other in series.releases:
        state = read_state(series.work_root / other)
        if state and state.rebase and state.rebase["source"].get("release") == release:
            raise Conflict(
                f"a rebase from {release} is waiting in {series.work_root / other}",
                "Finish it with 'gpatch rebase --continue', or give it up with --abort.",
            )
