"""Cutting the versions of a Python file down to the parts in which they differ.

A guard objects only to a flaw that neither parent has, so code that is the same in every version
cannot be the cause. The cut is made by indentation, without parsing. If it goes wrong, an excerpt
does not parse, and the guards read the whole file instead.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

# A part of a file: the first line of the class that it is in or opens, if any, and its text.
Part = tuple[bytes, bytes]

_STATEMENT = rb"(?!(?:else|elif|except|finally)\b)[\w@]"
_METHOD = rb"    (?:@|def |async def )"
_START = re.compile(rb"\n(?=%s|%s)" % (_STATEMENT, _METHOD))
_EDGE: Part = (b"", b"")
_BLOCK = re.compile(rb".{3000}.*?(?:\n(?=%s)|\Z)" % _STATEMENT, re.DOTALL)  # whole statements
_QUOTES = (b'"""', b"'''")


def excerpts(*versions: bytes) -> list[bytes]:
    """Each version with only the statements and methods that differ, and their neighbours."""
    cuts = list(map(_parts, _shortened(versions)))
    # Pairs of neighbours also show what has only moved.
    pairs = [set(pairwise([_EDGE, *parts, _EDGE])) for parts in cuts]
    kept = {part for pair in set.union(*pairs) - set.intersection(*pairs) for part in pair}
    return [b"".join(_with_classes(parts, kept)) for parts in cuts]


def _shortened(versions: Sequence[bytes]) -> list[bytes]:
    """The versions without each block that all of them have, between the same two blocks.

    Searching for bytes is many times faster than cutting a long file into its parts.
    """
    blocks = _BLOCK.findall(versions[0])
    heads, starts = [bytearray() for _ in versions], [0] * len(versions)
    for above, block, below in zip(blocks, blocks[1:], blocks[2:], strict=False):
        places = [
            data.find(above + block + below, max(start - len(above), 0))
            for data, start in zip(versions, starts, strict=True)
        ]
        if -1 not in places and not any(block.count(quotes) % 2 for quotes in _QUOTES):
            for head, data, start, place in zip(heads, versions, starts, places, strict=True):
                head += data[start : place + len(above)]
            starts = [place + len(above) + len(block) for place in places]
    return [bytes(head) + data[at:] for head, data, at in zip(heads, versions, starts, strict=True)]


def _with_classes(parts: list[Part], kept: set[Part]) -> Iterator[bytes]:
    """The parts that are kept, and the opening of each class that keeps a method."""
    classes = {owner for owner, _ in kept if owner}
    for part in parts:
        owner, text = part
        if part in kept or (owner in classes and not text.startswith(b" ")):
            yield text


@lru_cache(maxsize=4)  # a fix's result is where the next fix to that file starts
def _parts(data: bytes) -> list[Part]:
    """Top-level statements, and the methods of top-level classes after their first."""
    parts: list[Part] = []
    pieces: list[bytes] = []
    owner = b""
    is_unfinished = is_in_doubles = is_in_singles = False
    for piece in _START.split(data):
        is_indented, is_in_string = piece.startswith(b" "), is_in_doubles or is_in_singles
        if pieces and not (is_in_string or is_unfinished or (is_indented and not owner)):
            parts.append((owner, b"\n".join(pieces) + b"\n"))
            pieces, owner = [], owner if is_indented else b""
        pieces.append(piece)
        if piece.startswith(b"class ") and not is_in_string:
            owner = piece.partition(b"\n")[0]
        is_in_doubles ^= piece.count(b'"""') % 2 == 1
        is_in_singles ^= piece.count(b"'''") % 2 == 1
        code = piece.strip()
        is_unfinished = code.startswith(b"@") or code.endswith(b":")
    return [*parts, (owner, b"\n".join(pieces))]
