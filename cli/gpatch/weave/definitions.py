"""Where the functions and classes of a Python file begin and end.

This goes by indentation and not by `ast`, so that it gives the same answer on every version of
Python, and on a file that does not parse.
"""

from __future__ import annotations

import re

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
    return {
        name
        for name, extents in spans.items()
        if any(opened <= start and end <= closed for opened, closed in extents)
    }
