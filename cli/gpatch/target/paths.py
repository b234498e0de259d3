"""Rules for the paths of a release's tree. They are relative, with `/` between their parts."""

from __future__ import annotations

import os

STATE_DIRECTORY = ".gpatch"
PENDING, COMMITTED = "journal.json", "journal.done"  # the journal's two names, in that directory
OVERLAY_STAMP = ".gpatch-overlay"
SOURCE_DIRECTORIES = ("src", "python", "", "lib")  # where packages lie, the likeliest first
_RESERVED = frozenset({".git", "git~1", STATE_DIRECTORY})


def unsafe_because(path: str) -> str | None:
    """Why this path may not be read or written, if it may not."""
    if path.startswith(("/", "\\")) or path[1:3] in (":/", ":\\"):
        return "it is absolute"
    if os.name == "nt" and (":" in path or "\\" in path):
        return "Windows reads a colon or a backslash in it as part of another path"
    if "\0" in path:
        return "it holds a NUL byte"
    if not {"", "."}.isdisjoint(path.split("/")):
        return "it has an empty part"
    # A wheel that is patched here may be installed on Windows.
    for part in path.replace("\\", "/").split("/"):
        if part == "..":
            return "'..' leads out of the tree"
        if part.lower() in _RESERVED:
            return f"'{part}' is not part of the source"
    return None


def in_packages(path: str, packages: tuple[str, ...]) -> bool:
    return package_of(path, packages) is not None


def package_of(path: str, packages: tuple[str, ...]) -> str | None:
    """The package or module that holds this path. A dotted name is part of a namespace."""
    for package in packages:
        stem = package.replace(".", "/")
        if path.startswith(stem + "/") or path in (stem + ".py", stem + ".pyi"):
            return package
    return None
