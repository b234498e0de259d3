"""Editing series.toml, keeping its comments, order and line endings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from gpatch.errors import InputError
from gpatch.series.toml import decode, loads_or_none

RELATIONS = ("requires", "after", "recommends")  # the keys in which a fix names others
_BOM = b"\xef\xbb\xbf"
_HEADER = re.compile(r"^[ \t]*\[+([^]\n]*)\]", re.MULTILINE)


class SeriesEditor:
    """The text of series.toml, as a list of tables that can be edited one by one."""

    def __init__(self, data: bytes) -> None:
        text = decode(data)
        self._original = data
        self._bom = _BOM if data.startswith(_BOM) else b""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._blocks = split(text.replace("\r\n", "\n"))
        self._unedited = self._text()

    def to_bytes(self) -> bytes:
        if self._text() == self._unedited:
            return self._original
        return self._bom + self._text().replace("\n", self._newline).encode()

    def set(self, fix: str, key: str, value: object) -> None:
        """Set a key of a fix. None removes it."""
        table = self._block(fix).table
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value

    def add_to(self, fix: str, key: str, names: Iterable[str]) -> None:
        """Extend a list, which may be missing or written as one string."""
        table = self._block(fix).table
        if not isinstance(table.get(key), list):
            table[key] = [table[key]] if key in table else []
        table[key].extend([name for name in names if name not in table[key]])

    def set_wanted(self, fix: str, release: str, is_wanted: bool = True) -> None:
        """Say whether a fix is for a release: in `releases` if it has that, or else `not_for`."""
        key = "releases" if "releases" in self._block(fix).table else "not_for"
        if is_wanted:
            self.remove_from(fix, "not_for", release)
        if is_wanted == (key == "releases"):
            self.add_to(fix, key, [release])
        else:
            self.remove_from(fix, key, release)

    def set_not_needed(self, fix: str, release: str, why: str | None) -> None:
        """Record why a release does not need a fix. None removes the record."""
        table = self._block(fix).table
        if why is None:
            _remove_dotted(table.get("not_needed", {}), release)
            if not table.get("not_needed"):
                table.pop("not_needed", None)
        else:
            reasons = table.setdefault("not_needed", tomlkit.inline_table())
            _remove_dotted(reasons, release)
            reasons[release] = why

    def add_fix(self, name: str, **keys: object) -> None:
        """Add a fix at the end of the series. Keys that are empty are left out."""
        table = {"name": name} | {key: value for key, value in keys.items() if value}
        fixes = [at for at, block in enumerate(self._blocks) if block.fix]
        at = fixes[-1] + 1 if fixes else len(self._blocks)
        self._blocks.insert(at, TableText(f"\n[[fix]]\n{tomlkit.dumps(table)}"))

    def remove_from(self, fix: str, key: str, name: str) -> None:
        """Remove a name from a list. An empty `releases` stays, since its absence means all."""
        table = self._block(fix).table
        _replace(table, key, name, None)
        if key != "releases" and not table.get(key):
            table.pop(key, None)

    def rename_fix(self, old: str, new: str) -> None:
        block = self._block(old)
        block.table["name"] = block.fix = new
        for other in self._mentioning(old):
            for key in RELATIONS:
                _replace(other.table, key, old, new)
        self._replace_in_profiles(old, new)

    def remove_fix(self, name: str) -> None:
        """Remove a fix, the comments above it, and its mentions in other fixes and profiles."""
        self._remove(self._block(name))
        for other in self._mentioning(name):
            for key in ("after", "recommends"):
                self.remove_from(str(other.fix), key, name)
        self._replace_in_profiles(name, None)

    def add_to_profiles(self, existing: str, new: str) -> None:
        """Put `new` after `existing` in every profile that lists that one and lacks this one."""
        for block in self._holding("profile"):
            profiles: Any = block.document["profile"]
            for profile in list(profiles):
                if not isinstance(profiles[profile], list):
                    if _as_typed(profiles[profile]) == existing:
                        profiles[profile] = [existing, new]
                    continue
                names = [_as_typed(name) for name in profiles[profile]]
                if existing in names and new not in names:
                    profiles[profile].insert(names.index(existing) + 1, new)

    def add_release(self, name: str, revisions: Mapping[str, str]) -> None:
        """Add a release after the last one."""
        last = self._holding("release")[-1]
        if isinstance(releases := last.document["release"], InlineTable):
            releases[name] = dict(revisions)
        else:
            text = f"\n[release.{tomlkit.string(name).as_string()}]\n{tomlkit.dumps(revisions)}"
            self._blocks.insert(self._blocks.index(last) + 1, TableText(text))

    def remove_release(self, name: str) -> None:
        """Remove a release, the comments above it, and its mentions in fixes."""
        for block in self._holding("release"):
            if block.header in (f"release.{name}{end}" for end in ("", ".test", ".test.env")):
                self._remove(block)
            elif block.header in ("", "release"):
                _remove_dotted(block.document["release"], name, is_table=True)
        for block in self._mentioning(name.partition(".")[0]):
            self.remove_from(str(block.fix), "releases", name)
            self.remove_from(str(block.fix), "not_for", name)
            self.set_not_needed(str(block.fix), name, None)
            if isinstance(block.table.get("optional"), list):
                self.remove_from(str(block.fix), "optional", name)

    def reorder(self, names: Sequence[str]) -> None:
        """Put these fixes in this order, in the places that they now hold between them."""
        moved = [self._block(name) for name in names]
        moving = set(moved)
        places = [at for at, block in enumerate(self._blocks) if block in moving]
        gaps = [self._blocks[at].gap for at in places]
        for at, block, gap in zip(places, moved, gaps, strict=True):
            self._blocks[at], block.gap = block, gap

    def _replace_in_profiles(self, old: str, new: str | None) -> None:
        for block in self._holding("profile"):
            profiles: Any = block.document["profile"]
            for profile in list(profiles):
                _replace(profiles, profile, old, new)

    def _holding(self, key: str) -> list[TableText]:
        return [block for block in self._blocks if key in block.values]

    def _mentioning(self, word: str) -> list[TableText]:
        """The fixes that may hold it. Parsing them all would be slow in a long series."""
        return [block for block in self._blocks if block.fix and word in block.text]

    def _remove(self, block: TableText) -> None:
        at = self._blocks.index(block)
        del self._blocks[at]
        for following in self._blocks[at : at + 1]:
            following.gap = max(following.gap, block.gap) if at else block.gap

    def _block(self, fix: str) -> TableText:
        for block in self._blocks:
            if block.fix == fix:
                return block
        raise InputError(
            f"series.toml has no [[fix]] table for {fix}, so gpatch cannot edit it",
            "Write each fix as a [[fix]] table of its own.",
        )

    def _text(self) -> str:
        return "".join(block.gap + block.text for block in self._blocks)


def _as_typed(item: Any) -> str:
    """A name as it was typed: the release 0.30 may have no quotes."""
    return str(item if isinstance(item, str) else item.as_string())


def _replace(table: Any, key: str, old: str, new: str | None) -> None:
    """Replace a name in a list, which may be missing or written as one string. None removes."""
    names = table.get(key, [])
    if not isinstance(names, list):
        if _as_typed(names) == old:
            table[key] = [] if new is None else new
        return
    for at in reversed([at for at, name in enumerate(names) if _as_typed(name) == old]):
        if new is None:
            del names[at]
        else:
            names[at] = new


def _remove_dotted(table: Any, name: str, *, is_table: bool = False) -> None:
    """Remove a key that has dots in it, whether or not it was quoted."""
    if name in table and isinstance(table[name], dict) == is_table:
        del table[name]
        return
    head, dot, rest = name.partition(".")
    if dot and isinstance(table.get(head), dict):
        _remove_dotted(table[head], rest, is_table=is_table)
        if head in table and not table[head]:
            del table[head]


class TableText:
    """One table of series.toml, with the comments above it.

    `values`, `header` and `fix` are read once. Edits go to `document`, or to a fix's `table`.
    """

    def __init__(self, text: str) -> None:
        self._text = text.lstrip("\n")
        self._parsed: tomlkit.TOMLDocument | None = None
        self.gap = text.removesuffix(self._text)  # the blank lines above it
        self.values = loads_or_none(text) or {}
        self.header = _header(text)
        is_fix = self.header == "fix" and "fix" in self.values
        self.fix = str(self.values["fix"][0].get("name")) if is_fix else None

    @property
    def document(self) -> tomlkit.TOMLDocument:
        if self._parsed is None:
            self._parsed = tomlkit.parse(self._text)
        return self._parsed

    @property
    def table(self) -> Any:
        return self.document["fix"][0]

    @property
    def text(self) -> str:
        return self._text if self._parsed is None else self._parsed.as_string().rstrip("\n") + "\n"


def split(text: str) -> list[TableText]:
    pieces: list[list[str]] = [[]]
    for line in text.removesuffix("\n").split("\n"):
        # A line inside a string or a list may look like a header.
        if _HEADER.match(line) and not _header(line).startswith("fix.") and _is_whole(pieces[-1]):
            body, loose, attached = _cut_comments(pieces[-1])
            pieces[-1:] = body, loose, attached
        pieces[-1].append(line)
    body, loose, attached = _cut_comments(pieces[-1])
    pieces[-1:] = body, loose + attached
    return [TableText("\n".join(piece) + "\n") for piece in pieces if piece]


def _cut_comments(lines: list[str]) -> tuple[list[str], list[str], list[str]]:
    """A table, the comments that stand apart below it, and those that lead into the next."""
    end = len(lines)
    while end and lines[end - 1].lstrip()[:1] in ("", "#") and _is_whole(lines[: end - 1]):
        end -= 1
    blanks = [at for at in range(end, len(lines)) if not lines[at].strip()]
    if not blanks:
        return lines[:end], [], lines[end:]
    start = blanks[-1]
    while start - 1 in blanks:
        start -= 1
    return lines[: blanks[0]], lines[blanks[0] : start], lines[start:]


def _header(text: str) -> str:
    found = _HEADER.search(text)
    return re.sub(r"""["'\s]""", "", found[1]) if found else ""


def _is_whole(lines: list[str]) -> bool:
    return loads_or_none("\n".join(lines)) is not None
