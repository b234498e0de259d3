"""The PEP 517 build backend of a series under patched/. The installer runs it in that directory."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gpatch.dependency import pip
from gpatch.dependency.backend_files import installed_release, read_pyproject
from gpatch.dependency.build import CompiledFile, WheelBuilder
from gpatch.dependency.indexes import pip_environment
from gpatch.dependency.wheel import LABEL, METADATA
from gpatch.dependency.zip_writer import CHUNK_BYTES
from gpatch.engine.selection import Request
from gpatch.errors import GpatchError, InputError
from gpatch.series.find import FILE_NAME
from gpatch.series.gaps import patch_set_of
from gpatch.series.load import parse_series
from gpatch.series.lock import read_lock
from gpatch.series.model import Release, Series
from gpatch.series.size import read_limited
from gpatch.target.paths import PENDING, STATE_DIRECTORY

_CACHE_MARKER = ".gpatch-entry"  # with it, `gpatch cache` lists and clears a directory


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    return [] if pip.bundled_pip() else ["pip"]


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return _build(Path.cwd(), Path(wheel_directory), Path(scratch)).name
    except GpatchError as error:
        _stop(error.cause, *error.hints)
    except OSError as error:
        _stop(str(error))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    _stop("a patched package is built only as a wheel")


def _stop(cause: str, *hints: str) -> NoReturn:
    sys.exit("\n".join([f"gpatch: error: {cause}", *(f"gpatch: hint: {each}" for each in hints)]))


def _build(root: Path, directory: Path, scratch: Path) -> Path:
    if (root / STATE_DIRECTORY / PENDING).exists():
        raise InputError(
            f"a command was stopped while it changed {root}, or is still changing it",
            "Run 'gpatch status' there, which restores the files.",
        )
    series = parse_series(root / FILE_NAME, read_limited(root / FILE_NAME))
    release = series.release(installed_release(root) or "")
    builder = _builder(series, release)
    files = _UpstreamFiles(series, release, scratch)
    file = files.get(sdist=files.is_pinned_to_sdist)
    if file.suffix == ".whl":
        try:
            return builder.from_wheel(file, file.name, directory)
        except CompiledFile as error:
            if not files.sdist:
                raise
            print(f"gpatch: {error.cause}, so its source is patched and built", file=sys.stderr)
            file = files.get(sdist=True)
    return builder.from_sdist(file, file.name, directory, pip_environment(root))


def _builder(series: Series, release: Release) -> WheelBuilder:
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
    return WheelBuilder(series.first_upstream, stack, selection, LABEL)


class _UpstreamFiles:
    """The files that series.lock lists for a release, from the cache or else from an index."""

    def __init__(self, series: Series, release: Release, scratch: Path) -> None:
        upstream, lock = series.first_upstream, read_lock(series)
        self._root = series.root
        self._scratch = scratch
        self._name = upstream.location
        self._requirement = f"{upstream.location}=={release.revisions[upstream.name]}"
        self._hashes = lock.hashes.get(release.name, {}).get(upstream.name, {})
        pin = lock.pin(release, upstream.name)
        if not pin or not pin.file or pin.file not in self._hashes:
            raise InputError(
                f"{series.lock_path} has no hashes for {self._requirement}",
                f"Restore it from version control, or run 'gpatch patch --rewire {upstream.name}'.",
            )
        if self._hashes[pin.file] != pin.sha256:
            raise InputError(
                f"{series.lock_path} gives {pin.file} two different sha256 hashes",
                "Restore it from version control.",
            )
        # Patches that were written on a source distribution may change files that no wheel has.
        self.is_pinned_to_sdist = not pin.file.endswith(".whl")
        names = (pin.file, *sorted(self._hashes))
        self.sdist = next((name for name in names if not name.endswith(".whl")), "")

    def get(self, *, sdist: bool) -> Path:
        cached = self._cache_directory(sdist)
        for name, digest in self._hashes.items():
            if os.path.isfile(cached / name) and _sha256(cached / name) == digest:
                return cached / name
        into, env = Path(tempfile.mkdtemp(dir=self._scratch)), pip_environment(self._root)
        if sdist:
            file = pip.download_sdist(self._name, into / self.sdist, self._hashes[self.sdist], env)
        else:
            file = pip.download(self._requirement, self._hashes.values(), into, env)
        if _sha256(file) != self._hashes.get(file.name):
            raise InputError(
                f"{file.name} does not have the sha256 that series.lock gives it",
                "Restore series.lock from version control, or find out why the file has changed.",
            )
        with suppress(OSError):  # an install must work where there is no cache to write to
            cached.mkdir(parents=True, exist_ok=True)
            (cached / _CACHE_MARKER).write_text(file.name)
            copy = shutil.copyfile(file, cached / f"{os.urandom(4).hex()}.part")
            copy.replace(cached / file.name)
        return file

    def _cache_directory(self, sdist: bool) -> Path:
        """It is named after all that pip's choice of a file depends on."""
        facts = (
            sorted(self._hashes.items()),
            sdist,
            sysconfig.get_config_var("EXT_SUFFIX"),
            sysconfig.get_platform(),
            platform.machine(),
            platform.libc_ver(),
            platform.mac_ver(),
        )
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        root = Path(os.environ.get("GPATCH_CACHE_DIR") or Path(home, "gpatch"))
        return root / "backend" / hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _sha256(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
