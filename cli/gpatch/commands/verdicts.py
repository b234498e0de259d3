"""How verdicts and standings read, and what they mean for the exit code."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping

from gpatch.series.standing import NO_EFFECT, NOT_NEEDED, PASSING, PROVEN, STALE, UNPROVEN, UNTESTED

_GOOD = (PROVEN, PASSING, NOT_NEEDED)
_DOUBTFUL = (UNPROVEN, UNTESTED, STALE, NO_EFFECT)


def exit_code(verdicts: Iterable[str], *, strict: bool = False) -> int:
    return int(any(each not in _GOOD and (strict or each != UNTESTED) for each in verdicts))


def style_of(word: str) -> str:
    if word == NOT_NEEDED:
        return "dim"
    return "green" if word in _GOOD else "yellow" if word in _DOUBTFUL else "red"


def stand_ins(at: Mapping[str, str]) -> str:
    """Commits are shortened."""
    pairs = ((name, rev[:12] if len(rev) == 40 else rev) for name, rev in sorted(at.items()))
    return ", ".join(f"{name}={revision}" for name, revision in pairs)


def terminal_width() -> int:
    """As shutil would give it, which is slow to import."""
    if (columns := os.environ.get("COLUMNS", "")).isdecimal():
        return max(int(columns), 40)
    return max(os.get_terminal_size().columns, 40) if sys.stdout.isatty() else 80


def wrapped(text: str, first: str, further: str) -> list[str]:
    """Lines that fit the terminal, with these indents. Words stay whole, to be copied."""
    width, (word, *words) = terminal_width(), text.split(" ")
    lines = [first + word]
    for word in words:
        if len(lines[-1]) + len(word) < width:
            lines[-1] += f" {word}"
        else:
            lines.append(further + word)
    return lines
