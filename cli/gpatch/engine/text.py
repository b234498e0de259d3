"""A file's bytes, with the positions of its lines and of its Python definitions.

Definitions are found by indentation and not by `ast`, so that the answer is the same on every
version of Python, and on a file that does not parse.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from gpatch.engine.diff.blob import split_lines

DEFINITION = rb"(?:async[ \t]+)?(?:def|class)[ \t]+(?P<name>[\w\x80-\xff]+)"
_TOKEN = re.compile(
    rb"""
      \n(?:\xef\xbb\xbf)?(?P<indent>[ \t]*)(?=[^\s\#)\]}])
        (?:(?P<decorator>@)|%s)?
    | \#[^\n]*
    | \"\"\"[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*(?:\"\"\")?
    | '''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*(?:''')?
    | "[^"\\\n]*(?:\\.[^"\\\n]*)*"?
    | '[^'\\\n]*(?:\\.[^'\\\n]*)*'?
    | \\\r?\n
    """
    % DEFINITION,
    re.VERBOSE | re.DOTALL,
)

_DEFINITION_LINE = re.compile(rb"\n(?=[ \t]*(?:def|class)[ \t])")
_CACHED_PIECES = 1 << 16

Spans = dict[str, list[tuple[int, int]]]


class _Statement(NamedTuple):
    """A line that starts a statement. `name` is set if it starts a definition."""

    start: int
    indent: int
    is_decorator: bool
    name: str


class Text:
    """A file's bytes, with indexes that are built when they are first used."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def line_starts(self) -> list[int]:
        """The offset of each line, and then of the end."""
        return list(accumulate(map(len, split_lines(self.data)), initial=0))

    @cached_property
    def definitions(self) -> Spans:
        return find_definitions(self.data)

    @cached_property
    def _padded(self) -> bytes:
        return b"\n" + self.data

    def line_at(self, offset: int) -> int:
        return bisect_left(self.line_starts, offset)

    def skip_lines(self, offset: int, count: int) -> int | None:
        line = self.line_at(offset) + count
        return self.line_starts[line] if line < len(self.line_starts) else None

    def find_lines(self, lines: bytes, limit: int) -> list[int] | None:
        """Every offset at which these lines occur, or None if there are more than `limit`."""
        found: list[int] = []
        needle = b"\n" + lines
        offset = self._padded.find(needle)
        while offset >= 0:
            if len(found) == limit:
                return None
            found.append(offset)
            offset = self._padded.find(needle, offset + 1)
        return found

    def lines_of(self, name: str) -> list[tuple[int, int]]:
        """The first line and the end of each definition with this name, at any depth."""
        return [
            (self.line_at(opened), self.line_at(closed))
            for qualified, spans in self.definitions.items()
            if qualified.rpartition(".")[2] == name
            for opened, closed in spans
        ]

    def is_inside(self, scope: str, start: int, end: int) -> bool:
        spans = self.definitions.get(scope, ())
        return any(opened <= start and end <= closed for opened, closed in spans)


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


@lru_cache(maxsize=4)  # a file is searched before and after each patch
def find_definitions(data: bytes) -> Spans:
    """Byte spans by qualified name, each from its first decorator up to the code after it."""
    spans: Spans = {}
    enclosing: list[tuple[int, str, int]] = []  # indent, qualified name, start
    decorated: tuple[int, int] | None = None  # indent and start of a run of decorators
    for offset, (start, indent, is_decorator, own_name) in _statements(data):
        start += offset
        while enclosing and enclosing[-1][0] >= indent:
            _, name, opened = enclosing.pop()
            spans.setdefault(name, []).append((opened, start))
        if is_decorator:
            decorated = decorated or (indent, start)
        elif own_name:
            qualified = f"{enclosing[-1][1]}.{own_name}" if enclosing else own_name
            enclosing.append((indent, qualified, decorated[1] if decorated else start))
            decorated = None
        elif decorated and indent <= decorated[0]:
            decorated = None
    for _, name, opened in enclosing:
        spans.setdefault(name, []).append((opened, len(data)))
    return spans


def _statements(data: bytes) -> Iterator[tuple[int, _Statement]]:
    """The statements that can start or end a definition, each with the offset of its piece.

    A series has many versions of a file, which differ in few definitions. So the file is split
    before each definition, and each piece is scanned only once.
    """
    pieces = _DEFINITION_LINE.split(data)
    at = offset = 0
    while at < len(pieces):
        piece, count = pieces[at], 1
        statements, is_complete = _scan(piece)
        while not is_complete and at + count < len(pieces):
            count *= 2
            piece = b"\n".join(pieces[at : at + count])
            statements, is_complete = _scan(piece)
        for statement in statements:
            yield offset, statement
        at, offset = at + count, offset + len(piece) + 1


@lru_cache(maxsize=_CACHED_PIECES)
def _scan(piece: bytes) -> tuple[list[_Statement], bool]:
    """A piece's statements, but for those inside a body, and whether it ends outside a string."""
    statements: list[_Statement] = []
    body_indent = None  # statements indented further than this change nothing
    # The last line is a probe: it counts as a statement only if no string is still open.
    for token in _TOKEN.finditer(b"\n" + piece + b"\nend"):
        if token["indent"] is None:
            continue
        if token.start() > len(piece):
            return statements, True
        indent, name = len(token["indent"]), (token["name"] or b"").decode(errors="replace")
        if name or token["decorator"] or body_indent is None or indent <= body_indent:
            statements.append(_Statement(token.start(), indent, bool(token["decorator"]), name))
            body_indent = indent if name or token["decorator"] else indent - 1
    return statements, False


def enclosing_names(spans: Spans, start: int, end: int) -> set[str]:
    """The definitions that contain these offsets."""
    return {
        name
        for name, extents in spans.items()
        for opened, closed in extents
        if opened <= start and end <= closed
    }
