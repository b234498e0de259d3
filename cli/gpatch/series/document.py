"""Editing series.toml, keeping its comments, order and line endings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import tomlkit

from gpatch.errors import BadInput
from gpatch.series.toml import decode, loads_or_none

_BOM = b"\xef\xbb\xbf"
_FIX_HEADER = re.compile(r"""\s*\[\[\s*["']?fix["']?\s*\]\]""")
_OTHER_HEADER = re.compile(r"""\s*\[(?!\s*["']?fix["']?\s*\.)""")


class Document:
    """The file as blocks of text: one for each [[fix]] with the comments above it, and the rest.

    tomlkit would give those comments to the table before, and so leave them behind in a move.
    """

    def __init__(self, data: bytes) -> None:
        text = decode(data)
        self._original = data
        self._bom = _BOM if data.startswith(_BOM) else b""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._blocks = _split(text.replace("\r\n", "\n"))
        self._unedited = self._text()

    def to_bytes(self) -> bytes:
        if self._text() == self._unedited:
            return self._original
        return self._bom + self._text().replace("\n", self._newline).encode()

    def set(self, fix: str, key: str, value: object) -> None:
        """None removes the key."""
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

    def set_not_needed(self, fix: str, release: str, why: str | None) -> None:
        """None takes the release out of `not_needed`."""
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
        """At the end of the series. Keys that are empty are left out."""
        table = {"name": name} | {key: value for key, value in keys.items() if value}
        fixes = [at for at, block in enumerate(self._blocks) if block.fix]
        at = fixes[-1] + 1 if fixes else len(self._blocks)
        self._blocks.insert(at, _Block(f"[[fix]]\n{tomlkit.dumps(table)}", name, "\n"))

    def reorder(self, names: Sequence[str]) -> None:
        """Put these fixes in this order, in the places that they now hold between them."""
        moved = [self._block(name) for name in names]
        places = sorted(self._blocks.index(block) for block in moved)
        gaps = [self._blocks[at].gap for at in places]
        for at, block, gap in zip(places, moved, gaps, strict=True):
            self._blocks[at], block.gap = block, gap

    def _block(self, fix: str) -> _Block:
        for block in self._blocks:
            if block.fix == fix:
                return block
        raise BadInput(
            f"series.toml has no [[fix]] table for {fix}, so gpatch cannot edit it",
            "Write each fix as a [[fix]] table of its own.",
        )

    def _text(self) -> str:
        return "".join(block.gap + block.text for block in self._blocks)


class _Block:
    def __init__(self, text: str, fix: str | None, gap: str) -> None:
        self.fix = fix
        self.gap = gap  # the blank lines above it
        self._text = text
        self._parsed: tomlkit.TOMLDocument | None = None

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


def _split(text: str) -> list[_Block]:
    pieces: list[list[str]] = [[]]
    for line in text.removesuffix("\n").split("\n"):
        piece = pieces[-1]
        is_fix = any(map(_FIX_HEADER.match, piece))
        starts_piece = _FIX_HEADER.match(line) or (is_fix and _OTHER_HEADER.match(line))
        # A line inside a string or a list may look like a header.
        if starts_piece and _parse(piece) is not None:
            cut = len(piece)
            while (
                cut
                and piece[cut - 1].lstrip().startswith("#")
                and _parse(piece[: cut - 1]) is not None
            ):
                cut -= 1
            while cut and not piece[cut - 1].strip():
                cut -= 1
            pieces[-1:] = piece[:cut], piece[cut:]
        pieces[-1].append(line)
    blocks = []
    for piece in filter(None, pieces):
        whole = "\n".join(piece) + "\n"
        body = whole.lstrip("\n")
        is_fix = any(map(_FIX_HEADER.match, piece))
        fixes = (_parse(piece) or {}).get("fix") if is_fix else None
        name = str(fixes[0].get("name")) if fixes else None
        blocks.append(_Block(body, name, whole[: len(whole) - len(body)]))
    return blocks


def _parse(lines: list[str]) -> dict[str, Any] | None:
    return loads_or_none("\n".join(lines))


def _remove_dotted(table: Any, name: str) -> None:
    """Remove a key that has dots in it, whether or not it was quoted."""
    if name in table and not isinstance(table[name], dict):
        del table[name]
        return
    head, dot, rest = name.partition(".")
    if dot and isinstance(table.get(head), dict):
        _remove_dotted(table[head], rest)
        if not table[head]:
            del table[head]
