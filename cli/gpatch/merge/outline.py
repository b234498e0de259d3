"""A Python file's syntax tree, and where its definitions lie."""

from __future__ import annotations

import ast
import copy
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from gpatch.engine.diff.lines import Lines, indent
from gpatch.engine.text import is_python
from gpatch.merge.text import is_code, reindented, whole_lines

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BODIES = ("body", "handlers", "cases", "orelse", "finalbody")
_LONG_STRING = re.compile(rb"\"{3}|'{3}|\\\r?\n")


class Definition(NamedTuple):
    """A function or class under its qualified name, with the indexes of its lines."""

    name: str
    start: int
    end: int
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Head(NamedTuple):
    """A simple statement, or the header of a compound one, with the indexes of its lines."""

    start: int
    end: int
    node: ast.stmt


class Outline:
    """A parsed Python file, with its lines."""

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

    @cached_property
    def code(self) -> Counter[tuple[str, bytes]]:
        """How often each definition has each line, without its indentation.

        Comments do not count: one at the end of a function belongs to nothing.
        """
        lines = zip(self.owners, map(bytes.strip, self.lines), strict=True)
        return Counter((owner, text) for owner, text in lines if is_code(text))

    @cached_property
    def heads(self) -> dict[int, Head]:
        """For each line of a simple statement or of a block's header, that statement or header."""
        heads = {}
        for _, block in self.blocks:
            for node in block:
                start, end = span(node)
                body = getattr(node, "body", None)
                if isinstance(node, ast.Match):
                    end = node.subject.end_lineno or end
                elif body and self._starts_line(body[0]):
                    end = span(body[0])[0]
                    while end > start + 1 and not is_code(self.lines[end - 1]):
                        end -= 1
                if start not in heads:
                    heads.update(dict.fromkeys(range(start, end), Head(start, end, node)))
        return heads

    @cached_property
    def verbatim(self) -> set[int]:
        """Lines whose indentation is part of a string's value. Docstrings do not count."""
        return {
            number
            for head in set(self.heads.values())
            if head.end > head.start + 1 and not is_docstring(head.node)
            for node in ast.walk(header(head.node))
            if isinstance(node, ast.Constant | ast.JoinedStr)
            and _LONG_STRING.search(b"".join(self.lines[node.lineno - 1 : node.end_lineno]))
            for number in range(node.lineno, node.end_lineno or 0)
        }

    def splits_statement(self, at: int) -> bool:
        """Whether the gap before this line is within a statement, or after a decorator."""
        return at in self.heads and self.heads[at].start < at

    def in_function(self, owner: str) -> bool:
        return bool(owner) and not isinstance(self.named[owner][0].node, ast.ClassDef)

    def lead(self, node: ast.stmt) -> int:
        """The index at which a statement starts, with the comment right above it."""
        start = span(node)[0]
        margin = indent(self.lines[start])
        while start and self.lines[start - 1].startswith(margin + b"#"):
            if start - 1 in self.heads or start == 1:
                break
            start -= 1
        return start

    def moved(self, start: int, end: int, margin: bytes) -> Lines:
        """These lines, with the first at this margin and the others in step."""
        was = indent(self.lines[start])
        return [
            line if was == margin or at in self.verbatim else reindented(line, was, margin)
            for at, line in enumerate(self.lines[start:end], start)
        ]

    def _starts_line(self, node: ast.stmt) -> bool:
        return not self.lines[node.lineno - 1][: node.col_offset].strip()


def holds_python(path: str, data: bytes) -> bool:
    """Scripts count too. Applying a patch goes by `is_python`, which knows only the name."""
    if is_python(path) or path.endswith(".pyw"):
        return True
    return data.startswith(b"#!") and b"python" in data.partition(b"\n")[0]


@lru_cache(maxsize=8)
def outline(data: bytes) -> Outline | None:
    """None if this interpreter cannot parse the file, or numbers its lines unlike a diff."""
    if data.count(b"\r") != data.count(b"\r\n"):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Outline(data, ast.parse(data))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def span(node: ast.stmt) -> tuple[int, int]:
    """The indexes of a statement's lines, with its decorators."""
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return first - 1, node.end_lineno or node.lineno


def header(node: ast.stmt) -> ast.stmt:
    """A statement without the statements within it."""
    bare = copy.copy(node)
    for field in _BODIES:
        if hasattr(bare, field):
            setattr(bare, field, [])
    return bare


def is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def bound_names(node: ast.stmt) -> list[str]:
    """What a definition or an assignment gives a value to."""
    if isinstance(node, DEFINITIONS):
        return [node.name]
    if isinstance(node, ast.Assign):
        return [ast.unparse(target) for target in node.targets]
    return [ast.unparse(node.target)] if isinstance(node, ast.AnnAssign) else []


def _qualified(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def _blocks(root: ast.AST) -> Iterator[tuple[str, list[ast.stmt]]]:
    # A queue, since a long chain of `elif` is deeper than Python lets a function recurse.
    queue = [("", root)]
    for owner, node in queue:
        if isinstance(node, DEFINITIONS):
            owner = _qualified(owner, node.name)
        for field in _BODIES:
            children = getattr(node, field, [])
            if children and isinstance(children[0], ast.stmt):
                yield owner, children
            queue += [(owner, child) for child in children]
