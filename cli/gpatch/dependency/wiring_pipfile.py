"""Wiring a Pipfile, so that Pipenv takes a package from its series' wheels."""

from __future__ import annotations

import re
from collections.abc import Collection

from gpatch.dependency.declared import Keys
from gpatch.dependency.patched import WHEELS, Patched, index_name, series_path
from gpatch.dependency.requirement import Requirement
from gpatch.dependency.wiring_toml import WiredToml
from gpatch.errors import UsageError

_SOURCES = ("source",)
_TABLES = {"default": "packages", "develop": "dev-packages"}  # by their names in Pipfile.lock


class Pipfile(WiredToml):
    def tables(self) -> list[Keys]:
        """Those that name the package."""
        names = set(self._file.get(())) - {"source", "requires", "scripts", "pipenv"}
        return [(name,) for name in sorted(names) if self.entry((name,)) is not None]

    def requirements(self) -> list[Requirement]:
        entries = map(self.entry, self.tables())
        versions = (each.get("version", "") if isinstance(each, dict) else each for each in entries)
        return [Requirement("", str(each).strip("*") and str(each), "") for each in versions]

    def wire(self, patched: Patched, locked_groups: Collection[str]) -> None:
        if not self._file.get(_SOURCES):
            raise UsageError(
                "Pipfile has no [[source]], so the series' wheels would be its only index",
                "Add a [[source]] for the index that the project uses.",
            )
        tables = {*self.tables(), *((_TABLES.get(each, each),) for each in locked_groups)}
        for table in sorted(tables or [("packages",)]):
            old = self.entry(table)
            wanted = {"version": f"=={patched.version}", "index": index_name(self._package)}
            self._set_entry(table, {**(old if isinstance(old, dict) else {}), **wanted})
        self._move_replaced(patched.upstream_version, tables)
        # Pipenv takes no relative URL, and it fills in variables.
        url = f"file://${{PWD}}/{series_path(self._package)}/{WHEELS}"
        self._add_index(_SOURCES, url=url, verify_ssl=True)

    def unwire(self) -> None:
        for table in filter(self.is_wired, self.tables()):
            pin = Requirement("", self.entry(table).get("version", ""), "")
            if pin.pinned and not pin.is_patched:  # someone has raised it
                self._move_replaced(pin.pinned, [table])
            self._restore_entry(table)
        self._remove_index(_SOURCES)

    def _move_replaced(self, version: str, tables: Collection[Keys]) -> None:
        for (table,) in tables:
            found = re.search(r"[\"']([<>=!~][^\"']*)", self.undo.replaced.get(table, ""))
            if found and not (old := Requirement("", found[1], "")).admits(version):
                self.undo.replaced[table] = old.moved_to(version, self.undo.replaced[table])
