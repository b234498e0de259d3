"""One requirement as a person wrote it, such as `idna[all] == 3.7 ; python_version < "3.13"`."""

from __future__ import annotations

import re
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpatch.dependency.declared import requirement_parts
from gpatch.dependency.wheel import unlabelled
from gpatch.errors import InputError, UsageError


class Requirement(NamedTuple):
    """A requirement on the patched package. Unlike `packaging`'s, it keeps its own spelling."""

    extras: str
    specifier: str
    marker: str

    @classmethod
    def parse(cls, text: object, package: str, origin: str) -> Requirement | None:
        """None if the text requires some other package. `origin` names its file."""
        found = requirement_parts(text, package)
        if not found:
            return None
        specifier = found["specifier"] or ""
        if specifier.startswith("@"):
            raise not_from_an_index(package, origin)
        try:
            SpecifierSet(specifier)
        except InvalidSpecifier:
            raise InputError(
                f"{origin}: '{found[0].strip()}' is not a valid requirement",
                f"Write it as {package}==VERSION.",
            ) from None
        return cls(found["extras"] or "", specifier, found["marker"] or "")

    @property
    def pinned(self) -> str | None:
        """The version, if it allows only one."""
        found = re.fullmatch(r"===?\s*([^\s,*]+)", self.specifier)
        return found[1] if found else None

    @property
    def is_patched(self) -> bool:
        """Whether only a patched package can meet it."""
        return bool(self.pinned and self.pinned != unlabelled(self.pinned))

    def admits(self, version: str) -> bool:
        return SpecifierSet(self.specifier).contains(version, prereleases=True)

    def pinned_to(self, version: str, text: str) -> str:
        """The text that it was read from, with a pin to exactly this version."""
        if self.specifier:
            return text.replace(self.specifier, f"=={version}", 1)
        return re.sub(r"[\w.-]+(\s*\[[^\]]*\])?", rf"\g<0>=={version}", text, count=1)

    def moved_to(self, version: str, text: str) -> str:
        """The same with a pin that the version meets under any local label."""
        return self.pinned_to(version.partition("+")[0], text)


def not_from_an_index(package: str, origin: str) -> UsageError:
    return UsageError(
        f"{origin} takes {package} from a URL or a path, and only a package from an index can "
        "be patched this way",
        f"Require a released version of {package} there, or keep a series with 'gpatch init'.",
    )
