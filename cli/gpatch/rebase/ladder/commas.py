"""Merge one statement whose sides differ only by whole entries between its commas."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    rb"""\#[^\n]*|"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}"""
    rb"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""",
    re.DOTALL,
)
_NAMED = re.compile(rb"""(\w+|"[^"]*"|'[^']*')\s*(?:=(?!=)|:)""")


class Brackets(NamedTuple):
    """A statement cut at a pair of brackets. `entries` holds each one's text by its tokens."""

    before: bytes
    entries: dict[bytes, bytes]
    after: bytes
    lead: bytes
    separator: bytes
    tail: bytes

    @property
    def frame(self) -> tuple[bytes, bytes]:
        return _tokens(self.before), _tokens(self.after)


def merge_entries(onto: bytes, base: bytes, fixed: bytes) -> bytes | None:
    """Upstream's statement with the entries that the fix adds, and without those that it drops.

    Entries that one side rewrote are a conflict, and so are two new ones at one place whose
    position gives them their meaning.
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
    added = []
    for side in (now, mine):
        kept = [key for key in side.entries if key in was.entries]
        new = {key for key in side.entries if key not in was.entries}
        if kept != [key for key in was.entries if key in side.entries]:
            return None
        if new and len(kept) < len(was.entries):
            return None
        added.append(new)
    theirs, ours = added[0] - added[1], added[1] - added[0]
    if not {*map(_name, theirs)}.isdisjoint(map(_name, ours)):
        return None
    if theirs and ours and not all(_is_free(key, was) for key in theirs | ours):
        return None
    keys = [key for key in now.entries if key in mine.entries or key not in was.entries]
    at = len(keys)
    for key in reversed(mine.entries):
        if key in keys:
            at = keys.index(key)
        elif key in ours:
            keys.insert(at, key)
    if len(keys) < 2 and not re.search(rb"\w\s*\($|[\[{]$", now.before):
        # One thing in round brackets is no longer a tuple.
        return None
    return [now.entries.get(key) or mine.entries[key] for key in keys]


def _is_free(key: bytes, brackets: Brackets) -> bool:
    """Whether an entry means the same wherever it stands."""
    if re.search(rb"\bdef\s", brackets.before):
        return False
    if re.search(rb"[\w)\]][(\[]$", brackets.before):
        return bool(re.match(rb"\w+ = (?!=)", key))
    return not brackets.before.endswith(b"(") or key[:1] in b"\"'"


def _name(key: bytes) -> bytes:
    named = _NAMED.match(key)
    return named[1] if named else key


def _brackets(text: bytes) -> list[Brackets]:
    """Each pair of brackets without comments or repeated entries, the innermost first."""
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
    by_tokens = {_tokens(entry): entry.strip() for entry in entries}
    if len(by_tokens) < len(entries) or re.search(rb"#|\b(?:lambda|for)\b", inside):
        return None
    lead = inside[: len(inside) - len(inside.lstrip())]
    last = entries[-1] if len(entries) > 1 else b" "
    separator = b"," + last[: len(last) - len(last.lstrip())]
    tail = inside[len(inside.rstrip().rstrip(b",")) :]
    return Brackets(text[: cuts[0]], by_tokens, text[cuts[-1] - 1 :], lead, separator, tail)


def _tokens(text: bytes) -> bytes:
    return b" ".join(_TOKEN.findall(text))
