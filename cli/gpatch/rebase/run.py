"""A rebase from start to end: what is merged, what is written, and where it stops."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import takewhile
from typing import Any, NamedTuple

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.engine.diff.model import Patch
from gpatch.engine.state import Edits
from gpatch.errors import UsageError
from gpatch.merge.result import Guess, Stages
from gpatch.rebase import resolutions
from gpatch.rebase.replay import FixOutcome, Replay, Resolution, Watcher, resolution_key
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.rebase.unresolved import marker_lines
from gpatch.series.lock import Review
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.series.reviews import clear_review
from gpatch.series.transaction import Transaction, transaction
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.export import export, record_base
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.repository import Commit, Repository
from gpatch.worktree.state import State
from gpatch.worktree.tree import WorkTree

_UPSTREAMED = "Upstream has this change"
_KEPT_UPSTREAM = "Its conflict was resolved by keeping upstream's code"


class RebaseState(NamedTuple):
    """What a work tree remembers of a rebase in progress. Commits are in that tree."""

    source: dict[str, Any]  # what it takes to open the FixSource again
    moving: list[str]  # the fixes still to be written
    verify: bool
    done: list[str]  # those written so far, to be verified at the end
    by_hand: dict[str, list[str]]  # by fix: the commits from before and after it was resolved
    waiting: str = ""  # the fix whose conflict is in the tree
    conflicted: str = ""  # the commit of that conflict, as gpatch left it
    strict: bool = False
    guesses: Mapping[str, list[Any]] = {}  # by key of `by_hand`: each rule, path and line
    whole_files: list[str] | None = None  # in conflict without markers; format 1 did not say
    is_restacking: bool = False  # the conflict is in the patch that the release has
    is_checked_out: bool = True  # False if gpatch was interrupted while it wrote the conflict

    def to_json(self) -> dict[str, object]:
        return {
            "source": self.source,
            "moving": self.moving,
            "verify": self.verify,
            "done": self.done,
            "by_hand": self.by_hand,
            "waiting": self.waiting,
            "conflicted": self.conflicted,
            "strict": self.strict,
            "guesses": dict(self.guesses),
            "whole_files": self.whole_files,
            "is_restacking": self.is_restacking,
            "is_checked_out": self.is_checked_out,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> RebaseState:
        return cls(
            source=data["source"],
            moving=data["moving"],
            verify=data["verify"],
            done=data["done"],
            by_hand=data["by_hand"],
            waiting=data["waiting"],
            conflicted=data["conflicted"],
            strict=data.get("strict", False),
            guesses=data.get("guesses", {}),
            whole_files=data.get("whole_files"),
            is_restacking=data.get("is_restacking", False),
            is_checked_out=data.get("is_checked_out", True),
        )


class RebaseResult(NamedTuple):
    """How far one run of a rebase got."""

    state: RebaseState  # as it now stands
    outcomes: list[FixOutcome]  # of the fixes that were asked for, and of others that had trouble
    patches: dict[str, Patch]  # the new ones
    is_written: bool
    backup: str | None = None  # the ref that keeps the edits which were in the work tree

    @property
    def conflict(self) -> FixOutcome | None:
        return next((each for each in self.outcomes if each.method == "conflict"), None)


def fixes_to_rebase(
    series: Series, source: ReleaseSource, to: str, names: Sequence[str]
) -> list[str]:
    """The fixes named, or else all that the release lacks, with the lacking ones they need."""

    def is_lacking(fix: str) -> bool:
        is_there = series.fixes[fix].has_patch_for(to) and series.patch_path(to, fix).exists()
        return not is_there and to not in series.fixes[fix].not_needed

    for name in names:
        if series.fix(name).name not in source.stack:
            raise UsageError(
                f"{name} has no patch for {source.label}", "Give --from a release that has one."
            )
    chosen = set(names or filter(is_lacking, source.stack.names))
    chosen.update(filter(is_lacking, source.stack.closure(chosen)))
    return [name for name in source.stack.names if name in chosen]


def run(
    state: RebaseState, source: FixSource, tree: WorkTree, watcher: Watcher, *, write: bool
) -> RebaseResult:
    """Write the fixes that can be merged, and leave the first conflict in the work tree."""
    series, release = tree.series, tree.release
    stack = load_stack(series, release, allow_missing=True)
    # A release that is rebased onto itself has moved away from its work tree's base.
    is_onto_itself = "former" in state.source
    base = BaseTree.of(tree.upstream) if is_onto_itself else tree.base_tree(stack)
    detached = _detached(base)
    by_hand = {
        key: Resolution(
            delta_between(tree, *commits), [Guess(*each) for each in state.guesses.get(key, [])]
        )
        for key, commits in state.by_hand.items()
    }
    onto = ReleaseSource(release, detached.files, stack, {})
    remembered = resolutions.remembered(series)
    replay = Replay(source, onto, remembered, strict=state.strict, by_hand=by_hand)
    replay.run(list(dict.fromkeys([*series.fixes, *state.moving])), state.moving, watcher)

    blocked = [each for each in replay.outcomes if each.is_blocked]
    finished = [each for each in replay.outcomes if not (each.was_there or each.is_blocked)]
    # Nothing is written while that would break a patch that the release has.
    can_write = bool(finished) and not any(each.was_there or is_onto_itself for each in blocked)
    patches = {}
    if can_write:
        with transaction(series) if write else nullcontext(Transaction(series)) as change:
            patches = _record(change, replay, finished, detached)
            if not is_onto_itself:
                for patch in _unaffected(replay):
                    change.write(series.patch_path(release, patch.name), patch.text)
                    patches.pop(patch.name, None)
            _record_reviews(change, replay, patches)
            after = change.result()
        if write:
            tree.upstream.series = after
            state = _advanced(state, finished)
    same = {p.name for p in stack.patches if patches.get(p.name, p).revision == p.revision}
    shown = [x for x in replay.outcomes if x.is_blocked or not (x.was_there and x.fix in same)]
    result = RebaseResult(state, shown, patches, write and can_write)
    if not write:
        return result
    if conflict := result.conflict:
        return _stop_at(result, conflict, source, tree, base)
    if is_onto_itself and blocked:
        return result._replace(backup=abort_rebase(state, tree) if tree.state else None)
    return result._replace(backup=_rebuild(state, tree, refetch=not base.stored))


class _WholeRelease(Mapping[str, Blob]):
    """A work tree's copy of the upstreams that it has, and the release's other upstreams."""

    def __init__(self, stored: Tree, names: Collection[str], release: ReleaseTree) -> None:
        self._stored = stored
        self._names = names
        self._release = release

    def _is_stored(self, path: str) -> bool:
        return self._release.series.upstream_of(path).name in self._names

    def __getitem__(self, path: str) -> Blob:
        return (self._stored if self._is_stored(path) else self._release)[path]

    def __contains__(self, path: object) -> bool:
        return path in (self._stored if self._is_stored(str(path)) else self._release)

    def __iter__(self) -> Iterator[str]:
        yield from self._stored
        for name in self._release.included:
            if name not in self._names:
                paths = self._release.snapshot(name).files()
                yield from (path for path in paths if not self._is_stored(path) and path in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _detached(base: BaseTree) -> BaseTree:
    """The base with every upstream in reach, so that reading one adds nothing to the work tree."""
    copy = base.upstream.derive(at=base.upstream.at)
    copy.include(base.upstream.included)
    if not base.stored:
        return BaseTree.of(copy)
    return BaseTree(_WholeRelease(base.files, base.stored.revisions, copy), copy, base.stored)


def abort_rebase(state: RebaseState, tree: WorkTree) -> str | None:
    """What was written stays. Returns the ref that keeps the unfinished resolution."""
    if state.source.get("former"):
        return tree.checkout(State.from_json(state.source["former"]))
    return _rebuild(state, tree, refetch=False)


def _rebuild(state: RebaseState, tree: WorkTree, *, refetch: bool) -> str | None:
    series = tree.series
    stack = load_stack(series, tree.release, allow_missing=True)
    usual = [name for name in stack.names if name in state.done or not series.fixes[name].optional]
    # A patch that was being replaced may not apply at all.
    doubtful = [] if "propagate" in state.source else state.moving
    return rebuild(tree, series, [n for n in usual if n not in doubtful], refetch=refetch)


def _record(
    change: Transaction, replay: Replay, finished: list[FixOutcome], base: BaseTree
) -> dict[str, Patch]:
    source, release, headers = replay.source, replay.onto.label, {}
    series = change.result()  # not for each fix, since it parses all of series.toml
    for outcome in finished:
        if outcome.method == "upstreamed" and not source.amends:
            source.mark_not_needed(change, series, outcome.fix, release, _why_not_needed(outcome))
            clear_review(change.lock, release, outcome.fix)
            continue
        source.add_release(change, series, outcome.fix, release)
        if outcome.fix not in replay.onto.stack:
            headers[outcome.fix] = source.header(outcome.fix)
    patches = {each.patch.name: each.patch for each in export(change, base, replay.layers, headers)}
    record_base(change, base, replay.layers)
    series = change.result()
    for outcome in finished:
        if patch := patches.get(outcome.fix):
            source.record(series, change.lock, outcome.fix, release, patch.revision)
    return patches


def _why_not_needed(outcome: FixOutcome) -> str:
    if outcome.keeps_upstream:
        return _KEPT_UPSTREAM
    guesses = ", ".join(map(str, outcome.guesses))
    return f"{_UPSTREAMED}, as a merge rule judged ({guesses})" if guesses else _UPSTREAMED


def _record_reviews(change: Transaction, replay: Replay, patches: dict[str, Patch]) -> None:
    """Mark the patches with guesses, whether made now or in the patch that they came from."""
    lock, source, release = change.lock, replay.source, replay.onto.label
    for outcome in replay.outcomes:
        if outcome.is_blocked or not (patch := patches.get(outcome.fix)):
            continue
        origin = replay.onto if outcome.was_there or source.amends else source
        earlier = origin.unreviewed(lock, outcome.fix)
        if origin.label != release:
            earlier = tuple(f"{guess}, in {origin.label}" for guess in earlier)
        if guesses := tuple(dict.fromkeys([*map(str, outcome.guesses), *earlier])):
            lock.reviews.setdefault(release, {})[outcome.fix] = Review(patch.revision, guesses)
        else:
            clear_review(lock, release, outcome.fix)


def _unaffected(replay: Replay) -> list[Patch]:
    """The patches ahead of every rebased fix. Rewriting those is for refresh."""
    ahead = takewhile(lambda each: each.was_there and each.method == "exact", replay.outcomes)
    return [each.delta.patch for each in ahead if each.delta and each.delta.patch]


def _advanced(state: RebaseState, finished: list[FixOutcome]) -> RebaseState:
    names = [outcome.fix for outcome in finished]
    moving = [name for name in state.moving if name not in names]
    return state._replace(moving=moving, done=state.done + names, by_hand={}, guesses={})


def _stop_at(
    result: RebaseResult, conflict: FixOutcome, source: FixSource, tree: WorkTree, base: BaseTree
) -> RebaseResult:
    """Put a conflict in the work tree and its index, over the fixes before it, as git does."""
    merged, state = conflict.merged, result.state
    assert merged
    earlier = [path for layer in conflict.under for path in layer.edits]
    tree.upstream.include(paths=[*earlier, *merged.files, *merged.stages])
    if not tree.is_on_upstream():
        base = BaseTree.of(tree.upstream)
    stack = load_stack(tree.series, tree.release, allow_missing=True)
    backup = tree.write_commits(base, conflict.under, stack)
    repository, head = tree.repository, tree.built.head
    (conflicted,) = repository.commit(head, [Commit("Conflict", None, merged.files)])
    key = resolution_key(conflict.fix, was_there=conflict.was_there, amends=source.amends)
    state = state._replace(
        waiting=conflict.fix,
        conflicted=conflicted,
        guesses={**state.guesses, key: [[x.name, x.path, x.line] for x in conflict.guesses]},
        whole_files=[path for path in merged.stages if not marker_lines(merged.files.get(path))],
        is_restacking=conflict.was_there,
        is_checked_out=True,
    )
    # The state goes first, so that an interruption never leaves markers without a rebase.
    tree.save(tree.built._replace(rebase=state._replace(is_checked_out=False).to_json()))
    repository.switch(conflicted, is_clean=True)
    repository.run("reset", "--quiet", "--soft", head)
    _mark_unmerged(repository, merged.stages)
    tree.save(tree.built._replace(rebase=state.to_json()))
    return result._replace(state=state, backup=backup)


def _mark_unmerged(repository: Repository, files: dict[str, Stages]) -> None:
    entries = []
    for path, stages in files.items():
        versions = [
            f"{blob.git_mode:o} "
            f"{repository.run('hash-object', '-w', '--stdin', stdin=blob.data)} {stage}\t{path}"
            for stage, blob in enumerate(stages, 1)
            if blob
        ]
        if versions:
            # The mode 0 removes the merged entry, which cannot stand beside the stages.
            entries += [f"0 {versions[0].partition(' ')[2]}", *versions]
    listing = os.fsencode("".join(f"{entry}\0" for entry in entries))
    repository.run("update-index", "-z", "--index-info", stdin=listing)


def delta_between(tree: WorkTree, before: str, after: str) -> FixDelta:
    """The change from one commit of a work tree to another."""
    old, new = GitTree(tree.directory, before), GitTree(tree.directory, after)
    paths = {path for path, _ in old.entries.items() ^ new.entries.items()}
    edits: Edits = {path: new.get(path) for path in sorted(paths)}
    return FixDelta(old, edits)
