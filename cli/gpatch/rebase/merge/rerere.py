"""Recording how a person resolved a conflict, to reuse it when the same one returns."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import sha256

from gpatch.engine.diff.lines import Lines, matches
from gpatch.rebase.merge.diff3 import MARKER, Sides, unmarked
from gpatch.rebase.merge.text import whole_lines


def resolutions(conflicted: bytes, resolved: bytes) -> dict[str, bytes]:
    """What took the place of each conflict, by the conflict's key.

    A conflict is left out if the lines beside it were edited too, since its own text then does
    not tell the whole resolution, or if an identical conflict was resolved another way.
    """
    pieces = unmarked(whole_lines(conflicted))
    after = whole_lines(resolved)
    # No line is empty, so a conflict matches nothing.
    before = [b"" if isinstance(piece, Sides) else piece for piece in pieces]
    place = {-1: -1, len(before): len(after), **dict(matches(before, after))}
    found: dict[str, set[bytes]] = {}
    for at, piece in enumerate(pieces):
        if isinstance(piece, Sides) and at - 1 in place and at + 1 in place:
            lines = after[place[at - 1] + 1 : place[at + 1]]
            if not any(map(MARKER.match, lines)):
                found.setdefault(_key(piece), set()).add(b"".join(lines))
    return {key: texts.pop() for key, texts in found.items() if len(texts) == 1}


def lookup(sides: Sides, remembered: Mapping[str, bytes]) -> Lines | None:
    text = remembered.get(_key(sides))
    return None if text is None else whole_lines(text)


def _key(sides: Sides) -> str:
    # The sides are hashed as one text because a heading's underline can pass for the divider.
    text = b"".join([*sides.onto, b"\0", *sides.base, b"=======\n", *sides.fixed])
    return sha256(text.replace(b"\r\n", b"\n")).hexdigest()
