"""Sets of fixes as bit masks, where bit i is the series' fix i, and what each fix needs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping


def bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest
        mask ^= lowest


def position(bit: int) -> int:
    return bit.bit_length() - 1


def is_prefix(mask: int) -> bool:
    return mask & (mask + 1) == 0


def with_required(requires: Mapping[str, Iterable[str]], names: Iterable[str]) -> list[str]:
    """These fixes and all that they require, by name. `requires` is in the series' order."""
    chosen = set(names)
    for name in reversed(list(requires)):
        if name in chosen:
            chosen.update(requires[name])
    return [name for name in requires if name in chosen]


class DependencyGraph:
    """Which fixes stand on which. A fix needs only earlier ones."""

    def __init__(self, direct: list[int]) -> None:
        self.direct = direct
        self._below = [1 << index for index in range(len(direct))]
        self._above = self._below.copy()
        for index, needed in enumerate(direct):
            for bit in bits(needed):
                self._below[index] |= self._below[position(bit)]
        for index in reversed(range(len(direct))):
            for bit in bits(direct[index]):
                self._above[position(bit)] |= self._above[index]

    def with_needed(self, mask: int) -> int:
        """These fixes, and all that they stand on."""
        closed = 0
        while rest := mask & ~closed:
            closed |= self._below[position(rest)]
        return closed

    def with_dependents(self, mask: int) -> int:
        """These fixes, and all that stand on them."""
        closed = 0
        while rest := mask & ~closed:
            closed |= self._above[position(rest & -rest)]
        return closed

    def plus(self, direct: dict[int, int]) -> DependencyGraph:
        """These needs and more, given by the bit of the fix that has them."""
        merged = self.direct.copy()
        for bit, needed in direct.items():
            merged[position(bit)] |= needed & (bit - 1)
        return DependencyGraph(merged)
