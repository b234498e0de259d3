"""Wiring a pyproject.toml, so that uv or Poetry takes a package from its series' directory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit
from packaging.utils import canonicalize_name

from gpatch.dependency.requirement import Requirement, not_from_an_index
from gpatch.dependency.toml_file import Keys, TomlFile, inline
from gpatch.errors import UsageError
from gpatch.series.find import PATCHED

_NAME = "pyproject.toml"
_DEPENDENCIES = ("project", "dependencies")
_UV_SOURCES = ("tool", "uv", "sources")
_UV_CONSTRAINTS = ("tool", "uv", "constraint-dependencies")
_POETRY = ("tool", "poetry")
_POETRY_MAIN = (*_POETRY, "dependencies")
_KEPT_FOR_POETRY = ("extras", "markers", "optional", "platform", "python")


class Undo(NamedTuple):
    """What unwiring must know. Its keys are dotted names of the project's tables and lists."""

    replaced: dict[str, str]  # the entry that a table had for the package, as TOML
    added_to: list[str]  # the lists that did not name the package


class Pyproject:
    """The text of a pyproject.toml, and its edits for one package."""

    def __init__(self, text: str, package: str, undo: Undo) -> None:
        self._file = TomlFile(text, _NAME)
        self._package = package
        self._path = f"{PATCHED}/{package}"
        self.undo = undo
        self.changes: list[str] = []

    @property
    def text(self) -> str:
        return self._file.text

    def requirements(self) -> list[Requirement]:
        return [requirement for _, _, requirement in self._requirements()]

    def move_pins(self, version: str) -> None:
        """Pin to this version each requirement that it does not meet."""
        for keys, index, requirement in list(self._requirements()):
            if not requirement.admits(version):
                items = self._file.get(keys)
                is_literal = items[index].as_string().startswith("'")
                moved = requirement.moved_to(version, items[index])
                items[index] = tomlkit.string(moved, literal=is_literal)
                self.changes.append(f"{'.'.join(keys)} now has {moved}")

    def wire_uv(self) -> None:
        if self._file.get(("project",)) is None and self._file.get(("tool", "uv")) is None:
            raise UsageError(
                f"{_NAME} has no [project] table, and there is no requirements.txt",
                f"List the project's requirements in one of them, with {self._package}.",
            )
        if not self.requirements():
            # uv applies a source only to a package that is named. A constraint installs nothing.
            self._append(_UV_CONSTRAINTS)
        self._set_source(_UV_SOURCES, {})

    def wire_poetry(self, version: str, former_version: str | None) -> None:
        tables = {keys for keys in self._poetry_tables() if self._entry(keys)}
        for keys, _, _ in self._requirements():
            if keys[0] == "project":
                tables.add(_POETRY_MAIN)
            elif keys[0] == "dependency-groups":
                tables.add((*_POETRY, "group", keys[1], "dependencies"))
        if not tables and self._file.get(_DEPENDENCIES) is not None:
            self._append(_DEPENDENCIES)  # Poetry ignores its own table's entry without this
        for keys in sorted(tables or [_POETRY_MAIN]):
            old = self._file.get((*keys, self._entry(keys) or ""))
            kept = {k: old[k] for k in _KEPT_FOR_POETRY if isinstance(old, dict) and k in old}
            self._set_source(keys, kept)
        if former_version and former_version != version:
            for table, was in self.undo.replaced.items():
                if table.startswith("tool.poetry."):
                    self.undo.replaced[table] = _with_version(was, version)

    def unwire(self) -> None:
        for keys in (_UV_SOURCES, *self._poetry_tables()):
            table, name, dotted = self._file.get(keys), self._entry(keys), ".".join(keys)
            if name and self._is_wiring(table[name]):
                if was := self.undo.replaced.get(dotted):
                    table[name] = tomlkit.value(was)
                    self.changes.append(f"{dotted} has {name} = {was} again")
                else:
                    self._file.remove((*keys, name))
                    self.changes.append(f"removed {name} from {dotted}")
        for keys in (_UV_CONSTRAINTS, _DEPENDENCIES):
            items, dotted = self._file.get(keys) or [], ".".join(keys)
            if dotted in self.undo.added_to and self._package in items:
                items.remove(self._package)
                if not items and keys == _UV_CONSTRAINTS:
                    self._file.remove(keys)
                self.changes.append(f"removed {self._package} from {dotted}")

    def _requirements(self) -> Iterator[tuple[Keys, int, Requirement]]:
        """Each one on the package, with the list that has it and its place there."""
        lists: list[Keys] = [_DEPENDENCIES]
        for groups in (("project", "optional-dependencies"), ("dependency-groups",)):
            lists += [(*groups, name) for name in self._file.get(groups) or ()]
        lists += [("tool", "uv", f"{k}-dependencies") for k in ("dev", "constraint", "override")]
        for keys in lists:
            for index, item in enumerate(self._file.get(keys) or ()):
                if isinstance(item, str) and (r := Requirement.parse(item, self._package, _NAME)):
                    yield keys, index, r

    def _poetry_tables(self) -> list[Keys]:
        groups = self._file.get((*_POETRY, "group")) or ()
        in_groups = [(*_POETRY, "group", name, "dependencies") for name in groups]
        return [_POETRY_MAIN, (*_POETRY, "dev-dependencies"), *in_groups]

    def _entry(self, keys: Keys) -> str | None:
        """The package's key in a table, however it is spelt there."""
        names = self._file.get(keys) or ()
        return next((name for name in names if canonicalize_name(name) == self._package), None)

    def _is_wiring(self, entry: object) -> bool:
        path = entry.get("path", "") if isinstance(entry, dict) else ""
        return bool(path.removeprefix("./").rstrip("/") == self._path)

    def _set_source(self, keys: Keys, kept: dict[str, Any]) -> None:
        name, dotted = self._entry(keys) or self._package, ".".join(keys)
        old = self._file.get((*keys, name))
        if self._is_wiring(old):
            return
        if isinstance(old, list):
            raise UsageError(
                f"{dotted} in {_NAME} has several entries for {name}, and a series replaces one",
                "Keep the entry of the version that is to be patched.",
            )
        if isinstance(old, dict) and old.keys() & {"git", "path", "url", "workspace"}:
            raise not_from_an_index(self._package, _NAME)
        if old is not None:
            self.undo.replaced[dotted] = inline(old).as_string()
        source = inline({"path": self._path, **kept})
        self._file.set((*keys, name), source)
        self.changes.append(f"{dotted} now has {name} = {source.as_string()}")

    def _append(self, keys: Keys) -> None:
        if self._file.get(keys) is None:
            self._file.set(keys, [])
        self._file.get(keys).append(self._package)
        self.undo.added_to.append(".".join(keys))
        self.changes.append(f"added {self._package} to {'.'.join(keys)}")


def _with_version(entry: str, version: str) -> str:
    """A Poetry entry that asks for this version, as loosely as it asked for the former one."""
    value: Any = tomlkit.value(entry)
    old = value.get("version", "*") if isinstance(value, dict) else value
    if old == "*":
        return entry
    new = ("" if old[:1] not in "^~" else old[0]) + version
    return entry.replace(old, new, 1)
