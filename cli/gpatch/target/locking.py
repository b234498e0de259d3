"""Locks between gpatch processes."""

from __future__ import annotations

import errno
import fcntl
import os

# Some network file systems cannot lock a directory.
_UNSUPPORTED = (errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS, errno.EBADF)


class DirectoryLock:
    """A lock on the directories themselves: it needs no write access, and ends with its process."""

    def __init__(self, directories: list[str], *, exclusive: bool) -> None:
        # One order for everyone, so that two processes cannot each hold half.
        self._directories = sorted({os.path.realpath(directory) for directory in directories})
        self._operation = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
        self._held: list[int] = []

    def __enter__(self) -> None:
        try:
            for directory in self._directories:
                self._held.append(os.open(directory, os.O_RDONLY | os.O_DIRECTORY))
                self._wait_for(self._held[-1])
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        while self._held:
            os.close(self._held.pop())

    def _wait_for(self, descriptor: int) -> None:
        try:
            fcntl.flock(descriptor, self._operation)
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
