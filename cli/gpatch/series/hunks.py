"""A patch's hunks, numbered as `show` lists them and `split` takes them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from typing import NamedTuple

from gpatch.engine.diff.model import KEPT, FileDiff, Hunk, Patch
from gpatch.engine.diff.writer import write_changes


class NumberedHunk(NamedTuple):
    """A hunk or, for a binary file, a rename or a change of mode, the whole of a file's diff."""

    number: int
    diff: FileDiff
    hunk: Hunk | None

    @property
    def line(self) -> int:
        """The line of its first change, in the file before the fix. 0 if it has no lines."""
        return self.hunk.start + self.hunk.margins()[0] + 1 if self.hunk else 0

    @property
    def definition(self) -> str:
        return self.hunk.scope if self.hunk else ""

    @property
    def changed_lines(self) -> tuple[bytes, ...]:
        return tuple(line for line in self.hunk.lines if line[0] != KEPT) if self.hunk else ()

    @property
    def lines(self) -> list[str]:
        """Without their endings. A file that has no hunks has the headers of its diff."""
        if self.hunk:
            lines = list(self.hunk.lines)
        else:
            lines = write_changes([self.diff]).partition(b"GIT binary patch")[0].splitlines()
        return [line.decode(errors="surrogateescape").rstrip("\r\n") for line in lines]

    def __str__(self) -> str:
        place = f"{self.diff.path}:{self.line}" if self.line else self.diff.path
        return f"{place}, in {self.definition}" if self.definition else place

    def to_json(self, *, with_lines: bool) -> dict[str, object]:
        return {
            "number": self.number,
            "path": self.diff.path,
            "line": self.line,
            "definition": self.definition,
            **({"lines": self.lines} if with_lines else {}),
        }


def numbered_hunks(patch: Patch) -> list[NumberedHunk]:
    found: list[NumberedHunk] = []
    for diff in patch.changes:
        hunks: list[Hunk | None] = [*diff.hunks]
        for hunk in hunks or [None]:
            found.append(NumberedHunk(len(found) + 1, diff, hunk))
    return found


# Ways to recognise a hunk in another release's patch, the surest first.
_KEYS: tuple[Callable[[NumberedHunk], Hashable], ...] = (
    lambda each: (each.diff.path, each.definition, each.changed_lines),
    lambda each: each.changed_lines or each.diff.path,
    lambda each: (each.diff.path, each.definition),
    lambda each: each.diff.path,
)


def is_counterpart(
    hunk: NumberedHunk,
    beside: list[NumberedHunk],
    known: list[NumberedHunk],
    chosen: Collection[int],
) -> bool | None:
    """Whether a hunk corresponds to one of those `chosen` from another release's `known` hunks.

    `beside` are all the hunks of its own patch. The answer is None if there is no telling.
    """
    if all(each.diff.path != hunk.diff.path for each in known) and all(
        each.changed_lines != hunk.changed_lines for each in known
    ):
        return False
    for key in _KEYS:
        theirs = [each.number in chosen for each in known if key(each) == key(hunk)]
        ours = [each.number for each in beside if key(each) == key(hunk)]
        if len(set(theirs)) == 1:
            return theirs[0]
        if len(theirs) == len(ours):
            return theirs[ours.index(hunk.number)]
    return None
