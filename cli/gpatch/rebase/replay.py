"""Merging fixes into a release, one after another, in memory."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from gpatch.engine.diff.blob import Tree, hex_digest
from gpatch.engine.diff.model import Patch
from gpatch.engine.plan import UNAPPLIED, PriorState, plan_apply
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, InputError
from gpatch.merge.diff3 import Labels
from gpatch.merge.file import MergeOptions
from gpatch.merge.guards.names import UpstreamNames
from gpatch.merge.result import Guess, MergeResult
from gpatch.merge.rules.lines import ALREADY_THERE
from gpatch.merge.text import is_trivial
from gpatch.merge.tree import merge_fix
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.rebase.state import KnownMerge
from gpatch.series.model import Series
from gpatch.worktree.layers import Layer, Layered, files_of
from gpatch.worktree.repository import Repository

HELD = "held"
BY_HAND = "by-hand"

Watcher = Callable[[int, int], None]  # gets how many fixes are done, and how many there are


class Resolution(NamedTuple):
    """A conflict that a person resolved, and the guesses that were made in the rest of its fix."""

    delta: FixDelta
    guesses: list[Guess]


class FixOutcome(NamedTuple):
    """What became of one fix."""

    fix: str
    merged: MergeResult | None  # None if it is held back by the fixes in `held_by`
    delta: FixDelta | None
    under: list[Layer]  # the release's fixes before it
    held_by: tuple[str, ...] = ()
    was_there: bool = False  # the release had it already, and it is only being restacked
    is_duplicate: bool = False  # it is held back because those fixes make its change already
    files: Mapping[str, str] = {}  # the method for each path

    @property
    def method(self) -> str:
        return self.merged.method if self.merged else HELD

    @property
    def is_blocked(self) -> bool:
        return self.method in ("conflict", HELD)

    @property
    def guesses(self) -> list[Guess]:
        return [each for each in self.merged.rules if each.name != BY_HAND] if self.merged else []

    @property
    def is_unneeded(self) -> bool:
        """Whether nothing is left of it: upstream has it, or a person gave it up."""
        return self.method in ("upstreamed", "dropped")


def remembered_in(series: Series) -> dict[str, bytes]:
    """The resolutions of earlier conflicts, by key."""
    pattern = series.resolution_path("*")
    return {file.stem: file.read_bytes() for file in pattern.parent.glob(pattern.name)}


def resolution_key(fix: str, *, was_there: bool, amends: bool) -> str:
    """A fix that is amended can conflict twice: in the patch that it has, and in the edit."""
    return f"{fix} (its patch)" if was_there and amends else fix


class Replay:
    """The fixes of `source` and those that the new release `onto` has, merged in order.

    With `strict`, no rule is used. `known` are the merges of an earlier run, by fix, whose files
    are in `repository`.
    """

    def __init__(
        self,
        source: FixSource,
        onto: ReleaseSource,
        remembered: Mapping[str, bytes],
        *,
        strict: bool = False,
        by_hand: Mapping[str, Resolution] = {},
        known: Mapping[str, KnownMerge] = {},
        repository: Repository | None = None,
    ) -> None:
        self.source = source
        self.onto = onto
        self.layers: list[Layer] = []  # the new release's fixes, as far as they could be merged
        self.outcomes: list[FixOutcome] = []
        self.known: dict[str, KnownMerge] = {}  # the merges of this run
        self._repository = repository
        self._earlier = known
        self._remembered = remembered
        self._strict = strict
        self._by_hand = by_hand
        self._tree = Layered(onto.base)
        self._upstreams: UpstreamNames | None = None
        self._absent: set[str] = set()  # the fixes so far that the release goes without
        self._blocked: dict[str, FixOutcome] = {}

    def run(self, order: list[str], moving: Collection[str], watcher: Watcher) -> None:
        """`order` has every fix of the series, and `moving` those to take from the source."""
        moving = set(moving)
        for number, fix in enumerate(order):
            watcher(number, len(order))
            has_patch = fix in self.onto.stack
            if fix not in moving and not has_patch:
                self._absent.add(fix)
                continue
            if fix not in moving:
                outcome = self._add(self._restack(fix))
            elif has_patch and self.source.amends:
                outcome = self._amend(fix)
            else:
                outcome = self._add(self._move(fix))
                if outcome.is_blocked and has_patch:
                    # Until its replacement is resolved, the release keeps the patch that it had.
                    with suppress(Conflict):
                        self._add(self._restack(fix, use_resolution=False))
            self.outcomes.append(outcome)
            if outcome.is_blocked:
                self._blocked[fix] = outcome
                if not self.layers or self.layers[-1].fix != fix:
                    self._absent.add(fix)

    def _add(self, outcome: FixOutcome) -> FixOutcome:
        merged = outcome.merged
        if merged and not outcome.is_blocked and (merged.files or outcome.was_there):
            self.layers = [*self.layers, Layer(outcome.fix, merged.files)]
            self._tree = self._tree.plus(merged.files)
        return outcome

    def _restack(self, fix: str, *, use_resolution: bool = True) -> FixOutcome:
        """The patch that the release has, over the fixes so far."""
        needs = self.onto.needs(fix) if self._blocked else []
        key = resolution_key(fix, was_there=True, amends=self.source.amends)
        if held_by := tuple(other for other in needs if other in self._absent):
            outcome = FixOutcome(fix, None, None, self.layers, held_by)
        elif use_resolution and key in self._by_hand:
            outcome = self._resolved(fix, self._by_hand[key])
        else:
            outcome = self._merge(fix, self.onto.delta(fix, self._absent), is_final=True)
        return outcome._replace(was_there=True)

    def _move(self, fix: str) -> FixOutcome:
        """The source's fix, over the fixes so far."""
        if held_by := self._holding_back(fix):
            return FixOutcome(fix, None, None, self.layers, held_by)
        if fix in self._by_hand:
            return self._resolved(fix, self._by_hand[fix])
        if outcome := self._as_before(fix):
            return outcome
        outcome = self._merge(fix, self.source.delta(fix, self._absent), is_final=False)
        outcome = (
            self._as_edit(outcome) if self.source.amends else self._judged_on_upstream(outcome)
        )
        if (result := outcome.merged) and (result.conflicts or result.files):
            inputs, files = self._inputs(fix, outcome.files), dict(outcome.files)
            kept = {} if result.conflicts else result.files
            blobs = {path: (x.mode, x.hash) if x else (0, "") for path, x in kept.items()}
            report = list(result.rules), result.notes, result.conflicts, result.method
            self.known[fix] = KnownMerge(inputs, files, *report, blobs)
        return outcome

    def _as_before(self, fix: str) -> FixOutcome | None:
        """The outcome of an earlier run, unless the fix's patch or its files have changed since."""
        known = self._earlier.get(fix)
        if not (known and self._repository) or known.inputs != self._inputs(fix, known.files):
            return None
        if known.conflicts and all(each.method == HELD for each in self._blocked.values()):
            return None  # the first conflict goes into the work tree, so it is needed in full
        files = {path: self._repository.blob(path, *each) for path, each in known.blobs.items()}
        merged = MergeResult(known.method, files, list(known.rules), known.notes, known.conflicts)
        # The report compares a patch that has guesses with the one that it came from.
        delta = self.source.delta(fix, self._absent) if known.method == "resolved" else None
        self.known[fix] = known
        return FixOutcome(fix, merged, delta, self.layers, files=known.files)

    def _inputs(self, fix: str, paths: Collection[str]) -> str:
        """A digest of a fix's patch, and of these files as the fixes before it leave them."""
        files = [x and (x.mode, x.hash) for x in files_of(self._tree, paths).values()]
        return hex_digest("sha1", f"{self.source.revision(fix)} {files}".encode())

    def _holding_back(self, fix: str) -> tuple[str, ...]:
        blocked = self._blocked
        if not blocked:
            return ()
        needed = (other for other in self.source.needs(fix) if other in blocked)
        return tuple(x for x in needed if self.source.is_dependent or not blocked[x].is_duplicate)

    def _amend(self, fix: str) -> FixOutcome:
        """The patch that the release has, with the source's edit folded into it."""
        before = self._tree
        kept = self._add(self._restack(fix))
        if kept.is_blocked:
            return kept
        outcome = self._move(fix)
        if outcome.merged and not outcome.is_blocked:
            self._tree = self._tree.plus(outcome.merged.files)
            edits = self.layers[-1].edits | outcome.merged.files
            old = files_of(before, edits)
            edits = {path: blob for path, blob in edits.items() if blob != old[path]}
            self.layers = [*self.layers[:-1], Layer(fix, edits)]
            outcome.merged.rules += kept.guesses
        return outcome

    def _resolved(self, fix: str, resolution: Resolution) -> FixOutcome:
        outcome = self._merge(fix, resolution.delta, is_final=True)
        merged = outcome.merged
        if merged and outcome.is_unneeded:
            merged.method = "dropped"
            merged.rules.append(Guess(BY_HAND, ""))
        elif merged:
            merged.rules += resolution.guesses
            if merged.method != "conflict":
                merged.method = "resolved"
                merged.rules += [Guess(BY_HAND, path) for path in merged.files]
                return outcome._replace(files=dict.fromkeys(merged.files, "resolved"))
        return outcome

    def _merge(self, fix: str, delta: FixDelta, *, is_final: bool) -> FixOutcome:
        """A fix that `is_final` on these very files needs no merge, and no guards."""
        edits, tree = delta.edits, self._tree
        if is_final and files_of(delta.before, edits) == files_of(tree, edits):
            merged = MergeResult("exact" if edits else "upstreamed", edits)
        else:
            merged = self._merge_into(tree, fix, delta)
        if merged.method == "upstreamed" and any(x.name == "remembered" for x in merged.rules):
            merged.method = "dropped"
        merged.files = files_of(Layered({}, merged.files), merged.files)
        return FixOutcome(fix, merged, delta, self.layers, files=_by_file(merged, delta, tree))

    def _merge_into(self, tree: Tree, fix: str, delta: FixDelta) -> MergeResult:
        old = delta.before.base if isinstance(delta.before, Layered) else delta.before
        if not self._upstreams or self._upstreams.old is not old:
            self._upstreams = UpstreamNames(old, self.onto.base)
        labels = _distinct(self.onto.label, self.source.label, fix)
        options = MergeOptions(labels, self._remembered, self._strict)
        exact = apply_exactly(delta, tree)
        return merge_fix(
            delta.before, delta.edits, tree, options, exact=exact, upstreams=self._upstreams
        )

    def _judged_on_upstream(self, outcome: FixOutcome) -> FixOutcome:
        """What was there already counts as upstream's only if no earlier fix put it there."""
        fix, merged, delta = outcome.fix, outcome.merged, outcome.delta
        assert merged and delta
        if merged.method == "dropped":
            return outcome
        if merged.method == "upstreamed":
            paths = {*merged.already_there, *delta.edits}
            others = [layer.fix for layer in self.layers if not paths.isdisjoint(layer.edits)]
            if not others or self._merge_into(self.onto.base, fix, delta).method == "upstreamed":
                return outcome
            held_by = self._fixes_sharing(delta, paths) or others
            return FixOutcome(fix, None, delta, self.layers, tuple(held_by), is_duplicate=True)
        for path in dict.fromkeys(merged.already_there):
            if others := self._fixes_sharing(delta, {path}):
                _note_shared(merged, path, others)
                if outcome.files.get(path) == "upstreamed":
                    outcome = outcome._replace(files={**outcome.files, path: "unchanged"})
            else:
                merged.notes.append(f"part is already upstream in {path}")
        return outcome

    def _as_edit(self, outcome: FixOutcome) -> FixOutcome:
        """What is there already is the patch's own, unless an earlier fix put it there."""
        merged, delta = outcome.merged, outcome.delta
        assert merged and delta
        paths = set(merged.already_there)
        if merged.method == "upstreamed":
            merged.method = "unchanged"
            paths.update(delta.edits)
        for path in sorted(paths):
            others = self._fixes_sharing(delta, {path})
            if others and outcome.fix not in others:
                _note_shared(merged, path, others)
        files = {path: "unchanged" if x == "upstreamed" else x for path, x in outcome.files.items()}
        return outcome._replace(files=files)

    def _fixes_sharing(self, delta: FixDelta, paths: set[str]) -> list[str]:
        """The fixes so far that add or remove one of the same lines in these files."""
        own = _changed_lines(delta.before, delta.edits, delta.edits)
        tree, found = Layered(self.onto.base), []
        for fix, edits in self.layers:
            if touched := paths & edits.keys():
                if own & _changed_lines(tree, edits, touched):
                    found.append(fix)
                tree = tree.plus(edits)
        return found


