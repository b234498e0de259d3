"""Bring along the import of a name that a merge left undefined."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable

from gpatch.engine.diff.lines import patched
from gpatch.rebase.merge.draft import in_order
from gpatch.rebase.merge.import_text import Binding
from gpatch.rebase.merge.imports import counterpart, edit_run, runs
from gpatch.rebase.merge.outline import outline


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
        for donor in runs(source):
            wanted = [
                each
                for each in donor.bindings
                if each.variable in names and (parent is onto or _is_sure(each, running, works))
            ]
            if wanted and donor.is_top_level and (run := counterpart(donor, runs(file))):
                edits += edit_run(run, donor, wanted, set())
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
