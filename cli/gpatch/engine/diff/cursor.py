"""A position in the lines of a patch file."""

from __future__ import annotations

from gpatch.errors import InputError

MAKE_AGAIN = "Make the patch again, with 'gpatch refresh' or 'git diff --binary'."
COLOURED = "this is a coloured diff, with terminal escape codes: use 'git diff --no-color'"


class Cursor:
    """The lines of a patch file, and the index of the next one to read."""

    __slots__ = ("at", "end_of_diff", "lines", "markers", "origin")

    def __init__(self, lines: list[bytes], origin: str) -> None:
        self.lines = lines
        self.markers = bytes([line[0] for line in lines])
        self.origin = origin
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

    def skip_to(self, markers: bytes) -> None:
        """Move to the next line that starts with one of these bytes, if this one does not."""
        while self.at < len(self.markers) and self.markers[self.at] not in markers:
            self.at += 1

    def at_file_names(self) -> bool:
        return self.peek().startswith(b"--- ") and self.peek(1).startswith(b"+++ ")

    def error(self, cause: str, hint: str = MAKE_AGAIN, line: int = 0) -> InputError:
        return InputError(f"{self.origin}:{line or self.at + 1}: {cause}", hint)
