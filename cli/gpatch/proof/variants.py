"""The trees that a proof is made on, as edits to the stock tree."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from gpatch.proof.verdict import FULL, STOCK, WITH, WITHOUT
from gpatch.weave.patch import Change, Hunk
from gpatch.weave.plan import History, Plan, plan_apply
from gpatch.weave.reading import DoesNotApply, Edits
from gpatch.weave.stack import Stack
from gpatch.worktree.layers import Tree, files_of


class Omission(NamedTuple):
    """A hunk, or the whole of a change that has no more than one."""

    path: str
    line: int  # of its first change, in the file before the fix; 0 if it has no lines
    definition: str

    def to_json(self) -> dict[str, object]:
        return {"path": self.path, "line": self.line, "definition": self.definition}

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}, in {self.definition}" if self.definition else place


class Variants:
    def __init__(self, stack: Stack, stock: Tree) -> None:
        self.stack = stack
        self.files = files_of(stock, stack.paths)
        self._full: Edits | None = None

    def for_proof(self, name: str) -> dict[str, Edits]:
        if name not in self.stack:
            return {STOCK: {}}
        alone = self.applying([name])
        if self._full is None:
            self._full = self.applying(self.stack.names).edits()
        without = self.applying([each for each in alone.fixes if each != name])
        return {WITHOUT: without.edits(), WITH: alone.edits(), FULL: self._full}

    def without_each_hunk(self, name: str) -> Iterator[tuple[Omission, Edits]]:
        names = self.applying([name]).fixes
        *earlier, patch = self.stack.patches[: self.stack.names.index(name) + 1]
        for change in patch.changes:
            hunks: Sequence[Hunk | None] = change.hunks
            for hunk in hunks or [None]:
                rest = [_less(each, hunk) if each is change else each for each in patch.changes]
                changes = [each for each in rest if each]
                patches = [*earlier, patch.with_changes(changes)] if changes else earlier
                stack = Stack(patches, self.stack.requires)
                edits = self.applying([n for n in names if n in stack], stack).edits()
                yield _omission(change, hunk), edits

    def applying(self, names: Collection[str], stack: Stack | None = None) -> Plan:
        plan = plan_apply(stack or self.stack, self.files, History(), names)
        if plan.blocked:
            name = plan.blocked[0]
            raise DoesNotApply(name, plan.drifts[name][0], plan.stack[name].origin)
        return plan


def _less(change: Change, hunk: Hunk | None) -> Change | None:
    if len(change.hunks) < 2:
        return None
    rest = change.copy([each for each in change.hunks if each is not hunk])
    rest.new_hash = ""
    return rest


def _omission(change: Change, hunk: Hunk | None) -> Omission:
    if not hunk:
        return Omission(change.path, 0, "")
    return Omission(change.path, hunk.start + hunk.margins()[0] + 1, hunk.scope)
