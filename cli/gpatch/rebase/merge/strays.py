"""Compare, definition by definition, what the fix changes with what the merge changed."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile

from gpatch.rebase.merge.outline import Outline, header, span
from gpatch.rebase.merge.text import is_code, is_trivial

# For a line's text, the definitions that gained or lost it.
Homes = dict[bytes, set[str]]
_IMPORTS = (b"import ", b"from ")
_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)


def strays(
    base: Outline, fixed: Outline, onto: Outline, result: Outline
) -> Iterator[tuple[str, int]]:
    """A reason and a line of the result for each definition that was changed by mistake."""
    meant_gains, meant_losses = _changes(base, fixed)
    gains, losses = _changes(onto, result)
    touched = {name for homes in (*meant_gains.values(), *meant_losses.values()) for name in homes}
    reported: set[str] = set()

    def same(meant: str, found: str) -> bool:
        renamed = meant not in onto.named and meant not in result.named
        new = found not in base.named and found not in fixed.named
        return meant == found or bool(meant and found and renamed and new)

    for meant, landed in ((meant_gains, gains), (meant_losses, losses)):
        for text, homes in landed.items():
            for found in sorted(homes - reported):
                wanted = meant.get(text)
                if wanted and not any(same(name, found) for name in wanted):
                    if any(same(name, found) for name in touched) and is_trivial(text):
                        continue
                    reason = f"a change to {_say(min(wanted))} landed in {_say(found)}"
                elif not wanted and landed is gains and (robbed := _robbed(text, losses, result)):
                    if any(
                        robbed in meant_losses.get(line, ()) for line in _of(found, meant_gains)
                    ):
                        continue
                    reason = f"lines of {_say(robbed)} ended up in {_say(found)}"
                else:
                    continue
                reported.add(found)
                yield reason, _line_of(text, found, result)


def repeats(
    base: Outline, fixed: Outline, onto: Outline, result: Outline
) -> Iterator[tuple[str, int]]:
    """Definitions that had all the fix's new lines from upstream, and got them again."""
    old, theirs = _census(base), _census(onto)
    added = _census(fixed) - old
    again = (theirs - old) & (_census(result) - theirs)
    for name in sorted({name for name, _ in added if name in base.named}):
        texts = [text for owner, text in added if owner == name and not is_trivial(text)]
        if texts and all((name, text) in again for text in texts):
            yield f"upstream already added these lines to {name}", _line_of(texts[0], name, result)


def survivors(
    base: Outline, fixed: Outline, onto: Outline, result: Outline
) -> Iterator[tuple[str, int]]:
    """Definitions that still have a line which the fix takes out, because upstream moved it."""
    old, ours, theirs, merged = map(_census, (base, fixed, onto, result))
    arrivals = {text: name for name, text in theirs if name and name not in base.named}
    gone = {text for _, text in old} - {text for _, text in ours}
    reported = set()
    for name, text in old:
        # An import stays for as long as upstream uses it.
        if (name, text) in ours or is_trivial(text) or text.startswith(_IMPORTS):
            continue
        if (name, text) not in theirs and name in onto.named and text in gone:
            name = arrivals.get(text, name)
        key = name, text
        if merged[key] >= theirs[key] > 0 and name not in reported:
            line = _line_of(text, name, result)
            head = result.heads.get(line - 1)
            if head and head.start == line - 1:
                reported.add(name)
                yield f"a line that the fix removes is still in {_say(name)}", line


def revenants(
    base: Outline, fixed: Outline, onto: Outline, result: Outline
) -> Iterator[tuple[str, int]]:
    """Statements that the fix only moves, and that upstream removed or moved elsewhere."""
    old, ours = _census(base), _census(fixed)
    for name, text in _census(result) - _census(onto):
        if 0 < ours[name, text] <= old[name, text] and name in onto.named and not is_trivial(text):
            line = _line_of(text, name, result)
            head = result.heads.get(line - 1)
            if head and span(head.node) == (line - 1, line) and not text.startswith(_IMPORTS):
                yield f"upstream moved or removed a line that the fix moves in {name}", line


def unreachables(
    base: Outline, fixed: Outline, onto: Outline, result: Outline
) -> Iterator[tuple[str, int]]:
    """Statements that only the merge put after a `return`, `raise`, `break` or `continue`."""
    if dead := _dead(result):
        known = {*_dead(fixed), *_dead(onto)}
        for (name, _), line in [item for item in dead.items() if item[0] not in known][:1]:
            yield f"a line of {_say(name)} can no longer be reached", line


def _dead(file: Outline) -> dict[tuple[str, str], int]:
    return {
        (owner, ast.dump(header(node))): node.lineno
        for owner, block in file.blocks
        for node in list(dropwhile(lambda each: not isinstance(each, _JUMPS), block))[1:]
    }


def _changes(before: Outline, after: Outline) -> tuple[Homes, Homes]:
    old, new = _census(before), _census(after)
    gains: Homes = {}
    losses: Homes = {}
    for homes, counts in ((gains, new - old), (losses, old - new)):
        for owner, text in counts:
            homes.setdefault(text, set()).add(owner)
    return gains, losses


def _census(file: Outline) -> Counter[tuple[str, bytes]]:
    """Comments do not count: one at the end of a function belongs to nothing."""
    lines = zip(file.owners, map(bytes.strip, file.lines), strict=True)
    return Counter((owner, text) for owner, text in lines if is_code(text))


def _robbed(text: bytes, losses: Homes, result: Outline) -> str | None:
    """A definition that lost this line, and not by being renamed."""
    return min((name for name in losses.get(text, ()) if name in result.named), default=None)


def _of(name: str, changes: Homes) -> Iterator[bytes]:
    return (text for text, homes in changes.items() if name in homes and not is_trivial(text))


def _line_of(text: bytes, name: str, result: Outline) -> int:
    own = [number for number, owner in enumerate(result.owners) if owner == name]
    return 1 + next((n for n in own if result.lines[n].strip() == text), own[0] if own else 0)


def _say(name: str) -> str:
    return name or "the top level"
