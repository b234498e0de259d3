"""Carrying fixes onto a release, one after another, in memory."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from gpatch.engine.plan import UNAPPLIED, History, plan_apply
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import BadInput, Conflict
from gpatch.rebase.merge.result import Carried, Rule
from gpatch.rebase.merge.tree import carry
from gpatch.rebase.sources import Origin, ReleaseSource, Source
from gpatch.worktree.layers import Layer, Layered, Tree, files_of

HELD = "held"
BY_HAND = "by-hand"


class Outcome(NamedTuple):
    fix: str
    carried: Carried | None  # None while it waits for the fixes in `held_by`
    origin: Origin | None
    under: list[Layer]  # the release's fixes before it
    held_by: tuple[str, ...] = ()
    was_there: bool = False  # the release had it already, and it is only being restacked

    @property
    def method(self) -> str:
        return self.carried.method if self.carried else HELD

    @property
    def is_yielded(self) -> bool:
        """Nothing is left of it because a person, now or earlier, chose upstream's side."""
        rules = self.carried.rules if self.carried and self.method == "upstreamed" else []
        return any(rule.name in (BY_HAND, "remembered") for rule in rules)


class Carriage:
    """`onto` is the new release, with the patches that it has already."""

    def __init__(self, source: Source, onto: ReleaseSource, remembered: Mapping[str, bytes]):
        self.source = source
        self.onto = onto
        self.layers: list[Layer] = []  # the new release's fixes, as far as they could be carried
        self.outcomes: list[Outcome] = []
        self._remembered = remembered
        self._tree = Layered(onto.base)

    @property
    def stuck(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.method in ("conflict", HELD)]

    def run(self, order: list[str], moving: Collection[str], by_hand: Mapping[str, Origin]) -> None:
        """`order` has every fix of the series. `by_hand` are conflicts that a person settled."""
        absent: set[str] = set()
        for fix in order:
            has_patch = fix in self.onto.stack
            if fix not in moving and not has_patch:
                absent.add(fix)
                continue
            source = self.source if fix in moving else self.onto
            stuck = (
                {each.fix for each in self.stuck}
                if fix in moving
                else absent & set(self.onto.stack.names)
            )
            if held_by := tuple(other for other in source.needs(fix) if other in stuck):
                outcome = Outcome(fix, None, None, self.layers, held_by)
            elif fix in by_hand:
                outcome = _marked_by_hand(self._carry(fix, by_hand[fix], is_settled=True))
            else:
                outcome = self._carry(
                    fix, source.origin(fix, absent), is_settled=source is self.onto
                )
            outcome = outcome._replace(was_there=fix not in moving)
            self.outcomes.append(outcome)
            if outcome.method not in ("conflict", HELD):
                self._add(outcome)
            elif not (fix in moving and has_patch and self._keep_former(fix, absent)):
                absent.add(fix)

    def _keep_former(self, fix: str, absent: set[str]) -> bool:
        """Until a replacement is settled, the release keeps the patch that it had."""
        with suppress(Conflict):
            outcome = self._carry(fix, self.onto.origin(fix, absent), is_settled=True)
            if outcome.method != "conflict":
                self._add(outcome)
                return True
        return False

    def _add(self, outcome: Outcome) -> None:
        assert outcome.carried
        if outcome.carried.files or outcome.was_there:
            self.layers = [*self.layers, Layer(outcome.fix, outcome.carried.files)]
            self._tree = self._tree.plus(outcome.carried.files)

    def _carry(self, fix: str, origin: Origin, *, is_settled: bool) -> Outcome:
        """A fix that `is_settled` on these very files needs no ladder, and no guards."""
        edits, tree = origin.edits, self._tree
        if is_settled and files_of(origin.before, edits) == files_of(tree, edits):
            carried = Carried("exact" if edits else "upstreamed", edits)
        else:
            carried = carry(
                origin.before,
                edits,
                tree,
                exact=landed(origin, tree),
                remembered=self._remembered,
                labels=(self.onto.label, self.source.label, fix),
            )
        carried.files = files_of(Layered({}, carried.files), carried.files)
        return Outcome(fix, carried, origin, self.layers)


def _marked_by_hand(outcome: Outcome) -> Outcome:
    carried = outcome.carried
    if carried and carried.method in ("exact", "merged"):
        carried.method = "resolved"
        carried.rules += [Rule(BY_HAND, path) for path in carried.files]
    elif carried and carried.method == "upstreamed":
        carried.rules.append(Rule(BY_HAND, ""))
    return outcome


def landed(origin: Origin, tree: Tree) -> Edits | None:
    """What the patch gives as it stands, if it lands exactly."""
    patch = origin.patch
    if patch:
        with suppress(BadInput):
            files = files_of(tree, patch.paths)
            plan = plan_apply(Stack([patch]), files, History(), [patch.name])
            if plan.states[patch.name] == UNAPPLIED:
                return plan.edits()
    return None
