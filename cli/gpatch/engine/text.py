"""A file's bytes, with the positions of its lines and of its Python definitions.

Definitions are found by indentation and not by `ast`, so that the answer is the same on every
version of Python, and on a file that does not parse.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from functools import cached_property
from itertools import accumulate

from gpatch.engine.diff.blob import split_lines

_TOKEN = re.compile(
    rb"""
      \n(?:\xef\xbb\xbf)?(?P<indent>[ \t]*)(?=[^\s\#)\]}])
        (?:(?P<decorator>@)|(?:async[ \t]+)?(?:def|class)[ \t]+(?P<name>[\w\x80-\xff]+))?
    | \#[^\n]*
    | \"\"\"[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*(?:\"\"\")?
    | '''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*(?:''')?
    | "[^"\\\n]*(?:\\.[^"\\\n]*)*"?
    | '[^'\\\n]*(?:\\.[^'\\\n]*)*'?
    | \\\r?\n
    """,
    re.VERBOSE | re.DOTALL,
)

Spans = dict[str, list[tuple[int, int]]]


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

    def is_inside(self, scope: str, start: int, end: int) -> bool:
        spans = self.definitions.get(scope, ())
        return any(opened <= start and end <= closed for opened, closed in spans)


def is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi"))


def find_definitions(data: bytes) -> Spans:
    """Byte spans by qualified name, each from its first decorator up to the code after it."""
    spans: Spans = {}
    enclosing: list[tuple[int, str, int]] = []  # indent, qualified name, start
    decorated: tuple[int, int] | None = None  # indent and start of a run of decorators
    for token in _TOKEN.finditer(b"\n" + data):
        if token["indent"] is None:
            continue
        indent, start = len(token["indent"]), token.start()
        while enclosing and enclosing[-1][0] >= indent:
            _, name, opened = enclosing.pop()
            spans.setdefault(name, []).append((opened, start))
        if token["decorator"]:
            decorated = decorated or (indent, start)
        elif token["name"]:
            name = token["name"].decode(errors="replace")
            qualified = f"{enclosing[-1][1]}.{name}" if enclosing else name
            enclosing.append((indent, qualified, decorated[1] if decorated else start))
            decorated = None
        elif decorated and indent <= decorated[0]:
            decorated = None
    for _, name, opened in enclosing:
        spans.setdefault(name, []).append((opened, len(data)))
    return spans


def enclosing_names(spans: Spans, start: int, end: int) -> set[str]:
    """The definitions that contain these offsets."""
    return {
        name
        for name, extents in spans.items()
        if any(opened <= start and end <= closed for opened, closed in extents)
    }
