"""Cutting the versions of a Python file down to the parts in which they differ.

A guard objects only to a flaw that neither parent has, so code that is the same in every version
cannot be the cause. The cut is made by indentation, without parsing. If it goes wrong, an excerpt
does not parse, and the guards read the whole file instead.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

# A part of a file: the first line of the class that it is in or opens, if any, and its text.
Part = tuple[bytes, bytes]

_STATEMENT = rb"(?!(?:else|elif|except|finally)\b)[\w@]"
_METHOD = rb"    (?:@|def |async def )"
_START = re.compile(rb"(?<=\n)(?=%s|%s)" % (_STATEMENT, _METHOD))
_EDGE: Part = (b"", b"")


def excerpts(*versions: bytes) -> list[bytes]:
    """Each version with only the statements and methods that differ, and their neighbours."""
    cuts = list(map(_parts, versions))
    # Pairs of neighbours also show what has only moved.
    pairs = [set(pairwise([_EDGE, *parts, _EDGE])) for parts in cuts]
    kept = {part for pair in set.union(*pairs) - set.intersection(*pairs) for part in pair}
    return [b"".join(_with_classes(parts, kept)) for parts in cuts]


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
    parts: list[list[bytes]] = []
    owners: list[bytes] = []
    previous = b""
    doubles = singles = 0
    for piece in _START.split(data):
        is_indented, owner = piece.startswith(b" "), owners[-1] if owners else b""
        is_unfinished = previous.lstrip().startswith(b"@") or previous.rstrip().endswith(b":")
        is_in_string = doubles % 2 or singles % 2
        if parts and (is_in_string or is_unfinished or (is_indented and not owner)):
            parts[-1].append(piece)
        else:
            parts.append([piece])
            owners.append(owner if is_indented else b"")
        if piece.startswith(b"class ") and not is_in_string:
            owners[-1] = piece.partition(b"\n")[0]
        doubles += piece.count(b'"""')
        singles += piece.count(b"'''")
        previous = piece
    return list(zip(owners, map(b"".join, parts), strict=True))
