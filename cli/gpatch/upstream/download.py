"""Downloading one file into the cache, checked against its hash."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from gpatch.errors import InputError
from gpatch.series.lock import Pin
from gpatch.upstream.files import MAX_UNPACKED_BYTES, check_tree_size, sha256_of
from gpatch.upstream.locations import local_path, without_credentials
from gpatch.upstream.snapshot import DOWNLOADED_FILE, original
from gpatch.upstream.source import Source, SourceUnavailable
from gpatch.upstream.unpack import check_readable


class FileSource(Source):
    """A source whose revisions are single files."""

    place: object = None  # the indexes to use in place of pip's, as pip_helper.py takes them

    def fetch_file(self, wanted: Pin, location: str, scratch: Path, listed_hash: str = "") -> Pin:
        """Cache the file at a location. `listed_hash` is what an index says of it."""
        known = wanted._replace(sha256=wanted.sha256 or listed_hash)
        if known.sha256 and original(self.upstream, known).is_valid():
            return known
        file = scratch / DOWNLOADED_FILE
        try:
            digest = self._checked_copy(wanted, location, file, listed_hash)
        except (InputError, SourceUnavailable):
            if local_path(location) or not file.exists():
                raise
            # Something arrived, and may have been cut short or corrupted on the way.
            digest = self._checked_copy(wanted, location, file, listed_hash)
        return self.cache_file(wanted._replace(sha256=digest), file)

    def cache_file(self, pin: Pin, file: Path) -> Pin:
        original(self.upstream, pin).ensure(lambda into: os.rename(file, into / DOWNLOADED_FILE))
        return pin

    def check_pin(self, wanted: Pin, location: str, digest: str) -> None:
        if wanted.sha256 and digest != wanted.sha256:
            raise InputError(
                f"{without_credentials(location)} is not what series.lock pins for "
                f"{self.upstream.name} {wanted.revision}: "
                f"its sha256 is {digest}, not {wanted.sha256}",
                "Fetch it from another place with --source, "
                "or run 'gpatch lock --update' if you trust the change.",
            )

    def ask_pip(self, index: str = "", **request: object) -> dict[str, Any]:
        """Send a request to pip_helper.py. `index` replaces pip's configured indexes."""
        helper = subprocess.run(
            [sys.executable, Path(__file__).with_name("pip_helper.py")],
            input=json.dumps({"index": index, "place": self.place, **request}).encode(),
            capture_output=True,
            check=False,
        )
        if helper.returncode:
            raise self.unavailable(f"pip failed: {helper.stderr.decode(errors='replace').strip()}")
        response: dict[str, Any] = json.loads(helper.stdout)
        if "errno" in response:
            raise OSError(response["errno"], os.strerror(response["errno"]))
        if "failure" in response:
            raise self.unavailable(f"{request.get('url', 'pip')}: {response['failure']}")
        return response

    def index(self) -> str:
        """The package index whose credentials a download may need."""
        return ""

    def _checked_copy(self, wanted: Pin, location: str, file: Path, listed_hash: str) -> str:
        self._copy(wanted, location, file)
        digest = sha256_of(file)
        self.check_pin(wanted, location, digest)
        if not wanted.sha256 and listed_hash and digest != listed_hash:
            raise InputError(
                f"{without_credentials(location)} does not have the sha256 that its index lists",
                "Try again later, or fetch it from another place with --source.",
            )
        if not wanted.sha256 and not listed_hash:
            check_readable(file, without_credentials(location))
        return digest

    def _copy(self, wanted: Pin, location: str, file: Path) -> None:
        if path := local_path(location):
            if not path.is_file() or not os.access(path, os.R_OK):
                raise self.unavailable(f"{path} is not a file that can be read")
            check_tree_size(str(path), 1, path.stat().st_size)
            shutil.copyfile(path, file)
            return
        limit = MAX_UNPACKED_BYTES
        if self.ask_pip(self.index(), url=location, path=str(file), limit=limit).get("missing"):
            raise self.missing_revision(wanted)
