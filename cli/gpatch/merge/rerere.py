"""Recording how a person resolved a conflict, to reuse it when the same one returns."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import sha256
from itertools import chain

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.lines import Lines, matches
from gpatch.engine.state import Edits
from gpatch.merge.diff3 import MARKER, Sides, unmarked
from gpatch.merge.text import newline_of, whole_lines, with_newline


def learn(conflicted: Edits, resolved: Edits) -> dict[str, bytes]:
    """The resolutions of a fix's conflicts, or none unless replaying them gives the whole result.

    Otherwise the edits that were made outside the markers would be lost the next time.
    """
    learnt: dict[str, bytes] = {}
    pairs = [(conflicted[path], resolved[path]) for path in conflicted]
    for before, after in pairs:
        if before and after and before != after:
            learnt |= resolutions(before.data, after.data)
    for before, after in pairs:
        if before != after and not (
            before and after and replayed(before.data, learnt) == whole_lines(after.data)
        ):
            return {}
    return learnt


def resolutions(conflicted: bytes, resolved: bytes) -> dict[str, bytes]:
    """What took the place of each conflict, by the conflict's key."""
    pieces = unmarked(whole_lines(conflicted))
    after = whole_lines(resolved)
    # No line is empty, so a conflict matches nothing.
    before = [b"" if isinstance(piece, Sides) else piece for piece in pieces]
    place = {-1: -1, len(before): len(after), **dict(matches(before, after))}
    found = {}
    for at, piece in enumerate(pieces):
        if isinstance(piece, Sides) and at - 1 in place and at + 1 in place:
            lines = after[place[at - 1] + 1 : place[at + 1]]
            if not any(map(MARKER.match, lines)):
                found[_key(piece)] = b"".join(lines)
    return found


def replayed(conflicted: bytes, remembered: Mapping[str, bytes]) -> Lines | None:
    """A file with these resolutions in place of its conflicts, if there is one for each."""
    result: Lines = []
    for piece in unmarked(whole_lines(conflicted)):
        lines = lookup(piece, remembered) if isinstance(piece, Sides) else [piece]
        if lines is None:
            return None
        result += lines
    return result


def lookup(sides: Sides, remembered: Mapping[str, bytes]) -> Lines | None:
    """The lines end as the conflict's do, since git or an editor may convert the stored file."""
    text = remembered.get(_key(sides))
    if text is None:
        return None
    return split_lines(
        with_newline(b"".join(whole_lines(text)), newline_of(b"".join(chain(*sides))))
    )


def _key(sides: Sides) -> str:
    # The sides are hashed as one text because a heading's underline can pass for the divider.
    text = b"".join([*sides.onto, b"\0", *sides.base, b"=======\n", *sides.fixed])
    return sha256(text.replace(b"\r\n", b"\n")).hexdigest()
