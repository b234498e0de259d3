"""The errors that gpatch reports. Each kind has its exit code."""

import re
from collections.abc import Sequence


class GpatchError(Exception):
    """A cause, and hints that say what to do next."""

    exit_code = 70

    def __init__(self, cause: str, *hints: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.hints = hints


class Conflict(GpatchError):
    """A tree has drifted, or two changes conflict."""

    exit_code = 2


class UsageError(GpatchError):
    """The command line is wrong."""

    exit_code = 64


class InputError(GpatchError):
    """A series, patch or archive is broken."""

    exit_code = 65


class UnavailableError(GpatchError):
    """An upstream or a tool is unavailable."""

    exit_code = 69


class FileError(GpatchError):
    """A read or a write failed."""

    exit_code = 74


def did_you_mean(word: str, choices: Sequence[str]) -> str:
    """A hint for a word that is not among the choices."""
    from difflib import get_close_matches  # a command that succeeds never needs it

    close = get_close_matches(word, choices, n=1)
    if close:
        return f"Did you mean '{close[0]}'?"
    if not choices:
        return "There are none to choose from yet."
    more = ", ..." if len(choices) > 20 else "."
    return "Choose from: " + ", ".join(choices[:20]) + more


def shell_line(*words: object) -> str:
    """A command for a message. It has double quotes, since messages put it in single ones."""
    return " ".join(_quoted(str(word)) for word in words)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    escaped = re.sub(r'["$`\\]', r"\\\g<0>", word)
    return '"' + escaped.replace("!", '"\\!"') + '"'  # a shell's history sees ! in double quotes


def plural(count: int, noun: str) -> str:
    """A count with its noun, as in "1 fix" and "2 fixes"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}es" if noun.endswith(("x", "ch")) else f"{count} {noun}s"
