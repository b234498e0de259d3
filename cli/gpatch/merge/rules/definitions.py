"""The rule that places a fix's new functions, classes and constants by their siblings."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import groupby

from gpatch.engine.diff.lines import Edit, indent, likeness
from gpatch.merge.draft import Draft, MergeInputs
from gpatch.merge.outline import DEFINITIONS, Outline, bound_names, header, span
from gpatch.merge.text import squeezed

_RENAMED = 0.5
Block = list[ast.stmt]


def place_additions(draft: Draft) -> None:
    inputs = draft.inputs
    if not inputs.outlines:
        return
    onto, base, fixed = inputs.outlines
    placed: list[Edit] = []
    taken: list[Edit] = []
    places: list[int] = []
    for owner, block in fixed.blocks:
        if fixed.in_function(owner) or not inputs.conflicts_in_fixed(*_extent(block)):
            continue
        before, there = (
            _same_block(owner, block, fixed, base),
            _same_block(owner, block, fixed, onto),
        )
        if not before or not there:
            continue
        for first, last in _new_runs(inputs, block, before, base, fixed):
            run = block[first:last]
            start, end = fixed.lead(run[0]), span(run[-1])[1]
            if not inputs.conflicts_in_fixed(start, end):
                continue
            # A name that upstream gave to something else stays in, for the guards to report.
            names = set(map(_identity, run))
            present = {ast.dump(node) for node in there if _identity(node) in names}
            missing = [node for node in run if ast.dump(node) not in present]
            edits = _insertions(missing, block, before, there, fixed, onto)
            if edits is not None:
                draft.partly_upstream |= len(missing) < len(run)
                placed += edits
                found = (span(node)[0] for node in there if _identity(node) in names)
                places.append(edits[0].start if edits else next(found))
                taken.append(_removal(inputs, start, end, is_first=not first))
    if taken:
        draft.resolve("definitions", places, onto=placed, fixed=taken)


def _extent(block: Block) -> tuple[int, int]:
    return span(block[0])[0], span(block[-1])[1]


def _identity(node: ast.stmt) -> str:
    return ",".join(bound_names(node)) or ast.dump(header(node))


def _same_block(owner: str, block: Block, file: Outline, other: Outline) -> Block | None:
    """The same run of statements in another version: a body, or an arm of the same `if`."""

    def opening(block: Block, file: Outline) -> tuple[bytes, bytes]:
        margin = indent(file.lines[block[0].lineno - 1])
        bodies = [definition.node.body for definition in file.named.get(owner, [])]
        if any(block is body for body in (file.tree.body, *bodies)):
            return margin, b""
        above = (file.lines[at] for at in range(span(block[0])[0] - 1, -1, -1))
        return margin, next((x for x in above if x.strip() and indent(x) < margin), b"?")

    wanted = opening(block, file)
    candidates = [
        run for name, run in other.blocks if name == owner and opening(run, other) == wanted
    ]
    if len(candidates) > 1 or wanted[1]:
        members = set(map(_identity, block))
        candidates = [run for run in candidates if not members.isdisjoint(map(_identity, run))]
    return candidates[0] if len(candidates) == 1 else None


def _new_runs(
    inputs: MergeInputs, block: Block, before: Block, base: Outline, fixed: Outline
) -> Iterator[tuple[int, int]]:
    """Runs of statements that the fix adds whole, each with some definition or constant."""
    old, new = set(map(_identity, before)), set(map(_identity, block))
    gone = [node for node in before if _identity(node) not in new]

    def is_new(node: ast.stmt) -> bool:
        if _identity(node) in old or isinstance(node, ast.Import | ast.ImportFrom):
            return False
        text = fixed.lines[slice(*span(node))]
        if isinstance(node, DEFINITIONS):
            return all(likeness(text, base.lines[slice(*span(x))]) < _RENAMED for x in gone)
        return not gone and not any(
            inputs.base.line_counts[fixed.owners[node.lineno - 1], line]
            for line in squeezed(text)[1:-1]
        )

    at = 0
    for added, group in groupby(block, is_new):
        run = list(group)
        if added and len(run) < len(block) and any(map(bound_names, run)):
            yield at, at + len(run)
        at += len(run)


def _insertions(
    added: Block, block: Block, before: Block, there: Block, fixed: Outline, onto: Outline
) -> list[Edit] | None:
    if not added:
        return []
    slot = _slot(block.index(added[0]), block.index(added[-1]) + 1, block, before, there)
    if slot is None:
        return None
    lines = []
    for node in added:
        number = block.index(node)
        start = span(block[number - 1])[1] if number else fixed.lead(node)
        start = start if node is not added[0] else _blanks_above(fixed, fixed.lead(node))
        lines += fixed.lines[start : span(node)[1]]
    if slot:
        at = _past_comments(onto, there[slot - 1])
        if block[0] is added[0]:
            lines = _blanks_below(fixed, added[-1]) + lines
    else:
        at = onto.lead(there[0])
        lines = lines[next(n for n, x in enumerate(lines) if x.strip()) :]
        lines += _blanks_below(fixed, added[-1])
    return [Edit(at, at, lines)]


def _slot(first: int, last: int, block: Block, before: Block, there: Block) -> int | None:
    """The index in `there` for the statements `block[first:last]`."""
    names = list(map(_identity, there))
    known = set(map(_identity, before))
    earliest = {name: number for number, name in reversed(list(enumerate(names)))}
    latest = {name: number + 1 for number, name in enumerate(names)}
    above = [latest.get(_identity(node)) for node in reversed(block[:first])]
    below = [earliest.get(_identity(node)) for node in block[last:]] or [len(there)]
    after = next((number for number in above if number is not None), None)
    until = next((number for number in below if number is not None), None)
    if after is None or (above[0] is None and below[0] is not None):
        return until
    if last == len(block) and not known.isdisjoint(names[after:]):
        # The sibling has moved up, and what the fix put last stays last.
        after = max(number + 1 for number, name in enumerate(names) if name in known)
    # What upstream added at the same place goes first, unless it runs code that may need ours.
    end = after
    while end < len(there) and names[end] not in known and bound_names(there[end]):
        end += 1
    if below[0] is not None:
        return end if below[0] >= end else after
    # The next sibling is gone, perhaps renamed.
    scores = [_likeness(block[last], node) for node in there[after:end]]
    return after + (scores.index(max(scores)) if max(scores, default=0) >= _RENAMED else 0)


def _likeness(old: ast.stmt, new: ast.stmt) -> float:
    return likeness(*(ast.unparse(node).encode().splitlines() for node in (old, new)))


def _removal(inputs: MergeInputs, start: int, end: int, is_first: bool) -> Edit:
    if is_first:
        return Edit(start, inputs.fixed.below(end), [])
    return Edit(inputs.fixed.above(start) + 1, end, [])


def _blanks_above(file: Outline, at: int) -> int:
    while at and not file.lines[at - 1].strip():
        at -= 1
    return at


def _blanks_below(file: Outline, node: ast.stmt) -> list[bytes]:
    start = end = span(node)[1]
    while end < len(file.lines) and not file.lines[end].strip():
        end += 1
    return file.lines[start:end]


def _past_comments(file: Outline, node: ast.stmt) -> int:
    """The end of a statement, with the comments that close its body."""
    margin = indent(file.lines[node.lineno - 1])
    end = span(node)[1]
    while end < len(file.lines) and file.lines[end].strip() and indent(file.lines[end]) > margin:
        end += 1
    return end
