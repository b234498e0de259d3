"""The log of operations that `gpatch undo` reads: what each command changed, and the old files.

Each operation is a numbered directory under work/.gpatch/undo/. It is written before the change
that it describes, so that a command which is killed has its backup too.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gpatch.engine.diff.blob import Blob
from gpatch.errors import InputError
from gpatch.series.files import write_atomically
from gpatch.series.model import Series
from gpatch.series.toml import FORMAT
from gpatch.target.files import read_file

KEPT_OPERATIONS = 100
_LOG = ".gpatch/undo"  # under work/
_RECORD = "operation.json"


class Operation:
    """What one run of a command does to one series. It gets a directory at its first change."""

    def __init__(self, command: str, work_root: Path) -> None:
        self.command = command
        self._log = work_root / _LOG
        self.time = int(time.time())
        self.directory: Path | None = None
        # By path from series.toml: the hashes before and after. A missing file's hash is empty.
        self.files: dict[str, list[str]] = {}
        self.trees: dict[str, dict[str, Any]] = {}  # by release
        self.series: Series | None = None  # as it was before the last change to its files
        self.undoes: int | None = None  # the number of an earlier operation
        self.warnings: list[tuple[str, str]] = []  # each with a hint, to be printed at the end

    @property
    def number(self) -> int:
        assert self.directory
        return int(self.directory.name)

    def backup_of(self, path: str) -> Path:
        """Where the earlier contents of one of the series' files are kept."""
        assert self.directory
        return self.directory / "files" / path.replace("../", "__/")

    def start(self) -> Path:
        """Make the operation's directory, if it has none yet, and remove the oldest ones."""
        log = self._log
        while not self.directory:
            log.mkdir(parents=True, exist_ok=True)
            (log.parent / ".gitignore").write_text("*\n")
            numbers = _numbers(log)
            directory = log / str(max(numbers, default=0) + 1)
            with suppress(FileExistsError):  # another gpatch took that number
                directory.mkdir()
                self.directory = directory
            for number in numbers[KEPT_OPERATIONS - 1 :]:
                shutil.rmtree(log / str(number), ignore_errors=True)
        return self.directory

    def save(self) -> None:
        record = {
            "format": FORMAT,
            "command": self.command,
            "time": self.time,
            "files": self.files,
            "trees": self.trees,
            "undoes": self.undoes,
        }
        write_atomically(self.start() / _RECORD, json.dumps(record).encode())

    @classmethod
    def read(cls, work_root: Path, number: int) -> Operation:
        directory = work_root / _LOG / str(number)
        try:
            record = json.loads((directory / _RECORD).read_bytes())
            if record["format"] > FORMAT:
                raise InputError(f"a newer gpatch wrote {directory}", "Upgrade gpatch.")
            operation = cls(record["command"], work_root)
            operation.time, operation.undoes = record["time"], record["undoes"]
            operation.files, operation.trees = record["files"], record["trees"]
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{directory / _RECORD} is damaged", f"Move {directory} elsewhere."
            ) from None
        operation.directory = directory
        return operation

    @contextmanager
    def changing(self, series: Series, files: Mapping[Path, Blob | None]) -> Iterator[None]:
        """Back up files of the series that the block will write, all of them or none."""
        earlier, self.series = dict(self.files), series
        try:
            self.start()
            for file, new in files.items():
                path = os.path.relpath(file, series.root)
                before = self.files[path][0] if path in self.files else self._copy(file, path)
                self.files[path] = [before, new.hash if new else ""]
            self.save()
            yield
        except Exception:
            self.files = earlier
            with suppress(OSError):
                self._save_or_remove()
            raise

    def _copy(self, file: Path, path: str) -> str:
        """Keep a file's contents, and return their hash."""
        old = read_file(os.path.realpath(file))
        if not old:
            return ""
        backup = self.backup_of(path)
        backup.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, backup)
        return old.hash

    def _save_or_remove(self) -> None:
        if self.files or self.trees:
            self.save()
        elif self.directory:
            shutil.rmtree(self.directory)
            self.directory = None


# The running command, and its operations by work root: it may cover several series.
_running: list[tuple[str, dict[Path, Operation]]] = []


@contextmanager
def recording(command: str) -> Iterator[None]:
    """Count all that the block changes in a series as one operation, even by other commands."""
    _running.append(_running[-1] if _running else (command, {}))
    try:
        yield
    finally:
        _running.pop()


def current_operation(work_root: Path) -> Operation:
    """That of the running command. Outside a command, each change is an operation of its own."""
    command, operations = _running[-1] if _running else ("gpatch", {})
    return operations.setdefault(work_root, Operation(command, work_root))


def running_operations() -> list[Operation]:
    return list(_running[-1][1].values()) if _running else []


def undoable_operations(series: Series) -> Iterator[Operation]:
    """The operations that have not been undone, newest first."""
    log = series.work_root / _LOG
    undone = set()
    for number in _numbers(log):
        if number in undone or not (log / str(number) / _RECORD).exists():
            continue
        operation = Operation.read(series.work_root, number)
        if operation.undoes is None:
            yield operation
        else:
            undone.add(operation.undoes)


def _numbers(log: Path) -> list[int]:
    """Those of the operations in the log, newest first."""
    return sorted((int(each.name) for each in log.glob("*") if each.name.isdecimal()), reverse=True)
