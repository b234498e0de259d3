"""The PEP 517 build backend of a series under patched/. The installer runs it in that directory."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from gpatch.dependency import pip
from gpatch.dependency.backend_files import installed_release, read_pyproject
from gpatch.dependency.build import CompiledFile, WheelBuilder
from gpatch.dependency.declared import require_pin_not_raised
from gpatch.dependency.indexes import InstallerSettings
from gpatch.dependency.upstream_files import UpstreamFiles
from gpatch.dependency.wheel import LABEL, METADATA
from gpatch.engine.selection import Request
from gpatch.errors import GpatchError, InputError, UnavailableError
from gpatch.series.find import FILE_NAME
from gpatch.series.gaps import patch_set_of
from gpatch.series.load import parse_series
from gpatch.series.lock import read_lock
from gpatch.series.model import Release, Series
from gpatch.target.files import read_limited
from gpatch.target.paths import PENDING, STATE_DIRECTORY


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return [] if pip.bundled_pip() else ["pip"]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return _build(
                Path.cwd(), Path(wheel_directory), Path(scratch), config_settings or {}
            ).name
    except GpatchError as error:
        _stop(error.cause, *error.hints)
    except OSError as error:
        _stop(str(error))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    _stop("a patched package is built only as a wheel")


def _stop(cause: str, *hints: str) -> NoReturn:
    sys.exit("\n".join([f"gpatch: error: {cause}", *(f"gpatch: hint: {each}" for each in hints)]))


def _build(root: Path, directory: Path, scratch: Path, config_settings: dict[str, Any]) -> Path:
    if (root / STATE_DIRECTORY / PENDING).exists():
        raise InputError(
            f"a command was stopped while it changed {root}, or is still changing it",
            "Run 'gpatch status' there, which restores the files.",
        )
    series = parse_series(root / FILE_NAME, read_limited(root / FILE_NAME))
    release = series.release(installed_release(root) or "")
    require_pin_not_raised(root, release.revisions[series.first_upstream.name])
    settings = InstallerSettings(root)
    files = UpstreamFiles(series, release, settings, scratch)
    builder = _builder(series, release, files.hashes)
    try:
        file = files.get(sdist=files.is_pinned_to_sdist or settings.wants_source())
        if file.suffix == ".whl":
            try:
                return builder.from_wheel(file, file.name, directory)
            except CompiledFile as error:
                if not files.sdist:
                    raise
                print(f"gpatch: {error.cause}, so its source is patched and built", file=sys.stderr)
                file = files.get(sdist=True)
    except (InputError, UnavailableError):
        # A directory that `pip wheel` has filled holds an earlier build, and not upstream's file.
        if earlier := next(filter(builder.has_built, files.local_wheels), None):
            return Path(shutil.copyfile(earlier, directory / earlier.name))
        raise
    return builder.from_sdist(file, file.name, directory, settings, config_settings)


def _builder(series: Series, release: Release, hashes: dict[str, str]) -> WheelBuilder:
    patch_set = patch_set_of(series, read_lock(series), release.name)
    stack, selection = patch_set.stack, patch_set.catalog.select(Request())
    for gap in selection.require_whole(can_exclude=False):
        print(f"gpatch: warning: {gap.message}", file=sys.stderr)
    is_dynamic = read_pyproject(series.root).table("project").texts("dynamic")
    if not is_dynamic and any(map(METADATA.fullmatch, stack.paths)):
        raise InputError(
            "a fix changes METADATA, but the series' pyproject.toml has upstream's dependencies",
            f"Run 'gpatch patch --rewire {series.root.name}'.",
        )
    return WheelBuilder(series, release, stack, selection, LABEL, hashes)
