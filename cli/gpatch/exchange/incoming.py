"""Finding and reading the patches in a quilt series, a directory, a mailbox or one diff."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from gpatch.engine.diff.blob import MAX_FILE_BYTES
from gpatch.engine.diff.model import Patch
from gpatch.engine.diff.parser import MAX_PATCH_BYTES, NoDiffError, read_imported_patch, too_large
from gpatch.engine.diff.prose import is_cover_letter
from gpatch.errors import InputError, UsageError
from gpatch.exchange import quilt
from gpatch.exchange.mbox import Mail, is_mailbox, read_mails
from gpatch.exchange.message import Message, description_in, read_message
from gpatch.exchange.patching import reversed_patch
from gpatch.series.names import title_of

_PACKERS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_SUFFIX = re.compile(r"\.(?i:patch|diff|dpatch|mbox|eml)(\.(gz|bz2|xz))?$")
_SERIES_PLACES = (".", "patches", "debian/patches")
_HEAD_BYTES = 1 << 16


class Incoming(NamedTuple):
    """One patch file or mail that is to be imported."""

    origin: str
    title: str  # what to name its fix after
    patch: Patch | None = None  # None if it holds no diff, as a cover letter does
    message: Message = Message()
    header: bytes = b""  # for the top of its patch file
    reread: Callable[[int], Patch] | None = None  # with another -p, unless one was given
    found_strip: int | None = None
    file: Path = Path()
    file_name: str = ""  # the name to export it under, if it has a file to itself


def read_incoming(paths: Sequence[Path], strip: int | None) -> list[Incoming]:
    """The patches at these paths, in order. `strip` is -p, where a quilt series gives none."""
    found = [each for path in paths for each in _from_path(path, strip)]
    if not any(each.patch for each in found):
        raise InputError(
            f"{paths[0]} holds no diff",
            "Name a quilt series, a mailbox, a unified diff, or a directory of patches.",
        )
    return found


def _from_path(path: Path, strip: int | None) -> Iterator[Incoming]:
    if not path.exists():
        raise UsageError(
            f"there is no {path}",
            "Name a quilt series, a directory of patches, a mailbox or a diff.",
        )
    if series := order_file(path):
        for entry in quilt.read_entries(series):
            name = os.path.relpath(entry.file, series.parent)
            yield _from_quilt(entry, strip)._replace(file=entry.file, file_name=name)
        return
    for file in _patch_files(path) if path.is_dir() else [path]:
        found = list(_from_file(file, strip))
        name = os.path.relpath(file, path) if path.is_dir() else _numbered_name(file)
        for each in found:
            reread = each.reread if strip is None else None
            yield each._replace(reread=reread, file=file, file_name=name if len(found) == 1 else "")


def _numbered_name(file: Path) -> str:
    """A lone file's name matters only if it has a number, which gives its place."""
    return file.name if re.match(r"[0-9].*\.(patch|diff)", file.name) else ""


def skipped_files(path: Path) -> list[str]:
    """The files in a directory of patches that are not read, because of their names."""
    if not path.is_dir() or order_file(path):
        return []
    files = (file for file in _visible_files(path) if not _SUFFIX.search(file.name))
    return sorted(str(file.relative_to(path)) for file in files)


def order_file(path: Path) -> Path | None:
    """The quilt series that a path is or holds."""
    if path.is_dir():
        return next(filter(None, (quilt.order_file(path / each) for each in _SERIES_PLACES)), None)
    is_series = quilt.SERIES in path.name.split(".") or path.name in quilt.ORDER_FILES
    return path if is_series and not _SUFFIX.search(path.name) else None


def in_name_order(names: Iterable[str]) -> list[str]:
    """With 2 before 10."""
    return sorted(names, key=lambda name: (re.sub("[0-9]+", lambda n: n[0].zfill(20), name), name))


def _patch_files(directory: Path) -> list[Path]:
    files = (str(file) for file in _visible_files(directory) if _SUFFIX.search(file.name))
    return list(map(Path, in_name_order(files)))


def _visible_files(directory: Path) -> Iterator[Path]:
    for file in directory.rglob("*"):
        if "/." not in f"/{file.relative_to(directory)}" and not file.is_dir():
            yield file


def _from_quilt(entry: quilt.QuiltEntry, strip: int | None) -> Incoming:
    strip = strip if entry.strip is None else entry.strip
    data = _read(entry.file)
    if is_mailbox(data) and all(map(_is_cover_letter, read_mails(data))):
        return Incoming(f"{entry.file}, a cover letter,", "")
    found = _from_diff(entry.file, data, 1 if strip is None else strip)
    if found.patch and entry.is_reversed:
        return found._replace(patch=reversed_patch(found.patch), reread=None)
    return found if strip is None else found._replace(reread=None)


def _from_file(file: Path, strip: int | None) -> Iterator[Incoming]:
    data = _read(file)
    if not is_mailbox(data):
        yield _from_diff(file, data, strip)
        return
    for number, mail in enumerate(read_mails(data), 1):
        origin = f"{file} (mail {number})" if mail.line else f"{file} (mail {number}, decoded)"
        patch = None
        read = partial(
            read_imported_patch, mail.content, origin, is_mail=True, first_line=mail.line or 1
        )
        if _is_cover_letter(mail):
            origin += ", a cover letter,"
        else:
            with suppress(NoDiffError):
                patch = read(strip)
        if patch:
            message = mail.message(patch.header)
            title = title_of(message.subject) or _title(file)
            yield Incoming(origin, title, patch, message, message.as_header(), read)
        else:
            yield Incoming(origin, mail.heading.subject)


def _is_cover_letter(mail: Mail) -> bool:
    return is_cover_letter(mail.subject.encode(errors="replace"), mail.content)


def _from_diff(file: Path, data: bytes, strip: int | None) -> Incoming:
    read = partial(read_imported_patch, data, str(file))
    try:
        patch = read(strip)
    except NoDiffError:
        return Incoming(str(file), _title(file))
    header = description_in(patch.header)
    if patch.trailer:
        header += patch.trailer.strip(b"\n") + b"\n\n"
    return Incoming(str(file), _title(file), patch, read_message(patch.header), header, read)


def _title(file: Path) -> str:
    """Without the number of `git format-patch`, since series.toml keeps the order."""
    return re.sub(r"^[0-9]{4}-(?=.)", "", _SUFFIX.sub("", file.name))


def packed(name: str, data: bytes) -> bytes:
    """The bytes for a file of this name."""
    packer = _PACKERS.get(Path(name).suffix)
    return bytes(packer.compress(data)) if packer else data


def _read(file: Path) -> bytes:
    """A file's bytes, unpacked. A mailbox holds many patches, so its limit is higher."""
    is_packed = file.suffix in _PACKERS
    stream: BinaryIO = _PACKERS[file.suffix].open(file) if is_packed else file.open("rb")
    with stream:
        try:
            data = stream.read(_HEAD_BYTES)
            limit = MAX_FILE_BYTES if is_mailbox(data) else MAX_PATCH_BYTES
            if file.stat().st_size > limit:
                raise too_large(str(file), limit)
            data += stream.read(limit)  # a pipe or a packed file shows its size only now
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            if not is_packed:
                raise
            raise InputError(f"{file} cannot be unpacked: {error}", "Get the file again.") from None
    if len(data) > limit:
        raise too_large(str(file), limit)
    return data
