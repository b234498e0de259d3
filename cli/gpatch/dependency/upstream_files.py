"""How the build backend gets upstream's file: by a name and a hash that series.lock lists."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import sysconfig
from contextlib import suppress
from itertools import product
from pathlib import Path
from urllib.parse import unquote, urldefrag, urlsplit

from gpatch.dependency import pip
from gpatch.dependency.indexes import InstallerSettings
from gpatch.dependency.zip_writer import CHUNK_BYTES
from gpatch.errors import GpatchError, InputError, UnavailableError
from gpatch.series.lock import read_lock
from gpatch.series.model import Release, Series
from gpatch.upstream.pip_helper import path_of

_MAX_BYTES = 8 << 30


class UpstreamFiles:
    """The files of a release, from the cache or else from where the installer would take them."""

    def __init__(
        self, series: Series, release: Release, settings: InstallerSettings, scratch: Path
    ) -> None:
        upstream, lock = series.first_upstream, read_lock(series)
        self._package = series.root.name
        self._settings = settings
        self._scratch = scratch
        self._requirement = f"{upstream.location}=={release.revisions[upstream.name]}"
        self.hashes = lock.hashes.get(release.name, {}).get(upstream.name, {})
        pin = lock.pin(release, upstream.name)
        if not pin or not pin.file or pin.file not in self.hashes:
            raise InputError(
                f"{series.lock_path} has no hashes for {self._requirement}",
                f"Restore it from version control, or run 'gpatch patch --rewire {upstream.name}'.",
            )
        if self.hashes[pin.file] != pin.sha256:
            raise InputError(
                f"{series.lock_path} gives {pin.file} two different sha256 hashes",
                "Restore it from version control.",
            )
        # Patches that were written on a source distribution may change files that no wheel has.
        self.is_pinned_to_sdist = not pin.file.endswith(".whl")
        names = (pin.file, *sorted(self.hashes))
        self.sdist = next((name for name in names if not name.endswith(".whl")), "")
        self.local_wheels: list[Path] = []  # those for this machine that `get` came across

    def get(self, *, sdist: bool) -> Path:
        """The source distribution, or else the best file for this machine."""
        cached = self._cache_directory(sdist)
        for name, digest in self.hashes.items():
            if os.path.isfile(cached / name) and _sha256(cached / name) == digest:
                return cached / name
        wheels = [] if sdist else self._suitable(list(self.hashes))
        if not wheels and not self.sdist:
            what = "source distribution" if sdist else "file for this Python and platform"
            raise InputError(
                f"series.lock lists no {what} of {self._requirement}",
                f"If upstream has one now, run 'gpatch patch --rewire {self._package}'.",
            )
        file = self._download([*wheels, self.sdist])
        with suppress(OSError):  # an install must work where there is no cache to write to
            cached.mkdir(parents=True, exist_ok=True)
            (cached / pip.CACHE_MARKER).write_text(file.name)
            copy = shutil.copyfile(file, cached / f"{os.urandom(4).hex()}.part")
            copy.replace(cached / file.name)
        return file

    def _download(self, names: list[str]) -> Path:
        """The first of these files that a place lists, from the first place that has it."""
        failures: list[str] = []
        changed = None
        places, last = self._settings.places(), self._settings.last_resort()
        for place in places if last in places or not any(last) else [*places, last]:
            listed = pip.ask(self._settings.directory, place=place, project=self._package)
            failures += listed.get("failures", [listed.get("failure")]) + listed.get("refusals", [])
            urls = [urldefrag(url).url for url, _ in listed.get("links", ())]
            local = {_name_in(url): path_of(url) for url in urls if url.startswith("file:")}
            self.local_wheels += [local[name] for name in self._suitable(list(local))]
            name = next((name for name in names if name in map(_name_in, urls)), None)
            for url in (url for url in urls if _name_in(url) == name):
                file = self._scratch / _name_in(url)
                if failure := self._copy(url, place, file):
                    failures.append(f"{url}: {failure}")
                elif _sha256(file) == self.hashes[file.name]:
                    return file
                else:
                    changed = file.name
        raise self._not_found(changed, failures)

    def _copy(self, url: str, place: pip.Place, file: Path) -> str | None:
        """Gives the reason if it fails."""
        if url.startswith("file:") and path_of(url).is_file():
            shutil.copyfile(path_of(url), file)
            return None
        request = {"place": place, "url": url, "path": str(file), "limit": _MAX_BYTES}
        response = pip.ask(self._settings.directory, **request)
        return response.get("failure", "it is listed, but not served") if response else None

    def _not_found(self, changed: str | None, failures: list[str]) -> GpatchError:
        if changed:
            return InputError(
                f"{changed} does not have the sha256 that series.lock gives it",
                "Restore series.lock from version control, or find out why the file has changed.",
            )
        why = "uv is offline" if self._settings.is_offline else "no index has it"
        return UnavailableError(
            f"cannot download {self._requirement}:\n" + pip.last_lines("\n".join(failures) or why),
            "A build sees neither the installer's command line nor its cache or stored logins. "
            "Name the index in the project's files, in PIP_INDEX_URL or in UV_DEFAULT_INDEX.",
            f"Or commit the patched wheels, with 'gpatch patch --wheel {self._package}'.",
        )

    def _suitable(self, names: list[str]) -> list[str]:
        """The wheels among these that this Python can install, the best first."""
        ranks = {tag: rank for rank, tag in enumerate(self._settings.tags())}
        best = {}
        for name in sorted((name for name in names if name.endswith(".whl")), reverse=True):
            parts = (part.split(".") for part in name.removesuffix(".whl").split("-")[-3:])
            if found := [ranks[tag] for tag in map("-".join, product(*parts)) if tag in ranks]:
                best[name] = min(found)
        return sorted(best, key=best.__getitem__)

    def _cache_directory(self, sdist: bool) -> Path:
        """It is named after all that the choice of a file depends on."""
        facts = (
            sorted(self.hashes.items()),
            sdist,
            sysconfig.get_config_var("EXT_SUFFIX"),
            sysconfig.get_platform(),
            platform.machine(),
            platform.libc_ver(),
            platform.mac_ver(),
        )
        root = pip.cache_directory(self._settings.directory)
        return root / hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


def _name_in(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def _sha256(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
