"""All that a target needs to know of a series, for one release."""

from __future__ import annotations

from collections.abc import Callable, Collection

from gpatch.engine.diff.model import FileDiff, Hunk, Patch
from gpatch.engine.stack import Stack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class PatchSet:
    def __init__(self, key: str, release: str, stack: Stack) -> None:
        self.key = key  # names the receipt
        self.release = release
        self.stack = stack
        # An unnamed series may share its receipt, so it takes out only fixes that it knows.
        self.only_removes: Collection[str] | None = None
        self.compiles: Callable[[], Collection[str]] = frozenset  # hashes that need no compiling

    def as_plain(self) -> tuple[object, ...]:
        """In built-in types, already parsed, and with no path of this machine."""
        patches = [
            _fields(patch)
            | {
                "origin": f"patches/{self.release}/{patch.name}.patch",
                "changes": [
                    _fields(change) | {"hunks": list(map(_fields, change.hunks))}
                    for change in patch.changes
                ],
            }
            for patch in self.stack.patches
        ]
        only_removes = None if self.only_removes is None else list(self.only_removes)
        return self.key, self.release, patches, self.stack.requires, only_removes

    @classmethod
    def from_plain(cls, plain: tuple[Any, ...]) -> PatchSet:
        key, release, patches, requires, only_removes = plain
        for patch in patches:
            for change in patch["changes"]:
                change["hunks"] = [_made(Hunk, hunk) for hunk in change["hunks"]]
            patch["changes"] = [_made(FileDiff, change) for change in patch["changes"]]
        patch_set = cls(key, release, Stack([_made(Patch, patch) for patch in patches], requires))
        patch_set.only_removes = only_removes
        return patch_set


def _fields(item: Patch | FileDiff | Hunk) -> dict[str, object]:
    return {name: getattr(item, name) for name in item.__slots__}


def _made(kind: type[object], fields: dict[str, object]) -> Any:
    item = object.__new__(kind)
    for name, value in fields.items():
        setattr(item, name, value)
    return item
