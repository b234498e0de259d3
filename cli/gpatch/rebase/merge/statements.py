"""Merge statements that both sides changed, where one only laid it out or added an entry."""

from __future__ import annotations

import ast
from typing import NamedTuple

from gpatch.engine.diff.lines import Edit, Lines, indent, matches
from gpatch.rebase.merge.commas import merge_entries
from gpatch.rebase.merge.draft import Draft
from gpatch.rebase.merge.outline import Head, Outline, bound_names
from gpatch.rebase.merge.text import comments, whole_lines


class Statement(NamedTuple):
    """A simple statement or a header, in its file."""

    file: Outline
    head: Head

    @property
    def lines(self) -> Lines:
        return self.file.lines[self.head.start : self.head.end]

    @property
    def comments(self) -> set[bytes]:
        return comments(self.lines)

    @property
    def meaning(self) -> bytes:
        """The syntax tree, and whether it is an `elif`, which the tree leaves out."""
        return self.head.tree.encode() + b"elif" * self.lines[0].lstrip().startswith(b"elif")

    @property
    def subject(self) -> tuple[type, str]:
        """What it defines, assigns or calls."""
        node = self.head.node
        call = getattr(node, "value", None)
        called = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
        return type(node), ",".join(bound_names(node)) or called

    def at_margin_of(self, other: Statement) -> Lines:
        return self.file.moved(self.head.start, self.head.end, indent(other.lines[0]))

    def becomes(self, lines: Lines) -> Edit:
        return Edit(self.head.start, self.head.end, lines)


def adopt_formatting(draft: Draft) -> None:
    """Give the old release upstream's layout of each statement in a conflict.

    A statement that the fix changes then keeps the fix's layout, and any other gets upstream's.
    """
    in_base: dict[int, Edit] = {}
    in_fixed: dict[int, Edit] = {}
    for theirs, old, ours in _troubled(draft):
        meanings = [each.meaning for each in old]
        kept = dict(matches(meanings, [each.meaning for each in ours]))
        our_comments = {comment for each in ours for comment in each.comments}
        for i, j in matches(meanings, [each.meaning for each in theirs]):
            was, now = old[i], theirs[j]
            if now.at_margin_of(was) == was.lines:
                continue
            if i in kept and (mine := ours[kept[i]]).comments == was.comments:
                in_fixed[mine.head.start] = mine.becomes(now.at_margin_of(mine))
            elif now.comments - was.comments - our_comments and (
                i in kept or any(each.subject == was.subject for each in ours)
            ):
                # The statement lives on, and would lose what upstream said of it.
                continue
            in_base[was.head.start] = was.becomes(now.at_margin_of(was))
    if in_base:
        draft.settle("reformatted", base=in_base.values(), fixed=in_fixed.values())


def merge_lists(draft: Draft) -> None:
    """Merge the brackets of a statement that is once in each side of a conflict."""
    in_base: dict[int, Edit] = {}
    in_fixed: dict[int, Edit] = {}
    for sides in _troubled(draft):
        subjects = [[each.subject for each in side] for side in sides]
        for subject in dict.fromkeys(subjects[1]):
            if any(side.count(subject) != 1 for side in subjects):
                continue
            now, was, mine = (x[y.index(subject)] for x, y in zip(sides, subjects, strict=True))
            if was.meaning in (now.meaning, mine.meaning) or now.meaning == mine.meaning:
                continue
            texts = (b"".join(each.at_margin_of(mine)) for each in (now, was, mine))
            if merged := merge_entries(*texts):
                in_base[was.head.start] = was.becomes(now.at_margin_of(was))
                in_fixed[mine.head.start] = mine.becomes(whole_lines(merged))
    if in_base:
        draft.settle("entries", base=in_base.values(), fixed=in_fixed.values())


def _troubled(draft: Draft) -> list[tuple[list[Statement], ...]]:
    """For each conflict, its statements in the new release, the old one and the fixed one."""
    if not draft.left.outlines:
        return []
    onto, base, fixed = draft.left.outlines
    return [
        (
            _statements(onto, region.onto_at, region.onto_end),
            _statements(base, region.base_at, region.base_end),
            _statements(fixed, region.fixed_at, region.fixed_end),
        )
        for region in draft.left.troubled
    ]


def _statements(file: Outline, start: int, end: int) -> list[Statement]:
    heads = dict.fromkeys(file.heads[at] for at in range(start, end) if at in file.heads)
    return [Statement(file, head) for head in heads]
