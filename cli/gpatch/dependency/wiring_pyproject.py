"""Wiring a pyproject.toml, so that uv, Poetry or PDM takes a package from its series."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tomlkit

from gpatch.dependency.declared import Keys, requirement_lists
from gpatch.dependency.patched import WHEELS, Patched, index_page, series_path
from gpatch.dependency.requirement import Requirement
from gpatch.dependency.toml_file import inline
from gpatch.dependency.wiring_toml import WiredToml
from gpatch.errors import InputError, UsageError
from gpatch.series.model import PATCHED

UV_SOURCES = ("tool", "uv", "sources")
_UV_LINKS = ("tool", "uv", "find-links")
PDM_SOURCES = ("tool", "pdm", "source")
_DEPENDENCIES = ("project", "dependencies")
_UV_CONSTRAINTS = ("tool", "uv", "constraint-dependencies")
_POETRY = ("tool", "poetry")
POETRY_MAIN = (*_POETRY, "dependencies")
_POETRY_GROUP = (*_POETRY, "group", PATCHED)
_POETRY_PATHS = (*_POETRY_GROUP, "dependencies")
_POETRY_PIN_GROUP = (*_POETRY, "group", f"{PATCHED}-versions")
_POETRY_PINS = (*_POETRY_PIN_GROUP, "dependencies")


class Pyproject(WiredToml):
    def requirements(self) -> list[Requirement]:
        in_tables = map(self._poetry_requirement, (*self.poetry_tables(), _POETRY_PINS))
        return [*(each for _, _, each in self._requirements()), *filter(None, in_tables)]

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
        wheel = "".join(f"/{WHEELS}/{name}" for name in patched.wheels or ())
        pythons = {"python": patched.pythons} if patched.pythons else {}
        self._free_poetry_entries()
        # Poetry locks one source for all groups, and an optional group installs nothing itself.
        self._add_optional_group(_POETRY_GROUP)
        self._set_entry(_POETRY_PATHS, {"path": series_path(self._package) + wheel, **pythons})
        # Poetry compares no version with a path. It does compare two, so a raised pin fails.
        self._add_optional_group(_POETRY_PIN_GROUP)
        if self.entry(_POETRY_PINS) != (pin := {"version": patched.version, **pythons}):
            self._write(_POETRY_PINS, inline(pin))
        is_upgrade = former_version not in (None, patched.upstream_version)
        for table in self.poetry_tables():
            wanted = self._poetry_requirement(table)
            if wanted.admits(patched.version) if wanted else not is_upgrade:
                continue
            if not self.is_wired(table) and not isinstance(old := self.entry(table), list):
                text = inline(old).as_string()
                if (moved := _with_version(text, patched.upstream_version)) != text:
                    self._write(table, tomlkit.value(moved))

    def unwire(self) -> None:
        is_given = self.is_wired(_POETRY_PATHS) or self.gives_uv_wheels()
        for table in self.poetry_tables():
            self._keep_later_edits(table)
        for table in (UV_SOURCES, *self.poetry_tables()):
            if self.is_wired(table) or (is_given and ".".join(table) in self.undo.replaced):
                self._restore_entry(table)
        if self.entry(_POETRY_PINS) is not None:
            self._remove_entry(_POETRY_PINS)
        for group in (_POETRY_PIN_GROUP, _POETRY_GROUP):
            if self._file.get(group) == {"optional": True}:
                self._file.remove((*group, "optional"))
        self._remove_index(PDM_SOURCES)
        self._remove(_UV_LINKS, self._page)
        for keys in (_UV_CONSTRAINTS, _DEPENDENCIES):
            self._remove_added(keys)

    def poetry_tables(self) -> list[Keys]:
        """Those that name the package, but for the one that only pins its version."""
        groups = self._file.get((*_POETRY, "group")) or ()
        in_groups = [(*_POETRY, "group", name, "dependencies") for name in groups]
        tables = (POETRY_MAIN, (*_POETRY, "dev-dependencies"), *in_groups)
        return [each for each in tables if self.entry(each) is not None and each != _POETRY_PINS]

    def _keep_later_edits(self, table: Keys) -> None:
        """Wiring took only the `source` from an entry that has stayed the project's own."""
        entry, was = self.entry(table), self.undo.replaced.get(dotted := ".".join(table))
        old: Any = tomlkit.value(was) if was and not self.is_wired(table) else None
        if isinstance(old, dict) and entry != _without_source(old):
            own = dict(entry) if isinstance(entry, dict) else {"version": entry}
            self.undo.replaced[dotted] = inline({**own, "source": old["source"]}).as_string()

    def _poetry_requirement(self, table: Keys) -> Requirement | None:
        """None for a constraint that only Poetry can read, which is left to its lock."""
        entry = self.entry(table)
        text = str((entry.get("version") if isinstance(entry, dict) else entry) or "").strip()
        text = re.sub(r"^=?(?=\d)", "==", text)
        # `^` keeps the first part that is not 0, and `~` the first two parts.
        if found := re.fullmatch(r"\^\s*(((?:0\.)*\d+).*)|~\s*((\d+(?:\.\d+)?).*)", text):
            text = ">={},=={}.*".format(*filter(None, found.groups()))
        with suppress(InputError):
            if text.startswith(tuple("<>=!~")):
                return Requirement.parse(self._package + text, self._package, self.name)
        return None

    def _free_poetry_entries(self) -> None:
        """Leave the project's own entries with a version, and with no path or source."""
        self._remove_added(_DEPENDENCIES)
        for table in (each for each in self.poetry_tables() if each != _POETRY_PATHS):
            if self.is_wired(table):  # a path in place of the project's own entry hides its pin
                self._restore_entry(table)
            old = self.entry(table)
            if isinstance(old, dict) and "source" in old:
                self._set_entry(table, _without_source(old))

    def _add_optional_group(self, group: Keys) -> None:
        if self._file.get(group) is None:
            self._file.set((*group, "optional"), True)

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


def _without_source(entry: dict[str, Any]) -> dict[str, Any]:
    return {"version": "*", **{key: value for key, value in entry.items() if key != "source"}}


def _with_version(entry: str, version: str) -> str:
    """A Poetry entry that asks for this version, as loosely as it asked for the former one."""
    value: Any = tomlkit.value(entry)
    old = value.get("version", "*") if isinstance(value, dict) else value
    if old == "*":
        return entry
    new = "".join(re.findall(r"^(?:\^|~=?)", old)) + version
    return entry.replace(old, new, 1)
