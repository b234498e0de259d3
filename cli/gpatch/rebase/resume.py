"""Opening the source of a rebase, at its start or after a conflict."""

from __future__ import annotations

from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, InputError, UsageError
from gpatch.rebase import imported, pick
from gpatch.rebase.branches import BranchSource
from gpatch.rebase.propagate import EditSource
from gpatch.rebase.sources import FixSource, ReleaseSource
from gpatch.rebase.state import (
    FromBranch,
    FromEdits,
    FromImport,
    FromItself,
    FromPick,
    FromRelease,
    RebaseState,
)
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree, before_move, to_rebase_from
from gpatch.worktree.state import read_state
from gpatch.worktree.tree import WorkTree

_RESTORE = "Restore it, or cancel the rebase with 'gpatch rebase --abort'."


def release_source(beside: ReleaseTree, name: str) -> ReleaseSource:
    """A release of the same series, on the revision that its patches were written on."""
    upstream = beside.derive(release=beside.series.release(name))
    stack = load_stack(upstream.series, upstream.release.name)
    return _source(to_rebase_from(upstream, stack.paths), stack)


def _source(base: BaseTree, stack: Stack) -> ReleaseSource:
    upstream = base.upstream
    identities = {name: base.identity(name) for name in upstream.included}
    return ReleaseSource(upstream.release.name, base.files, stack, identities, upstream.at)


def saved_source(tree: WorkTree, name: str) -> FromRelease | FromItself:
    """The release with this name, as the source of a rebase into the work tree."""
    release = tree.series.release(name).name
    return FromItself(tree.state) if release == tree.release else FromRelease(release)


def open_source(tree: WorkTree, saved: FromRelease | FromItself) -> ReleaseSource:
    if isinstance(saved, FromRelease):
        return release_source(tree.upstream, saved.release)
    # The release's branch or pin has moved since its patches were written.
    stack = load_stack(tree.series, tree.release)
    base = before_move(tree.upstream, saved.former, stack.paths)
    if not base:
        name = tree.series.first_upstream.name
        raise UsageError(
            f"gpatch cannot find the revision that the patches of {tree.release} were written on",
            f"Make a work tree on it with 'gpatch apply -r {tree.release} --at {name}=REV', "
            "where REV is that revision, and then rebase.",
        )
    return _source(base, stack)


def reopen(tree: WorkTree, state: RebaseState) -> FixSource:
    """The source of a rebase in progress. The series may have been edited since the conflict."""
    saved = state.source
    if isinstance(saved, FromPick):
        return pick.reopen(tree.upstream, saved)
    if isinstance(saved, FromImport):
        return imported.reopen(tree.upstream, saved)
    if isinstance(saved, FromBranch):
        return BranchSource(tree, saved)
    if isinstance(saved, FromEdits):
        return EditSource(release_source(tree.upstream, saved.release), saved.earlier)
    if isinstance(saved, FromRelease) and saved.release not in tree.series.releases:
        raise InputError(f"the series no longer has {saved.release} to rebase from", _RESTORE)
    source = open_source(tree, saved)
    if gone := [name for name in state.moving if name not in source.stack]:
        raise InputError(f"{source.label} no longer has a patch of {', '.join(gone)}", _RESTORE)
    return source


def require_no_rebase_from(series: Series, release: str) -> None:
    for other in series.releases:
        state = read_state(series.work_root / other)
        rebase = RebaseState.from_json(state.rebase) if state and state.rebase else None
        if rebase and rebase.source == FromRelease(release):
            raise Conflict(
                f"a rebase from {release} is in progress in {series.work_root / other}",
                "Finish it with 'gpatch rebase --continue', or cancel it with --abort.",
            )
