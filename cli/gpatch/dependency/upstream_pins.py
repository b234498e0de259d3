"""The versions that patched packages were made from, as a requirements file for pip-audit."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from gpatch.errors import UsageError
from gpatch.series.files import write_atomically
from gpatch.series.model import Release, Series

_HEADER = b"# Written by gpatch export, for scanners. Installing these gives no fix."


def write_upstream_pins(file: Path, releases: Iterable[tuple[Series, Release]]) -> list[str]:
    """Gives the pins. It never replaces a file of the project's own, such as requirements.txt."""
    pins = [
        f"{upstream.location}=={release.revisions[name]}"
        for series, release in releases
        for name, upstream in series.upstreams.items()
        if upstream.kind == "pypi" and name in release.revisions
    ]
    if not pins:
        raise UsageError(
            "no package from an index is patched here", "Run it where 'gpatch patch' has been run."
        )
    if file.exists() and not (file.is_file() and _HEADER.startswith(file.read_bytes()[:60])):
        raise UsageError(f"{file} exists, and gpatch export did not write it", "Name a new file.")
    write_atomically(file, b"\n".join([_HEADER, *map(str.encode, pins), b""]))
    return pins


def is_for_scanners(file: Path) -> bool:
    return file.read_bytes().startswith(_HEADER)
