"""Writing Markdown in which users' text stays text, and keeping a marked part of a page."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from gpatch.errors import InputError

# An underscore inside a word is no emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


def text(value: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _one_line(value))


def code(value: str) -> str:
    """A value as code in a table's cell, where a bar needs its backslash even in code."""
    value = _one_line(value).replace("|", r"\|")
    fence = "`" * (max(map(len, re.findall("`+", value)), default=0) + 1)
    return f"{fence} {value} {fence}" if "`" in value else f"`{value}`"


def url(value: str) -> str:
    is_web = value.startswith(("https://", "http://"))
    return f"<{quote(value, safe=':/?#@!$&()*+,;=%')}>" if is_web else text(value)


def table(rows: Iterable[Sequence[str]]) -> list[str]:
    """The lines of a table whose first row is its heading."""
    heading, *body = rows
    return [f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body)]


def with_part(page: str, name: str, content: list[str], *, file: Path, at_top: bool) -> str:
    """The page with `content` between its two marks, which are added if it lacks them."""
    newline = "\r\n" if "\r\n" in page else "\n"
    lines = page.split("\n")
    ending = newline.removesuffix("\n")
    part = [line + ending for line in content]
    if span := _span(lines, name, file):
        lines[span[0] + 1 : span[1]] = part
        return "\n".join(lines)
    at = _below_title(lines) if at_top else len(lines)
    above, below = "\n".join(lines[:at]).rstrip("\r\n"), "\n".join(lines[at:]).lstrip("\r\n")
    opening, closing = _marks(name)
    marked = newline.join([opening, *content, closing, ""])
    return (above and above + 2 * newline) + marked + (below and newline + below)


def without_part(page: str, name: str, file: Path) -> str:
    lines = page.split("\n")
    if span := _span(lines, name, file):
        above, below = "\n".join(lines[: span[0]]), "\n".join(lines[span[1] + 1 :])
        return above.rstrip() + "\n\n" + below.lstrip("\r\n")
    return page


def _marks(name: str) -> tuple[str, str]:
    return f"<!-- gpatch:{name} -->", f"<!-- /gpatch:{name} -->"


def _span(lines: list[str], name: str, file: Path) -> tuple[int, int] | None:
    marks = _marks(name)
    found = [(at, line) for at, line in _outside_fences(lines) if line in marks]
    if found and tuple(line for _, line in found) != marks:
        raise InputError(
            f"{file}:{found[-1][0] + 1}: the marks of the {name} are not one pair",
            f"Keep one line {marks[0]}, and below it one line {marks[1]}.",
        )
    return (found[0][0], found[1][0]) if found else None


def _outside_fences(lines: list[str]) -> Iterator[tuple[int, str]]:
    fence = ""
    for at, line in enumerate(lines):
        found = _FENCE.match(line)
        if fence:
            fence = "" if found and found[1].startswith(fence) else fence
        elif found:
            fence = found[1]
        else:
            yield at, line.strip().removeprefix("\ufeff")


def _below_title(lines: list[str]) -> int:
    """The number of the line below a page's title and any front matter."""
    top = re.match(
        r"\ufeff?(---\r?\n(?s:.*?)\n---\r?\n)?(\s*(# .*|.+\n=+\r?)\n)?", "\n".join(lines) + "\n"
    )
    return top[0].count("\n") if top else 0


def _one_line(value: str) -> str:
    spaced = re.sub(r"\s+", " ", value)
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in spaced)
