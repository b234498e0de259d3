"""The guards that compare where the fix changes lines with where the merge changed them."""

from __future__ import annotations

from collections.abc import Iterator

from gpatch.engine.diff.lines import Edit, diff, indent
from gpatch.merge.alignment import FileVersion
from gpatch.merge.outline import Outline, span
from gpatch.merge.result import Found, Versions
from gpatch.merge.text import is_code, is_trivial, squeezed

# For a line's text, the definitions that gained or lost it.
Owners = dict[bytes, set[str]]
_IMPORTS = (b"import ", b"from ")
_Text = tuple[tuple[bytes, ...], tuple[bytes, ...]]


def wrong_definition(file: Versions[Outline]) -> Found:
    """Definitions that gained or lost a line that the fix meant for another, or not at all."""
    first: dict[str, tuple[str, int]] = {}
    for owner, text, what in _misplaced_lines(file):
        if owner not in first:
            first[owner] = f"{what} ended up in {_label(owner)}", _line_of(text, owner, file.result)
    return iter(first.values())


def _misplaced_lines(file: Versions[Outline]) -> Iterator[tuple[str, bytes, str]]:
    """The definition that each is in, its text, and what it is a part of."""
    meant_gains, meant_losses = _changes(file.base, file.fixed)
    gains, losses = _changes(file.onto, file.result)
    touched = set[str]().union(*meant_gains.values(), *meant_losses.values())
    for meant, actual in ((meant_gains, gains), (meant_losses, losses)):
        for text in (text for text in actual if text in meant):
            allowed = touched if is_trivial(text) else meant[text]
            for owner in sorted(actual[text]):
                if not any(_is_same_definition(name, owner, file) for name in allowed):
                    yield owner, text, f"a change to {_label(min(meant[text]))}"
    for text in (text for text in gains if text not in meant_gains):
        loser = _taken_from(text, losses, file.result)
        for owner in sorted(gains[text]):
            moved_by_fix = (meant_losses.get(line, ()) for line in _of(owner, meant_gains))
            if loser and not any(loser in losers for losers in moved_by_fix):
                yield owner, text, f"lines of {_label(loser)}"


def _is_same_definition(meant: str, found: str, file: Versions[Outline]) -> bool:
    """Whether the two names are one, or upstream may have renamed the first to the second."""
    is_gone = meant not in file.onto.named and meant not in file.result.named
    is_new = found not in file.base.named and found not in file.fixed.named
    return meant == found or bool(meant and found and is_gone and is_new)


def repeated(file: Versions[Outline]) -> Found:
    """Definitions that had all the fix's new lines from upstream, and got them again."""
    base, fixed, onto, result = file
    added = fixed.code - base.code
    again = (onto.code - base.code) & (result.code - onto.code)
    for name in sorted({name for name, _ in added if name in base.named}):
        texts = [text for owner, text in added if owner == name and not is_trivial(text)]
        if texts and all((name, text) in again for text in texts):
            yield f"upstream already added these lines to {name}", _line_of(texts[0], name, result)


def not_removed(file: Versions[Outline]) -> Found:
    """Definitions that still have a line which the fix removes, because upstream moved it."""
    base, fixed, onto, result = file
    added = {text: name for name, text in onto.code if name and name not in base.named}
    gone = {text for _, text in base.code} - {text for _, text in fixed.code}
    reported = set()
    for name, text in base.code:
        # An import stays for as long as upstream uses it.
        if (name, text) in fixed.code or is_trivial(text) or text.startswith(_IMPORTS):
            continue
        if (name, text) not in onto.code and name in onto.named and text in gone:
            name = added.get(text, name)
        key = name, text
        if result.code[key] >= onto.code[key] > 0 and name not in reported:
            line = _line_of(text, name, result)
            head = result.heads.get(line - 1)
            if head and head.start == line - 1:
                reported.add(name)
                yield f"a line that the fix removes is still in {_label(name)}", line


def reintroduced(file: Versions[Outline]) -> Found:
    """Statements that the fix only moves, and that upstream removed or moved elsewhere."""
    base, fixed, onto, result = file
    for name, text in result.code - onto.code:
        is_only_moved = 0 < fixed.code[name, text] <= base.code[name, text]
        if is_only_moved and name in onto.named and not is_trivial(text):
            line = _line_of(text, name, result)
            head = result.heads.get(line - 1)
            if head and span(head.node) == (line - 1, line) and not text.startswith(_IMPORTS):
                yield f"upstream moved or removed a line that the fix moves in {name}", line


def _changes(before: Outline, after: Outline) -> tuple[Owners, Owners]:
    old, new = before.code, after.code
    gains: Owners = {}
    losses: Owners = {}
    for owners, counts in ((gains, new - old), (losses, old - new)):
        for owner, text in counts:
            owners.setdefault(text, set()).add(owner)
    return gains, losses


def _taken_from(text: bytes, losses: Owners, result: Outline) -> str | None:
    """A definition that lost this line, and not by being renamed."""
    return min((name for name in losses.get(text, ()) if name in result.named), default=None)


def _of(name: str, changes: Owners) -> Iterator[bytes]:
    return (text for text, owners in changes.items() if name in owners and not is_trivial(text))


def _line_of(text: bytes, name: str, result: Outline) -> int:
    own = [number for number, owner in enumerate(result.owners) if owner == name]
    return 1 + next((n for n in own if result.lines[n].strip() == text), own[0] if own else 0)


def _label(name: str) -> str:
    return name or "the top level"


def wrong_block(file: Versions[FileVersion]) -> Found:
    """Edits that are no longer under their header, although the new release still has it."""
    base, fixed, onto, result = file
    meant = _edits(base, fixed)
    for text, actual in _edits(onto, result).items():
        if len(actual) > 1 or len(meant.get(text, ())) != 1:
            continue
        (edit, _), (found, line) = meant[text][0], actual[0]
        now = [onto.texts[at] for at in _headers(onto, found)]
        for at in _headers(base, edit):
            key = _, header = base.owner(at), base.texts[at]
            is_unique = base.line_counts[key] == onto.line_counts[key] == 1 and not is_trivial(
                header
            )
            if is_unique and header not in now and not _defines(base, at):
                yield f"a change under '{header.decode(errors='replace')}' ended up elsewhere", line
                break


def _edits(old: FileVersion, new: FileVersion) -> dict[_Text, list[tuple[Edit, int]]]:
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


def _headers(file: FileVersion, edit: Edit) -> Iterator[int]:
    first = next(filter(is_code, file.lines[edit.start : edit.end] + edit.lines))
    at = file.parent(edit.start, len(indent(first)))
    while at >= 0:
        # A brace on a line of its own stands for the line above it.
        yield max(file.above(at), 0) if file.texts[at] == b"{" else at
        at = file.parent(at, file.depth(at))


def _defines(file: FileVersion, at: int) -> bool:
    """Python's definitions may move, and have a guard of their own."""
    return file.python and file.texts[at].startswith((b"def ", b"async def ", b"class "))
