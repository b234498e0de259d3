"""Changing many files as one.

The journal is written first. Each new file is then written beside its place, and each old one
gets a second name, before any rename. Renaming the journal commits. Until then a failure, or
the next gpatch after a kill, puts the old files back.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress

from gpatch.engine.diff.blob import Blob
from gpatch.errors import FileError, InputError
from gpatch.target.bytecode import remove_bytecode
from gpatch.target.files import TargetFiles, read_file
from gpatch.target.paths import COMMITTED, PENDING
from gpatch.target.staging import keep_a_copy, make_directories, remove_empty, write_like

_FORMAT = 1


class _Entry:
    def __init__(
        self, number: int, file: str, directory: str, new_hash: str, existed: bool
    ) -> None:
        self.file = file
        self.directory = directory  # where the two spare names are
        self.new_hash = new_hash  # empty if the file is deleted
        self.existed = existed
        self.new = os.path.join(directory, f".gpatch-{number}.new")
        self.old = os.path.join(directory, f".gpatch-{number}.old")


def commit(target: TargetFiles, writes: dict[str, Blob | None]) -> None:
    """Write or delete these files: all of them, or none."""
    entries = [
        _Entry(
            number, file, _spare_directory(file, writes), blob.hash if blob else "", _is_file(file)
        )
        for number, (file, blob) in enumerate(sorted(writes.items(), key=lambda w: bool(w[1])))
    ]
    journal = os.path.join(target.state_directory, PENDING)
    try:
        _begin(target, entries)
        for entry in entries:
            if blob := writes[entry.file]:
                write_like(entry.new, blob, entry.file if entry.existed else entry.directory)
                if entry.existed:
                    keep_a_copy(entry.file, entry.old)
        remove_bytecode(writes)
        for entry in entries:
            _swap(entry)
        remove_bytecode(writes)  # in case something imported the old source meanwhile
        os.rename(journal, os.path.join(target.state_directory, COMMITTED))
    except BaseException:
        # If this fails too, the journal stays for the next run.
        with suppress(OSError):
            recover(target)
        raise
    with suppress(OSError):
        _finish(target, entries)


def recover(target: TargetFiles) -> bool:
    """Clear up after an interrupted command. True if its changes had to be undone."""
    pending = _load(target, PENDING)
    if pending is None:
        # The files are right already, and a user who cannot tidy up need not.
        with suppress(OSError):
            _finish(target, _load(target, COMMITTED) or [])
        return False
    remove_bytecode(entry.file for entry in pending if _was_swapped(entry))
    for entry in reversed(pending):
        _undo(target, entry)
    os.unlink(os.path.join(target.state_directory, PENDING))
    _tidy(target)
    return True


def _begin(target: TargetFiles, entries: list[_Entry]) -> None:
    directory, top = target.state_directory, target.root + "/"

    def relative(path: str) -> str:
        return path[len(top) :] if path.startswith(top) else os.path.relpath(path, top)

    make_directories(directory)
    rows = [[relative(e.file), relative(e.directory), e.new_hash, e.existed] for e in entries]
    text = json.dumps({"format": _FORMAT, "files": rows}).encode()
    for name, data in ((".gitignore", b"*\n"), (PENDING, text)):
        draft = os.path.join(directory, "draft")
        write_like(draft, Blob(data), directory, durable=name == PENDING)
        os.rename(draft, os.path.join(directory, name))


def _swap(entry: _Entry) -> None:
    if not entry.new_hash:
        if entry.existed:
            os.rename(entry.file, entry.old)
        return
    if not entry.existed:
        _make_room(entry.file)
    os.rename(entry.new, entry.file)


def _make_room(file: str) -> None:
    if os.path.isdir(file):
        for directory, _, _ in os.walk(file, topdown=False):
            os.rmdir(directory)
    make_directories(os.path.dirname(file))


def _was_swapped(entry: _Entry) -> bool:
    """Whether gpatch replaced this file, and nobody else has replaced it since."""
    if os.path.lexists(entry.new) or entry.existed != os.path.lexists(entry.old):
        return False
    now = read_file(entry.file)
    return (now.hash if now else "") == entry.new_hash


def _undo(target: TargetFiles, entry: _Entry) -> None:
    """Put one file back. It is safe to repeat, since this may be interrupted too."""
    if _was_swapped(entry):
        if entry.existed:
            _make_room(entry.file)
            os.rename(entry.old, entry.file)
        else:
            _discard(entry.file)
    _discard(entry.old)
    _discard(entry.new)
    if not entry.existed:
        remove_empty(os.path.dirname(entry.file), [entry.directory, *target.bounds])


def _finish(target: TargetFiles, entries: list[_Entry]) -> None:
    for entry in entries:
        if entry.existed:
            _discard(entry.old)
    bounds = target.bounds
    for directory in {os.path.dirname(entry.file) for entry in entries if not entry.new_hash}:
        remove_empty(directory, bounds)
    _discard(os.path.join(target.state_directory, COMMITTED))
    _tidy(target)


def _tidy(target: TargetFiles) -> None:
    """Remove the state directory, unless it holds a receipt."""
    directory = target.state_directory
    _discard(os.path.join(directory, "draft"))
    if os.path.isdir(directory) and set(os.listdir(directory)) <= {".gitignore"}:
        _discard(os.path.join(directory, ".gitignore"))
        os.rmdir(directory)


def _load(target: TargetFiles, name: str) -> list[_Entry] | None:
    journal = os.path.join(target.state_directory, name)
    blob = read_file(journal)
    if not blob:
        return None
    try:
        content = json.loads(blob.data)
        if content["format"] != _FORMAT:
            raise ValueError("a newer gpatch wrote it")
        return [
            _Entry(
                number, _inside(target, file), _inside(target, directory + "/"), new_hash, existed
            )
            for number, (file, directory, new_hash, existed) in enumerate(content["files"])
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{journal} cannot be used to undo an interrupted command: {error}",
            "Run gpatch on the same target as then, or restore the files and remove the journal.",
        ) from None


def _inside(target: TargetFiles, path: str) -> str:
    """A path from a journal, which is checked as a patch's paths are."""
    directory, name = os.path.split(os.path.join(target.root, path))
    real = os.path.normpath(os.path.join(os.path.realpath(directory), name))
    is_inside = any((real + "/").startswith(bound + "/") for bound in target.bounds)
    if not is_inside or "/.git/" in real.removeprefix(target.root) + "/":
        raise ValueError(f"{real} is outside the target")
    return real


def _spare_directory(file: str, writes: dict[str, Blob | None]) -> str:
    """The nearest directory above a file that is there now, and will not give way to a file."""
    directory = above = os.path.dirname(file)
    while above != os.sep:
        if above in writes:
            if writes[above] and writes[file]:
                raise InputError(
                    f"{above} would be both a file and a directory", "Correct the patch."
                )
            directory = os.path.dirname(above)
        above = os.path.dirname(above)
    while not os.path.isdir(directory):
        if os.path.lexists(directory):
            raise FileError(f"{directory} is in the way of {file}", "Move it, and try again.")
        directory = os.path.dirname(directory)
    return directory


def _is_file(file: str) -> bool:
    return os.path.isfile(file) or os.path.islink(file)


def _discard(file: str) -> None:
    if os.path.lexists(file):
        os.unlink(file)
