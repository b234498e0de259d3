"""A quilt series: the file that lists its patches in order."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from gpatch.errors import InputError, UsageError
from gpatch.target.files import read_limited

SERIES = "series"
ORDER_FILES = (SERIES, ".patches")  # the second is Electron's
_COMMENT = b"# Written by gpatch export. Patches: %d\n"


class QuiltEntry(NamedTuple):
    """One line of a `series` file."""

    file: Path
    strip: int | None
    is_reversed: bool


def order_file(directory: Path) -> Path | None:
    return next((directory / name for name in ORDER_FILES if (directory / name).is_file()), None)


def read_entries(series: Path) -> Iterator[QuiltEntry]:
    for number, line in enumerate(os.fsdecode(read_limited(series)).split("\n"), 1):
        if not (words := _words(line)):
            continue
        name, *flags = words
        strip = None
        for flag in flags:
            if re.fullmatch(r"-p[0-9]{1,2}", flag):
                strip = int(flag[2:])
            elif flag != "-R":
                raise InputError(
                    f"{series}:{number}: '{flag}' is not an option of a quilt series",
                    "After a patch's name, keep only -pN and -R.",
                )
        if not (series.parent / name).is_file():
            raise InputError(
                f"{series}:{number}: there is no patch {name}", "Add the file, or remove the line."
            )
        yield QuiltEntry(series.parent / name, strip, "-R" in flags)


def _words(line: str) -> list[str]:
    return re.sub(r"(^|\s)#.*", "", re.sub(r"\s-p\s+(?=\d)", " -p", line)).split()


def can_list(name: str) -> bool:
    """Whether a series file can hold this name, which it has no way to quote."""
    return _words(name) == [name]


def new_order(names: list[str], *, is_export: bool) -> bytes:
    """With `is_export`, it has the comment that lets the next export replace the files."""
    for name in names:
        if not can_list(name):
            raise UsageError(
                f"the patches need a series file, which cannot list '{name}'",
                "Rename that file, or export to another directory.",
            )
    comment = _COMMENT % len(names) if is_export else b""
    return comment + os.fsencode("".join(f"{name}\n" for name in names))


def reordered(series: Path, names: list[str], changed: Container[str]) -> bytes | None:
    """The file with these patches in this order, or None if it has that. Comments stay with theirs.

    A patch in `changed` loses its options, or its line if it is not among the `names`.
    """
    text = os.fsdecode(read_limited(series)).removesuffix("\n") + "\n"
    blocks, above = {}, ""
    for line in text.splitlines(keepends=True):
        name = os.path.normpath(words[0]) if (words := _words(line)) else ""
        if name in names:
            plain = re.sub(r"[ \t]+-(p ?\d+|R)\b", "", line) if name in changed else line
            blocks[name], above = above + plain, ""
        elif name not in changed:
            above += line
    result = "".join(blocks.get(name, f"{name}\n") for name in names) + above
    return None if result == text else os.fsencode(result)


def earlier_export(directory: Path) -> set[str]:
    """The files of an earlier export. Its comment counts them, to notice a later `quilt new`."""
    series = directory / SERIES
    text = read_limited(series) if series.is_file() else b""
    names = os.fsdecode(text).split("\n")[1:-1]
    if not text.startswith(_COMMENT % len(names)):
        return set()
    return {name for name in (SERIES, *names) if (directory / name).is_file()}
