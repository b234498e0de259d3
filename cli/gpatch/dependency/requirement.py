"""One requirement as a person wrote it, such as `idna[all] == 3.7 ; python_version < "3.13"`."""

from __future__ import annotations

import re
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from gpatch.dependency.wheel import labelled
from gpatch.errors import InputError, UsageError

_PARTS = re.compile(
    r"\s*(?P<name>[A-Za-z0-9][\w.-]*)\s*(?P<extras>\[[^\]]*\])?\s*"
    r"\(?(?P<specifier>[<>=!~@][^;()]*?)?\)?\s*(?:;\s*(?P<marker>.*?)\s*)?",
    re.S,
)


class Requirement(NamedTuple):
    """A requirement on the patched package. Unlike `packaging`'s, it keeps its own spelling."""

    extras: str
    specifier: str
    marker: str

    @classmethod
    def parse(cls, text: str, package: str, origin: str) -> Requirement | None:
        """None if the text requires some other package. `origin` names its file."""
        found = _PARTS.fullmatch(text)
        if not found or canonicalize_name(found["name"]) != package:
            return None
        specifier = found["specifier"] or ""
        if specifier.startswith("@"):
            raise not_from_an_index(package, origin)
        try:
            SpecifierSet(specifier)
        except InvalidSpecifier:
            raise InputError(
                f"{origin}: '{text.strip()}' is not a valid requirement",
                f"Write it as {package}==VERSION.",
            ) from None
        return cls(found["extras"] or "", specifier, found["marker"] or "")

    @property
    def pinned(self) -> str | None:
        """The version, if it allows only one."""
        found = re.fullmatch(r"===?\s*([^\s,*]+)", self.specifier)
        return found[1] if found else None

    def admits(self, version: str) -> bool:
        """Whether it is met by that version once it is patched."""
        return SpecifierSet(self.specifier).contains(labelled(version), prereleases=True)

    def moved_to(self, version: str, text: str) -> str:
        """The text that it was read from, with a pin to this version."""
        return text.replace(self.specifier, f"=={version.partition('+')[0]}", 1)


def not_from_an_index(package: str, origin: str) -> UsageError:
    return UsageError(
        f"{origin} takes {package} from a URL or a path, and only a package from an index can "
        "be patched this way",
        f"Require a released version of {package} there, or keep a series with 'gpatch init'.",
    )
