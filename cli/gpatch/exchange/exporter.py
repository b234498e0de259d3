"""A selection of fixes as patches for other tools, each written on top of just those before it."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from gpatch.engine.diff.binary import apply_payload
from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.model import FileDiff, Hunk
from gpatch.engine.diff.prose import as_message
from gpatch.engine.diff.writer import write_changes
from gpatch.engine.state import Edits
from gpatch.exchange.mbox import write_mail
from gpatch.exchange.message import Message, read_message
from gpatch.exchange.subdir import from_top
from gpatch.series.patches import load_stack
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import split_absent
from gpatch.worktree.layers import Layer, layers_of
from gpatch.worktree.render import render

_USUAL_CONTEXT = 3


class ExportedPatch(NamedTuple):
    """A fix's patch, written on top of those exported before it."""

    name: str
    message: Message
    header: bytes
    changes: list[FileDiff]
    edits: Edits
    stem: str  # its name, with @2 for the second step of a fix that takes two


def export_patches(
    upstream: ReleaseTree, names: Collection[str], *, for_quilt: bool
) -> list[ExportedPatch]:
    """These fixes and those that they need, except any that upstream has already."""
    series = upstream.series
    stack = load_stack(series, upstream.release.name)
    names = stack.closure(names)
    needed = upstream.including(paths=stack.paths_patched_by(names)).included
    layers = layers_of(split_absent(series, stack, needed)[0], upstream, names)
    if for_quilt:
        layers = [step for layer in layers for step in _in_steps(layer)]
    layers = [layer for layer in layers if layer.edits]
    # git am takes no hunk that has no context.
    contexts = {name: fix.context or _USUAL_CONTEXT for name, fix in series.fixes.items()}
    headers = {patch.name: patch.header for patch in stack.patches}
    result: list[ExportedPatch] = []
    for layer, patch in zip(layers, render(upstream, layers, contexts), strict=True):
        header = headers[patch.name]
        message = read_message(header)
        subject = " ".join(series.fixes[patch.name].summary.split()) or message.subject
        if subject != message.subject or not subject:
            message = message._replace(subject=subject or patch.name)
            header = message.as_header()
        stem = f"{patch.name}@2" if result and result[-1].name == patch.name else patch.name
        changes = from_top(series, patch).changes
        result.append(ExportedPatch(patch.name, message, header, changes, layer.edits, stem))
    return result


def _in_steps(layer: Layer) -> list[Layer]:
    """A layer in two steps, as GNU patch cannot swap a file and a directory in one patch."""
    written = [path for path, blob in layer.edits.items() if blob]
    in_the_way = [
        gone
        for gone, blob in layer.edits.items()
        if not blob and any(p.startswith(f"{gone}/") or gone.startswith(f"{p}/") for p in written)
    ]
    rest = {path: blob for path, blob in layer.edits.items() if path not in in_the_way}
    return [Layer(layer.fix, dict.fromkeys(in_the_way)), Layer(layer.fix, rest)]


def as_mailbox(patches: list[ExportedPatch]) -> bytes:
    return b"".join(
        write_mail(each.message, each.changes, number, len(patches))
        for number, each in enumerate(patches, 1)
    )


def as_quilt(patch: ExportedPatch) -> bytes:
    return as_message(patch.header) + write_changes(list(map(_as_lines, patch.changes)))


def _as_lines(change: FileDiff) -> FileDiff:
    """A binary diff as one hunk. GNU patch refuses git's payloads, but takes any bytes as lines."""
    if not change.binary:
        return change
    new, old = (split_lines(apply_payload(literal, b"")) for literal in change.binary)
    lines = [b"-" + line for line in old] + [b"+" + line for line in new]
    result = change.copy([Hunk(0, lines, len(old), len(new))])
    result.binary = None
    return result
