"""What series.lock records of a release: its pins, and the patched files that compile."""

from __future__ import annotations

from gpatch.series.lock import Pin
from gpatch.upstream.release_tree import ReleaseTree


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
