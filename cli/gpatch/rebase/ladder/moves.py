"""Follow a function or class that upstream moved, within its file or to another."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpatch.rebase.ladder.diff import Edit, likeness, patched
from gpatch.rebase.ladder.draft import Remainder
from gpatch.rebase.ladder.import_text import Import
from gpatch.rebase.ladder.outline import Definition, Outline, is_python, outline
from gpatch.rebase.ladder.result import Tree
from gpatch.rebase.ladder.text import (
    Lines,
    indent,
    is_trivial,
    lacks_newline,
    newline_of,
    with_newline,
)
from gpatch.weave.blob import Blob

_ALIKE = 0.6


class Changed(NamedTuple):
    """A definition before and after the fix."""

    base: Outline
    before: Definition
    fixed: Outline
    after: Definition

    @property
    def lines(self) -> Lines:
        return self.base.lines[self.before.start : self.before.end]

    @property
    def undo(self) -> Edit:
        """The edit of the fixed file that takes the change out of it."""
        return Edit(self.after.start, self.after.end, self.lines)

    def holds(self, other: Changed) -> bool:
        return other.before.name.startswith(self.before.name + ".")

    def staged(self, file: Outline, home: Definition) -> tuple[Lines, Lines]:
        """`file` with this definition in place of `home`: as it was, and as the fix made it."""
        margin, newline = indent(file.lines[home.start]), newline_of(file.lines[home.start])
        before, after = (
            [with_newline(line, newline) for line in source.moved(part.start, part.end, margin)]
            for source, part in ((self.base, self.before), (self.fixed, self.after))
        )
        return (
            patched(file.lines, [Edit(home.start, home.end, before)]),
            patched(file.lines, [Edit(home.start, home.end, after)]),
        )


def changed_definitions(base: Outline, fixed: Outline) -> Iterator[Changed]:
    """Outer ones first. Those that share a name, such as overloads, pair up in order."""
    for name, befores in base.named.items():
        afters = fixed.named.get(name, [])
        for before, after in (
            zip(befores, afters, strict=True) if len(afters) == len(befores) else ()
        ):
            if base.lines[before.start : before.end] != fixed.lines[after.start : after.end]:
                yield Changed(base, before, fixed, after)


def moved_within(left: Remainder) -> list[tuple[Changed, Definition]]:
    """The troubled definitions that are no longer where the lines around them are."""
    if not left.outlines:
        return []
    onto, base, fixed = left.outlines
    moves: list[tuple[Changed, Definition]] = []
    for changed in changed_definitions(base, fixed):
        _, start, end, _ = changed.before
        if not left.troubles_base(start, end) or any(outer.holds(changed) for outer, _ in moves):
            continue
        home = home_in(changed, onto, base)
        if home and all(home is not taken for _, taken in moves):
            images = [
                left.alignment.image.get(at, -1)
                for at in range(start, end)
                if not is_trivial(base.lines[at])
            ]
            if not any(home.start <= image < home.end for image in images):
                moves.append((changed, home))
    return moves


def home_in(changed: Changed, file: Outline, earlier: Outline | None) -> Definition | None:
    """The definition in `file` that this one became. `earlier` is that file in the old release."""
    name = changed.before.name
    if earlier is changed.base and name in file.named:
        if len(file.named[name]) == len(earlier.named[name]) == 1:
            return file.named[name][0]
        return _most_alike(changed, file, file.named[name])
    arrivals = (
        definition
        for definition in file.definitions
        if definition.node.name == changed.before.node.name
        and not (earlier and definition.name in earlier.named)
    )
    return _most_alike(changed, file, arrivals)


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


def _most_alike(changed: Changed, file: Outline, among: Iterable[Definition]) -> Definition | None:
    alike = [
        definition
        for definition in among
        if likeness(changed.lines, file.lines[definition.start : definition.end]) >= _ALIKE
    ]
    return alike[0] if len(alike) == 1 else None
