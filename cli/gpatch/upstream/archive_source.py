"""Upstreams that are a tarball, a zip or a directory."""

from __future__ import annotations

import glob
import os
import re
import stat
import tarfile
from hashlib import sha256
from pathlib import Path

from gpatch.errors import InputError, UsageError
from gpatch.series.lock import Pin
from gpatch.target.paths import STATE_DIRECTORY
from gpatch.upstream.download import FileSource
from gpatch.upstream.files import check_tree_size, git_mode, sha256_of, walk
from gpatch.upstream.locations import local_path
from gpatch.upstream.snapshot import DOWNLOADED_FILE, original
from gpatch.upstream.source import in_version_order

_PLACEHOLDER = "{version}"
_REVISION = r"\w[\w.+!~-]*"
_NOT_SOURCE = (".git", STATE_DIRECTORY, "__pycache__")


class ArchiveSource(FileSource):
    """A URL or a path, in which {version} is replaced by the revision."""

    def check_revision(self, revision: str) -> None:
        if not re.fullmatch(_REVISION, revision):
            raise self.bad_revision(revision, "a version, such as 1.2.0")

    def can_move(self, pin: Pin) -> bool:
        return bool(local_path(self.location)) or _PLACEHOLDER not in self.location

    def fetch(self, wanted: Pin, scratch: Path) -> Pin:
        location = self.location.replace(_PLACEHOLDER, wanted.revision)
        path = local_path(location)
        if path is None:
            return self.fetch_file(wanted, location, scratch)
        if path.is_dir():
            return self._fetch_directory(wanted, path, scratch)
        if not path.exists() and (others := self._local_revisions()):
            raise self.missing_revision(wanted, others)
        if path.is_file() and os.access(path, os.R_OK):
            pin = wanted._replace(sha256=sha256_of(path.resolve()))
            if not wanted.sha256 and original(self.upstream, pin).is_valid():
                return pin
        return self.fetch_file(wanted, location, scratch)

    def versions(self, scratch: Path) -> list[str]:
        if not local_path(self.location):
            name = self.upstream.name
            raise UsageError(
                f"the versions of {name} cannot be listed, since it is an archive at a URL",
                f"Name a version with --at {name}=VERSION.",
            )
        return in_version_order(self._local_revisions())

    def _local_revisions(self) -> list[str]:
        first, *rest = str(local_path(self.location)).split(_PLACEHOLDER)
        if not rest:
            return []
        pattern = f"{re.escape(first)}(?P<it>{_REVISION})" + "(?P=it)".join(map(re.escape, rest))
        paths = sorted(glob.glob("*".join(map(glob.escape, [first, *rest]))))
        return [found["it"] for path in paths if (found := re.fullmatch(pattern, path))]

    def _fetch_directory(self, wanted: Pin, directory: Path, scratch: Path) -> Pin:
        files = dict(sorted(walk(directory, skip=_NOT_SOURCE)))
        pin = wanted._replace(sha256=_digest(directory, files))
        self.check_pin(wanted, str(directory), pin.identity)
        if original(self.upstream, pin).is_valid():
            return pin
        # As a tarball, it is cached like any other archive.
        with tarfile.open(scratch / DOWNLOADED_FILE, "w") as tar:
            for path in files:
                tar.add(directory / path, f"top/{path}")
        return self.cache_file(pin, scratch / DOWNLOADED_FILE)


def _digest(directory: Path, files: dict[str, os.stat_result]) -> str:
    """A directory's pin. Locks hold it, so the way it is computed can never change."""
    check_tree_size(str(directory), len(files), sum(each.st_size for each in files.values()))
    digest = sha256()
    for path, status in files.items():
        if not stat.S_ISREG(status.st_mode) and not stat.S_ISLNK(status.st_mode):
            raise InputError(
                f"{directory / path} is a device, a pipe or a socket",
                "Move it out of the directory.",
            )
        line = f"{git_mode(status.st_mode):o} {sha256_of(directory / path)} {path}\0"
        digest.update(os.fsencode(line))
    return digest.hexdigest()
