"""Tell, by indentation and so in any language, that an edit landed in a copy of its block."""

from __future__ import annotations

from collections.abc import Iterator

from gpatch.engine.diff.lines import Edit, diff, indent
from gpatch.rebase.merge.alignment import Version
from gpatch.rebase.merge.text import is_code, is_trivial, squeezed

_Text = tuple[tuple[bytes, ...], tuple[bytes, ...]]


def wanderers(
    base: Version, fixed: Version, onto: Version, result: Version
) -> Iterator[tuple[str, int]]:
    """Edits that are no longer under their header, although the new release still has it."""
    meant = _edits(base, fixed)
    for text, landed in _edits(onto, result).items():
        if len(landed) > 1 or len(meant.get(text, ())) != 1:
            continue
        (edit, _), (found, line) = meant[text][0], landed[0]
        now = [onto.texts[at] for at in _headers(onto, found)]
        for at in _headers(base, edit):
            key = _, header = base.owner(at), base.texts[at]
            is_unique = base.census[key] == onto.census[key] == 1 and not is_trivial(header)
            if is_unique and header not in now and not _defines(base, at):
                yield f"a change under '{header.decode(errors='replace')}' landed elsewhere", line
                break


def _edits(old: Version, new: Version) -> dict[_Text, list[tuple[Edit, int]]]:
    """By the code that they remove and add: the edits, each with its line in `new`."""
    edits: dict[_Text, list[tuple[Edit, int]]] = {}
    shift = 0
    for edit in diff(old.lines, new.lines):
        removed = old.lines[edit.start : edit.end]
        if any(map(is_code, removed + edit.lines)):
            text = tuple(squeezed(removed)), tuple(squeezed(edit.lines))
            edits.setdefault(text, []).append((edit, edit.start + shift + 1))
        shift += len(edit.lines) - len(removed)
    return edits


def _headers(file: Version, edit: Edit) -> Iterator[int]:
    first = next(filter(is_code, file.lines[edit.start : edit.end] + edit.lines))
    at = file.parent(edit.start, len(indent(first)))
    while at >= 0:
        # A brace on a line of its own stands for the line above it.
        yield max(file.above(at), 0) if file.texts[at] == b"{" else at
        at = file.parent(at, file.depth(at))


def _defines(file: Version, at: int) -> bool:
    """Python's definitions may move, and have a guard of their own."""
    return file.python and file.texts[at].startswith((b"def ", b"async def ", b"class "))
