"""Find the definitions that upstream moved to other files."""

from __future__ import annotations

import ast
import re

from gpatch.rebase.ladder.diff import patched
from gpatch.rebase.ladder.import_text import Import
from gpatch.rebase.ladder.moves import Changed, changed_definitions, home_in
from gpatch.rebase.ladder.outline import Outline, is_python, outline
from gpatch.rebase.ladder.result import Tree
from gpatch.rebase.ladder.text import (
    lacks_newline,
)
from gpatch.weave.blob import Blob


def emigrants(
    path: str, there: str | None, fixed: Blob, base: Tree, onto: Tree
) -> tuple[Blob, list[tuple[Changed, str]]]:
    """The changed definitions that are now in other files, and the fixed file without them.

    `there` is the file's path in the new release, if it has one.
    """
    stayed = onto[there].data if there else b""
    if not is_python(path, fixed.data) or stayed == base[path].data:
        return fixed, []
    before, after, file = outline(base[path].data), outline(fixed.data), outline(stayed)
    if not (before and after and file):
        return fixed, []
    moves: list[tuple[Changed, str]] = []
    for changed in changed_definitions(before, after):
        name = changed.before.name
        if name in file.named or before.in_function(name.rpartition(".")[0]):
            continue
        if home_in(changed, file, before) or any(outer.holds(changed) for outer, _ in moves):
            continue
        if home := _find_elsewhere(changed, there, base, onto):
            moves.append((changed, home))
    if not moves:
        return fixed, []
    rest = b"".join(patched(after.lines, sorted(changed.undo for changed, _ in moves)))
    return Blob(rest.rstrip(b"\r\n") if lacks_newline(fixed.data) else rest, fixed.mode), moves


def same_but_for_imports(one: bytes, other: bytes) -> bool:
    def code(data: bytes) -> list[str]:
        file = outline(data)
        body = file.tree.body if file else []
        return [ast.dump(node) for node in body if not isinstance(node, Import)]

    return code(one) == code(other)


def _find_elsewhere(changed: Changed, path: str | None, base: Tree, onto: Tree) -> str | None:
    """The one other file that gained this definition. This reads every Python file."""
    name = changed.before.node.name.encode()
    opening = re.compile(rb"(?:def|class)\s+" + re.escape(name) + rb"\b")
    found = []
    for other in onto:
        if other != path and other.endswith(".py") and name in (data := onto[other].data):
            file = outline(data) if opening.search(data) else None
            if file and home_in(changed, file, earlier_outline(base, other)):
                found.append(other)
    return found[0] if len(found) == 1 else None


def earlier_outline(base: Tree, path: str) -> Outline | None:
    return outline(base[path].data) if path in base else None
