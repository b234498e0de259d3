"""Import statements: reading their names, writing them again, and keeping them in order."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from gpatch.engine.diff.lines import Lines, indent
from gpatch.merge.outline import Outline, span
from gpatch.merge.text import newline_of

Import = ast.Import | ast.ImportFrom
_WIDTH = 88
Key = Callable[["Binding"], tuple[object, ...]]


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


def _by_kind(name: str) -> tuple[int, str]:
    """Constants, then classes, then the rest, as isort has it."""
    return (0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2), name.lower()


def _source(binding: Binding) -> tuple[int, int, str]:
    path = binding.module or binding.name
    dots = len(path) - len(path.lstrip("."))
    standard = binding.package in sys.stdlib_module_names
    return (0 if path == "__future__" else 1 if standard else 3 if dots else 2), dots, path.lower()


_NAME_ORDERS: list[Key] = [
    lambda x: _by_kind(x.name),
    lambda x: (x.name.lower(),),
    lambda x: (x.name,),
]
_STATEMENT_ORDERS: list[Key] = [
    lambda x: (_source(x)[0], bool(x.module), -_source(x)[1], _source(x)[2], _by_kind(x.name)),
    lambda x: (*_source(x), bool(x.module), x.name.lower()),
    lambda x: (_source(x)[0], -_source(x)[1], _source(x)[2], bool(x.module), x.name.lower()),
]


def name_slot(new: Binding, names: list[Binding], model: list[Binding]) -> int:
    """The index in `names` for a name that `model` has."""
    at = model.index(new)
    low = next((names.index(x) + 1 for x in reversed(model[:at]) if x in names), 0)
    high = next((names.index(x) for x in model[at + 1 :] if x in names), len(names))
    return _sorted_slot(new, names, low, high, _best_order(_NAME_ORDERS, names, model))


def statement_slot(
    new: Import, source: Outline, model: list[Import], file: Outline, run: list[Import]
) -> int:
    """The index of the line in `file` before which a statement of `model` belongs."""
    firsts = [bindings(node)[0] for node in run]
    where = {each: number for number, node in enumerate(run) for each in bindings(node)}

    def neighbour(nodes: list[Import]) -> tuple[int, bool] | None:
        """The nearest neighbour that `run` has too, and whether it shares the new one's group."""
        for node in nodes:
            if found := [where[each] for each in bindings(node) if each in where]:
                return found[0], not _apart(source, node, new)
        return None

    at = model.index(new)
    above, with_above = neighbour(model[:at][::-1]) or (-1, False)
    below, with_below = neighbour(model[at + 1 :]) or (len(run), False)
    low, high = above + 1, below
    if with_above:
        high = next((n for n in range(low, high) if _apart(file, run[n - 1], run[n])), high)
    elif with_below:
        low = next((n for n in range(high, low, -1) if _apart(file, run[n - 1], run[n])), low)
    order = _best_order(_STATEMENT_ORDERS, firsts, [bindings(node)[0] for node in model])
    slot = _sorted_slot(bindings(new)[0], firsts, low, high, order)
    if slot == 0:
        return run[0].lineno - 1
    if slot < len(run) and with_below and not with_above:
        return file.lead(run[slot])
    return span(run[slot - 1])[1]


def _apart(file: Outline, one: Import, other: Import) -> bool:
    first, last = sorted((one.lineno, other.lineno))
    return not all(map(bytes.strip, file.lines[first:last]))


def _best_order(orders: list[Key], *samples: Sequence[Binding]) -> Key:
    pairs = [pair for sample in samples for pair in pairwise(sample)]
    return min(orders, key=lambda key: sum(key(a) > key(b) for a, b in pairs))


def _sorted_slot(new: Binding, items: Sequence[Binding], low: int, high: int, key: Key) -> int:
    def misplaced(slot: int) -> int:
        late = sum(key(item) > key(new) for item in items[low:slot])
        return late + sum(key(item) < key(new) for item in items[slot:high])

    return min(range(low, max(low, high) + 1), key=misplaced)
