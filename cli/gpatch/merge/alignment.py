"""Which line of one version of a file is which line of another, whatever their indentation."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from gpatch.engine.diff.lines import Lines, indent, matches
from gpatch.merge.outline import Outline, outline
from gpatch.merge.text import is_code, is_trivial


class FileVersion:
    """A file's lines, and its outline if it is Python that can be parsed."""

    def __init__(self, lines: Lines, python: bool) -> None:
        self.lines = lines
        self.python = python

    @cached_property
    def outline(self) -> Outline | None:
        return outline(b"".join(self.lines)) if self.python else None

    @cached_property
    def texts(self) -> Lines:
        return [line.strip() for line in self.lines]

    @cached_property
    def line_counts(self) -> Counter[tuple[str, bytes]]:
        """How often each definition holds each text."""
        return Counter((self.owner(at), text) for at, text in enumerate(self.texts))

    def owner(self, at: int) -> str:
        return self.outline.owners[at] if self.outline else ""

    def splits_statement(self, at: int) -> bool:
        return bool(self.outline and self.outline.splits_statement(at))

    def above(self, at: int, counts: Callable[[bytes], object] = bytes.strip) -> int:
        """The nearest line before this gap that counts, or -1."""
        return next((n for n in range(at - 1, -1, -1) if counts(self.lines[n])), -1)

    def below(self, at: int, counts: Callable[[bytes], object] = bytes.strip) -> int:
        """The nearest line after this gap that counts, or the file's length."""
        size = len(self.lines)
        return next((n for n in range(at, size) if counts(self.lines[n])), size)

    def depth(self, at: int) -> int:
        return len(indent(self.lines[at])) if 0 <= at < len(self.lines) else 0

    def parent(self, at: int, depth: int) -> int:
        """The line that opens the block which a line of this depth would join here, or -1."""
        heads = self.outline.heads if self.outline else {}
        while depth and (at := self.above(at, is_code)) >= 0:
            at = heads[at].start if at in heads else at
            if self.depth(at) < depth:
                return heads[at].node.lineno - 1 if at in heads else at
        return -1


class Alignment:
    """Two versions of a file. `image` maps each kept, non-blank line of `old` into `new`."""

    def __init__(self, old: FileVersion, new: FileVersion) -> None:
        self.old = old
        self.new = new
        here, there = ([n for n, text in enumerate(side.texts) if text] for side in (old, new))
        pairs = matches([old.texts[n] for n in here], [new.texts[n] for n in there])
        self.image = {-1: -1, **{here[i]: there[j] for i, j in pairs}}
        self.image[len(old.lines)] = len(new.lines)
        self._kept = list(self.image)
        self.images = set(self.image.values())

    def kept_above(self, at: int) -> int:
        return self._kept[bisect_left(self._kept, at) - 1]

    def kept_below(self, at: int) -> int:
        return self._kept[bisect_left(self._kept, at)]

    def gap(self, start: int, end: int) -> tuple[int, int]:
        """What lies in `new` between the kept lines around `old[start:end]`."""
        return self.image[self.kept_above(start)] + 1, self.image[self.kept_below(end)]

    def is_sure(self, at: int) -> bool:
        """Whether a kept line is surely the same line: it is unique, or has a kept neighbour."""
        if not 0 <= at < len(self.old.lines) or self._is_unique(at):
            return True
        there = self.image[at]
        above, below = self.old.above(at), self.old.below(at + 1)
        return self.image.get(above) == self.new.above(there) or self.image.get(
            below
        ) == self.new.below(there + 1)

    def has_moved(self, at: int) -> bool:
        """Whether a line that was not kept has turned up elsewhere."""
        return not is_trivial(self.old.lines[at]) and self.old.texts[at] in self._added

    def has_moved_nearby(self, at: int) -> bool:
        """Whether it has turned up elsewhere in its own definition."""
        return self.has_moved(at) and self.old.owner(at) in self._added[self.old.texts[at]]

    @cached_property
    def _added(self) -> dict[bytes, set[str]]:
        """For each text that is new in `new`, the definitions that gained it."""
        added: dict[bytes, set[str]] = {}
        for at, text in enumerate(self.new.texts):
            if at not in self.images:
                added.setdefault(text, set()).add(self.new.owner(at))
        return added

    def _is_unique(self, at: int) -> bool:
        text = self.old.texts[at]
        here = self.old.line_counts[self.old.owner(at), text]
        there = self.new.line_counts[self.new.owner(self.image[at]), text]
        return here == there == 1 and not is_trivial(text)
