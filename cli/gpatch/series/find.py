"""Finding the series that a command is about."""

from __future__ import annotations

import os
from pathlib import Path

from gpatch.errors import UsageError, did_you_mean
from gpatch.series.load import parse_series
from gpatch.series.model import Series
from gpatch.target.paths import COMMITTED, PENDING, STATE_DIRECTORY

FILE_NAME = "series.toml"
BUILTIN = "builtin:"
# Where each builtin series is kept in gpatch's repository. A wheel has them under builtin/.
_IN_REPOSITORY = {"vllm-gaudi": ".", "sglang": "examples/sglang"}


def find_series(given: str | None) -> Series:
    """`given` is --series: a file, its directory, or a builtin's name."""
    given = given or os.environ.get("GPATCH_SERIES")
    if given and given.startswith(BUILTIN):
        return load_series(_builtin(given.removeprefix(BUILTIN)))._replace(builtin=True)
    path = Path(os.path.abspath(os.path.expanduser(given))) if given else nearest_series_file()
    if path and path.is_dir():
        path /= FILE_NAME
    if not path or not path.is_file():
        raise UsageError(
            f"there is no {path or FILE_NAME + ' in this directory or above it'}",
            "Name one with --series PATH, before the command; or use --series builtin:vllm-gaudi "
            "or builtin:sglang; or start one with 'gpatch init'.",
        )
    return load_series(path)


def nearest_series_file() -> Path | None:
    here = Path.cwd()
    for directory in (here, *here.parents):
        # A work tree's own series.toml is upstream's.
        if (directory / FILE_NAME).is_file() and not (directory / ".git" / "gpatch").is_dir():
            return directory / FILE_NAME
    return None


def load_series(path: Path) -> Series:
    if any((path.parent / STATE_DIRECTORY / name).exists() for name in (PENDING, COMMITTED)):
        from gpatch.series.transaction import undo_interrupted

        undo_interrupted(path.parent)
    return parse_series(path, path.read_bytes())


def _builtin(name: str) -> Path:
    if name not in _IN_REPOSITORY:
        raise UsageError(
            f"there is no builtin series '{name}'", did_you_mean(name, list(_IN_REPOSITORY))
        )
    package = Path(__file__).parent.parent
    shipped = package / "builtin" / name
    return (
        shipped if shipped.is_dir() else package.parent.parent / _IN_REPOSITORY[name]
    ) / FILE_NAME
