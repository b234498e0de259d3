"""What series.lock records of a release: its pins, and the patched files that compile."""

from __future__ import annotations

import sys

from gpatch.errors import GpatchError
from gpatch.series.lock import Compiled, Lock, Pin
from gpatch.series.patches import load_stack
from gpatch.target.syntax import syntax_error
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.weave.plan import History, plan_apply
from gpatch.worktree.layers import files_of


def pins_of(upstream: ReleaseTree, *, update: bool = False) -> dict[str, Pin]:
    """A pin that is there stays, unless `update`. A stand-in gets none."""
    pins = {}
    for name, revision in upstream.release.revisions.items():
        pin = upstream.lock.pin(upstream.release, name)
        if name not in upstream.at and (update or not pin):
            pin = upstream.store.get(name, revision, update=update).pin
        if pin:
            pins[name] = pin
    return pins


def compiled(upstream: ReleaseTree, pins: dict[str, Pin]) -> Compiled | None:
    """The Python files of the patched release that compile. None if that cannot be told now."""
    series, release, lock = upstream.series, upstream.release, Lock()
    lock.pins[release.name] = pins
    if not lock.is_pinned(release):
        return None
    try:
        stack = load_stack(series, release.name)
        files = files_of(ReleaseTree(series, release, upstream.store, lock, {}), stack.paths)
        usual = [name for name in stack.bit if not series.fixes[name].optional]
        plans = [plan_apply(stack, files, History(), names) for names in (usual, stack.bit)]
        blobs = {
            b.hash: b for p in plans for path, b in p.edits().items() if b and path.endswith(".py")
        }
    except GpatchError:
        return None  # pinning does not depend on the patches
    hashes = tuple(sorted(known for known, blob in blobs.items() if not syntax_error(blob.data)))
    return Compiled(f"{sys.version_info.major}.{sys.version_info.minor}", hashes)
