"""Removing bytecode that could run in place of a changed source file."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress


def remove_bytecode(files: Iterable[str]) -> None:
    """Of every interpreter and optimisation level: an unchecked-hash file never goes stale."""
    stems: dict[str, set[str]] = {}
    for file in files:
        directory, name = os.path.split(file)
        if name.endswith(".py"):
            stems.setdefault(directory, set()).add(name[:-3])
    for directory, names in stems.items():
        cache = os.path.join(directory, "__pycache__")
        for entry in _compiled_in(cache):
            if entry.partition(".")[0] in names or entry.rsplit(".", 2)[0] in names:
                _remove(cache, entry)
        # Beside the source, it would be imported once the source is deleted.
        for entry in _compiled_in(directory):
            if entry[:-4] in names:
                _remove(directory, entry)


def _compiled_in(directory: str) -> list[str]:
    try:
        names = [name for name in os.listdir(directory) if name.endswith(".pyc")]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [] if names and os.path.islink(directory) else names


def _remove(directory: str, name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(directory, name))
