"""A Python file's syntax tree, and where its definitions lie."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from gpatch.rebase.ladder.diff import Lines
from gpatch.rebase.ladder.text import whole_lines

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


class Definition(NamedTuple):
    """A function or class under its qualified name, with the indexes of its lines."""

    name: str
    start: int
    end: int
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Outline:
    def __init__(self, data: bytes, tree: ast.Module) -> None:
        self.lines: Lines = whole_lines(data)
        self.tree = tree

    @cached_property
    def blocks(self) -> list[tuple[str, list[ast.stmt]]]:
        """Every run of statements with the name of the definition it is in, outermost first."""
        return list(_blocks(self.tree))

    @cached_property
    def definitions(self) -> list[Definition]:
        """Outer ones come before those within them."""
        return [
            Definition(_qualified(owner, node.name), *span(node), node)
            for owner, block in self.blocks
            for node in block
            if isinstance(node, DEFINITIONS)
        ]

    @cached_property
    def named(self) -> dict[str, list[Definition]]:
        named: dict[str, list[Definition]] = {}
        for definition in self.definitions:
            named.setdefault(definition.name, []).append(definition)
        return named

    @cached_property
    def owners(self) -> list[str]:
        """For each line, its innermost definition's name, or "" at the top level."""
        owners = [""] * len(self.lines)
        for name, start, end, _ in self.definitions:
            owners[start:end] = [name] * (end - start)
        return owners


def is_python(path: str, data: bytes) -> bool:
    if path.endswith((".py", ".pyi", ".pyw")):
        return True
    return data.startswith(b"#!") and b"python" in data.partition(b"\n")[0]


@lru_cache(maxsize=16)
def outline(data: bytes) -> Outline | None:
    """None if this interpreter cannot parse the file, or numbers its lines unlike a diff."""
    if data.count(b"\r") != data.count(b"\r\n"):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Outline(data, ast.parse(data))
    except UNPARSABLE:
        return None


def span(node: ast.stmt) -> tuple[int, int]:
    """The indexes of a statement's lines, with its decorators."""
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return first - 1, node.end_lineno or node.lineno


def _qualified(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def _blocks(root: ast.AST) -> Iterator[tuple[str, list[ast.stmt]]]:
    # A queue, since a long chain of `elif` is deeper than Python lets a function recurse.
    queue = [("", root)]
    for owner, node in queue:
        if isinstance(node, DEFINITIONS):
            owner = _qualified(owner, node.name)
        for field in ("body", "handlers", "cases", "orelse", "finalbody"):
            children = getattr(node, field, [])
            if children and isinstance(children[0], ast.stmt):
                yield owner, children
            queue += [(owner, child) for child in children]
