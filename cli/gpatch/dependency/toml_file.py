"""Adding and removing keys in someone else's TOML file, with its comments left where they are."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from gpatch.dependency.declared import Keys, value_at
from gpatch.errors import InputError
from gpatch.series.toml import loads_or_none


class TomlFile:
    """A tomlkit document. tomlkit counts the comment above a header as the end of the table before,
    and would add a key below that comment or delete it. So keys come and go as lines of text.
    """

    def __init__(self, text: str, name: str) -> None:
        try:
            self._document = tomlkit.parse(text)
        except TOMLKitError as error:
            raise InputError(f"{name} is not valid TOML: {error}", "Correct that line.") from None

    @property
    def text(self) -> str:
        return self._document.as_string()

    def get(self, keys: Keys) -> Any:
        """The value, which may be changed in place. None if there is none."""
        return value_at(self._document, keys)

    def set(self, keys: Keys, value: Any) -> None:
        """A new key goes below its table's header. A new header goes at the end of the file."""
        table, text = keys[:-1], self.text
        if self.get(keys) is None:
            line = f"{tomlkit.key(keys[-1]).as_string()} = {tomlkit.item(value).as_string()}"
            if header := re.search(_header(table), text, re.M):
                text = f"{text[: header.end()]}\n{line}{text[header.end() :]}"
            else:
                name = ".".join(tomlkit.key(key).as_string() for key in table)
                text = text.rstrip("\n") + f"\n\n[{name}]\n{line}\n"
            if loads_or_none(text) is not None:
                self._document = tomlkit.parse(text)
                return
        # The key is there already, or its table is inline or dotted and so can have no header.
        if self.get(table) is None:
            self.set(table, tomlkit.inline_table())
        self.get(table)[keys[-1]] = value

    def remove(self, keys: Keys) -> None:
        """Remove a key, and its table's header if no other key is under it."""
        table = keys[:-1]
        del self.get(table)[keys[-1]]
        if isinstance(self.get(table), InlineTable) and not self.get(table):
            self.remove(table)
        no_keys = r"\n?(?=(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:\[|\Z))"
        text = re.sub(rf"(?:^\n)?{_header(table)}{no_keys}", "", self.text, flags=re.M)
        self._document = tomlkit.parse(text)

    def append_table(self, array: Keys, table: dict[str, object]) -> None:
        """Add to an array of tables, under a header of its own unless the array is inline."""
        text = self.text.rstrip("\n") + "\n"
        end = max((block.end() for block, _ in _tables_of(text, array)), default=len(text))
        text = f"{text[:end]}\n[[{'.'.join(array)}]]\n{tomlkit.dumps(table)}{text[end:]}"
        if loads_or_none(text) is not None:
            self._document = tomlkit.parse(text)
            return
        if self.get(array) is None:
            self.set(array, [])
        self.get(array).append(inline(table))

    def remove_table(self, array: Keys, name: str) -> None:
        """Remove from an array of tables the one that has this `name`."""
        for block, table in _tables_of(self.text, array):
            if table.get("name") == name:
                self._document = tomlkit.parse(self.text.replace(block[0], "", 1))
                return
        tables = self.get(array)
        del tables[[each.get("name") for each in tables].index(name)]


def _tables_of(text: str, array: Keys) -> Iterator[tuple[re.Match[str], Any]]:
    """Each [[array]] header with its keys, and the blank line above it."""
    keys = r"(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[\w\"'\]].*\n?)*"
    for block in re.finditer(rf"(?:^\n)?^[ \t]*\[\[.*\n{keys}", text, re.M):
        yield from ((block, each) for each in value_at(loads_or_none(block[0]), array) or ())


def inline(value: Any) -> Any:
    """A value that fits on one line, even if it was a [table]."""
    if not isinstance(value, dict) or isinstance(value, InlineTable):
        return value
    pairs = [(tomlkit.key(key), tomlkit.item(each)) for key, each in value.items()]
    inside = ", ".join(f"{key.as_string()} = {each.as_string()}" for key, each in pairs)
    return tomlkit.value(f"{{ {inside} }}")


def _header(table: Keys) -> str:
    """A pattern for a table's header, to the end of its line."""
    name = r"\.".join(rf"""[ \t]*["']?{re.escape(key)}["']?[ \t]*""" for key in table)
    return rf"^[ \t]*\[{name}\].*"
