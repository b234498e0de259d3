"""Writing patches to a directory: a new one, or the one that they were imported from."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpatch.engine.diff.blob import Blob
from gpatch.engine.diff.prose import as_message
from gpatch.errors import InputError, UsageError
from gpatch.exchange import quilt
from gpatch.exchange.exporter import ExportedPatch, as_quilt
from gpatch.exchange.incoming import Incoming, in_name_order, packed, read_incoming
from gpatch.exchange.message import read_message
from gpatch.exchange.patching import apply_loosely
from gpatch.exchange.strip import with_strip_levels
from gpatch.exchange.subdir import WheelPaths, from_subdir
from gpatch.series.files import locked, write_atomically
from gpatch.series.model import Series
from gpatch.series.names import fix_name
from gpatch.target import journal
from gpatch.target.files import TargetFiles
from gpatch.target.paths import unsafe_because
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.layers import Layered

_ELSEWHERE = "Export to another directory."


def write_quilt(
    directory: Path, patches: list[ExportedPatch], upstream: ReleaseTree
) -> tuple[dict[str, str] | None, Path | None]:
    """Write the patches. They may replace only an earlier export, or what they were made from.

    In the second case, it gives what happened to each file, and where the former ones are kept.
    """
    series, directory = upstream.series, directory.resolve()
    with locked(directory):
        target = TargetFiles(str(directory), {})
        journal.recover(target)
        known = quilt.earlier_export(directory)
        originals = {} if known else _originals(directory, upstream)
        named = _by_file_name(series, patches, originals)
        changed = dict(_changed(named, originals, upstream))
        known |= {each.file_name for each in originals.values()}
        files: dict[str, bytes | None] = dict.fromkeys(known - named.keys())
        files |= {name: packed(name, as_quilt(each)) for name, each in changed.items()}
        if not originals:
            files[quilt.SERIES] = quilt.new_order(list(named), is_export=True)
        elif order := quilt.order_file(directory):
            known.add(order.name)
            if text := quilt.reordered(order, list(named), files):
                files[order.name] = text
        elif in_name_order(named) != list(named):
            files[quilt.SERIES] = quilt.new_order(list(named), is_export=False)
        for name in sorted(files.keys() - known):
            if os.path.lexists(directory / name):
                cause = f"{directory / name} exists, and gpatch export did not write it"
                raise UsageError(cause, _ELSEWHERE)
        backup = _back_up(series, directory, files.keys() & known) if originals else None
        writes = {target.locate(name): Blob(data) if data else None for name, data in files.items()}
        journal.commit(target, writes)
    verbs = {name: "rewritten" if name in known else "added" for name in files}
    verbs |= {name: "removed" for name, data in files.items() if not data}
    return verbs if originals else None, backup


def _originals(directory: Path, upstream: ReleaseTree) -> dict[str, Incoming]:
    """The patches in a directory, by the fix that each became. Empty if none became one."""
    series = upstream.series
    try:
        found = [each for each in read_incoming([directory], None) if each.patch]
    except InputError:
        if quilt.order_file(directory):
            raise
        return {}
    own = {series.patch_directory(release).resolve() for release in series.releases}
    found = [each for each in found if each.file.parent not in own]
    fixes = {old.lower(): new for old, new in upstream.lock.renamed.items() if new in series.fixes}
    fixes |= {name.lower(): name for name in series.fixes}
    fixes |= {fix.file_name: name for name, fix in series.fixes.items() if fix.file_name}
    originals, strangers = {}, []
    found = with_strip_levels(series, found, upstream)
    wheel = WheelPaths(series, upstream, [each.patch for each in found if each.patch])
    for each in found:
        title, at, step = each.title.partition("@")
        titles = (fix_name(text, set()).lower() for text in (title, re.sub(r"^\d+-", "", title)))
        fix = next((fixes[key] for key in (each.file_name, *titles) if key in fixes), None)
        if fix and each.file == directory / each.file_name and fix + at + step not in originals:
            originals[fix + at + step] = each
        elif each.patch and wheel.convert(each.patch, upstream)[0].changes:  # else import skips it
            strangers.append(each.file)
    if originals and strangers:
        raise UsageError(
            f"{strangers[0]} is not the patch of one of the fixes, so nothing was written",
            "Import it first.",
            "If its fix was dropped, split or squashed, delete it and its line there.",
        )
    return originals


def _by_file_name(
    series: Series, patches: list[ExportedPatch], originals: dict[str, Incoming]
) -> dict[str, ExportedPatch]:
    """A patch keeps the name that it came with. A new one is numbered, if the one before is."""
    named: dict[str, ExportedPatch] = {}
    taken = {each.file_name for each in originals.values()}
    for each in patches:
        name = series.fixes[each.name].file_name
        if each.stem in originals:
            name = originals[each.stem].file_name
        elif name in named or name in taken or not quilt.can_list(name) or unsafe_because(name):
            number = re.match(r"\d+", next(reversed(named), ""))
            prefix = f"{int(number[0]) + 1:0{len(number[0])}}-" if number else ""
            name = f"{prefix}{each.stem}.patch"
        named[name] = each
    return named


def _changed(
    named: dict[str, ExportedPatch], originals: dict[str, Incoming], upstream: ReleaseTree
) -> Iterator[tuple[str, ExportedPatch]]:
    """The patches that are new, or whose originals say or do something else, or need fuzz."""
    series, tree = upstream.series, Layered(upstream)
    wheel = WheelPaths(series, tree, [each.patch for each in originals.values() if each.patch])
    for name, each in named.items():
        original, before, tree = originals.get(each.stem), tree, tree.plus(each.edits)
        if not (original and original.patch):
            yield name, each
            continue
        as_written = from_subdir(series, original.patch, before)
        patch, _ = wheel.convert(as_written, before)
        applied = apply_loosely(patch, before)
        message = read_message(as_message(original.header))
        is_exact = not applied.rejects and not any(hunk.fuzz for hunk in applied.adjustments)
        says_the_same = each.message == message._replace(subject=message.subject or each.name)
        if is_exact and says_the_same and applied.edits == each.edits:
            continue
        if (original.found_strip or 0) > 1 or patch.paths != as_written.paths:
            cause = f"{original.file} has paths that the release lacks, which a rewrite would lose"
            raise UsageError(cause, _ELSEWHERE)
        yield name, each


def _back_up(series: Series, directory: Path, names: set[str]) -> Path | None:
    """Someone may have edited these files since they were imported."""
    if not names:
        return None
    (backups := series.work_root / ".gpatch" / "export").mkdir(parents=True, exist_ok=True)
    backup = Path(tempfile.mkdtemp(dir=backups, prefix=""))
    for name in names:
        write_atomically(backup / name, (directory / name).read_bytes())
    return backup
