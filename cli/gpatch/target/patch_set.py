"""All that a target needs to know of a series, for one release."""

from __future__ import annotations

from typing import Any, NamedTuple

from gpatch.engine.diff.parser import read_patch
from gpatch.engine.selection import Catalog
from gpatch.engine.stack import Stack


class UpstreamPackages(NamedTuple):
    """What it takes to find an upstream's files on disk."""

    name: str
    project: str  # its name on PyPI, if it has one
    packages: tuple[str, ...]
    subdir: str

    @classmethod
    def from_json(cls, data: list[Any]) -> UpstreamPackages:
        name, project, packages, subdir = data
        return cls(name, project, tuple(packages), subdir)


class PatchSet(NamedTuple):
    """A release's patches, and what series.toml says about them."""

    key: str  # names the receipt
    is_named: bool  # an unnamed series may share its receipt, so it reverts only fixes it knows
    revisions: dict[str, str]  # by upstream
    catalog: Catalog
    stack: Stack

    @property
    def release(self) -> str:
        return self.catalog.release

    def to_json(self) -> dict[str, object]:
        """For a bundle, which carries the code that reads it."""
        return {
            "key": self.key,
            "is_named": self.is_named,
            "revisions": self.revisions,
            "catalog": self.catalog.to_json(),
            "patches": {patch.name: patch.text.decode("latin-1") for patch in self.stack.patches},
            "requires": self.stack.requires,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> PatchSet:
        catalog = Catalog.from_json(data["catalog"])
        patches = [
            read_patch(name, text.encode("latin-1"), f"patches/{catalog.release}/{name}.patch")
            for name, text in data["patches"].items()
        ]
        stack = Stack(patches, data["requires"])
        return cls(data["key"], data["is_named"], data["revisions"], catalog, stack)
