"""Changing series.toml, series.lock and the patch files: together, or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from gpatch.engine.diff.blob import REGULAR, Blob
from gpatch.series.editor import SeriesEditor
from gpatch.series.load import parse_series
from gpatch.series.lock import Lock, read_lock
from gpatch.series.model import Series, project_of
from gpatch.series.operations import current_operation
from gpatch.target import journal
from gpatch.target.files import TargetFiles, read_file, read_limited
from gpatch.target.locking import DirectoryLock


class Transaction:
    """Edits to a series that are not written yet. `editor` and `lock` are read on first use."""

    def __init__(self, series: Series) -> None:
        self._series = series
        self._files: dict[Path, bytes | None] = {}

    @cached_property
    def editor(self) -> SeriesEditor:
        return SeriesEditor(read_limited(self._series.path))

    @cached_property
    def lock(self) -> Lock:
        return read_lock(self._series)

    def write(self, path: Path, data: bytes | None) -> None:
        """Set a file's contents. None deletes it."""
        self._files[path] = data

    def result(self) -> Series:
        """The series as it will be. Raises if the edits have broken it."""
        if "editor" not in vars(self):
            return self._series
        return parse_series(self._series.path, self.editor.to_bytes())

    def differences(self) -> dict[Path, Blob | None]:
        files = dict(self._files)
        if "editor" in vars(self):
            self.result()
            files[self._series.path] = self.editor.to_bytes()
        if self._rewrites_lock():
            files[self._series.lock_path] = self.lock.to_toml()
        changed = {}
        for path, data in files.items():
            old = read_file(os.path.realpath(path))
            if data != (old.data if old else None):
                changed[path] = None if data is None else Blob(data, old.mode if old else REGULAR)
        return changed

    def _rewrites_lock(self) -> bool:
        """Whether the lock was edited, or has conflict markers, which reading it resolves."""
        stored = read_file(os.path.realpath(self._series.lock_path))
        if stored and b"\n<<<<<<<" in b"\n" + stored.data:
            return True
        return "lock" in vars(self) and self.lock.to_toml() != read_lock(self._series).to_toml()


@contextmanager
def transaction(series: Series, *, undoable: bool = True) -> Iterator[Transaction]:
    """The edits are written on leaving the block. Other writers wait, so keep it short."""
    series.require_writable()
    directory = _as_target(series.root)
    with DirectoryLock([directory.root], exclusive=True):
        journal.recover(directory)
        change = Transaction(series)
        yield change
        if changed := change.differences():
            writes = {os.path.realpath(path): new for path, new in changed.items()}
            operation = current_operation(series.work_root)
            with operation.changing(series, changed) if undoable else nullcontext():
                journal.commit(directory, writes)


def undo_interrupted(root: Path) -> None:
    directory = _as_target(root)
    with DirectoryLock([directory.root], exclusive=True):
        journal.recover(directory)


def _as_target(root: Path) -> TargetFiles:
    """People link a series' files in from elsewhere, so those places count as inside it.

    So does the project whose dependency it patches, since the wiring changes with the series.
    """
    links = [path for path in (*root.iterdir(), *root.glob("patches/*")) if path.is_symlink()]
    places = {path.name: [os.path.realpath(path)] for path in links}
    if project_of(root):
        places[".."] = [os.path.realpath(root.parent)]
    return TargetFiles(str(root), places)