def _note_shared(merged: MergeResult, path: str, others: list[str]) -> None:
    """The fix is whole only beside those others, so it needs review."""
    merged.notes.append(f"part is already in {', '.join(others)}, in {path}")
    merged.rules.append(Guess(ALREADY_THERE, path))
    merged.method = "conflict" if merged.conflicts else "resolved"


def _changed_lines(before: Tree, edits: Edits, paths: Collection[str]) -> set[tuple[bool, bytes]]:
    """The lines that these files gain (True) or lose (False)."""
    changed = set()
    for path in paths:
        old, new = (
            set(blob.data.splitlines() if blob else ()) for blob in (before.get(path), edits[path])
        )
        changed |= {(line in new, line) for line in old ^ new if not is_trivial(line)}
    return changed


def _distinct(onto: str, base: str, fix: str) -> Labels:
    """Labels for conflict markers. A release that is rebased onto itself is on both sides."""
    if len({onto, base, fix}) == 3:
        return onto, base, fix
    return f"{onto} (new)", f"{base} (old)", fix


def _by_file(merged: MergeResult, delta: FixDelta, tree: Tree) -> dict[str, str]:
    """The method that each of a fix's files would have, as a fix of its own."""
    if merged.method == "exact":
        return dict.fromkeys(merged.files, "exact")
    methods = dict.fromkeys(merged.already_there, "upstreamed")
    methods |= dict.fromkeys(merged.files, "merged")
    for change in delta.patch.changes if delta.patch else []:
        alone = apply_exactly(delta._replace(patch=Patch("file", [change])), tree)
        if alone and files_of(Layered({}, alone), alone).items() <= merged.files.items():
            methods |= dict.fromkeys(alone, "exact")
    methods |= {guess.path: "resolved" for guess in merged.rules}
    methods |= {conflict.path: "conflict" for conflict in merged.conflicts}
    return dict(sorted(methods.items()))


def apply_exactly(delta: FixDelta, tree: Tree) -> Edits | None:
    """What the patch gives as it stands, if it applies."""
    patch = delta.patch
    if patch:
        with suppress(InputError):
            files = files_of(tree, patch.paths)
            plan = plan_apply(Stack([patch]), files, PriorState(), [patch.name])
            if plan.states[patch.name] == UNAPPLIED:
                return plan.edits()
    return None
