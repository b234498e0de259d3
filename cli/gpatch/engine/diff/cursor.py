"""A position in the lines of a patch file."""

from __future__ import annotations

from collections.abc import Iterator

from gpatch.errors import InputError

MAKE_AGAIN = "Make the patch again, with 'git diff --binary', or restore it from version control."
COLOURED = "this is a coloured diff, with terminal escape codes: use 'git diff --no-color'"


class Cursor:
    """The lines of a patch file, and the index of the next one to read."""

    __slots__ = ("at", "end_of_diff", "first_line", "lines", "markers", "origin")

    def __init__(self, lines: list[bytes], origin: str, first_line: int = 1) -> None:
        self.lines = lines
        self.markers = bytes([line[0] for line in lines])
        self.origin = origin
        self.first_line = first_line  # its number in the file, for messages
        self.at = 0
        self.end_of_diff = 0  # where the last hunk or header ended, before any blank lines

    def peek(self, ahead: int = 0) -> bytes:
        """A line with its newline, or nothing past the end."""
        index = self.at + ahead
        return self.lines[index] if index < len(self.lines) else b""

    def take(self) -> bytes:
        line = self.peek()
        self.at += 1
        return line

    def starting_with(self, prefix: bytes, start: int) -> Iterator[int]:
        """The index of each line from `start` on that has this prefix."""
        while (at := self.markers.find(prefix[0], start)) >= 0:
            if self.lines[at].startswith(prefix):
                yield at
            start = at + 1

    def number_of(self, index: int) -> int:
        return self.first_line + index

    def at_file_names(self) -> bool:
        return self.peek().startswith(b"--- ") and self.peek(1).startswith(b"+++ ")

    def at_diff(self) -> bool:
        return self.peek().startswith(b"diff --git ") or self.at_file_names()

    def error(self, cause: str, hint: str = MAKE_AGAIN, line: int = 0, *more: str) -> InputError:
        return InputError(f"{self.origin}:{line or self.number_of(self.at)}: {cause}", hint, *more)
