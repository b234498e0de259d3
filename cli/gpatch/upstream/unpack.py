"""Unpacking tarballs, zips and git trees, with nothing written outside their directory."""

from __future__ import annotations

import errno
import gzip
import lzma
import os
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from gpatch.engine.diff.blob import EXECUTABLE, SYMLINK
from gpatch.errors import InputError
from gpatch.target.paths import unsafe_because
from gpatch.upstream.files import CHUNK_BYTES, check_tree_size, git_mode

_LONGEST_LINK = 4096
_WHEEL_METADATA = re.compile(r"[^/]+\.dist-info/WHEEL")
_INSTALLED_AT_TOP = re.compile(r"^[^/]+\.data/(purelib|platlib)/")
_NAME_CONFLICTS = (errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EILSEQ)
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    KeyError,  # a hard link to nothing
    RuntimeError,  # encryption, or an unknown compression
    UnicodeError,
)


class Member(NamedTuple):
    """A file or a symlink of an archive."""

    path: str
    mode: int  # as in git
    size: int
    chunks: Iterable[bytes]


class DamagedArchive(InputError):
    """A file is cut short, corrupt, or no archive at all."""


def unpack(archive: Path, into: Path, name: str) -> None:
    """Fill an empty directory, leaving out the archive's top directory if it has just one."""
    links = write_tree(_members(archive, name), into, name)
    top, *others = [*into.iterdir()] or [into]
    if others or top.is_symlink() or not top.is_dir():
        top = into
    for link in links:
        if not _stays_in(top, into / link):
            raise _refused(name, link, "it is a symlink that leads out of the tree")
    if top != into:
        aside = top.rename(into.with_name(into.name + ".top"))
        aside.replace(into)


def check_readable(archive: Path, name: str) -> None:
    """Read an archive to its end, when there is no hash to show that it is complete."""
    for member in _bounded(_members(archive, name), name):
        for _ in member.chunks:
            pass


def write_tree(members: Iterable[Member], into: Path, name: str) -> list[str]:
    """Write files to an empty directory, and return the paths of the symlinks among them."""
    links: dict[str, bytes] = {}
    for member in _bounded(members, name):
        if member.mode == SYMLINK:
            links[member.path] = b"".join(member.chunks)
            continue
        file = into / member.path
        with _refusing_conflicts(name, member.path):
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as output:
                output.writelines(member.chunks)
            file.chmod(0o755 if member.mode == EXECUTABLE else 0o644)
    # Symlinks come after all files and directories, so nothing can be written through one.
    for path in links:
        with _refusing_conflicts(name, path):
            (into / path).parent.mkdir(parents=True, exist_ok=True)
    for path, destination in links.items():
        if not destination or b"\0" in destination:
            raise _refused(name, path, "it is a symlink to nowhere")
        with _refusing_conflicts(name, path):
            os.symlink(destination, into / path)
    return list(links)


def _stays_in(top: Path, link: Path) -> bool:
    # The text counts too: a link that leaves and comes back by name breaks when the tree moves.
    written = os.path.join(link.parent.relative_to(top), os.readlink(link))
    if os.path.normpath(written).split("/")[0] in ("", ".."):
        return False
    return Path(os.path.realpath(link)).is_relative_to(top.resolve())


def _bounded(members: Iterable[Member], name: str) -> Iterator[Member]:
    total = 0
    for count, member in enumerate(members, 1):
        if reason := unsafe_because(member.path):
            raise _refused(name, member.path, reason)
        if member.mode == SYMLINK and member.size > _LONGEST_LINK:
            raise _refused(name, member.path, "it is too long for a symlink")
        total += member.size
        check_tree_size(name, count, total)
        yield member


def _members(archive: Path, name: str) -> Iterator[Member]:
    with _reporting_damage(name):
        if tarfile.is_tarfile(archive):
            members = _tar_members(archive, name)
        elif zipfile.is_zipfile(archive):
            members = _zip_members(archive, name)
        else:
            raise tarfile.ReadError("it is not a whole tarball or zip")
        # A file named .git is left from a submodule, and points to a repository that is not there.
        yield from (each for each in members if not each.path.endswith("/.git"))


def _tar_members(archive: Path, name: str) -> Iterator[Member]:
    with tarfile.open(archive) as tar:
        seen: dict[str, tarfile.TarInfo] = {}
        for info in tar:
            path = _normalized(info.name)
            source = seen[_normalized(info.linkname)] if info.islnk() else info
            seen[path] = source
            if source.issym():
                destination = os.fsencode(source.linkname)
                yield Member(path, SYMLINK, len(destination), [destination])
            elif source.isreg() and (stream := tar.extractfile(source)):
                mode = git_mode(stat.S_IMODE(source.mode))
                yield Member(path, mode, source.size, _chunks(stream, name))
            elif not source.isdir():
                raise _refused(name, path, "it is a device or a pipe")
        # tarfile takes a cut-off header for the end, and stops short of the checksum.
        assert tar.fileobj
        if tar.fileobj.tell() != tar.offset + tarfile.BLOCKSIZE:
            raise EOFError("it is cut short")
        if tar.fileobj.read(CHUNK_BYTES).strip(b"\0"):
            raise tarfile.ReadError("a header is corrupt")


def _zip_members(archive: Path, name: str) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as zipped:
        infos = [info for info in zipped.infolist() if not info.filename.endswith("/")]
        check_tree_size(name, len(infos), sum(info.file_size for info in infos))
        is_wheel = any(_WHEEL_METADATA.fullmatch(info.filename) for info in infos)
        for info in infos:
            path = _normalized(
                _INSTALLED_AT_TOP.sub("", info.filename) if is_wheel else info.filename
            )
            mode = info.external_attr >> 16
            if stat.S_IFMT(mode) in (stat.S_IFBLK, stat.S_IFCHR):
                raise _refused(name, path, "it is a device")
            yield Member(path, git_mode(mode), info.file_size, _chunks(zipped.open(info), name))


def _chunks(stream: IO[bytes], name: str) -> Iterator[bytes]:
    with _reporting_damage(name), stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


def _normalized(path: str) -> str:
    lead = "/" if path.startswith("/") else ""
    return lead + "/".join(part for part in path.split("/") if part not in ("", "."))


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # bzip2 reports damage as an OSError with no number.
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise DamagedArchive(
            f"cannot unpack {name}: {error}",
            "Check that its location names a tarball or zip, or give another with --source.",
        ) from error


@contextmanager
def _refusing_conflicts(name: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NAME_CONFLICTS:
            raise
        reason = f"it conflicts with another entry, or cannot be a file here ({error.strerror})"
        raise _refused(name, path, reason) from error


def _refused(name: str, path: str, reason: str) -> InputError:
    return InputError(
        f"{name} holds {path!r}, which is refused: {reason}",
        "Use a copy of the upstream without that entry.",
    )
