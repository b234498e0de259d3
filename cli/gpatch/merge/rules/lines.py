"""The rules that place one edit, line by line, in a file whose surroundings have changed."""

from __future__ import annotations

import ast
from difflib import SequenceMatcher
from itertools import chain
from typing import NamedTuple

from gpatch.engine.diff.lines import Edit, Lines, indent
from gpatch.merge.alignment import Alignment, FileVersion
from gpatch.merge.outline import bound_names, header, outline
from gpatch.merge.rules.hazards import is_hazardous, is_reworded
from gpatch.merge.text import is_code, is_trivial, squeezed

ALREADY_THERE = "already-there"
_JUMPS = (b"return", b"raise", b"continue", b"break")
_SIMILAR = 0.6
_WIDEST_GAP = 60


class Placed(NamedTuple):
    """The rule that placed an edit, and the edit, which is None if nothing is left to do."""

    rule: str
    edit: Edit | None = None


class Placer:
    """Places in `alignment.new` the edits that turn `alignment.old` into `edited`."""

    def __init__(self, alignment: Alignment, edited: FileVersion) -> None:
        self.alignment = alignment
        self.image = alignment.image
        self.old = alignment.old
        self.new = alignment.new
        self.edited = edited

    def place(self, edit: Edit) -> Placed | None:
        removed = [at for at in range(edit.start, edit.end) if self.old.texts[at]]
        if not removed and not squeezed(edit.lines):
            # Blank lines mean nothing to Python, except within a string.
            file = self.old.outline
            return Placed("neighbours") if file and edit.start not in file.verbatim else None
        if self._is_there(edit, removed):
            return Placed(ALREADY_THERE)
        return self._replace(edit, removed) if removed else self._insert(edit)

    def _is_there(self, edit: Edit, removed: list[int]) -> bool:
        """Whether what the edit removes is gone, and what it adds stands in that place."""
        if any(at not in self.image and self.alignment.has_moved(at) for at in removed):
            return False
        low, high = self.alignment.gap(edit.start, edit.end)
        found = [at for at in range(low, high) if self.new.texts[at]]
        added = [line for line in edit.lines if line.strip()]
        if not added:
            return not found and all(map(self._is_owner_kept, removed))
        kept = {self.image[at] for at in removed if at in self.image}
        texts = squeezed(added)
        shift = self.new.depth(low - 1) - self.old.depth(self.alignment.kept_above(edit.start))
        if not _distinctive(added):
            return False
        for first in range(len(found) - len(added) + 1):
            if self.new.texts[found[first]] == texts[0]:
                run = found[first : first + len(added)]
                shifts = {
                    self.new.depth(n) - len(indent(x)) for n, x in zip(run, added, strict=True)
                }
                if (
                    [self.new.texts[n] for n in run] == texts
                    and shifts == {shift}
                    and kept <= {*run}
                    and self._is_in_place(edit, found[:first], run, found[first + len(added) :])
                ):
                    return True
        return False

    def _is_in_place(self, edit: Edit, before: list[int], run: list[int], after: list[int]) -> bool:
        """Whether upstream's copy of new lines is in their block, and between their neighbours."""
        depth = _least_depth(edit.lines)
        shift = _least_depth([self.new.lines[at] for at in run]) - depth
        if not self._same_block(edit, Edit(run[0], run[0], []), depth, shift):
            return False
        neighbours = (
            (self.old.above(edit.start), before, after),
            (self.old.below(edit.end), after, before),
        )
        return not any(
            here not in self.image
            and any(self._resembles(here, there) for there in wrong)
            and not any(self._resembles(here, there) for there in right)
            for here, right, wrong in neighbours
        )

    def _resembles(self, here: int, there: int) -> bool:
        texts = self.old.texts[here], self.new.texts[there]
        return SequenceMatcher(None, texts[0][:200], texts[1][:200]).ratio() >= _SIMILAR

    def _is_owner_kept(self, at: int) -> bool:
        """A deletion from a function that is gone may still be wanted wherever its code went."""
        owner = self.old.owner(at)
        onto, fixed = self.new.outline, self.edited.outline
        return not (owner and onto and fixed) or owner in onto.named or owner not in fixed.named

    def _replace(self, edit: Edit, removed: list[int]) -> Placed | None:
        kept = [at for at in removed if at in self.image]
        lost = [at for at in removed if at not in self.image]
        if not kept or not any(map(self.alignment.is_sure, kept)):
            return None
        start, end = self.image[kept[0]], self.image[kept[-1]] + 1
        if lost:
            # A deletion may find part of its work done, if nothing took that part's place.
            low, high = self.alignment.gap(edit.start, edit.end)
            around = squeezed(self.new.lines[low:high])
            if edit.lines or len(around) > len(kept) or any(map(self.alignment.has_moved, lost)):
                return None
        shifts = {self._shift(at) for at in kept}
        if len(squeezed(self.new.lines[start:end])) > len(kept) or len(shifts) > 1:
            return None
        start = max(start - (removed[0] - edit.start), self.new.above(start) + 1)
        end = min(end + (edit.end - removed[-1] - 1), self.new.below(end))
        return self._checked(edit, start, end, kept[0], "neighbours")

    def _insert(self, edit: Edit) -> Placed | None:
        above, below = self.old.above(edit.start), self.old.below(edit.end)
        low, high = self.alignment.gap(edit.start, edit.end)
        by_upstream = self.new.lines[low:high]
        anchors = [at for at in (above, below) if at in self.image]
        rule = "neighbours"
        if len(anchors) == 2 and squeezed(by_upstream):
            if not are_independent(self.new, low, high, edit.lines):
                return None
            rule, anchors = "both-added", [below]
        elif not {*squeezed(by_upstream)}.isdisjoint(_distinctive(edit.lines)) or any(
            self.alignment.has_moved_nearby(at) for at in (above, below) if at not in anchors
        ):
            return None
        if not anchors:
            at = self._between_similar_lines(above, below, low, high)
            return None if at is None else self._checked(edit, at, at, -1, rule)
        if not any(map(self.alignment.is_sure, anchors)):
            return None
        if anchors[0] == above:
            at = min(low + edit.start - above - 1, self.new.below(low))
        else:
            at = max(high - (below - edit.end), self.new.above(high) + 1)
            at = self._above_new_comment(at, low) if any(map(is_code, edit.lines)) else at
        # The edge of a block that was re-indented gives two answers.
        depth = _least_depth(edit.lines)
        level = [n for n in anchors if self.old.depth(n) == depth] or anchors
        if len({self._shift(n) for n in level}) > 1:
            return None
        return self._checked(edit, at, at, level[0], rule)

    def _above_new_comment(self, at: int, low: int) -> int:
        """The gap above a comment that upstream added there, which is about the line below it."""
        while at > low and self.new.texts[at - 1].startswith(b"#"):
            at -= 1
        return at

    def _between_similar_lines(self, above: int, below: int, low: int, high: int) -> int | None:
        """The one gap between two lines that resemble the lines around an insertion."""
        if high - low > _WIDEST_GAP:
            return None
        gaps = [
            at + 1
            for at in range(low, high)
            if (after := self.new.below(at + 1)) < high
            and self._resembles(above, at)
            and self._resembles(below, after)
        ]
        return gaps[0] if len(gaps) == 1 else None

    def _shift(self, at: int) -> int:
        return self.new.depth(self.image[at]) - self.old.depth(at)

    def _checked(self, edit: Edit, start: int, end: int, anchor: int, rule: str) -> Placed | None:
        """The edit at its new place, if the blocks around it agree.

        Where upstream indented the code differently, only a person can tell which block is meant.
        """
        if self._shift(anchor):
            return None
        lines = edit.lines
        depth = _least_depth(self.old.lines[edit.start : edit.end] + lines)
        edges = ((edit.start, start), (edit.end, end))
        if any(self.old.splits_statement(a) != self.new.splits_statement(b) for a, b in edges):
            return None
        moved = Edit(start, end, lines)
        if is_hazardous(self.alignment, edit, moved):
            return None
        if any(map(is_code, self.old.lines[edit.start : edit.end] + lines)) and not (
            self._same_block(edit, moved, depth, 0) and self._same_tail(edit, moved, depth)
        ):
            return None
        return Placed(rule, moved)

    def _same_block(self, edit: Edit, moved: Edit, depth: int, shift: int) -> bool:
        """Whether the edit is still under the same header, or under one that was only reworded."""
        was, now = self.old.parent(edit.start, depth), self.new.parent(moved.start, depth + shift)
        if shift:
            return not self._is_forked(now)
        if self.image.get(was) == now:
            return True
        if was in self.image or now in self.alignment.images:
            return False
        headers = self.old.texts[was], self.new.texts[now]
        return is_reworded(*headers) or self.old.splits_statement(edit.start)

    def _is_forked(self, at: int) -> bool:
        """Whether a new header is one arm of an `if`, whose other arm may need the fix too."""
        heads = self.new.outline.heads if self.new.outline else {}
        while at not in self.alignment.images:
            if at in heads and isinstance(node := heads[at].node, ast.If) and node.orelse:
                return True
            if self.new.texts[at].startswith((b"else:", b"elif ")):
                return True
            at = self.new.parent(at, self.new.depth(at))
        return False

    def _same_tail(self, edit: Edit, moved: Edit, depth: int) -> bool:
        """Whether the code that follows is neither drawn into another block nor cut off."""
        was, now = self.old.below(edit.end, is_code), self.new.below(moved.end, is_code)
        if self.image.get(was) == now or self.old.splits_statement(edit.end):
            return True
        last = next(filter(is_code, reversed(moved.lines)), b"")
        if last and last.split()[0] in _JUMPS and len(indent(last)) == self.new.depth(now):
            return False
        return self.new.depth(now) <= max(depth, self.old.depth(was))


