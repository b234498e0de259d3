"""Follow a function or class that upstream moved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpatch.engine.diff.lines import Edit, Lines, indent, likeness, patched
from gpatch.rebase.merge.draft import Remainder
from gpatch.rebase.merge.outline import Definition, Outline
from gpatch.rebase.merge.text import is_trivial, newline_of, with_newline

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


def staged(file: Outline, moves: Iterable[tuple[Changed, Definition]]) -> tuple[Lines, Lines]:
    """`file` with each definition in its new home: as it was, and as the fix made it."""
    before: list[Edit] = []
    after: list[Edit] = []
    for (base, was, fixed, now), home in moves:
        margin, newline = indent(file.lines[home.start]), newline_of(file.lines[home.start])
        for edits, source, part in ((before, base, was), (after, fixed, now)):
            lines = source.moved(part.start, part.end, margin)
            edits.append(Edit(home.start, home.end, [with_newline(x, newline) for x in lines]))
    return patched(file.lines, sorted(before)), patched(file.lines, sorted(after))


def changed_definitions(base: Outline, fixed: Outline) -> Iterator[Changed]:
    """Outer ones first. Those that share a name, such as overloads, pair up in order."""
    for name, befores in base.named.items():
        afters = fixed.named.get(name, [])
        for before, after in (
            zip(befores, afters, strict=True) if len(afters) == len(befores) else ()
        ):
            if base.lines[before.start : before.end] != fixed.lines[after.start : after.end]:
                yield Changed(base, before, fixed, after)


def moved_within(left: Remainder, scopes: tuple[str, ...]) -> list[tuple[Changed, Definition]]:
    """The troubled definitions that are no longer where the lines around them are.

    Only those count whose qualified name starts with one of `scopes`.
    """
    if not left.outlines:
        return []
    onto, base, fixed = left.outlines
    moves: list[tuple[Changed, Definition]] = []
    for changed in changed_definitions(base, fixed):
        name, start, end, _ = changed.before
        if not name.startswith(scopes) or not left.troubles_base(start, end):
            continue
        home = home_in(changed, onto, base)
        if not home or any(outer.holds(changed) or _overlap(taken, home) for outer, taken in moves):
            continue
        low, high = left.alignment.gap(start, end)
        own = (at for at in range(start, end) if not is_trivial(base.lines[at]))
        images = [left.alignment.image[at] for at in own if at in left.alignment.image]
        inside = sum(home.start <= image < home.end for image in images)
        rewritten = not images and low <= home.start and home.end <= high
        if not rewritten and 2 * inside <= len(images):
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


def _overlap(one: Definition, other: Definition) -> bool:
    return one.start < other.end and other.start < one.end


def _most_alike(changed: Changed, file: Outline, among: Iterable[Definition]) -> Definition | None:
    alike = [
        definition
        for definition in among
        if likeness(changed.lines, file.lines[definition.start : definition.end]) >= _ALIKE
    ]
    return alike[0] if len(alike) == 1 else None
