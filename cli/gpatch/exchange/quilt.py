"""A quilt series: its `series` file, and a directory written for `quilt push -a`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob
from gpatch.errors import InputError, UsageError
from gpatch.series.files import locked
from gpatch.series.size import read_limited
from gpatch.target import journal
from gpatch.target.files import TargetFiles

SERIES = "series"
_COMMENT = b"# Written by gpatch export. Patches: %d\n"


class QuiltEntry(NamedTuple):
    """One line of a `series` file."""

    file: Path
    strip: int | None
    is_reversed: bool


def read_entries(series: Path) -> Iterator[QuiltEntry]:
    for number, line in enumerate(os.fsdecode(read_limited(series)).split("\n"), 1):
        words = re.sub(r"(^|\s)#.*", "", re.sub(r"\s-p\s+(?=\d)", " -p", line)).split()
        if not words:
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


def write_quilt(directory: Path, patches: Mapping[str, bytes]) -> None:
    """Write patches, given by file name. They may replace only an earlier export."""
    directory = directory.resolve()
    files: dict[str, Blob | None] = {name: Blob(text) for name, text in patches.items()}
    files[SERIES] = Blob(
        _COMMENT % len(patches) + "".join(f"{name}\n" for name in patches).encode()
    )
    with locked(directory):
        target = TargetFiles(str(directory), {})
        journal.recover(target)
        earlier = _earlier_export(directory)
        for name in sorted(files.keys() - earlier):
            if os.path.lexists(directory / name):
                raise UsageError(
                    f"{directory / name} exists, and gpatch export did not write it",
                    "Export to another directory.",
                )
        files = dict.fromkeys(earlier) | files
        journal.commit(target, {str(directory / name): blob for name, blob in files.items()})


def _earlier_export(directory: Path) -> set[str]:
    """The files of an earlier export. Its comment counts them, to notice a later `quilt new`."""
    series = directory / SERIES
    text = read_limited(series) if series.is_file() else b""
    names = os.fsdecode(text).split("\n")[1:-1]
    if not text.startswith(_COMMENT % len(names)):
        return set()
    return {SERIES, *names} & set(os.listdir(directory))
