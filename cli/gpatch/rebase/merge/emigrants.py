"""Find the definitions that upstream moved to other files."""

from __future__ import annotations

import ast

from gpatch.engine.diff.blob import Blob
from gpatch.engine.diff.lines import patched
from gpatch.rebase.merge.import_text import Import
from gpatch.rebase.merge.moves import Changed, changed_definitions, home_in
from gpatch.rebase.merge.outline import Outline, is_python, outline
from gpatch.rebase.merge.result import Tree
from gpatch.rebase.merge.text import is_trivial, lacks_newline, squeezed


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
    gone: list[Changed] = []
    stayers: list[Changed] = []
    for changed in changed_definitions(before, after):
        name = changed.before.name
        if name in file.named or before.in_function(name.rpartition(".")[0]):
            continue
        if not any(outer.holds(changed) for outer in stayers):
            (stayers if home_in(changed, file, before) else gone).append(changed)
    moves: list[tuple[Changed, str]] = []
    for changed, homes in zip(gone, _homes(gone, there, base, onto), strict=True):
        if len(homes) == 1 and not any(outer.holds(changed) for outer, _ in moves):
            moves.append((changed, homes[0]))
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


def _homes(gone: list[Changed], path: str | None, base: Tree, onto: Tree) -> list[list[str]]:
    """For each definition, the other files that gained it. This reads every Python file, once."""
    homes: list[list[str]] = [[] for _ in gone]
    for other in onto if gone else ():
        if other == path or not other.endswith(".py"):
            continue
        data = onto[other].data
        for changed, found in zip(gone, homes, strict=True):
            name = changed.before.node.name.encode()
            if b"def " + name not in data and b"class " + name not in data:
                continue
            # Common names are in many files, so parse only those that share the body too.
            body = {text for text in squeezed(changed.lines) if not is_trivial(text)}
            if 3 * sum(text in data for text in body) < len(body):
                continue
            file = outline(data)
            if file and home_in(changed, file, earlier_outline(base, other)):
                found.append(other)
    return homes


def earlier_outline(base: Tree, path: str) -> Outline | None:
    return outline(base[path].data) if path in base else None
