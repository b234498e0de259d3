"""Writing a release's layers to its patch files, and their dependencies to `requires`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.engine.diff.prose import as_message
from gpatch.engine.diff.writer import write_changes
from gpatch.errors import InputError, UsageError
from gpatch.series import sync
from gpatch.series.model import Series
from gpatch.series.patches import check_paths, load_patch, stack_of
from gpatch.series.transaction import Transaction
from gpatch.worktree.base import BaseTree
from gpatch.worktree.effect import has_same_effect
from gpatch.worktree.layers import Layer, Layered
from gpatch.worktree.render import render
from gpatch.worktree.unchanged import unchanged_patches

# "restacked": the same effect, with other line numbers, hashes or context.
Outcome = Literal["created", "changed", "restacked", "unchanged"]


class Exported(NamedTuple):
    """A patch as it is now stored, and the fixes that were added to its `requires`."""

    patch: Patch
    outcome: Outcome
    now_requires: list[str]


def export(
    change: Transaction,
    base: BaseTree,
    layers: list[Layer],
    headers: Mapping[str, bytes] | None = None,
    *,
    renumber: bool = False,
    aside: Mapping[str, list[FileDiff]] = {},
    stored: Mapping[str, Patch] | None = None,
) -> list[Exported]:
    """Write the patches whose lines, context, definitions or header have changed.

    `layers` are the release's fixes, in order. `headers` replace those of the files. With
    `renumber`, patches that have only stale line numbers or hashes are written too. The changes
    in `aside` are kept as they are. `stored` stands in for patch files that cannot be read.
    """
    series, release = change.result(), base.upstream.release.name
    for layer in layers:
        if not layer.edits and layer.fix not in aside:
            raise UsageError(
                f"{layer.fix} would change nothing in {release}, so no patch was written",
                f"If upstream has it, run 'gpatch retire {layer.fix} -r {release} --why TEXT'. "
                f"To remove it from every release, run 'gpatch drop {layer.fix}'.",
            )
    if stored is None:
        stored = {n: old for n, _ in layers if (old := _readable_patch(series, release, n))}
    contexts = {layer.fix: series.fixes[layer.fix].context for layer in layers}
    rendered = {}
    for patch in render(base.files, [layer for layer in layers if layer.edits], contexts):
        if others := aside.get(patch.name):
            patch = patch.with_changes(sorted([*patch.changes, *others], key=lambda c: c.path))
        header = (headers or {}).get(patch.name)
        rendered[patch.name] = _with_text(series, release, patch, header, stored.get(patch.name))
    fresh = stack_of(series, [rendered.get(name) or stored[name] for name in contexts])
    kept = {} if renumber else unchanged_patches(base.files, layers, fresh, stored)
    lacking = fresh.undeclared()
    patches = [kept.get(each.name, each) for each in fresh.patches]
    outcomes = _record_outcomes(change, base, layers, patches, stored, aside)
    exported = []
    for patch, outcome in zip(patches, outcomes, strict=True):
        change.write(series.patch_path(release, patch.name), patch.text)
        exported.append(Exported(patch, outcome, lacking.get(patch.name, [])))
    if _moves_base(series, release, exported):
        bases = change.lock.bases.get(release, {}) if aside else {}
        absent = {name: pin for name, pin in bases.items() if name not in base.upstream.included}
        record_base(change, base, layers)
        change.lock.bases[release] |= absent
    for name, needed in lacking.items():
        change.editor.add_to(name, "requires", needed)
    return exported


def _with_text(
    series: Series, release: str, patch: Patch, header: bytes | None, old: Patch | None
) -> Patch:
    header = header or (old.header if old else b"")
    patch.origin = str(series.patch_path(release, patch.name))
    patch.header = as_message(header) or subject_of(series, patch.name)
    patch.trailer = old.trailer if old else b""
    patch.text = patch.header + write_changes(patch.changes) + patch.trailer
    check_paths(patch)
    return patch


def _record_outcomes(
    change: Transaction,
    base: BaseTree,
    layers: list[Layer],
    patches: list[Patch],
    stored: Mapping[str, Patch],
    aside: Mapping[str, list[FileDiff]],
) -> list[Outcome]:
    """Proofs go stale, and other releases fall behind, only if a patch does something else."""
    release, before = base.upstream.release.name, Layered(base.files)
    outcomes: list[Outcome] = []
    edited = {}
    for layer, patch in zip(layers, patches, strict=True):
        old, name = stored.get(patch.name), patch.name
        if old and old.text == patch.text:
            outcomes.append("unchanged")
        elif old and old.revision == patch.revision:
            outcomes.append("restacked")
        elif old and has_same_effect(
            _without(old, aside),
            _without(patch, aside),
            before,
            layer,
            [*stored.values(), *patches],
        ):
            sync.record_same_effect(change.lock, release, name, old.revision, patch.revision)
            outcomes.append(
                "restacked" if old.changes_digest == patch.changes_digest else "changed"
            )
        else:
            if old and old.changes_digest == patch.changes_digest:
                sync.record_move(change.lock, release, name, old.revision)
            edited[name] = patch.revision
            outcomes.append("changed" if old else "created")
        before = before.plus(layer.edits)
    if edited:
        sync.record_writes(change.result(), change.lock, release, edited)
    return outcomes


def _without(patch: Patch, aside: Mapping[str, list[FileDiff]]) -> Patch:
    paths = {each.path for each in aside.get(patch.name, ())}
    return patch.with_changes([c for c in patch.changes if c.path not in paths]) if paths else patch


def _moves_base(series: Series, release: str, exported: list[Exported]) -> bool:
    """Whether to record the base, which must be a revision that all the patches apply to.

    The old base may stop being one when a patch is rewritten or removed. The new base is not known
    to be one if a patch was left out of the export.
    """
    directory = series.patch_path(release, "any").parent
    left_out = {file.stem for file in directory.glob("*.patch")}
    left_out -= {each.patch.name for each in exported}
    if any(series.fixes[name].has_patch_for(release) for name in left_out & series.fixes.keys()):
        return False
    return bool(left_out) or any(each.outcome != "unchanged" for each in exported)


def record_base(change: Transaction, base: BaseTree, layers: list[Layer]) -> None:
    """Note in series.lock what the release's patches are now written on."""
    series = change.result()
    names = {series.upstream_of(path).name for layer in layers for path in layer.edits}
    change.lock.bases[base.upstream.release.name] = {name: base.pin(name) for name in names}


def with_paragraph(header: bytes, paragraph: bytes) -> bytes:
    """The header with a paragraph added to its message, above a mail's `---` line."""
    if paragraph in header:
        return header
    message, separator, rest = header.partition(b"\n---\n")
    return message.rstrip(b"\n") + b"\n\n" + paragraph + (separator + rest or b"\n\n")


def _readable_patch(series: Series, release: str, fix: str) -> Patch | None:
    with suppress(InputError):
        return load_patch(series, release, fix)
    return None


def subject_of(series: Series, fix: str) -> bytes:
    """The header of a patch that has none of its own."""
    return f"Subject: {' '.join(series.fixes[fix].summary.split()) or fix}\n\n".encode()
