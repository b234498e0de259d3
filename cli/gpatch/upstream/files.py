"""Reading a directory's files, never through a symlink, and the limits on their size."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path

from gpatch.engine.diff.blob import MAX_FILE_BYTES, Blob
from gpatch.errors import InputError

CHUNK_BYTES = 1 << 20
# Both limits on an upstream are well above real use.
MAX_UNPACKED_BYTES = 8 << 30
MAX_ENTRIES = 2_000_000


class DirectoryFiles(Mapping[str, Blob]):
    """The named files of a directory, read on demand."""

    def __init__(self, directory: Path, paths: Iterable[str]) -> None:
        self._directory = directory
        self._paths = dict.fromkeys(paths)

    def __getitem__(self, path: str) -> Blob:
        if path not in self._paths:
            raise KeyError(path)
        file = self._directory / path
        status = file.lstat()
        check_fits_in_memory(path, status.st_size)
        return Blob(b"".join(read_chunks(file)), git_mode(status.st_mode))

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def walk(directory: Path, skip: Container[str] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Every entry below a directory that is not a directory, with its relative path."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(os.path.join(directory, prefix)) as children:
            for child in children:
                if child.name in skip:
                    continue
                if child.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{child.name}/")
                else:
                    yield prefix + child.name, child.stat(follow_symlinks=False)


def read_chunks(path: Path) -> Iterator[bytes]:
    """A file's bytes, or where a symlink points."""
    if path.is_symlink():
        yield os.fsencode(os.readlink(path))
        return
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def sha256_of(path: Path) -> str:
    digest = sha256()
    for chunk in read_chunks(path):
        digest.update(chunk)
    return digest.hexdigest()


def git_mode(st_mode: int) -> int:
    return Blob(b"", st_mode).git_mode


def check_fits_in_memory(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, the most that gpatch reads",
            "Leave this file out of your fixes.",
        )


def check_tree_size(name: str, files: int, size: int) -> None:
    if size > MAX_UNPACKED_BYTES or files > MAX_ENTRIES:
        raise InputError(
            f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB "
            f"or {MAX_ENTRIES:,} files, the most that gpatch accepts",
            "Use an archive of just the part that you patch.",
        )
