"""The rules that merge imports as sets of names, and add those that a merge needs."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

from gpatch.engine.diff.lines import Edit, Lines, indent, patched
from gpatch.merge.draft import Draft, in_order
from gpatch.merge.outline import Outline, outline, span
from gpatch.merge.rules.import_text import (
    Binding,
    Import,
    bindings,
    name_slot,
    rewritten,
    statement_slot,
)
from gpatch.merge.text import comments, reindented


class ImportRun(NamedTuple):
    """Import statements that follow one another."""

    file: Outline
    owner: str
    statements: list[Import]

    @property
    def bindings(self) -> list[Binding]:
        return [binding for node in self.statements for binding in bindings(node)]

    @property
    def extent(self) -> tuple[int, int]:
        return self.statements[0].lineno - 1, span(self.statements[-1])[1]

    @property
    def lines(self) -> Lines:
        return self.file.lines[slice(*self.extent)]

    @property
    def is_top_level(self) -> bool:
        return self.statements[0].col_offset == 0


def runs(file: Outline) -> list[ImportRun]:
    """Leaves out imports that share a line with another statement."""

    def stands_alone(node: ast.stmt) -> bool:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            return False
        before = file.lines[node.lineno - 1][: node.col_offset]
        after = file.lines[span(node)[1] - 1][node.end_col_offset :]
        return not before.strip() and not after.lstrip().startswith(b";")

    return [
        ImportRun(
            file, owner, [node for node in group if isinstance(node, ast.Import | ast.ImportFrom)]
        )
        for owner, block in file.blocks
        for imports, group in groupby(block, stands_alone)
        if imports
    ]


def counterpart(run: ImportRun, others: Iterable[ImportRun]) -> ImportRun | None:
    """The run that shares most with this one, in the same definition and at the same level."""
    names = set(run.bindings)
    modules = {binding.module for binding in names} - {""}
    peers = [x for x in others if (x.owner, x.is_top_level) == (run.owner, run.is_top_level)]

    def shared(other: ImportRun) -> int:
        return sum(2 * (each in names) + (each.module in modules) for each in other.bindings)

    best = max(peers, key=shared, default=None)
    return best if best and (shared(best) or (run.is_top_level and len(peers) == 1)) else None


def merge_imports(draft: Draft) -> None:
    inputs = draft.inputs
    if not inputs.outlines:
        return
    in_onto, in_base, in_fixed = map(runs, inputs.outlines)
    merged: list[Edit] = []
    undone: list[Edit] = []
    places: list[int] = []
    for fixed in in_fixed:
        base = counterpart(fixed, in_base)
        if not base or counterpart(base, in_fixed) is not fixed:
            continue
        onto = counterpart(base, in_onto)
        added = [each for each in fixed.bindings if each not in base.bindings]
        removed = {each for each in base.bindings if each not in fixed.bindings}
        if not (onto and (added or removed) and inputs.conflicts_in_fixed(*fixed.extent)):
            continue
        peers = [run for run in in_onto if run is onto or run.is_top_level & fixed.is_top_level]
        present = {each for run in peers for each in run.bindings}
        # The fix takes a name from elsewhere, or drops it, and upstream changed its source.
        if {each.local for each in removed - present} & {x.local for x in present - {*added}}:
            continue
        if _is_reordered(base, fixed):
            continue
        missing = [each for each in added if each not in present]
        edits = [
            edit
            for run in peers
            for edit in edit_run(run, fixed, missing if run is onto else [], removed)
        ]
        written = onto.lines + [line for edit in edits for line in edit.lines]
        if comments(fixed.lines) <= comments(base.lines + written):
            draft.partly_upstream |= missing != added
            merged += edits
            places += [edit.start for edit in edits] or [onto.extent[0]]
            undone.append(Edit(*fixed.extent, base.lines))
    if undone:
        draft.resolve("imports", places, onto=merged, fixed=undone)


def _is_reordered(base: ImportRun, fixed: ImportRun) -> bool:
    """Whether the fix changes the order in which modules load, which a set cannot tell."""
    kept = set(base.bindings) & set(fixed.bindings)
    before, after = (
        list(dict.fromkeys(each.module or each.name for each in run.bindings if each in kept))
        for run in (base, fixed)
    )
    return before != after


def edit_run(
    run: ImportRun, model: ImportRun, added: list[Binding], removed: set[Binding]
) -> list[Edit]:
    """Edits that give `run` the names `added`, written and ordered as `model` has them."""
    names = {node: [x for x in bindings(node) if x not in removed] for node in run.statements}
    edits = []
    for source in model.statements:
        wanted = [each for each in bindings(source) if each in added]
        host = _host(run, model, source) if wanted else None
        if host:
            for each in wanted:
                names[host].insert(name_slot(each, names[host], bindings(source)), each)
        elif wanted:
            edits.append(_new_statement(run, model, source, wanted))
    for node, kept in names.items():
        if kept != bindings(node):
            same_names = next((x for x in model.statements if bindings(x) == kept), None)
            lines = rewritten(run.file, node, kept)
            if same_names and b"#" not in b"".join(lines):
                lines = _margined(rewritten(model.file, same_names, kept), run)
            edits.append(Edit(*span(node), lines))
    return edits


def _host(run: ImportRun, model: ImportRun, source: Import) -> Import | None:
    """The statement that takes more names from this module, unless each name has its own."""
    module = bindings(source)[0].module
    hosts = [node for node in run.statements if bindings(node)[0].module == module]
    hosts = [node for node in hosts if node.names[0].name != "*"]
    if not module or not hosts or source.names[0].name == "*":
        return None
    siblings = [node for node in model.statements if bindings(node)[0].module == module]
    if len(source.names) == 1:
        grouped = any(len(node.names) > 1 for node in run.statements)
        if len(siblings) > 1 or not grouped:
            return None
    return max(hosts, key=lambda node: len({*bindings(node)} & {*bindings(source)}))


def _new_statement(run: ImportRun, model: ImportRun, source: Import, wanted: list[Binding]) -> Edit:
    lines = rewritten(model.file, source, wanted)
    comment = model.file.lines[model.file.lead(source) : source.lineno - 1]
    if {line.strip() for line in run.file.lines}.isdisjoint(map(bytes.strip, comment)):
        lines = comment + lines
    at = statement_slot(source, model.file, model.statements, run.file, run.statements)
    return Edit(at, at, _margined(lines, run))


def _margined(lines: Lines, run: ImportRun) -> Lines:
    return [reindented(line, indent(lines[0]), indent(run.lines[0])) for line in lines]


def with_imports(
    result: bytes, names: set[str], *, onto: bytes, fixed: bytes, works: Callable[[Binding], bool]
) -> bytes:
    """`result` with each name imported as a parent does it, where that is sure to work.

    `works` tells that of an import of the fix's.
    """
    for parent in (onto, fixed):
        file, source = outline(result), outline(parent)
        if not (file and source):
            break
        running = _names_in_code(file.tree)
        edits = []
        for model in runs(source):
            wanted = [
                each
                for each in model.bindings
                if each.variable in names and (parent is onto or _is_sure(each, running, works))
            ]
            if wanted and model.is_top_level and (run := counterpart(model, runs(file))):
                edits += edit_run(run, model, wanted, set())
                names = names - {each.variable for each in wanted}
        result = b"".join(patched(file.lines, in_order(edits)))
    return result


def _is_sure(binding: Binding, running: set[str], works: Callable[[Binding], bool]) -> bool:
    """A project's own name that only annotations need is left to a person.

    Importing it at run time may close a cycle, and the new release may write its types otherwise.
    """
    if binding.package in sys.stdlib_module_names:
        return True
    return binding.variable in running and works(binding)


def _names_in_code(tree: ast.AST) -> set[str]:
    nodes = [tree]
    for node in nodes:
        types = (getattr(node, "annotation", None), getattr(node, "returns", None))
        nodes += [child for child in ast.iter_child_nodes(node) if child not in types]
    return {node.id for node in nodes if isinstance(node, ast.Name)}
