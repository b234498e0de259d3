"""Wiring a pyproject.toml, so that uv, Poetry or PDM takes a package from its series."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tomlkit

from gpatch.dependency.declared import Keys, requirement_lists
from gpatch.dependency.patched import WHEELS, Patched, index_page, series_path
from gpatch.dependency.requirement import Requirement
from gpatch.dependency.toml_file import inline
from gpatch.dependency.wiring_toml import WiredToml
from gpatch.errors import UsageError
from gpatch.series.model import PATCHED

UV_SOURCES = ("tool", "uv", "sources")
_UV_LINKS = ("tool", "uv", "find-links")
PDM_SOURCES = ("tool", "pdm", "source")
_DEPENDENCIES = ("project", "dependencies")
_UV_CONSTRAINTS = ("tool", "uv", "constraint-dependencies")
_POETRY = ("tool", "poetry")
_POETRY_MAIN = (*_POETRY, "dependencies")
_POETRY_GROUP = (*_POETRY, "group", PATCHED)
_POETRY_WHEELS = (*_POETRY_GROUP, "dependencies")
_KEPT_FOR_POETRY = ("extras", "markers", "optional", "platform", "python")


class Pyproject(WiredToml):
    def requirements(self) -> list[Requirement]:
        return [requirement for _, _, requirement in self._requirements()]

    def move_pins(self, patched: Patched) -> None:
        """Pin to upstream's version each requirement that the patched package does not meet."""
        for keys, index, requirement in list(self._requirements()):
            if not requirement.admits(patched.version):
                text = self._file.get(keys)[index]
                if requirement.is_patched:
                    self._set_item(keys, index, requirement.pinned_to(patched.version, text))
                else:
                    self._set_item(
                        keys, index, requirement.moved_to(patched.upstream_version, text)
                    )

    def wire_uv(self, patched: Patched) -> None:
        if self._file.get(("project",)) is None and self._file.get(("tool", "uv")) is None:
            raise UsageError(
                f"{self.name} has no [project] table, and there is no requirements.txt",
                f"List the project's requirements in one of them, with {self._package}.",
            )
        # uv applies a source only where the package is named, and `uv pip` not to a constraint.
        # A constraint installs nothing, and with this version it fails where the source is unused.
        is_direct = any(
            k == _DEPENDENCIES and not each.marker for k, _, each in self._requirements()
        )
        has_pin = any(
            each.is_patched or each.pinned == patched.version for each in self.requirements()
        )
        if (patched.has_wheels or not is_direct) and not has_pin:
            self._remove_added(_UV_CONSTRAINTS)
            self._append(_UV_CONSTRAINTS, patched.pin)
        if not patched.has_wheels:
            self._set_entry(UV_SOURCES, {"path": series_path(self._package)})
        elif not self.gives_uv_wheels():
            # Not an index: uv.lock would have its absolute path, and UV_INDEX would come first.
            self._set_entry(UV_SOURCES, None)
            if self._page not in (self._file.get(_UV_LINKS) or ()):
                self._append(_UV_LINKS, self._page)

    def gives_uv_wheels(self) -> bool:
        has_pin = any(each.is_patched for each in self.requirements())
        has_link = self._page in (self._file.get(_UV_LINKS) or ())
        return has_pin and has_link and not self.entry(UV_SOURCES)

    @property
    def _page(self) -> str:
        return f"{series_path(self._package)}/{index_page(self._package)}"

    def wire_pdm(self) -> None:
        url = f"file:///${{PROJECT_ROOT}}/{series_path(self._package)}/{WHEELS}"
        self._add_index(PDM_SOURCES, url=url, type="find_links", include_packages=[self._package])

    def wire_poetry(self, patched: Patched, former_version: str | None) -> None:
        if patched.wheels is None:
            self._give_poetry_the_directory()
        else:
            self._give_poetry_a_wheel(*patched.wheels)
        if former_version in (None, patched.upstream_version):
            return
        for table in self.poetry_tables():
            if was := self.undo.replaced.get(dotted := ".".join(table)):
                self.undo.replaced[dotted] = _with_version(was, patched.upstream_version)
            if not self.is_wired(table) and not isinstance(old := self.entry(table), list):
                text = inline(old).as_string()
                if (moved := _with_version(text, patched.upstream_version)) != text:
                    self._write(table, tomlkit.value(moved))

    def unwire(self) -> None:
        has_wheels = self.is_wired(_POETRY_WHEELS) or self.gives_uv_wheels()
        for table in (UV_SOURCES, *self.poetry_tables()):
            if self.is_wired(table) or (has_wheels and ".".join(table) in self.undo.replaced):
                self._restore_entry(table)
        if self._file.get(_POETRY_GROUP) == {"optional": True}:
            self._file.remove((*_POETRY_GROUP, "optional"))
        self._remove_index(PDM_SOURCES)
        self._remove(_UV_LINKS, self._page)
        for keys in (_UV_CONSTRAINTS, _DEPENDENCIES):
            self._remove_added(keys)

    def poetry_tables(self) -> list[Keys]:
        """Those that name the package."""
        groups = self._file.get((*_POETRY, "group")) or ()
        in_groups = [(*_POETRY, "group", name, "dependencies") for name in groups]
        tables = (_POETRY_MAIN, (*_POETRY, "dev-dependencies"), *in_groups)
        return [table for table in tables if self.entry(table) is not None]

    def _give_poetry_the_directory(self) -> None:
        tables = set(self.poetry_tables())
        for keys, _, _ in self._requirements():
            if keys[0] == "project":
                tables.add(_POETRY_MAIN)
            elif keys[0] == "dependency-groups":
                tables.add((*_POETRY, "group", keys[1], "dependencies"))
        if not tables and self._file.get(_DEPENDENCIES) is not None:
            self._append(_DEPENDENCIES, self._package)  # Poetry ignores its own table without this
            self.undo.added_to.append(".".join(_DEPENDENCIES))
        for table in sorted(tables or [_POETRY_MAIN]):
            old = self.entry(table)
            kept = {k: old[k] for k in _KEPT_FOR_POETRY if isinstance(old, dict) and k in old}
            self._set_entry(table, {"path": series_path(self._package), **kept})

    def _give_poetry_a_wheel(self, wheel: str) -> None:
        """Poetry locks one file for all groups, and an optional group installs nothing itself."""
        for table in self.poetry_tables():
            old = self.entry(table)
            if isinstance(old, dict) and "source" in old:
                others = {key: value for key, value in old.items() if key != "source"}
                self._set_entry(table, {"version": "*", **others})
        if self._file.get(_POETRY_GROUP) is None:
            self._file.set((*_POETRY_GROUP, "optional"), True)
        self._set_entry(_POETRY_WHEELS, {"path": f"{series_path(self._package)}/{WHEELS}/{wheel}"})

    def _requirements(self) -> Iterator[tuple[Keys, int, Requirement]]:
        """Each one on the package, with the list that has it and its place there."""
        for keys, items in requirement_lists(self._file.get(())):
            for index, item in enumerate(items):
                if found := Requirement.parse(item, self._package, self.name):
                    yield keys, index, found

    def _set_item(self, keys: Keys, index: int, text: str) -> None:
        items = self._file.get(keys)
        items[index] = tomlkit.string(text, literal=items[index].as_string().startswith("'"))
        self.changes.append(f"{'.'.join(keys)} now has {text}")

    def _append(self, keys: Keys, text: str) -> None:
        if self._file.get(keys) is None:
            self._file.set(keys, [])
        self._file.get(keys).append(text)
        self.changes.append(f"added {text} to {'.'.join(keys)}")

    def _remove(self, keys: Keys, text: str) -> None:
        if text in (items := self._file.get(keys) or []):
            items.remove(text)
            if not items and keys != _DEPENDENCIES:
                self._file.remove(keys)
            self.changes.append(f"removed {text} from {'.'.join(keys)}")

    def _remove_added(self, keys: Keys) -> None:
        for at, index, each in reversed(list(self._requirements())):
            if at == keys == _UV_CONSTRAINTS and each.is_patched:
                self._remove(keys, self._file.get(keys)[index])
        if (dotted := ".".join(keys)) in self.undo.added_to:
            self._remove(keys, self._package)
            self.undo.added_to.remove(dotted)


def _with_version(entry: str, version: str) -> str:
    """A Poetry entry that asks for this version, as loosely as it asked for the former one."""
    value: Any = tomlkit.value(entry)
    old = value.get("version", "*") if isinstance(value, dict) else value
    if old == "*":
        return entry
    new = ("" if old[:1] not in "^~" else old[0]) + version
    return entry.replace(old, new, 1)
