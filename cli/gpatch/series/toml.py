"""Reading a TOML file, with errors that give the line and the key."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gpatch.errors import InputError, did_you_mean

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
_CONFLICT = rb"(?ms)^<{7}[^\n]*\n(.*?)(?:^\|{7}[^\n]*\n.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*\n?"


class Number(str):
    """A float as it was typed, so that the version 0.30 does not become 0.3."""


class Table:
    """A TOML table. `keys` lead to it from the top of the file, with an int for each [[table]]."""

    def __init__(self, values: dict[str, Any], path: Path, text: str, keys: tuple[str | int, ...]):
        self.values = values
        self._path = path
        self._text = text
        self._keys = keys

    @classmethod
    def parse(cls, path: Path, data: bytes, hint: str) -> Table:
        try:
            text = decode(data)
            table = cls(tomllib.loads(text, parse_float=Number), path, text, ())
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}:{line}: this is not UTF-8", "Save the file as UTF-8."
            ) from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            place = re.search(r" \(at line (\d+), column \d+\)", str(error))
            line = int(place[1]) if place else text.count("\n")
            cause = str(error).partition(" (at ")[0]
            typed = text.split("\n")[line - 1].removesuffix("\r").replace("\t", "")
            if unseen := next((each for each in typed if not each.isprintable()), None):
                hint = f"Replace the invisible character {unseen!a} in that line."
            raise InputError(f"{path}:{line}: this is not valid TOML: {cause}", hint) from None
        if table.number("format", FORMAT, least=1) > FORMAT:
            raise table.error("format", "a newer gpatch wrote this file", "Upgrade gpatch.")
        return table

    def error(self, key: str, cause: str, hint: str) -> InputError:
        label = ".".join(each for each in (*self._keys, key) if each and isinstance(each, str))
        where = f"{self._path}:{self._line_of(key)}"
        return InputError(f"{where}: {label}: {cause}" if label else f"{where}: {cause}", hint)

    def allow(self, known: Collection[str]) -> None:
        for key in self.values:
            if key not in known:
                raise self.error(key, "unknown key", did_you_mean(key, list(known)))

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        return None if value is None else self._as_text(key, value)

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of strings. One string stands for a list of one."""
        value = self.values.get(key, ())
        items = value if isinstance(value, list | tuple) else [value]
        return tuple([self._as_text(key, item) for item in items])

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if not isinstance(value, bool):
            raise self.error(key, "expected true or false", "Write it with no quotes.")
        return value

    def number(self, key: str, default: int, *, least: int = 0) -> int:
        value = self.values.get(key, default)
        if type(value) is not int or value < least:
            raise self.error(
                key, f"expected a whole number from {least}", "Write it with no quotes."
            )
        return value

    def table(self, key: str) -> Table:
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            raise self.error(key, "expected a table", f"Write it as [{key}] or {key} = {{ ... }}.")
        return self.child(value, key)

    def tables(self, key: str) -> list[Table]:
        value = self.values.get(key, [])
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise self.error(key, "expected a list of tables", f"Start each with [[{key}]].")
        return [self.child(item, key, index) for index, item in enumerate(value)]

    def child(self, values: dict[str, Any], *keys: str | int) -> Table:
        return Table(values, self._path, self._text, (*self._keys, *keys))

    def undotted(self, inner_keys: Collection[str] = ()) -> Table:
        """This table with `v0.26.0` as one key, where it was unquoted and TOML made three of it.

        A table that has one of `inner_keys`, or a plain value if there are any, ends a name.
        """
        joined: dict[str, Any] = {}

        def gather(name: str, value: Any) -> None:
            parts = value.items() if isinstance(value, dict) else ()
            deeper = {
                key: each
                for key, each in parts
                if not inner_keys
                or (isinstance(each, dict) and _is_name_part(key, each, inner_keys))
            }
            if not deeper or len(deeper) < len(value):
                if name in joined:
                    raise self.error(name, "it is given twice", "Remove one, and quote the other.")
                joined[name] = {k: v for k, v in parts if k not in deeper} if deeper else value
            for key, each in deeper.items():
                gather(f"{name}.{key}", each)

        for name, value in self.values.items():
            gather(name, value)
        return self.child(joined)

    def _as_text(self, key: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise self.error(key, "expected a string", "Put it in double quotes.")
        return str(value)

    def _line_of(self, key: str) -> int:
        """The line on which a key most likely stands. tomllib does not tell."""
        lines = [re.sub(r"""["'\s]""", "", line) for line in self._text.split("\n")]
        at, keys = 0, [*self._keys, key]
        for index, each in enumerate(keys):
            if isinstance(each, int):
                starts = [n for n, line in enumerate(lines) if line.startswith(f"[[{keys[0]}]]")]
                at = starts[each] if each < len(starts) else at
            elif each:
                header = re.escape(".".join(map(str, keys[: index + 1])))
                pattern = re.compile(rf"\[+{header}[].]|(.*[{{,])?{re.escape(each)}[=.]")
                at = next((n for n in range(at, len(lines)) if pattern.match(lines[n])), at)
        return at + 1


def loads_or_none(text: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(text, parse_float=Number)
    except tomllib.TOMLDecodeError:
        return None


def has_conflict(data: bytes) -> bool:
    return b"<<<<<<<" in data and bool(re.search(_CONFLICT, data))


def conflict_sides(data: bytes) -> tuple[bytes, bytes]:
    """A file that has git's conflict markers, with our side of each conflict and with theirs."""
    return re.sub(_CONFLICT, rb"\1", data), re.sub(_CONFLICT, rb"\2", data)


def decode(data: bytes) -> str:
    return data.removeprefix(b"\xef\xbb\xbf").decode()


def _is_name_part(key: str, table: dict[str, Any], inner_keys: Collection[str]) -> bool:
    leads_on = any(inner in inner_keys or inner[:1].isdigit() for inner in table)
    return key not in inner_keys and (key[:1].isdigit() or leads_on)
