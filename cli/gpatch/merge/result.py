"""The result of merging one fix."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gpatch.engine.diff.blob import Blob

Method = Literal["exact", "merged", "upstreamed", "unchanged", "dropped", "resolved", "conflict"]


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
