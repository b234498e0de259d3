"""Reading a file that a user supplies, unless it is too large to be what it claims to be."""

from __future__ import annotations

import os
from pathlib import Path

from gpatch.engine.diff.parser import MAX_PATCH_BYTES
from gpatch.errors import InputError


def read_limited(file: Path) -> bytes:
    """The bytes of a patch, a TOML file or notes. A device has no size, so the read is bounded."""
    with file.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= MAX_PATCH_BYTES:
            data = stream.read(size or MAX_PATCH_BYTES + 1)
            if len(data) <= MAX_PATCH_BYTES:
                return data
    raise InputError(
        f"{file} is larger than the limit of {MAX_PATCH_BYTES >> 20} MiB",
        "Check that it is the right file, or restore it from version control.",
    )
