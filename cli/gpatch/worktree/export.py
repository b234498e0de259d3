"""Writing a release's layers to its patch files, and their dependencies to `requires`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.model import Patch
from gpatch.engine.diff.writer import write_changes
from gpatch.errors import InputError, UsageError
from gpatch.series.model import Series
from gpatch.series.patches import check_paths, load_patch, stack_of
from gpatch.series.transaction import Transaction
from gpatch.worktree.base import BaseTree
from gpatch.worktree.layers import Layer
from gpatch.worktree.render import render

# "restacked": the same revision, with other line numbers, hashes or context.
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
) -> list[Exported]:
    """`layers` are all the release's fixes, in order. `headers` replace those of the files."""
    series, release = change.result(), base.upstream.release.name
    for layer in layers:
        if not layer.edits:
            raise UsageError(
                f"{layer.fix} would change nothing in {release}, so no patch was written",
                f"If upstream has it, run 'gpatch retire {layer.fix} -r {release} --why TEXT'. "
                f"To remove it from every release, run 'gpatch drop {layer.fix}'.",
            )
    contexts = {layer.fix: series.fixes[layer.fix].context for layer in layers}
    written: list[tuple[Patch, Outcome]] = []
    for patch in render(base.files, layers, contexts):
        file = series.patch_path(release, patch.name)
        old = _readable_patch(series, release, patch.name)
        header = (headers or {}).get(patch.name) or (old.header if old else b"")
        patch.origin = str(file)
        patch.header = as_message(header) or _subject(series, patch.name)
        patch.text = patch.header + write_changes(patch.changes)
        check_paths(patch)
        change.write(file, patch.text)
        written.append((patch, _outcome(old, patch)))
    if any(outcome != "unchanged" for _, outcome in written):
        record_base(change, base, layers)
    lacking = stack_of(series, [patch for patch, _ in written]).undeclared()
    for name, needed in lacking.items():
        change.editor.add_to(name, "requires", needed)
    return [Exported(patch, outcome, lacking.get(patch.name, [])) for patch, outcome in written]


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


def _outcome(old: Patch | None, new: Patch) -> Outcome:
    if not old:
        return "created"
    if old.text == new.text:
        return "unchanged"
    return "restacked" if old.revision == new.revision else "changed"


def _subject(series: Series, fix: str) -> bytes:
    return f"Subject: {' '.join(series.fixes[fix].summary.split()) or fix}\n\n".encode()


def as_message(header: bytes) -> bytes:
    """The header without the lines that began another tool's diff, and with any diff indented."""
    lines = split_lines(header)
    while lines and lines[-1].startswith((b"diff ", b"Index: ", b"===")):
        lines.pop()
    starts = (b"diff --git ", b"--- ", b"+++ ", b"@@ -", b"Binary files ")
    message = b"".join(b" " + line if line.startswith(starts) else line for line in lines)
    return message.removesuffix(b"\n") + b"\n" if message.strip() else b""
