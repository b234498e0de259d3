"""A file's bytes, with the indexes that placing a hunk may need."""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property
from itertools import accumulate

from gpatch.weave.blob import split_lines


class Text:
    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def line_starts(self) -> list[int]:
        """The offset of each line, and then of the end."""
        return list(accumulate(map(len, split_lines(self.data)), initial=0))

    @cached_property
    def definitions(self) -> dict[str, list[tuple[int, int]]]:
        from gpatch.weave.definitions import find_definitions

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
        """Every offset at which these lines stand, or None if there are more than `limit`."""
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
