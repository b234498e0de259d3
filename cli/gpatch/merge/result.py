"""The values that the parts of a merge share, and its result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar

from gpatch.engine.diff.blob import Blob

Method = Literal["exact", "merged", "upstreamed", "unchanged", "dropped", "resolved", "conflict"]
Found = Iterator[tuple[str, int]]  # by a guard: each flaw's reason, and its line in the result
_File = TypeVar("_File")
_Other = TypeVar("_Other")


class Guess(NamedTuple):
    """A hunk that a rule placed: the rule, and the path and line (from 1) in the merged file."""

    name: str
    path: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.name}"


class Stages(NamedTuple):
    """The versions of a file in conflict, in the order of git's index. None is a missing file."""

    base: Blob | None
    onto: Blob | None
    fixed: Blob | None


class MergeConflict(NamedTuple):
    """Something that a person must resolve.

    `lines` are the first and last line, from 1, in the new release's file as it was before the
    fix. They are None when the whole file is at stake. `marker` is where its markers start.
    """

    path: str
    reason: str
    lines: tuple[int, int] | None = None
    marker: int | None = None


@dataclass
class MergeResult:
    """A fix on the new release. `files` holds only what it changes there; None deletes."""

    method: Method = "merged"
    files: dict[str, Blob | None] = field(default_factory=dict)
    rules: list[Guess] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[MergeConflict] = field(default_factory=list)
    stages: dict[str, Stages] = field(default_factory=dict)  # of each path in conflict
    already_there: list[str] = field(default_factory=list)  # paths that had some of the change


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
