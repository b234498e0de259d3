"""Compiled code that could run in place of a changed source file."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress

_EXTENSION_MODULE = re.compile(r"(.+?)(\.(abi3|cpython-[^.]+|cp\d[^.]+|pypy[^.]+))?\.(so|pyd)")
_UNCHECKED_HASH = b"\x01\0\0\0"  # the flags of a .pyc that Python never compares with its source


def extension_modules(directory: str) -> dict[str, str]:
    """A directory's extension modules, by the name of the source file that each one hides."""
    try:
        names = os.listdir(directory)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    return {
        f"{found[1]}.py": name for name in names if (found := _EXTENSION_MODULE.fullmatch(name))
    }


def has_stale_bytecode(file: str) -> bool:
    """Whether PYTHONPYCACHEPREFIX has older bytecode of a file that Python would not check."""
    directory, name = os.path.split(file)
    for cache in _prefixed(directory):
        for entry in _compiled_in(cache):
            if f"{entry.partition('.')[0]}.py" == name:
                with open(os.path.join(cache, entry), "rb") as stream:
                    is_older = os.fstat(stream.fileno()).st_mtime_ns < os.stat(file).st_mtime_ns
                    if is_older and stream.read(8)[4:] == _UNCHECKED_HASH:
                        return True
    return False


def _prefixed(directory: str) -> list[str]:
    """Where PYTHONPYCACHEPREFIX puts a directory's bytecode."""
    prefixes = {os.environ.get("PYTHONPYCACHEPREFIX"), sys.pycache_prefix}
    return [os.path.join(prefix, directory.lstrip("/")) for prefix in prefixes if prefix]


def remove_bytecode(files: Iterable[str]) -> None:
    """Remove these files' bytecode, for every interpreter and optimisation level."""
    stems: dict[str, set[str]] = {}
    for file in files:
        directory, name = os.path.split(file)
        if name.endswith(".py"):
            stems.setdefault(directory, set()).add(name[:-3])
    for directory, names in stems.items():
        for cache in (os.path.join(directory, "__pycache__"), *_prefixed(directory)):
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
