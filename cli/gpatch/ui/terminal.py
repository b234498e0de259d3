"""Printing to standard output and standard error. Bundles use it, so it cannot use rich."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from gpatch.ui.hints import runnable

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
# Text from patches and upstreams must not be able to control the terminal or reorder text.
_UNSAFE = (
    *range(9),
    *range(11, 32),
    *range(127, 160),
    *range(0x202A, 0x202F),
    *range(0x2066, 0x206A),
)
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}
_ESCAPES |= {0xDC00 + byte: f"\\x{byte:02x}" for byte in range(128, 256)}
_collecting: list[dict[str, object]] = []


class Styled(str):
    """Text with a colour, which shows only on a terminal."""

    style = ""


def styled(text: str, style: str) -> Styled:
    result = Styled(text)
    result.style = style
    return result


def diff_line(line: str) -> Styled:
    return styled(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], ""))


def out(*parts: str) -> None:
    """Print a line of the result, on standard output."""
    _print(parts, to_stderr=False)


def err(*parts: str) -> None:
    """Print a line of anything else, on standard error."""
    _print(parts, to_stderr=True)


def note(text: str) -> None:
    err(styled("note: ", "cyan"), runnable(text))


def warn(text: str) -> None:
    err(styled("warning: ", "yellow"), runnable(text))


def hint(text: str) -> None:
    err(styled("hint: ", "cyan"), runnable(text))


def table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Print rows in columns, on standard output. A row's last cell may be of any length."""
    rows = list(rows)
    widths: dict[int, int] = {}
    for row in rows:
        for column, cell in enumerate(row[:-1]):
            widths[column] = max(widths.get(column, 0), len(cell))
    for row in rows:
        parts = [indent]
        for column, cell in enumerate(row):
            is_last = not any(row[column + 1 :])
            parts += [cell, "" if is_last else " " * (widths[column] - len(cell) + 2)]
        out(*parts)


def out_json(fixes: Iterable[object], **more: object) -> None:
    fields = {"fixes": list(fixes), **more}
    if _collecting:
        _collecting[-1].update(fields)
    else:
        print(json.dumps({"format": 1, **fields}, indent=2))


@contextmanager
def collected_json() -> Iterator[dict[str, object]]:
    """In the block, `out_json` fills this object and prints nothing: one report joins several."""
    _collecting.append({})
    try:
        yield _collecting[-1]
    finally:
        _collecting.pop()


def out_diff(diff: bytes) -> None:
    """Print a diff with its exact bytes, unless they could control a terminal."""
    text = diff.decode(errors="surrogateescape")
    if not sys.stdout.isatty():
        # A pipe may well end at a terminal, where CRLF and form feeds do no harm.
        if set(map(chr, _UNSAFE)).isdisjoint(text.replace("\r\n", "").replace("\f", "")):
            sys.stdout.flush()
            sys.stdout.buffer.write(diff)
            return
        warn("the diff has control characters, shown escaped, so it cannot be applied as it is")
    for line in text.split("\n")[:-1]:
        is_header = line.startswith(("diff --git ", "--- ", "+++ "))
        out(styled(line, "bold") if is_header else diff_line(line))


def discard(descriptor: int) -> None:
    """Throw away all that is written to it from now on."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def short_path(path: object) -> str:
    """A path relative to the current directory, if it is inside it."""
    return str(path).removeprefix(_here())


def _here() -> str:
    try:
        return os.getcwd().rstrip("/") + "/"
    except FileNotFoundError:
        return "/"


def _print(parts: Sequence[str], *, to_stderr: bool) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    wants_colour = stream.isatty() and os.environ.get("TERM") != "dumb"
    has_colour = (wants_colour or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
    line = ""
    for part in parts:
        code = _CODES.get(part.style) if has_colour and isinstance(part, Styled) else None
        text = part.translate(_ESCAPES)
        line += f"\x1b[{code}m{text}\x1b[0m" if code else text
    if to_stderr:
        sys.stdout.flush()
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(line.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    except OSError:
        if not to_stderr:
            raise
        discard(stream.fileno())  # a log that is full or gone must not change the answer


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, 40)


def wrapped(text: str, first: str, further: str) -> list[str]:
    """Lines that fit the terminal, with these indents. Words stay whole, so they can be copied."""
    import textwrap  # `check` and bundles wrap no text

    return textwrap.wrap(
        text,
        terminal_width(),
        initial_indent=first,
        subsequent_indent=further,
        break_long_words=False,
        break_on_hyphens=False,
    )
