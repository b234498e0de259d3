"""Making files and directories with the same owner and permissions as those around them."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import suppress

from gpatch.engine.diff.blob import Blob
from gpatch.target.files import read_file

_SECOND = 1_000_000_000


def write_like(file: str, blob: Blob, model: str, *, durable: bool = False) -> None:
    """Make a new file, owned like `model`. It is never an old one, which may be a hard link."""
    like = os.lstat(model)
    if os.path.lexists(file):
        os.unlink(file)
    if blob.is_symlink:
        os.symlink(blob.data, os.fsencode(file))
        _own(file, os.lstat(file), like)
        return
    with open(file, "xb") as stream:
        stream.write(blob.data)
        stream.flush()
        made = os.fstat(stream.fileno())
        _own(file, made, like)
        if made.st_mode != blob.mode:
            os.chmod(stream.fileno(), stat.S_IMODE(blob.mode))
        # Bytecode kept elsewhere goes by the source's size and its time in whole seconds.
        if (
            stat.S_ISREG(like.st_mode)
            and like.st_mtime_ns // _SECOND >= made.st_mtime_ns // _SECOND
        ):
            os.utime(stream.fileno(), ns=(made.st_atime_ns, like.st_mtime_ns + _SECOND))
        if durable:
            os.fsync(stream.fileno())


def keep_a_copy(file: str, spare: str) -> None:
    try:
        os.link(file, spare, follow_symlinks=False)
    except OSError as error:
        blob = read_file(file)
        if error.errno == errno.ENOSPC or not blob:
            raise
        write_like(spare, blob, file)


def make_directories(directory: str) -> None:
    if not os.path.isdir(directory):
        parent = os.path.dirname(directory)
        make_directories(parent)
        like = os.stat(parent)
        os.mkdir(directory)
        _own(directory, os.stat(directory), like)
        os.chmod(directory, stat.S_IMODE(like.st_mode))


def remove_empty(directory: str, stops: list[str]) -> None:
    """Remove a directory that holds nothing, and then those above it."""
    while directory not in stops and directory != os.sep:
        with suppress(OSError):
            if os.listdir(directory) == ["__pycache__"]:
                os.rmdir(os.path.join(directory, "__pycache__"))
        try:
            os.rmdir(directory)
        except FileNotFoundError:
            pass  # an interrupted run got this far
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise  # the next run will try again
            return
        directory = os.path.dirname(directory)


def _own(file: str, made: os.stat_result, like: os.stat_result) -> None:
    if (made.st_uid, made.st_gid) != (like.st_uid, like.st_gid):
        # Only root may give a file away. Anyone may keep a group that they are in.
        for owner in (like.st_uid, -1):
            with suppress(PermissionError):
                os.chown(file, owner, like.st_gid, follow_symlinks=False)
                return
