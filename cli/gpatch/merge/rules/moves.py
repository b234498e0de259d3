"""The rule that follows a function or class that upstream moved, in its file or to another."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.engine.diff.lines import Edit, Lines, indent, likeness, patched
from gpatch.merge.draft import MergeInputs
from gpatch.merge.outline import Definition, Outline, holds_python, outline
from gpatch.merge.rules.import_text import Import
from gpatch.merge.text import is_trivial, lacks_newline, newline_of, squeezed, with_newline

_ALIKE = 0.6


class ChangedDefinition(NamedTuple):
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
        """The edit of the fixed file that reverts the change."""
        return Edit(self.after.start, self.after.end, self.lines)

    def holds(self, other: ChangedDefinition) -> bool:
        return other.before.name.startswith(self.before.name + ".")


def staged(
    file: Outline, moves: Iterable[tuple[ChangedDefinition, Definition]]
) -> tuple[Lines, Lines]:
    """`file` with each definition in its new place: as it was, and as the fix made it."""
    before: list[Edit] = []
    after: list[Edit] = []
    for (base, was, fixed, now), home in moves:
        margin, newline = indent(file.lines[home.start]), newline_of(file.lines[home.start])
        for edits, source, part in ((before, base, was), (after, fixed, now)):
            lines = source.moved(part.start, part.end, margin)
            edits.append(Edit(home.start, home.end, [with_newline(x, newline) for x in lines]))
    return patched(file.lines, sorted(before)), patched(file.lines, sorted(after))


def changed_definitions(base: Outline, fixed: Outline) -> Iterator[ChangedDefinition]:
    """Outer ones first. Those that share a name, such as overloads, pair up in order."""
    for name, befores in base.named.items():
        afters = fixed.named.get(name, [])
        if len(afters) != len(befores):
            continue
        for before, after in zip(befores, afters, strict=True):
            if base.lines[before.start : before.end] != fixed.lines[after.start : after.end]:
                yield ChangedDefinition(base, before, fixed, after)


def moved_within(
    inputs: MergeInputs, scopes: tuple[str, ...]
) -> list[tuple[ChangedDefinition, Definition]]:
    """The conflicting definitions that are no longer where the lines around them are.

    Only those count whose qualified name starts with one of `scopes`.
    """
    if not inputs.outlines:
        return []
    onto, base, fixed = inputs.outlines
    moves: list[tuple[ChangedDefinition, Definition]] = []
    for changed in changed_definitions(base, fixed):
        name, start, end, _ = changed.before
        if not name.startswith(scopes) or not inputs.conflicts_in_base(start, end):
            continue
        home = moved_to(changed, onto, base)
        if not home or any(outer.holds(changed) or _overlap(taken, home) for outer, taken in moves):
            continue
        low, high = inputs.alignment.gap(start, end)
        own = (at for at in range(start, end) if not is_trivial(base.lines[at]))
        images = [inputs.alignment.image[at] for at in own if at in inputs.alignment.image]
        inside = sum(home.start <= image < home.end for image in images)
        rewritten = not images and low <= home.start and home.end <= high
        if not rewritten and 2 * inside <= len(images):
            moves.append((changed, home))
    return moves


def moved_to(
    changed: ChangedDefinition, file: Outline, earlier: Outline | None
) -> Definition | None:
    """The definition in `file` that this one became. `earlier` is that file in the old release."""
    name = changed.before.name
    if earlier is changed.base and name in file.named:
        if len(file.named[name]) == len(earlier.named[name]) == 1:
            return file.named[name][0]
        return _most_alike(changed, file, file.named[name])
    added = (
        definition
        for definition in file.definitions
        if definition.node.name == changed.before.node.name
        and not (earlier and definition.name in earlier.named)
    )
    return _most_alike(changed, file, added)


def _overlap(one: Definition, other: Definition) -> bool:
    return one.start < other.end and other.start < one.end


def _most_alike(
    changed: ChangedDefinition, file: Outline, among: Iterable[Definition]
) -> Definition | None:
    alike = [
        definition
        for definition in among
        if likeness(changed.lines, file.lines[definition.start : definition.end]) >= _ALIKE
    ]
    return alike[0] if len(alike) == 1 else None


def moved_to_other_files(
    path: str, there: str | None, fixed: Blob, base: Tree, onto: Tree
) -> tuple[Blob, list[tuple[ChangedDefinition, str]]]:
    """The changed definitions that are now in other files, and the fixed file without them.

    `there` is the file's path in the new release, if it has one.
    """
    stayed = onto[there].data if there else b""
    if not holds_python(path, fixed.data) or stayed == base[path].data:
        return fixed, []
    before, after, file = outline(base[path].data), outline(fixed.data), outline(stayed)
    if not (before and after and file):
        return fixed, []
    gone: list[ChangedDefinition] = []
    staying: list[ChangedDefinition] = []
    for changed in changed_definitions(before, after):
        name = changed.before.name
        if name in file.named or before.in_function(name.rpartition(".")[0]):
            continue
        if not any(outer.holds(changed) for outer in staying):
            (staying if moved_to(changed, file, before) else gone).append(changed)
    moves: list[tuple[ChangedDefinition, str]] = []
    for changed, files in zip(gone, _new_files(gone, there, base, onto), strict=True):
        if len(files) == 1 and not any(outer.holds(changed) for outer, _ in moves):
            moves.append((changed, files[0]))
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


def _new_files(
    gone: list[ChangedDefinition], path: str | None, base: Tree, onto: Tree
) -> list[list[str]]:
    """For each definition, the other files that gained it. This reads every Python file, once."""
    files: list[list[str]] = [[] for _ in gone]
    if not gone:
        return files
    for other in onto:
        if other == path or not other.endswith(".py"):
            continue
        data = onto[other].data
        for changed, found in zip(gone, files, strict=True):
            name = changed.before.node.name.encode()
            if b"def " + name not in data and b"class " + name not in data:
                continue
            # Common names are in many files, so parse only those that share the body too.
            body = {text for text in squeezed(changed.lines) if not is_trivial(text)}
            if 3 * sum(text in data for text in body) < len(body):
                continue
            file = outline(data)
            if file and moved_to(changed, file, earlier_outline(base, other)):
                found.append(other)
    return files


def earlier_outline(base: Tree, path: str) -> Outline | None:
    return outline(base[path].data) if path in base else None
