"""series.lock: pins and proofs. It is sorted, and holds no times and no URLs."""

from __future__ import annotations

from typing import NamedTuple


class Pin(NamedTuple):
    """What a revision of an upstream stood for when it was locked."""

    revision: str  # as in series.toml; a pin for any other revision is out of date
    commit: str | None = None  # git
    file: str | None = None  # PyPI
    sha256: str | None = None  # PyPI and archives

    @property
    def identity(self) -> str:
        return self.commit or self.sha256 or ""
