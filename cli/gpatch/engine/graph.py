"""Sets of fixes as bit masks, where bit i stands for fix i, and their dependencies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping


def bits(mask: int) -> Iterator[int]:
    """Each fix in a mask as a mask of its own, in the order of the series."""
    while mask:
        lowest = mask & -mask
        yield lowest
        mask ^= lowest


def position(bit: int) -> int:
    """The index of a fix in the series. For a mask of several, that of the last."""
    return bit.bit_length() - 1


def is_prefix(mask: int) -> bool:
    """Whether these are the first fixes of the series, with none left out."""
    return mask & (mask + 1) == 0


def with_required(requires: Mapping[str, Iterable[str]], names: Iterable[str]) -> list[str]:
    """These fixes and all that they require, by name. `requires` is in the series' order."""
    chosen = set(names)
    for name in reversed(list(requires)):
        if name in chosen:
            chosen.update(requires[name])
    return [name for name in requires if name in chosen]


class DependencyGraph:
    """Which fixes need which. `direct[i]` is the mask of the earlier fixes that fix i needs."""

    def __init__(self, direct: list[int]) -> None:
        self.direct = direct
        self._needed = [1 << index for index in range(len(direct))]
        self._dependents = self._needed.copy()
        for index, needed in enumerate(direct):
            for bit in bits(needed):
                self._needed[index] |= self._needed[position(bit)]
        for index in reversed(range(len(direct))):
            for bit in bits(direct[index]):
                self._dependents[position(bit)] |= self._dependents[index]

    def with_needed(self, mask: int) -> int:
        """These fixes and all that they need, directly or not."""
        closed = 0
        while rest := mask & ~closed:
            closed |= self._needed[position(rest)]
        return closed

    def with_dependents(self, mask: int) -> int:
        """These fixes and all that need them, directly or not."""
        closed = 0
        while rest := mask & ~closed:
            closed |= self._dependents[position(rest & -rest)]
        return closed

    def plus(self, direct: dict[int, int]) -> DependencyGraph:
        """This graph with more dependencies, which are given by the bit of the dependent fix."""
        merged = self.direct.copy()
        for bit, needed in direct.items():
            merged[position(bit)] |= needed & (bit - 1)
        return DependencyGraph(merged)
