"""See through statements that one side only laid out differently."""

from __future__ import annotations

import ast
import re

from gpatch.rebase.ladder.diff import Edit, matches
from gpatch.rebase.ladder.draft import Draft
from gpatch.rebase.ladder.outline import Head, Outline, header
from gpatch.rebase.ladder.text import indent


def adopt_formatting(draft: Draft) -> None:
    """Give the old release upstream's layout of each statement in a conflict.

    A statement that the fix changes then keeps the fix's layout, and any other gets upstream's.
    """
    left = draft.left
    if not left.outlines:
        return
    onto, base, fixed = left.outlines
    in_base: dict[int, Edit] = {}
    in_fixed: dict[int, Edit] = {}
    for region in left.troubled:
        old = _heads(base, region.base_at, region.base_end)
        theirs = _heads(onto, region.onto_at, region.onto_end)
        ours = _heads(fixed, region.fixed_at, region.fixed_end)
        meanings = [_meaning(base, head) for head in old]
        unchanged = dict(matches(meanings, [_meaning(fixed, head) for head in ours]))
        for i, j in matches(meanings, [_meaning(onto, head) for head in theirs]):
            edit = _laid_out(base, old[i], onto, theirs[j])
            if edit.lines != base.lines[edit.start : edit.end]:
                in_base[edit.start] = edit
                if i in unchanged:
                    edit = _laid_out(fixed, ours[unchanged[i]], onto, theirs[j])
                    in_fixed[edit.start] = edit
    if in_base:
        draft.settle("reformatted", base=in_base.values(), fixed=in_fixed.values())


def _heads(file: Outline, start: int, end: int) -> list[Head]:
    return list(dict.fromkeys(file.heads[at] for at in range(start, end) if at in file.heads))


def _meaning(file: Outline, head: Head) -> bytes:
    """The syntax tree, and what the tree leaves out: `elif` or `if`, and the comments."""
    text = b"".join(file.lines[head.start : head.end])
    comments = [found.strip() for found in re.findall(rb"#([^\n]*)", text)]
    body = getattr(head.node, "body", None)
    whole = body and body[0].lineno <= head.end
    tree = ast.dump(head.node if whole else header(head.node))
    return repr((tree, text.lstrip().startswith(b"elif"), comments)).encode()


def _laid_out(file: Outline, head: Head, model: Outline, like: Head) -> Edit:
    margin = indent(file.lines[head.start])
    return Edit(head.start, head.end, model.moved(like.start, like.end, margin))
