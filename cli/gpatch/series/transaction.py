"""Changing series.toml, series.lock and the patch files: together, or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpatch.engine.diff.blob import REGULAR, Blob
from gpatch.series.load import parse_series
from gpatch.series.lock import Lock, read_lock
from gpatch.series.model import Series
from gpatch.target import journal
from gpatch.target.files import Target, read_file
from gpatch.target.locking import FolderLock

if TYPE_CHECKING:
    from gpatch.series.editor import Document


class SeriesChange:
    """Edits that wait in memory. `document` and `lock` are read afresh, on first use."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._files: dict[Path, bytes | None] = {}

    @cached_property
    def document(self) -> Document:
        from gpatch.series.editor import Document

        return Document(self._series.path.read_bytes())

    @cached_property
    def lock(self) -> Lock:
        return read_lock(self._series)

    def write(self, path: Path, data: bytes | None) -> None:
        """None deletes the file."""
        self._files[path] = data

    def result(self) -> Series:
        """The series as it will be. Raises if the edits have broken it."""
        if "document" not in vars(self):
            return self._series
        return parse_series(self._series.path, self.document.to_bytes())

    def differences(self) -> dict[Path, Blob | None]:
        files = dict(self._files)
        if "document" in vars(self):
            self.result()
            files[self._series.path] = self.document.to_bytes()
        if "lock" in vars(self) and self.lock.to_toml() != read_lock(self._series).to_toml():
            files[self._series.lock_path] = self.lock.to_toml()
        changed = {}
        for path, data in files.items():
            old = read_file(os.path.realpath(path))
            if data != (old.data if old else None):
                changed[path] = None if data is None else Blob(data, old.mode if old else REGULAR)
        return changed


@contextmanager
def changing(series: Series) -> Iterator[SeriesChange]:
    """The edits are written on leaving the block. Other writers wait, so keep it short."""
    series.require_writable()
    folder = _as_target(series.root)
    with FolderLock([folder.root], exclusive=True):
        journal.recover(folder)
        change = SeriesChange(series)
        yield change
        if changed := change.differences():
            journal.commit(folder, {os.path.realpath(path): new for path, new in changed.items()})


def undo_interrupted(root: Path) -> None:
    folder = _as_target(root)
    with FolderLock([folder.root], exclusive=True):
        journal.recover(folder)


def _as_target(root: Path) -> Target:
    """People link a series' files in from elsewhere, so those places count as inside it."""
    links = [path for path in (*root.iterdir(), *root.glob("patches/*")) if path.is_symlink()]
    return Target(str(root), {path.name: [os.path.realpath(path)] for path in links})
