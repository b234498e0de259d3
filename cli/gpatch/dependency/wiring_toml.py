"""What the wiring of a pyproject.toml and of a Pipfile share: entries and indexes in tables."""

from __future__ import annotations

from typing import Any, NamedTuple

import tomlkit
from packaging.utils import canonicalize_name

from gpatch.dependency.declared import Keys
from gpatch.dependency.patched import index_name, path_in_series
from gpatch.dependency.requirement import not_from_an_index
from gpatch.dependency.toml_file import TomlFile, inline
from gpatch.errors import UsageError


class Undo(NamedTuple):
    """What unwiring must know. Its keys are dotted names of the project's tables and lists."""

    replaced: dict[str, str]  # the entry that a table had for the package, as TOML
    added_to: list[str]  # the lists that did not name the package


class WiredToml:
    """The text of one of a project's TOML files, and its edits for one package."""

    def __init__(self, text: str, name: str, package: str, undo: Undo) -> None:
        self._file = TomlFile(text, name)
        self._package = package
        self.name = name
        self.undo = undo
        self.changes: list[str] = []

    @property
    def text(self) -> str:
        return self._file.text

    def entry(self, table: Keys) -> Any:
        return self._file.get((*table, self._key(table)))

    def is_wired(self, table: Keys) -> bool:
        entry = self.entry(table)
        return isinstance(entry, dict) and (
            entry.get("index") == index_name(self._package)
            or path_in_series(entry.get("path", ""), self._package) is not None
        )

    def has_index(self, array: Keys) -> bool:
        indexes = self._file.get(array) or ()
        return any(each.get("name") == index_name(self._package) for each in indexes)

    def _key(self, table: Keys) -> str:
        """The package's key in a table, however it is spelt there."""
        names = (name for name in self._file.get(table) or ())
        return next((n for n in names if canonicalize_name(n) == self._package), self._package)

    def _set_entry(self, table: Keys, value: Any) -> None:
        old, dotted = self.entry(table), ".".join(table)
        if isinstance(old, list):
            raise UsageError(
                f"{dotted} in {self.name} has several entries for {self._package}, and a series "
                "replaces one",
                "Keep the entry of the version that is to be patched.",
            )
        if old is not None and not self.is_wired(table):
            if isinstance(old, dict) and old.keys() & {"git", "path", "file", "url", "workspace"}:
                raise not_from_an_index(self._package, self.name)
            self.undo.replaced[dotted] = inline(old).as_string()
        if value is None and old is not None:
            self._remove_entry(table)
        elif old != value:
            self._write(table, inline(value))

    def _write(self, table: Keys, value: Any) -> None:
        key = self._key(table)
        self._file.set((*table, key), value)
        self.changes.append(f"{'.'.join(table)} now has {key} = {value.as_string()}")

    def _restore_entry(self, table: Keys) -> None:
        key, dotted = self._key(table), ".".join(table)
        if was := self.undo.replaced.pop(dotted, None):
            self._file.set((*table, key), tomlkit.value(was))
            self.changes.append(f"{dotted} has {key} = {was} again")
        else:
            self._remove_entry(table)

    def _remove_entry(self, table: Keys) -> None:
        self.changes.append(f"removed {self._key(table)} from {'.'.join(table)}")
        self._file.remove((*table, self._key(table)))

    def _add_index(self, array: Keys, **keys: object) -> None:
        if not self.has_index(array):
            self._file.append_table(array, {"name": index_name(self._package), **keys})
            self.changes.append(f"added {index_name(self._package)} to {'.'.join(array)}")

    def _remove_index(self, array: Keys) -> None:
        if self.has_index(array):
            self._file.remove_table(array, index_name(self._package))
            self.changes.append(f"removed {index_name(self._package)} from {'.'.join(array)}")
