"""What a test read: which patched files, and which files of the series."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpatch.series.model import Fix, Series
from gpatch.series.proof_status import ProofInputs

MODIFIED = "modified-during-the-test"  # in place of a digest, so that it matches no contents


class AccessTimes:
    """Detects reads by programs of any language, where the file system records access times.

    Even `relatime` updates an access time that is older than the file's last change.
    """

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = files
        self.are_recorded = all(map(_records_reads, files.values()))

    def read(self) -> set[str]:
        return {name for name, file in self._files.items() if _was_read(file)}


def _records_reads(file: Path) -> bool:
    """Whether a read updates the file's access time, which is left at zero."""
    try:
        times = (0, file.stat().st_mtime_ns)
        os.utime(file, ns=times)
        with file.open("rb", buffering=0) as stream:
            stream.read(1)
        was_read = _was_read(file)
        os.utime(file, ns=times)
    except OSError:  # an earlier run on this tree has removed it
        return False
    return was_read


def _was_read(file: Path) -> bool:
    return file.exists() and file.stat().st_atime_ns != 0


def series_reads(series: Series, fix: Fix, read: Iterable[str], since: float) -> dict[str, str]:
    """Digests of the series' files among the absolute paths `read`, for a run begun at `since`."""
    root, inputs = series.root.resolve(), ProofInputs(series)
    paths = {os.path.relpath(path, root) for path in read if Path(path).is_relative_to(root)}
    paths.update(inputs.suite.files_beside_scripts(fix))
    digests = {}
    for path in sorted(paths):
        if _is_content(series, path):
            is_modified = os.path.isfile(root / path) and os.path.getctime(root / path) > since
            digests[path] = MODIFIED if is_modified else inputs.of_path(path)
    return digests


def _is_content(series: Series, path: str) -> bool:
    """False for what tools generate, which differs between two checkouts of one series."""
    file = series.root / path
    if file in (series.root, series.lock_path) or file.is_relative_to(series.work_root):
        return False
    parts = Path(path).parts
    return not any(part in (".git", "__pycache__") or part.endswith(".egg-info") for part in parts)
