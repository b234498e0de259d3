"""An archive's large binary files, such as compiled libraries, which a work tree keeps out of git.

They lie in the work tree as excluded files, so that its packages can be imported.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from gpatch.upstream.cache import CachedFile
from gpatch.worktree.state import Base


class LargeFiles:
    """The files of a work tree that its first commit leaves out."""

    def __init__(self, directory: Path, base: Base | None) -> None:
        self._directory = directory
        self.files = {path: CachedFile(*row) for path, row in base.large.items()} if base else {}

    def missing(self) -> list[str]:
        return [path for path in self.files if not os.path.lexists(self._directory / path)]

    def edited(self) -> list[str]:
        present = (path for path in self.files if (self._directory / path).is_file())
        return [path for path in present if not self.files[path].is_at(self._directory / path)]

    def make_way_for(self, base: Base, written: Container[str]) -> None:
        """Remove the unedited files that the next base lacks, or that git is about to write."""
        new = LargeFiles(self._directory, base).files
        for path, file in self.files.items():
            if (path in written or new.get(path) != file) and file.is_at(self._directory / path):
                (self._directory / path).unlink()
                with suppress(OSError):
                    os.removedirs((self._directory / path).parent)
        if new.keys() != self.files.keys():
            exclude = self._directory / ".git" / "info" / "exclude"
            own = set(map(_pattern, (*self.files, *new)))
            lines = exclude.read_bytes().splitlines() if exclude.exists() else []
            lines = [*(line for line in lines if line not in own), *map(_pattern, new)]
            exclude.write_bytes(b"".join(line + b"\n" for line in lines))

    def put_in(self) -> None:
        """Add the missing files, as far as the cache has them."""
        incoming = self._directory / ".git" / "incoming"
        for path in self.missing():
            file, goal = self.files[path], self._directory / path
            if file.is_at(file.path):
                incoming.unlink(missing_ok=True)
                _share(file.path, incoming)
                with suppress(FileExistsError, NotADirectoryError):  # a file is in the way
                    goal.parent.mkdir(parents=True, exist_ok=True)
                    incoming.rename(goal)


def _share(source: Path, goal: Path) -> None:
    """Make a read-only hard link. Root gets a copy, since it could write to the cache even so."""
    if os.geteuid():
        with suppress(OSError):  # as on another file system
            source.chmod(source.stat().st_mode & ~0o222)
            os.link(source, goal)
            return
    shutil.copy2(source, goal)


def _pattern(path: str) -> bytes:
    return b"/" + re.sub(rb"[][*?\\ ]", rb"\\\g<0>", os.fsencode(path))
