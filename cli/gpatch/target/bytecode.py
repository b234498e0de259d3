"""Removing bytecode that could run in place of a changed source file."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress


def remove_bytecode(files: Iterable[str]) -> None:
    """Of every interpreter and optimisation level: an unchecked-hash file never goes stale."""
    stems: dict[str, set[str]] = {}
    for file in files:
        folder, name = os.path.split(file)
        if name.endswith(".py"):
            stems.setdefault(folder, set()).add(name[:-3])
    for folder, names in stems.items():
        cache = os.path.join(folder, "__pycache__")
        for entry in _compiled_in(cache):
            if entry.partition(".")[0] in names or entry.rsplit(".", 2)[0] in names:
                _remove(cache, entry)
        # Beside the source, it would be imported once the source is deleted.
        for entry in _compiled_in(folder):
            if entry[:-4] in names:
                _remove(folder, entry)


def _compiled_in(folder: str) -> list[str]:
    try:
        names = [name for name in os.listdir(folder) if name.endswith(".pyc")]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [] if names and os.path.islink(folder) else names


def _remove(folder: str, name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(folder, name))
