"""Finding the series that a command is about."""

from __future__ import annotations

import os
from pathlib import Path

from gpatch.errors import UsageError, did_you_mean
from gpatch.series.load import parse_series
from gpatch.series.model import PATCHED, Series, project_of
from gpatch.target.files import read_limited
from gpatch.target.paths import COMMITTED, PENDING, STATE_DIRECTORY

FILE_NAME = "series.toml"
BUILTIN = "builtin:"
# Where each builtin series is kept in gpatch's repository. A wheel has them under builtin/.
_IN_REPOSITORY = {"vllm-gaudi": ".", "sglang": "examples/sglang"}


def find_series(given: str | None) -> Series:
    """`given` is --series: a file, its directory, or a builtin's name."""
    if patched := patched_series(given):
        if len(patched) > 1:
            choices = " or ".join(f"--series {os.path.relpath(each.parent)}" for each in patched)
            raise UsageError(
                "this project patches several packages, and this command is for one",
                f"Put {choices} before the command.",
            )
        return load_series(patched[0])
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
            "or builtin:sglang; or start one with 'gpatch patch PACKAGE' or 'gpatch init'.",
        )
    return load_series(path)


def is_found_unnamed(series: Series) -> bool:
    """Whether a command that is run here without --series is about this series alone."""
    if series.builtin or os.environ.get("GPATCH_SERIES"):
        return False
    patched = patched_series(None)
    return patched == [series.path] if patched else nearest_series_file() == series.path


def nearest_series_file() -> Path | None:
    here = Path.cwd()
    for directory in (here, *here.parents):
        # A work tree's own series.toml is upstream's.
        if (directory / FILE_NAME).is_file() and not (directory / ".git" / "gpatch").is_dir():
            return directory / FILE_NAME
    return None


def patched_series(given: str | None) -> list[Path]:
    """Each series.toml of the project that is named or nearest, unless a series is that."""
    if given := given or os.environ.get("GPATCH_SERIES"):
        named = Path(os.path.abspath(os.path.expanduser(given)))
        is_series = os.path.exists(named / FILE_NAME)
        return [] if is_series else sorted(named.glob(f"{PATCHED}/*/{FILE_NAME}"))
    here, nearest = Path.cwd(), nearest_series_file()
    if nearest and project_of(nearest.parent):
        return []
    for directory in (here, *here.parents):
        if nearest and directory == nearest.parent:
            break
        if found := sorted(directory.glob(f"{PATCHED}/*/{FILE_NAME}")):
            return found
    return []


def load_series(path: Path) -> Series:
    if any((path.parent / STATE_DIRECTORY / name).exists() for name in (PENDING, COMMITTED)):
        from gpatch.series.transaction import undo_interrupted  # `check` must not load the editor

        undo_interrupted(path.parent)
    return parse_series(path, read_limited(path))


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
