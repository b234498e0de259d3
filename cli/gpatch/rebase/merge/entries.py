"""Decide whether what both sides added at one place can simply stand side by side."""

from __future__ import annotations

import ast
from itertools import chain

from gpatch.engine.diff.lines import Lines
from gpatch.rebase.merge.alignment import Version
from gpatch.rebase.merge.outline import bound_names, header, outline
from gpatch.rebase.merge.text import is_code, is_trivial, squeezed


def are_independent(onto: Version, start: int, end: int, ours: Lines) -> bool:
    """Whether `ours` may follow upstream's new lines, which are `onto.lines[start:end]`."""
    if not onto.outline:
        return False
    theirs = onto.lines[start:end]
    if not onto.splits_statement(end):
        only_comments = not any(map(is_code, theirs)) or not any(map(is_code, ours))
        return only_comments or _are_separate(theirs, ours)
    statement = header(onto.outline.heads[end].node)
    left, right = (_entries(statement, start, end, lines) for lines in (theirs, ours))
    return bool(left and right and left.isdisjoint(right))


def _entries(statement: ast.stmt, start: int, end: int, lines: Lines) -> set[str]:
    """The names of the entries that these lines hold, unless their position gives them meaning."""
    if not [text for text in squeezed(lines) if not is_trivial(text)]:
        return set()
    around = [
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.expr) and node.lineno <= start and end < (node.end_lineno or 0)
    ]
    holder = around[-1] if around else statement
    # The last entry makes sure that the lines end with their comma.
    match holder, _parse(b"{\n", lines, b"0: 0}"), _parse(b"f(\n", lines, b"_=0)"):
        case ast.Dict(), ast.Dict(keys=[*keys, ast.Constant(value=0)]), _:
            return {ast.dump(key) if key else "**" for key in keys}
        case ast.Call(), _, ast.Call(args=[], keywords=[*keywords, ast.keyword(arg="_")]):
            return {keyword.arg or "**" for keyword in keywords}
        case ast.List() | ast.Set(), _, ast.Call(args=items, keywords=[_]):
            return set(map(ast.dump, items))
        case ast.Tuple(elts=members), _, ast.Call(args=items, keywords=[_]):
            # A tuple of mixed things is a record, whose fields are told by their place.
            if len({type(member) for member in members + items}) == 1:
                return set(map(ast.dump, items))
    return set()


def _parse(opening: bytes, lines: Lines, closing: bytes) -> ast.expr | None:
    parsed = outline(b"".join([opening, *lines, closing]).decode("latin-1").encode())
    first = parsed.tree.body[0] if parsed else None
    return first.value if isinstance(first, ast.Expr) else None


def _are_separate(theirs: Lines, ours: Lines) -> bool:
    """Whether both only bind names, and neither mentions what the other binds."""
    parsed = outline(b"".join([b"if 1:\n", *(b" " + line for line in theirs + ours)]))
    if not parsed or not isinstance(block := parsed.tree.body[0], ast.If):
        return False
    if not all(map(_only_binds, block.body)):
        return False
    left = [node for node in block.body if node.lineno <= len(theirs) + 1]
    right = block.body[len(left) :]
    return _ignores(left, right) and _ignores(right, left)


def _only_binds(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return all(map(_only_binds, node.body + node.orelse))
    return bool(bound_names(node))


def _written(statements: list[ast.stmt]) -> set[str]:
    return {
        name
        for node in statements
        for name in (
            _written(node.body + node.orelse) if isinstance(node, ast.If) else bound_names(node)
        )
    }


def _ignores(readers: list[ast.stmt], writers: list[ast.stmt]) -> bool:
    parts = (part for node in readers for part in ast.walk(node) if isinstance(part, ast.expr))
    written = _written(writers)
    unpacks = any("," in name for name in written)
    mentioned = chain(map(ast.unparse, parts), _written(readers))
    return not unpacks and written.isdisjoint(mentioned)