def _least_depth(lines: Lines) -> int:
    code = list(filter(is_code, lines)) or filter(bytes.strip, lines)
    return min(len(indent(line)) for line in code)


def _distinctive(lines: Lines) -> Lines:
    return [text for text in squeezed(lines) if not is_trivial(text)]


def are_independent(onto: FileVersion, start: int, end: int, by_fix: Lines) -> bool:
    """Whether `by_fix` may follow upstream's new lines, which are `onto.lines[start:end]`."""
    if not onto.outline:
        return False
    by_upstream = onto.lines[start:end]
    if not onto.splits_statement(end):
        only_comments = not any(map(is_code, by_upstream)) or not any(map(is_code, by_fix))
        return only_comments or _are_separate(by_upstream, by_fix)
    statement = header(onto.outline.heads[end].node)
    first, second = (_entries(statement, start, end, lines) for lines in (by_upstream, by_fix))
    return bool(first and second and first.isdisjoint(second))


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


def _are_separate(by_upstream: Lines, by_fix: Lines) -> bool:
    """Whether both only bind names, and neither mentions what the other binds."""
    parsed = outline(b"".join([b"if 1:\n", *(b" " + line for line in by_upstream + by_fix)]))
    if not parsed or not isinstance(block := parsed.tree.body[0], ast.If):
        return False
    if not all(map(_only_binds, block.body)):
        return False
    first = [node for node in block.body if node.lineno <= len(by_upstream) + 1]
    second = block.body[len(first) :]
    return _ignores(first, second) and _ignores(second, first)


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
