"""Adding other tools' patches to the end of a series, as exact patches."""

from __future__ import annotations

from typing import NamedTuple

from gpatch.exchange.applying import Adjustment, apply_loosely
from gpatch.exchange.incoming import Incoming
from gpatch.exchange.subdir import from_subdir, into_wheel
from gpatch.series.change import SeriesChange
from gpatch.series.naming import fix_name, taken_names
from gpatch.series.patches import check_paths, load_stack
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.export import export
from gpatch.worktree.layers import Layer, Layered, layers_of


class Imported(NamedTuple):
    name: str
    origin: str
    adjustments: list[Adjustment]


class Report(NamedTuple):
    imported: list[Imported]
    empty: list[str]  # the origins of those that change nothing
    left_out: list[str]  # paths that a wheel does not have


def import_patches(change: SeriesChange, upstream: ReleaseTree, incoming: list[Incoming]) -> Report:
    series, release = change.result(), upstream.release.name
    stack = load_stack(series, release)
    layers = [layer for layer in layers_of(stack, upstream) if layer.edits]
    tree = Layered(upstream, {path: b for layer in layers for path, b in layer.edits.items()})
    taken = taken_names(series)
    report, headers = Report([], [], []), {}
    for each in incoming:
        applied = None
        if each.patch:
            check_paths(each.patch)
            fitted, left_out = into_wheel(series, from_subdir(series, each.patch, tree), tree)
            applied = apply_loosely(fitted, tree)
            report.left_out.extend(left_out)
        if not applied or not applied.edits:
            report.empty.append(each.origin)
            continue
        name = fix_name(each.title, taken)
        taken.add(name.lower())
        change.document.add_fix(
            name,
            summary=each.message.subject,
            links=each.message.links(),
            upstream_status=each.message.upstream_status(),
            releases=[release],
        )
        headers[name] = each.header
        layers.append(Layer(name, applied.edits))
        tree = tree.plus(applied.edits)
        report.imported.append(Imported(name, each.origin, applied.adjustments))
    export(change, BaseTree.of(upstream), layers, headers)
    for patch in stack.patches:  # rewriting those is for refresh
        change.write(series.patch_path(release, patch.name), patch.text)
    return report
