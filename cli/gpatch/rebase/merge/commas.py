"""Merge one statement whose sides differ only by whole entries between its commas."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from gpatch.engine.diff.lines import diff, patched

_TOKEN = re.compile(
    rb"""\#[^\n]*|"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}"""
    rb"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""",
    re.DOTALL,
)
_NAMED = re.compile(rb"""(\w+|"[^"]*"|'[^']*')\s*(?:=(?!=)|:)""")


class Brackets(NamedTuple):
    """A statement cut at a pair of brackets. `keys` are the entries' tokens, without layout."""

    before: bytes
    entries: list[bytes]
    after: bytes
    lead: bytes
    separator: bytes
    tail: bytes

    @property
    def keys(self) -> list[bytes]:
        return list(map(_tokens, self.entries))

    @property
    def frame(self) -> tuple[bytes, bytes]:
        return _tokens(self.before), re.sub(rb" , ([)\]}])", rb" \1", _tokens(self.after))


def merge_entries(onto: bytes, base: bytes, fixed: bytes) -> bytes | None:
    """Upstream's statement with the entries that the fix adds, drops or rewrites.

    An entry that both touch is a conflict. So are new ones from both sides, where position gives
    an entry its meaning.
    """
    old, ours, theirs = _brackets(base), _brackets(fixed), _brackets(onto)
    for was in old:
        mine, now = (
            next((x for x in side if x.frame == was.frame), None) for side in (ours, theirs)
        )
        if mine and now and (entries := _merged(now, was, mine)):
            layout = max(now, mine, key=lambda side: len(side.entries))
            inside = layout.lead + layout.separator.join(entries) + layout.tail
            return now.before + inside + now.after
    return None


def _merged(now: Brackets, was: Brackets, mine: Brackets) -> list[bytes] | None:
    theirs = diff(was.keys, now.keys)
    ours = [edit for edit in diff(was.keys, mine.keys) if edit not in theirs]
    new_there, new_here = ([key for x in edits for key in x.lines] for edits in (theirs, ours))
    if not {*map(_name, new_there)}.isdisjoint(map(_name, new_here)):
        return None
    both_grew = min(len(now.entries), len(mine.entries)) > len(was.entries)
    if both_grew and not all(_is_free(key, was) for key in new_there + new_here):
        return None
    shifts_arguments = len(now.entries) < len(was.entries) < len(mine.entries)
    if shifts_arguments and not _is_signature(was) and not all(_is_free(x, was) for x in new_here):
        return None
    edits = sorted(theirs + ours, key=lambda edit: edit[:2])
    if any(first.end > second.start for first, second in pairwise(edits)):
        return None
    keys = patched(was.keys, edits)
    if len(keys) < 2 and not re.search(rb"\w\($|[\[{]$", now.before):
        # One thing in round brackets is no longer a tuple.
        return None
    texts = dict(zip(mine.keys + now.keys, mine.entries + now.entries, strict=True))
    return [texts[key] for key in keys]


def _is_free(key: bytes, brackets: Brackets) -> bool:
    """Whether an entry means the same wherever it stands."""
    if _is_signature(brackets):
        return False
    if re.search(rb"[\w)\]][(\[]$", brackets.before):
        return bool(re.match(rb"\w+ = (?!=)", key))
    return not brackets.before.endswith(b"(") or key[:1] in b"\"'"


def _is_signature(brackets: Brackets) -> bool:
    return bool(re.search(rb"\b(?:def|class)\s", brackets.before))


def _name(key: bytes) -> bytes:
    named = _NAMED.match(key)
    return named[1] if named else key


def _brackets(text: bytes) -> list[Brackets]:
    """Each pair of brackets that holds only entries, the innermost first."""
    found = []
    stack: list[list[int]] = []
    for token in _TOKEN.finditer(text):
        if token[0] in b"([{":
            stack.append([token.end()])
        elif token[0] == b"," and stack:
            stack[-1].append(token.end())
        elif token[0] in b")]}" and stack:
            cuts = [*stack.pop(), token.end()]
            if len(stack) < 3 and (brackets := _cut(text, cuts)):
                found.append(brackets)
    return found


def _cut(text: bytes, cuts: list[int]) -> Brackets | None:
    inside = text[cuts[0] : cuts[-1] - 1]
    pieces = [text[start : end - 1] for start, end in pairwise(cuts)]
    entries = [piece for piece in pieces if piece.strip()]
    if re.search(rb"#|\b(?:lambda|for)\b", inside):
        return None
    lead = inside[: len(inside) - len(inside.lstrip())]
    last = entries[-1] if len(entries) > 1 else b" "
    separator = b"," + last[: len(last) - len(last.lstrip())]
    tail = inside[len(inside.rstrip().rstrip(b",")) :]
    return Brackets(
        text[: cuts[0]],
        list(map(bytes.strip, entries)),
        text[cuts[-1] - 1 :],
        lead,
        separator,
        tail,
    )


def _tokens(text: bytes) -> bytes:
    return b" ".join(_TOKEN.findall(text))
