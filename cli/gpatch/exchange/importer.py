"""Importing a quilt series, a directory, a mailbox or one diff at the end of a series."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gpatch.engine.diff.model import Patch
from gpatch.engine.diff.parser import MAX_PATCH_BYTES, read_patch, too_large
from gpatch.errors import InputError, UsageError
from gpatch.exchange import quilt
from gpatch.exchange.fuzzy import Adjustment, apply_loosely, reversed_patch
from gpatch.exchange.mbox import is_mailbox, read_mails
from gpatch.exchange.message import Message, description_in, read_message
from gpatch.exchange.subdir import from_subdir, into_wheel
from gpatch.series.names import fix_name, taken_names, title_of
from gpatch.series.patches import check_paths, load_stack
from gpatch.series.transaction import Transaction
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.export import export
from gpatch.worktree.layers import Layer, Layered, layers_of

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SUFFIX = re.compile(r"\.(patch|diff|dpatch|mbox|eml)(\.(gz|bz2|xz))?$")
_SERIES_PLACES = (quilt.SERIES, f"patches/{quilt.SERIES}", f"debian/patches/{quilt.SERIES}")
# Also what only looks like the start of a diff, so that the reader says what is wrong with it.
_DIFF = re.compile(
    rb"^(diff --|\+\+\+ |@@ -|\*{15}\r?$|Binary files |\x1b\[)|\A\s*<[!?h]|\0", re.MULTILINE
)


class Imported(NamedTuple):
    name: str
    origin: str
    adjustments: list[Adjustment]


class ImportResult(NamedTuple):
    imported: list[Imported]
    empty: list[str]  # the origins of those that change nothing
    left_out: list[str]  # paths that a wheel does not have


def import_patches(
    change: Transaction, upstream: ReleaseTree, incoming: list[Incoming]
) -> ImportResult:
    series, release = change.result(), upstream.release.name
    stack = load_stack(series, release)
    layers = [layer for layer in layers_of(stack, upstream) if layer.edits]
    tree = Layered(upstream, {path: b for layer in layers for path, b in layer.edits.items()})
    taken = taken_names(series)
    report, headers = ImportResult([], [], []), {}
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
        change.editor.add_fix(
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


class Incoming(NamedTuple):
    origin: str
    title: str  # what to name its fix after
    patch: Patch | None = None  # None if it holds no diff, as a cover letter does
    message: Message = Message()
    header: bytes = b""  # for the top of its patch file


def read_incoming(path: Path, strip: int | None) -> list[Incoming]:
    """In order. `strip` is patch's -p, for the patches whose series gives none."""
    if not path.exists():
        raise UsageError(
            f"there is no {path}",
            "Name a quilt series, a directory of patches, a mailbox or a diff.",
        )
    if series := _series_file(path):
        found = [_from_quilt(entry, strip) for entry in quilt.read_entries(series)]
    else:
        files = _patch_files(path) if path.is_dir() else [path]
        found = [each for file in files for each in _from_file(file, strip)]
    if not any(each.patch for each in found):
        raise InputError(
            f"{path} holds no diff",
            "Name a quilt series, a mailbox, a unified diff, or a directory of patches.",
        )
    return found


def _series_file(path: Path) -> Path | None:
    if path.is_dir():
        return next((path / name for name in _SERIES_PLACES if (path / name).is_file()), None)
    return path if quilt.SERIES in path.name.split(".") and not _SUFFIX.search(path.name) else None


def _patch_files(directory: Path) -> list[Path]:
    """By name, with 2 before 10."""

    def order(file: Path) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(file))

    files = (file for file in directory.rglob("*") if _SUFFIX.search(file.name) and file.is_file())
    shown = (file for file in files if "/." not in f"/{file.relative_to(directory)}")
    return sorted(shown, key=lambda file: (order(file), file))


def _from_quilt(entry: quilt.QuiltEntry, strip: int | None) -> Incoming:
    strip = next(level for level in (entry.strip, strip, 1) if level is not None)
    found = _from_diff(entry.file, _read(entry.file), strip)
    if found.patch and entry.is_reversed:
        return found._replace(patch=reversed_patch(found.patch))
    return found


def _from_file(file: Path, strip: int | None) -> Iterator[Incoming]:
    data = _read(file)
    if not is_mailbox(data):
        yield _from_diff(file, data, strip)
        return
    mails = list(read_mails(data))
    for number, mail in enumerate(mails, 1):
        origin = f"{file} (mail {number})"
        if patch := _patch_in(mail.content, origin, strip):
            message = mail.message(patch.header)
            title = title_of(message.subject) or _title(file)
            yield Incoming(origin, title, patch, message, message.as_header())
        else:
            yield Incoming(origin, mail.heading.subject)


def _from_diff(file: Path, data: bytes, strip: int | None) -> Incoming:
    patch = _patch_in(data, str(file), strip)
    header = patch.header if patch else b""
    return Incoming(str(file), _title(file), patch, read_message(header), description_in(header))


def _patch_in(text: bytes, origin: str, strip: int | None) -> Patch | None:
    return read_patch("", text, origin, strip=strip, prose=True) if _DIFF.search(text) else None


def _title(file: Path) -> str:
    """Without the number of `git format-patch`, since series.toml keeps the order."""
    return re.sub(r"^[0-9]{4}-(?=.)", "", _SUFFIX.sub("", file.name))


def _read(file: Path) -> bytes:
    if file.suffix not in _OPENERS:
        return file.read_bytes()
    try:
        with _OPENERS[file.suffix](file, "rb") as stream:
            data: bytes = stream.read(MAX_PATCH_BYTES + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{file} cannot be unpacked: {error}", "Get the file again.") from None
    if len(data) > MAX_PATCH_BYTES:
        raise too_large(str(file))
    return data
