"""Recognise a change to nothing but comments and docstrings, in code that upstream removed."""

from __future__ import annotations

from gpatch.engine.diff.lines import diff, indent
from gpatch.rebase.merge.diff3 import Region
from gpatch.rebase.merge.draft import Remainder
from gpatch.rebase.merge.outline import Outline, is_docstring
from gpatch.rebase.merge.text import is_code, is_trivial

LOST_REMARK = "lost-remark"


def is_lost_remark(left: Remainder, region: Region) -> bool:
    if not left.outlines:
        return False
    onto, base, fixed = left.outlines
    for start, end, _ in diff(region.sides.base, region.sides.fixed):
        # An insertion is about the lines on both sides of it.
        about = range(start, end) if start < end else (start - 1, start)
        for at in (region.base_at + number for number in about):
            owner = base.owners[at] if 0 <= at < len(base.owners) else ""
            if not owner or owner in onto.named or left.alignment.has_moved(at):
                return False
            if at in left.alignment.image and not is_trivial(base.lines[at]):
                return False
    before = _code(base, region.base_at, region.base_end)
    return before == _code(fixed, region.fixed_at, region.fixed_end)


def _code(file: Outline, start: int, end: int) -> list[tuple[bytes, str | bytes]]:
    """What these lines do: each statement's tree, and the text of an `else` or `except`."""
    code: list[tuple[bytes, str | bytes]] = []
    for at in range(start, end):
        head, line = file.heads.get(at), file.lines[at]
        if not head:
            code += [(b"", line)] * is_code(line)
        elif at == max(start, head.start) and not is_docstring(head.node):
            code.append((indent(file.lines[head.start]), head.tree))
    return code
