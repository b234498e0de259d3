"""Wiring: the lines in a project's files that make its installers use a series' directory."""

from __future__ import annotations

from pathlib import Path

import tomlkit

from gpatch.dependency.backend_files import PYPROJECT
from gpatch.dependency.indexes import read_toml, requirements_files
from gpatch.dependency.project import PIP, POETRY, UV, Project
from gpatch.dependency.requirement import Requirement
from gpatch.dependency.wiring_pyproject import Pyproject, Undo
from gpatch.dependency.wiring_requirements import RequirementsFile
from gpatch.errors import InputError, UsageError

_BOM = "\ufeff"
_MAIN_FILES = ("requirements.txt", "requirements.in")


class Wiring:
    """A project's files, with edits for one package. It writes nothing."""

    def __init__(self, project: Project, package: str) -> None:
        self._project = project
        self._package = package
        self.installers = project.installers()
        self.skipped: list[str] = []  # requirements files that have hashes
        self._originals: dict[Path, str] = {}
        self._pyproject = Pyproject(self._read(project.pyproject), package, self._read_undo())
        self._requirements = {
            file: RequirementsFile(self._read(file), self._name(file), package)
            for file in requirements_files(project.root)
            if "constraint" not in file.name  # those cannot name a directory
        }

    def requirements(self) -> list[Requirement]:
        """What the project's files require of the package."""
        return [each for file in self._files().values() for each in file.requirements()]

    def pinned_versions(self) -> list[str]:
        return list(dict.fromkeys(each.pinned for each in self.requirements() if each.pinned))

    def wire(self, version: str, former_version: str | None) -> None:
        self._pyproject.move_pins(version)
        if UV in self.installers:
            self._pyproject.wire_uv()
        if POETRY in self.installers:
            self._pyproject.wire_poetry(version, former_version)
        for file in self.files_for_pip():
            if self._requirements[file].has_hashes:
                self.skipped.append(self._name(file))
            else:
                self._requirements[file].wire(version)
        if self.skipped and self.installers == [PIP]:
            raise UsageError(
                f"{self.skipped[0]} has hashes, and pip cannot check the hash of a directory",
                "Remove its hashes; or keep the series elsewhere, with "
                f"'gpatch init --pypi {self._package} -r {version}', and publish what "
                "'gpatch wheel' builds from it.",
            )

    def unwire(self) -> None:
        for file in self._files().values():
            file.unwire()

    def files_for_pip(self) -> list[Path]:
        """requirements.txt, since it may need the package indirectly, and those that name it."""
        files = self._requirements
        chosen = [f for f in files if self._name(f) in _MAIN_FILES or files[f].requirements()]
        return sorted(chosen, key=lambda f: self._name(f) != _MAIN_FILES[0]) or list(files)

    def changes(self) -> list[tuple[str, str]]:
        """Each edit in words, after the name of its file."""
        files = self._files().items()
        return [(self._name(path), change) for path, file in files for change in file.changes]

    def undo_as_toml(self) -> bytes:
        """Keys for the [tool.gpatch] table that ends the series' pyproject.toml."""
        undo = self._pyproject.undo
        text = tomlkit.dumps({"added-to": sorted(set(undo.added_to))}) if undo.added_to else ""
        if undo.replaced:
            text += "\n# What gpatch unpatch puts back in the project's pyproject.toml.\n"
            text += "[tool.gpatch.replaced]\n" + tomlkit.dumps(undo.replaced, sort_keys=True)
        return text.encode()

    def edited_files(self) -> dict[Path, bytes]:
        files = self._files().items()
        return {p: _in_style_of(self._originals[p], file.text) for p, file in files if file.changes}

    def _files(self) -> dict[Path, Pyproject | RequirementsFile]:
        return {self._project.pyproject: self._pyproject, **self._requirements}

    def _name(self, file: Path) -> str:
        return file.relative_to(self._project.root).as_posix()

    def _read(self, file: Path) -> str:
        text = file.read_bytes().decode(errors="surrogateescape") if file.exists() else ""
        if "\0" in text:
            raise InputError(f"{file} is not UTF-8", "Save the file as UTF-8.")
        self._originals[file] = text
        return text.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")

    def _read_undo(self) -> Undo:
        document = read_toml(self._project.series_root(self._package) / PYPROJECT)
        table = document.get("tool", {}).get("gpatch", {})
        return Undo(table.get("replaced", {}), table.get("added-to", []))


def _in_style_of(original: str, text: str) -> bytes:
    """The text with the original's byte order mark, line endings and blank lines at the end."""
    ending = "\r\n" if "\r\n" in original else "\n"
    last_lines = original[len(original.rstrip("\r\n")) :]
    body = text.rstrip("\n").replace("\n", ending)
    mark = _BOM if original.startswith(_BOM) else ""
    return (mark + body + (last_lines if original else ending)).encode(errors="surrogateescape")
