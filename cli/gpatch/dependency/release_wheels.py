"""The patched wheels of a release, for a private index or for a project to commit."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpatch.dependency.build import CompiledFile, WheelBuilder
from gpatch.dependency.indexes import InstallerSettings
from gpatch.dependency.wheel import LABEL, labelled
from gpatch.engine.selection import Request
from gpatch.engine.stack import Stack
from gpatch.errors import UsageError, did_you_mean
from gpatch.series.gaps import patch_set_of
from gpatch.series.lock import Lock, Pin
from gpatch.series.model import Release, Series
from gpatch.series.proof_status import effects_of

if TYPE_CHECKING:  # it loads git, which `check` must not need
    from gpatch.upstream.store import Store


def default_version(series: Series, release: Release, lock: Lock) -> str:
    """That of the wheels with the default fixes. It needs none of upstream's files."""
    patch_set = patch_set_of(series, lock, release.name)
    fixes = patch_set.stack.closure(patch_set.catalog.select(Request()).names)
    label = _label(lock, release, patch_set.stack, fixes)
    return labelled(release.revisions[series.first_upstream.name], label)


def _label(lock: Lock, release: Release, stack: Stack, fixes: Sequence[str]) -> str:
    effects = effects_of(lock, release.name, stack.patches)
    text = "".join(f"{name} {effects[name]}\n" for name in fixes)
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    # PEP 440 would drop the leading zeros of a digest with no letter.
    return f"{LABEL}.{'f' + digest[1:] if digest.isdigit() else digest}"


class ReleaseWheels:
    """Upstream's files for one release, each with one selection of the fixes."""

    def __init__(
        self,
        series: Series,
        release: Release,
        lock: Lock,
        store: Store,
        request: Request | None = None,
    ) -> None:
        self._series = series
        self._release = release
        self._lock = lock
        self._store = store
        self._upstream = series.first_upstream
        self._revision = release.revisions[self._upstream.name]
        self._pin = lock.pin(release, self._upstream.name)
        patch_set = patch_set_of(series, lock, release.name)
        self._stack = patch_set.stack
        self._selection = patch_set.catalog.select(request or Request())
        self.gaps = self._selection.require_whole(can_exclude=request is not None)  # to warn of
        self.fixes = self._stack.closure(self._selection.names)
        self.from_source: str | None = None  # the wheel that `write` had to build
        self._require_one_package()

    @property
    def label(self) -> str:
        """The local version label, which changes whenever a fix does."""
        return _label(self._lock, self._release, self._stack, self.fixes)

    @property
    def version(self) -> str:
        return labelled(self._revision, self.label)

    @cached_property
    def hashes(self) -> dict[str, str]:
        """The sha256 of each of upstream's files, by its name."""
        name, pin = self._upstream.name, self._pin
        hashes = self._lock.hashes.get(self._release.name, {}).get(name)
        if not hashes:
            hashes = {} if self._store.offline and pin else self._store.hashes(name, self._revision)
        return hashes | {pin.file: pin.sha256} if pin and pin.file and pin.sha256 else hashes

    def matching(self, patterns: Sequence[str] = ()) -> list[str]:
        """The names of upstream's files that match any pattern, or all if there is none."""
        for pattern in patterns:
            if not any(fnmatch(name, pattern) for name in self.hashes):
                raise UsageError(
                    f"no file of {self._revision} matches '{pattern}'",
                    did_you_mean("", list(self.hashes)),
                )
        patterns = patterns or ["*"]
        return sorted(name for name in self.hashes if any(fnmatch(name, p) for p in patterns))

    def write(self, directory: Path, patterns: Sequence[str] = ()) -> list[Path]:
        """Patch each matching wheel. Where the source must be built, build it for this machine."""
        chosen = self.matching(patterns)
        builder = WheelBuilder(
            self._series, self._release, self._stack, self._selection, self.label, self.hashes
        )
        # Patches that were written on a source distribution may change files that no wheel has.
        is_on_sdist = self._pin and not (self._pin.file or "").endswith(".whl")
        wheels = [] if is_on_sdist else [name for name in chosen if name.endswith(".whl")]
        sdist = min((name for name in self.hashes if not name.endswith(".whl")), default=None)
        directory.mkdir(parents=True, exist_ok=True)
        written = []
        for name in wheels:
            try:
                written.append(builder.from_wheel(self._fetch(name), name, directory))
            except CompiledFile as error:
                if not sdist:
                    raise
                self._store.notify(f"{error.cause}, so it is skipped")
        if sdist and (not wheels or len(written) < len(wheels)):
            file = self._fetch(sdist)
            settings = InstallerSettings(self._series.root, offline=self._store.offline)
            with self._store.progress(f"Building {sdist}"):
                written.append(builder.from_sdist(file, sdist, directory, settings))
            self.from_source = written[-1].name
        return list(dict.fromkeys(written))

    def pinned_size(self) -> int:
        """The bytes of the file that the patches were written on."""
        return self._fetch(self._pin.file).stat().st_size if self._pin and self._pin.file else 0

    def _fetch(self, name: str) -> Path:
        pin = Pin(self._revision, file=name, sha256=self.hashes[name])
        return self._store.file(self._upstream.name, pin)

    def _require_one_package(self) -> None:
        first, release = self._upstream, self._release.name
        if first.kind != "pypi":
            raise UsageError(
                f"{first.name} has no wheels to patch, since it is not a `pypi` upstream",
                f"Patch it where it is installed, with 'gpatch bundle -r {release} -o fixes.pyz'.",
            )
        for name in self.fixes:
            for path in self._stack[name].paths:
                if (owner := self._series.upstream_of(path)) != first:
                    raise UsageError(
                        f"{name} changes {owner.name}, and only the wheels of {first.name} are "
                        "written",
                        f"Add --without {name}.",
                    )
