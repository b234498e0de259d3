"""Finding and reading the patches in a quilt series, a directory, a mailbox or one diff."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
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

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SUFFIX = re.compile(r"\.(?i:patch|diff|dpatch|mbox|eml)(\.(gz|bz2|xz))?$")
_SERIES_PLACES = (quilt.SERIES, f"patches/{quilt.SERIES}", f"debian/patches/{quilt.SERIES}")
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


def read_incoming(path: Path, strip: int | None) -> list[Incoming]:
    """The patches at a path, in order. `strip` is patch's -p, where a quilt series gives none."""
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
        if strip is not None:
            found = [each._replace(reread=None) for each in found]
    if not any(each.patch for each in found):
        raise InputError(
            f"{path} holds no diff",
            "Name a quilt series, a mailbox, a unified diff, or a directory of patches.",
        )
    return found


def skipped_files(path: Path) -> list[str]:
    """The files in a directory of patches that are not read, because of their names."""
    if not path.is_dir() or _series_file(path):
        return []
    files = (file for file in _visible_files(path) if not _SUFFIX.search(file.name))
    return sorted(str(file.relative_to(path)) for file in files)


def _series_file(path: Path) -> Path | None:
    if path.is_dir():
        return next((path / name for name in _SERIES_PLACES if (path / name).is_file()), None)
    return path if quilt.SERIES in path.name.split(".") and not _SUFFIX.search(path.name) else None


def _patch_files(directory: Path) -> list[Path]:
    """By name, with 2 before 10."""

    def order(file: Path) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(file))

    files = (file for file in _visible_files(directory) if _SUFFIX.search(file.name))
    return sorted(files, key=lambda file: (order(file), file))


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


def _read(file: Path) -> bytes:
    """A file's bytes, unpacked. A mailbox holds many patches, so its limit is higher."""
    is_packed = file.suffix in _OPENERS
    stream: BinaryIO = _OPENERS.get(file.suffix, open)(file, "rb")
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
