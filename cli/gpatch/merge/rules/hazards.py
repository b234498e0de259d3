"""Places where an edit's lines would apply, and yet mean something else beside upstream's."""

from __future__ import annotations

import ast
import re

from gpatch.engine.diff.lines import Edit, Lines, indent
from gpatch.merge.alignment import Alignment
from gpatch.merge.outline import header
from gpatch.merge.text import is_code, squeezed

_CONDITIONS = (ast.BoolOp, ast.Compare, ast.IfExp)
_CLAUSE = re.compile(rb"\s*(else|elif|except|finally)\b")
_KEYWORD = re.compile(rb"\s*(\w+\s*=(?!=)|\*\*)")
_NEGATION = re.compile(rb"\bnot\b|!=")
_SHAPE = re.compile(rb"(\s*\W*\w*).*?([,;:\\{(\[]?)\s*", re.DOTALL)


def is_hazardous(alignment: Alignment, edit: Edit, moved: Edit) -> bool:
    """`edit` counts lines in the old file, and `moved` is the same edit in the new one."""
    if not alignment.old.outline:
        return _depends_on_changed_lines(alignment, edit)
    head = alignment.old.outline.heads.get(edit.start)
    parts = ast.walk(header(head.node)) if head and head.start < edit.end else ()
    nodes = [part for part in parts if isinstance(part, ast.expr)]
    return (
        any(_shares_condition(alignment, edit, node) for node in nodes)
        or any(_shifts_argument(alignment, edit, node) for node in nodes)
        or _joins_another_statement(alignment, edit, moved)
    )


def is_reworded(was: bytes, now: bytes) -> bool:
    """Whether two headers open the same kind of block, and neither is the other's negation."""

    def kind(text: bytes) -> tuple[bytes, bool]:
        keyword = text.removeprefix(b"async ").split()[0]
        return keyword, keyword in (b"if", b"elif", b"while") and bool(_NEGATION.search(text))

    return kind(was) == kind(now)


def _depends_on_changed_lines(alignment: Alignment, edit: Edit) -> bool:
    """In an unknown language, lines come or go only beside a line that kept its shape.

    A neighbour may open a section, continue on the next line, or be an `if` without braces.
    """
    old, new = alignment.old, alignment.new
    own = squeezed(old.lines[edit.start : edit.end])
    if len(own) == len(squeezed(edit.lines)):
        return False
    above, below = alignment.kept_above(edit.start), alignment.kept_below(edit.end)
    was = _shapes(old.lines[above + 1 : below])
    now = _shapes(new.lines[slice(*alignment.gap(edit.start, edit.end))])
    rewritten = old.lines[above + 1 : edit.start], old.lines[edit.end : below]
    return was != now or any(len(squeezed(lines)) > 1 for lines in rewritten)


def _shapes(lines: Lines) -> list[tuple[bytes, ...]]:
    """How each line begins, up to its first word, and the mark that it ends with."""
    return [found.groups() for line in lines if line.strip() and (found := _SHAPE.fullmatch(line))]


def _shares_condition(alignment: Alignment, edit: Edit, node: ast.expr) -> bool:
    """Whether both sides changed one condition, each on lines of its own."""
    start, end = node.lineno - 1, node.end_lineno or node.lineno
    if not isinstance(node, _CONDITIONS) or edit.end < start or end < edit.start:
        return False
    # What upstream did beyond a kept first or last line is no part of it.
    start, end = start + (start in alignment.image), end - (end - 1 in alignment.image)
    if start > end:
        return False
    was = alignment.old.lines[alignment.kept_above(start) + 1 : alignment.kept_below(end)]
    now = alignment.new.lines[slice(*alignment.gap(start, end))]
    return squeezed(filter(is_code, was)) != squeezed(filter(is_code, now))


def _shifts_argument(alignment: Alignment, edit: Edit, node: ast.expr) -> bool:
    """Whether a new positional argument comes after one that upstream dropped."""
    if not isinstance(node, ast.Call) or _KEYWORD.match(b"".join(edit.lines)):
        return False
    if not edit.start == edit.end < (node.end_lineno or 0):
        return False
    earlier = (each.lineno - 1 for each in node.args if node.lineno < each.lineno <= edit.start)
    return any(
        not squeezed(alignment.new.lines[slice(*alignment.gap(at, at + 1))]) for at in earlier
    )


def _joins_another_statement(alignment: Alignment, edit: Edit, moved: Edit) -> bool:
    """Whether an `else` or `except` would follow another header than the one it was written for."""
    first, placed = (next(filter(is_code, x.lines), b"") for x in (edit, moved))
    if not _CLAUSE.match(first) or alignment.old.splits_statement(edit.start):
        return False
    was = alignment.old.parent(edit.start, len(indent(first)) + 1)
    now = alignment.new.parent(moved.start, len(indent(placed)) + 1)
    return edit.start == edit.end and alignment.image.get(was) != now
