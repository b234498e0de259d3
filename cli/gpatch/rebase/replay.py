"""Carrying fixes onto a release, one after another, in memory."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from gpatch.engine.plan import UNAPPLIED, PriorState, plan_apply
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, InputError
from gpatch.rebase.merge.result import Guess, MergeResult
from gpatch.rebase.merge.tree import merge_fix
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.worktree.layers import Layer, Layered, Tree, files_of

HELD = "held"
BY_HAND = "by-hand"


class FixOutcome(NamedTuple):
    fix: str
    merged: MergeResult | None  # None while it waits for the fixes in `held_by`
    delta: FixDelta | None
    under: list[Layer]  # the release's fixes before it
    held_by: tuple[str, ...] = ()
    was_there: bool = False  # the release had it already, and it is only being restacked

    @property
    def method(self) -> str:
        return self.merged.method if self.merged else HELD

    @property
    def keeps_upstream(self) -> bool:
        """Nothing is left of it because a person, now or earlier, chose upstream's side."""
        rules = self.merged.rules if self.merged and self.method == "upstreamed" else []
        return any(rule.name in (BY_HAND, "remembered") for rule in rules)


class Replay:
    """`onto` is the new release, with the patches that it has already."""

    def __init__(self, source: FixSource, onto: ReleaseSource, remembered: Mapping[str, bytes]):
        self.source = source
        self.onto = onto
        self.layers: list[Layer] = []  # the new release's fixes, as far as they could be carried
        self.outcomes: list[FixOutcome] = []
        self._remembered = remembered
        self._tree = Layered(onto.base)

    @property
    def blocked(self) -> list[FixOutcome]:
        return [each for each in self.outcomes if each.method in ("conflict", HELD)]

    def run(
        self, order: list[str], moving: Collection[str], by_hand: Mapping[str, FixDelta]
    ) -> None:
        """`order` has every fix of the series. `by_hand` are conflicts that a person settled."""
        absent: set[str] = set()
        for fix in order:
            has_patch = fix in self.onto.stack
            if fix not in moving and not has_patch:
                absent.add(fix)
                continue
            source = self.source if fix in moving else self.onto
            blocked = (
                {each.fix for each in self.blocked}
                if fix in moving
                else absent & set(self.onto.stack.names)
            )
            if held_by := tuple(other for other in source.needs(fix) if other in blocked):
                outcome = FixOutcome(fix, None, None, self.layers, held_by)
            elif fix in by_hand:
                outcome = _marked_by_hand(self._merge(fix, by_hand[fix], is_final=True))
            else:
                outcome = self._merge(fix, source.delta(fix, absent), is_final=source is self.onto)
            outcome = outcome._replace(was_there=fix not in moving)
            self.outcomes.append(outcome)
            if outcome.method not in ("conflict", HELD):
                self._add(outcome)
            elif not (fix in moving and has_patch and self._keep_former(fix, absent)):
                absent.add(fix)

    def _keep_former(self, fix: str, absent: set[str]) -> bool:
        """Until a replacement is settled, the release keeps the patch that it had."""
        with suppress(Conflict):
            outcome = self._merge(fix, self.onto.delta(fix, absent), is_final=True)
            if outcome.method != "conflict":
                self._add(outcome)
                return True
        return False

    def _add(self, outcome: FixOutcome) -> None:
        assert outcome.merged
        if outcome.merged.files or outcome.was_there:
            self.layers = [*self.layers, Layer(outcome.fix, outcome.merged.files)]
            self._tree = self._tree.plus(outcome.merged.files)

    def _merge(self, fix: str, delta: FixDelta, *, is_final: bool) -> FixOutcome:
        """A fix that `is_final` on these very files needs no ladder, and no guards."""
        edits, tree = delta.edits, self._tree
        if is_final and files_of(delta.before, edits) == files_of(tree, edits):
            merged = MergeResult("exact" if edits else "upstreamed", edits)
        else:
            merged = merge_fix(
                delta.before,
                edits,
                tree,
                exact=apply_exactly(delta, tree),
                remembered=self._remembered,
                labels=(self.onto.label, self.source.label, fix),
            )
        merged.files = files_of(Layered({}, merged.files), merged.files)
        return FixOutcome(fix, merged, delta, self.layers)


def _marked_by_hand(outcome: FixOutcome) -> FixOutcome:
    merged = outcome.merged
    if merged and merged.method in ("exact", "merged"):
        merged.method = "resolved"
        merged.rules += [Guess(BY_HAND, path) for path in merged.files]
    elif merged and merged.method == "upstreamed":
        merged.rules.append(Guess(BY_HAND, ""))
    return outcome


def apply_exactly(delta: FixDelta, tree: Tree) -> Edits | None:
    """What the patch gives as it stands, if it lands exactly."""
    patch = delta.patch
    if patch:
        with suppress(InputError):
            files = files_of(tree, patch.paths)
            plan = plan_apply(Stack([patch]), files, PriorState(), [patch.name])
            if plan.states[patch.name] == UNAPPLIED:
                return plan.edits()
    return None
