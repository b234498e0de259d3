"""series.toml as blocks of text: each table with the comments above it, and loose comments.

tomlkit would give such comments to the table before, and so leave them behind in a move.
"""

from __future__ import annotations

import re
from typing import Any

import tomlkit

from gpatch.series.toml import loads_or_none

_HEADER = re.compile(r"^[ \t]*\[+([^]\n]*)\]", re.MULTILINE)


class Block:
    """`values`, `header` and `fix` are read once. Edits go to `document`, or to a fix's `table`."""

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


def split(text: str) -> list[Block]:
    pieces: list[list[str]] = [[]]
    for line in text.removesuffix("\n").split("\n"):
        # A line inside a string or a list may look like a header.
        if _HEADER.match(line) and not _header(line).startswith("fix.") and _is_whole(pieces[-1]):
            body, loose, attached = _cut_comments(pieces[-1])
            pieces[-1:] = body, loose, attached
        pieces[-1].append(line)
    body, loose, attached = _cut_comments(pieces[-1])
    pieces[-1:] = body, loose + attached
    return [Block("\n".join(piece) + "\n") for piece in pieces if piece]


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
