"""Copies of upstreams for tests to run on. A link would let a test write into the cache."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from gpatch.series.model import Series
from gpatch.target.folders import Target
from gpatch.weave.blob import Blob
from gpatch.weave.reading import Edits

_Looks = tuple[int, ...]


class Scratch:
    """Copied once. After that, only what a patch or a test has changed is written again."""

    def __init__(self, series: Series, originals: Mapping[str, Path], folder: Path) -> None:
        self._series = series
        self._originals = originals
        self.folders = {name: folder / name for name in originals}
        self._copied: dict[str, _Looks] = {}

    def become(self, edits: Edits) -> None:
        for name, folder in self.folders.items():
            self._mirror(str(self._originals[name]), str(folder))
        # Deletions go first, since a folder may take a file's place.
        for path, blob in sorted(edits.items(), key=lambda edit: edit[1] is not None):
            folder = self.folders[self._series.upstream_of(path).name]
            _put(Path(Target(str(folder)).locate(path)), blob, folder)

    def _mirror(self, original: str, copy: str) -> None:
        if os.path.islink(copy) or not os.path.isdir(copy):
            _remove(copy)
            os.makedirs(copy)
        os.chmod(copy, 0o755)
        with os.scandir(original) as listing:
            entries = {entry.name: entry for entry in listing if entry.name != "__pycache__"}
        for name in set(os.listdir(copy)) - entries.keys():
            _remove(os.path.join(copy, name))
        for name, entry in entries.items():
            path = os.path.join(copy, name)
            if entry.is_dir(follow_symlinks=False):
                self._mirror(entry.path, path)
            elif path not in self._copied or self._copied[path] != _looks(path):
                _remove(path)
                # With its old time, so that even a write in the same instant shows.
                shutil.copy2(entry.path, path, follow_symlinks=False)
                self._copied[path] = _looks(path)


def _looks(path: str) -> _Looks:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return ()
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _remove(path: str | Path) -> None:
    if looks := _looks(str(path)):
        (shutil.rmtree if stat.S_ISDIR(looks[0]) else os.unlink)(path)


def _put(file: Path, blob: Blob | None, top: Path) -> None:
    _remove(file)
    if blob is None:
        # An empty folder could still be imported, as a namespace package.
        while (file := file.parent) != top and file.is_dir() and not any(file.iterdir()):
            file.rmdir()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if blob.is_symlink:
        file.symlink_to(os.fsdecode(blob.data))
    else:
        file.write_bytes(blob.data)
        file.chmod(stat.S_IMODE(blob.git_mode))
