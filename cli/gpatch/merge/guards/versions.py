"""What a guard reads, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

Found = Iterator[tuple[str, int]]  # for each flaw, a reason and a line of the result, from 1
_File = TypeVar("_File")
_Other = TypeVar("_Other")


@dataclass(frozen=True)
class Versions(Generic[_File]):
    """One file of a merge."""

    base: _File  # in the old release
    fixed: _File  # in the old release, with the fix
    onto: _File  # in the new release
    result: _File  # in the new release, with the fix merged

    def __iter__(self) -> Iterator[_File]:
        return iter((self.base, self.fixed, self.onto, self.result))

    def map(self, convert: Callable[[_File], _Other]) -> Versions[_Other]:
        return Versions(*map(convert, self))
