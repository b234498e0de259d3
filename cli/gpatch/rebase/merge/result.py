"""The result of merging one fix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gpatch.engine.diff.blob import Blob

Tree = Mapping[str, Blob]
Method = Literal["exact", "merged", "upstreamed", "resolved", "conflict"]


class Guess(NamedTuple):
    """A rule that resolved a conflict, and the path in the new release where it did."""

    name: str
    path: str


class MergeConflict(NamedTuple):
    """Something that a person must resolve.

    `lines` are the first and last line, from 1, in the new release's file as it was before the
    fix. They are None when the whole file is at stake.
    """

    path: str
    reason: str
    lines: tuple[int, int] | None = None


@dataclass
class MergeResult:
    """A fix on the new release. `files` holds only what it changes there; None deletes."""

    method: Method = "merged"
    files: dict[str, Blob | None] = field(default_factory=dict)
    rules: list[Guess] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[MergeConflict] = field(default_factory=list)
