"""What a project's source last said, for when it cannot or need not be asked."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager
from hashlib import sha256
from pathlib import Path
from typing import Any

from gpatch.series.files import write_atomically
from gpatch.series.lock import Pin
from gpatch.upstream import cache


def short_hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


class Answers:
    """Sources are recorded as hashes, since a URL may hold a password."""

    def __init__(self, project_key: str, name: str) -> None:
        self._folder = cache.item_folder("revisions", project_key)
        self._name = name

    def asking(self) -> AbstractContextManager[Path]:
        """Be the one process that asks the source. Gives a scratch folder."""
        return cache.writing(self._folder, self._name)

    def pin(self, revision: str, source: str | None = None) -> Pin | None:
        """What the revision stood for. With `source`, only if that source said so."""
        match self._read(f"revision {revision}"):
            case [str(said_by), [name, commit, file, digest]]:
                if source is None or said_by == short_hash(source):
                    return Pin(name, commit=commit, file=file, sha256=digest)
        return None

    def versions(self) -> list[str] | None:
        versions = self._read("versions")
        return versions if isinstance(versions, list) else None

    def record_pin(self, pin: Pin, source: str) -> None:
        fields = [pin.revision, pin.commit, pin.file, pin.sha256]
        self._write(f"revision {pin.revision}", [short_hash(source), fields])

    def record_versions(self, versions: list[str]) -> None:
        self._write("versions", versions)

    def _read(self, question: str) -> Any:
        try:
            return json.loads((self._folder / short_hash(question)).read_bytes())
        except (OSError, ValueError):
            return None

    def _write(self, question: str, answer: object) -> None:
        if self._read(question) != answer:
            write_atomically(self._folder / short_hash(question), json.dumps(answer).encode())
