"""What a project is to install in place of upstream's package."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from gpatch.dependency.wheel import unlabelled
from gpatch.series.model import PATCHED

WHEELS = "wheels"
CONSTRAINTS = "constraints.txt"


class Patched(NamedTuple):
    """A series' directory, which the backend builds, or else the wheels that it holds."""

    package: str
    version: str  # with its local label
    wheels: Mapping[str, str] | None = None  # the sha256 of each, by its name
    pythons: str = ""  # its Requires-Python, if the project supports an older one too

    @property
    def upstream_version(self) -> str:
        return unlabelled(self.version)

    @property
    def pin(self) -> str:
        return f"{self.package}=={self.version}"

    @property
    def has_wheels(self) -> bool:
        return self.wheels is not None


def series_path(package: str) -> str:
    return f"{PATCHED}/{package}"


def index_name(package: str) -> str:
    """What PDM and Pipenv call the series' wheels."""
    return f"{PATCHED}-{package}"


def index_page(package: str) -> str:
    """It gives the wheels' hashes, and makes their directory a simple index."""
    return f"{WHEELS}/{package}/index.html"


def path_in_series(text: str, package: str) -> str | None:
    """What follows the series' directory, wherever a path or a URL in the text names it."""
    found = re.search(rf"(?<![\w.-]){series_path(package)}(?![\w.-])/?([^\s\"\[;#]*)", text)
    return found[1] if found else None
