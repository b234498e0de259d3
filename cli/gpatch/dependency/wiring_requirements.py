"""Wiring a requirements file: a line for the series goes above the package's own, which stays."""

from __future__ import annotations

import re

from gpatch.dependency.requirement import Requirement
from gpatch.series.find import PATCHED

_LOGICAL_LINE = re.compile(r"(?:(?![ \t]*#).*\\\n)*.*\n|.+")
_COMMENT_OR_OPTION = re.compile(r"(^|\s)(#|--).*", re.S)


class RequirementsFile:
    """The text of a requirements file, and its edits for one package."""

    def __init__(self, text: str, name: str, package: str) -> None:
        self._lines: list[str] = _LOGICAL_LINE.findall(text)
        self._name = name
        self._package = package
        self._path = f"./{PATCHED}/{package}"
        self.changes: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._lines)

    @property
    def has_hashes(self) -> bool:
        return bool(re.search(r"^[^#\n]*--(hash\b|require-hashes)", self.text, re.M))

    def requirements(self) -> list[Requirement]:
        return [each for line in self._lines if (each := self._parse(line))]

    def wire(self, version: str) -> None:
        is_wired = any(map(self._is_wiring, self._lines))
        lines = []
        for line in self._lines:
            requirement = self._parse(line)
            if requirement and not is_wired:
                lines.append(self._new_line(requirement.extras, requirement.marker))
            if requirement and not requirement.admits(version):
                line = requirement.moved_to(version, line)
                self.changes.append(f"now requires {_without_comment(line)}")
            lines.append(line)
        if not any(map(self._is_wiring, lines)):
            if lines and not lines[-1].endswith("\n"):
                lines[-1] += "\n"
            lines.append(self._new_line("", ""))
        self._lines = lines

    def unwire(self) -> None:
        for line in filter(self._is_wiring, self._lines):
            self.changes.append(f"removed {_without_comment(line)}")
        self._lines = [line for line in self._lines if not self._is_wiring(line)]

    def _parse(self, line: str) -> Requirement | None:
        return Requirement.parse(_without_comment(line), self._package, self._name)

    def _is_wiring(self, line: str) -> bool:
        return bool(re.match(rf"\s*{re.escape(self._path)}/?($|[\s\[;])", line))

    def _new_line(self, extras: str, marker: str) -> str:
        line = self._path + extras.replace(" ", "") + (f" ; {marker}" if marker else "")
        self.changes.append(f"added {line}")
        return f"{line}  # {self._package}, patched by gpatch\n"


def _without_comment(line: str) -> str:
    return _COMMENT_OR_OPTION.sub("", line.replace("\\\n", "")).strip()
