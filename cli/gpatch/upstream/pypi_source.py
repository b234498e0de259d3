"""Upstreams on a package index. Every machine chooses the same file of a version."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urlsplit

from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from gpatch.errors import InputError, UnavailableError
from gpatch.series.lock import Pin
from gpatch.series.model import Upstream
from gpatch.upstream.download import FileSource
from gpatch.upstream.locations import local_path

_PYTHONS = ("cp312", "cp311", "cp310", "cp313", "cp314")
_SDIST = re.compile(r"(.+?)-(v?\d[^-]*)\.(tar\.gz|tgz|tar\.bz2|tar\.xz|zip)")
_PURE, _LINUX, _SOURCE, _OTHER_PLATFORM = range(4)

Rank = tuple[int, int, str]  # the lowest is chosen


class _File(NamedTuple):
    name: str
    url: str
    version: Version
    rank: Rank
    sha256: str
    yanked: bool


class PypiSource(FileSource):
    """A package index or a directory of wheels. With no `location`, `places` are searched."""

    def __init__(
        self, upstream: Upstream, location: str, places: Callable[[], Sequence[object]]
    ) -> None:
        super().__init__(upstream, location)
        self._places = places

    def check_revision(self, revision: str) -> None:
        with suppress(InvalidVersion):
            if Version(revision) and revision == revision.strip():
                return
        raise self.bad_revision(revision, "a version, such as 1.2.0")

    def can_move(self, pin: Pin) -> bool:
        return False

    def index(self) -> str:
        return "" if local_path(self.location) else self.location

    def fetch(self, wanted: Pin, scratch: Path) -> Pin:
        files, failures = self._list(wanted.revision)
        if wanted.file:
            matching = [file for file in files if file.name == wanted.file]
            matching.sort(key=lambda file: (file.sha256 != wanted.sha256, bool(file.sha256)))
        else:
            matching = [file for file in files if file.version == Version(wanted.revision)]
            matching.sort(key=lambda file: (file.yanked, file.rank, file.name))
            if matching and self.upstream.sdist:
                matching = [file for file in matching if file.rank[0] == _SOURCE]
                if not matching and not failures:
                    raise UnavailableError(
                        f"{self.upstream.name} {wanted.revision} has no source distribution",
                        "Use its wheel, without --sdist or `sdist`, or its repository, with --git.",
                    )
        if matching:
            file = matching[0]
            return self.fetch_file(wanted._replace(file=file.name), file.url, scratch, file.sha256)
        if failures:
            raise self.unavailable(failures[0])
        raise self.missing_revision(wanted, [str(file.version) for file in files])

    def hashes(self, revision: str, scratch: Path) -> dict[str, str]:
        """The sha256 of each file of a version. A file is fetched if no index lists its hash."""
        files, failures = self._list(revision)
        if failures:  # an unreachable index may have more files
            raise self.unavailable(failures[0])
        hashes: dict[str, str] = {}
        for file in sorted(files, key=lambda file: not file.sha256):
            if file.version == Version(revision) and file.name not in hashes:
                pin = Pin(revision, file=file.name)
                hashes[file.name] = file.sha256 or self.fetch_file(pin, file.url, scratch).identity
        if not hashes:
            raise self.missing_revision(Pin(revision), [str(file.version) for file in files])
        return hashes

    def versions(self, scratch: Path) -> list[str]:
        files, _ = self._list()
        return [str(each) for each in sorted({file.version for file in files if not file.yanked})]

    def _list(self, revision: str | None = None) -> tuple[list[_File], list[str]]:
        """The project's files, up to the first place that has the revision, and any failures."""
        project = canonicalize_name(self.upstream.location)
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", project):
            raise InputError(
                f"{self.upstream.location!r} is not the name of a PyPI project",
                f"Correct `pypi` under [upstream.{self.upstream.name}] in series.toml.",
            )
        files: list[_File] = []
        failures: list[str] = []
        refusals: list[str] = []
        for place in [None] if self.location else self._places():
            self.place = place  # a download needs its login
            links, failures, refused = self._links(project)
            files += [file for url, yanked in links if (file := _parse(project, url, yanked))]
            refusals += refused
            # An index that is down must not give way to another's package of the same name.
            if failures or any(not revision or f.version == Version(revision) for f in files):
                break
        if not files:
            where = self.location or "the indexes that are configured for it"
            raise self.unavailable([*failures, *refusals, f"no '{project}' in {where}"][0])
        return files, failures

    def _links(self, project: str) -> tuple[list[tuple[str, bool]], list[str], list[str]]:
        """Its files' URLs, why indexes were unreachable, and those that answered 403."""
        path = local_path(self.location)
        if path and not (path / project).is_dir():
            if not path.exists():
                raise self.unavailable(f"{path} does not exist")
            files = sorted(path.iterdir()) if path.is_dir() else [path]
            return [(file.as_uri(), False) for file in files], [], []
        if self.location and _parse(project, self.location, yanked=False):
            return [(self.location, False)], [], []
        response = self.ask_pip(path.as_uri() if path else self.location, project=project)
        return response["links"], response["failures"], response["refusals"]


def _parse(project: str, link: str, yanked: bool) -> _File | None:
    url, fragment = urldefrag(link)
    name = unquote(urlsplit(url).path).rpartition("/")[2]
    try:
        if sdist := _SDIST.fullmatch(name):
            owner, version = canonicalize_name(sdist[1]), Version(sdist[2])
            rank = (_SOURCE, 0, "")
        else:
            owner, version, _, tags = parse_wheel_filename(name)
            rank = min(map(_rank, tags))
    except ValueError:
        return None
    listed = re.fullmatch(r"sha256=([0-9a-f]{64})", fragment)
    file = _File(name, url, version, rank, listed[1] if listed else "", yanked)
    is_patched = "gpatch" in (version.local or "").split(".")
    return file if owner == project and not is_patched else None


def _rank(tag: Tag) -> Rank:
    """Pure wheels, then Linux x86_64 wheels, then sdists, then what is left."""
    if tag.platform == "any":
        platform = _PURE
    elif re.fullmatch(r"(many)?linux.*_x86_64", tag.platform):
        platform = _LINUX
    else:
        platform = _OTHER_PLATFORM
    if tag.interpreter.startswith(("py2", "cp2")):
        return _OTHER_PLATFORM, len(_PYTHONS) + 1, tag.platform
    if tag.interpreter.startswith("py3") or tag.abi == "abi3":
        python = -1
    else:
        python = _PYTHONS.index(tag.abi) if tag.abi in _PYTHONS else len(_PYTHONS)
    return platform, python, tag.platform.replace("manylinux", "0")  # portable ones first
