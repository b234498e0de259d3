"""Read the names of an import statement, and write it again with others."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from gpatch.engine.diff.lines import Lines, indent
from gpatch.rebase.merge.outline import Outline, span
from gpatch.rebase.merge.text import newline_of

Import = ast.Import | ast.ImportFrom
_WIDTH = 88


class Binding(NamedTuple):
    """`from module import name as local`. A plain `import` has no module."""

    module: str
    name: str
    alias: str

    @property
    def local(self) -> str:
        return self.alias or self.name

    @property
    def variable(self) -> str:
        return self.local.partition(".")[0]

    @property
    def package(self) -> str:
        """Empty for a relative import."""
        return (self.module or self.name).partition(".")[0]

    @property
    def text(self) -> bytes:
        return (f"{self.name} as {self.alias}" if self.alias else self.name).encode()


def bindings(node: Import) -> list[Binding]:
    module = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
    return [Binding(module, alias.name, alias.asname or "") for alias in node.names]


def rewritten(file: Outline, node: Import, names: list[Binding]) -> Lines:
    """The statement with these names, in its own layout and with its comments."""
    lines = file.lines[slice(*span(node))]
    if not names or names == bindings(node):
        return lines if names else []
    margin, newline = indent(lines[0]), newline_of(lines[0])
    module = names[0].module.encode()
    opening = margin + (b"from " + module + b" import " if module else b"import ")
    rows = {
        x: alias.lineno - node.lineno for x, alias in zip(bindings(node), node.names, strict=True)
    }
    if len(set(rows.values()) - {0, len(lines) - 1}) == len(rows) and module:
        return _one_a_line(lines, rows, names)
    comments = b"".join(b"  " + found for found in re.findall(rb"#[^\r\n]*", b"".join(lines)))
    flat = opening + b", ".join(name.text for name in names)
    if len(flat) <= _WIDTH or not module:
        return [flat + comments + newline]
    listed = [margin + b"    " + name.text + b"," + newline for name in names]
    return [opening + b"(" + comments + newline, *listed, margin + b")" + newline]


def _one_a_line(lines: Lines, rows: dict[Binding, int], names: list[Binding]) -> Lines:
    """Each name that stays keeps its line and the comments above it."""
    inner, newline = indent(lines[min(rows.values())]), newline_of(lines[0])
    own = {}
    start = 1
    for name, row in rows.items():
        comment = re.search(rb"\s*#[^\r\n]*", lines[row])
        own[name] = (lines[start:row], comment[0] if comment else b"")
        start = row + 1
    listed = []
    for name in names:
        above, beside = own.get(name, ([], b""))
        listed += [*above, inner + name.text + b"," + beside + newline]
    return [lines[0], *listed, *lines[start:]]
