"""A rebase from start to end: what is carried, what is written, and what waits for a person."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import takewhile
from typing import Any, NamedTuple

from gpatch.engine.diff.model import Patch
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, UsageError
from gpatch.rebase import resolutions
from gpatch.rebase.merge.guards.check import check
from gpatch.rebase.merge.text import is_text
from gpatch.rebase.replay import FixOutcome, Replay
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.series.transaction import Transaction, transaction
from gpatch.upstream.git_tree import GitTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.export import export, record_base
from gpatch.worktree.layers import Layered, files_of
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.repository import Commit
from gpatch.worktree.state import State
from gpatch.worktree.tree import WorkTree

_UPSTREAMED = "Upstream has this change"
_KEPT_UPSTREAM = "Its conflict was settled by keeping upstream's code"


class RebaseState(NamedTuple):
    """What a work tree remembers of a rebase that waits. Commits are in that tree."""

    source: dict[str, Any]  # what it takes to open the Source again
    moving: list[str]  # the fixes still to be written
    verify: bool
    done: list[str]  # those written so far, to be verified at the end
    by_hand: dict[str, list[str]]  # by fix: the commits from before and after it was settled
    waiting: str = ""  # the fix whose conflict is in the tree
    conflicted: str = ""  # the commit of that conflict, as gpatch left it

    def to_json(self) -> dict[str, object]:
        return {
            "source": self.source,
            "moving": self.moving,
            "verify": self.verify,
            "done": self.done,
            "by_hand": self.by_hand,
            "waiting": self.waiting,
            "conflicted": self.conflicted,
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
        )


class RebaseResult(NamedTuple):
    state: RebaseState  # as it now stands
    outcomes: list[FixOutcome]  # of the fixes that were asked for, and of others that had trouble
    patches: dict[str, Patch]  # the new ones
    is_written: bool

    @property
    def conflict(self) -> FixOutcome | None:
        return next((each for each in self.outcomes if each.method == "conflict"), None)


def fixes_to_rebase(
    series: Series, source: ReleaseSource, to: str, names: Sequence[str]
) -> list[str]:
    """Those named, or else those that the release lacks; and what they need that it lacks."""

    def is_lacking(fix: str) -> bool:
        is_there = series.fixes[fix].has_patch_for(to) and series.patch_path(to, fix).exists()
        return not is_there and to not in series.fixes[fix].not_needed

    for name in names:
        if series.fix(name).name not in source.stack:
            raise UsageError(
                f"{name} has no patch for {source.label}", "Give --from a release that has one."
            )
    chosen = set(names or filter(is_lacking, source.stack.names))
    chosen |= {other for name in chosen for other in source.needs(name) if is_lacking(other)}
    return [name for name in source.stack.names if name in chosen]


def run(state: RebaseState, source: FixSource, tree: WorkTree, *, write: bool) -> RebaseResult:
    """Write what can be carried, and leave the first conflict in the work tree."""
    series, release = tree.series, tree.release
    stack = load_stack(series, release, allow_missing=True)
    # A release that is carried onto itself has moved away from its work tree's base.
    is_onto_itself = "former" in state.source
    base = BaseTree.of(tree.upstream) if is_onto_itself else tree.base_tree(stack)
    by_hand = {fix: _delta_between(tree, *commits) for fix, commits in state.by_hand.items()}
    onto = ReleaseSource(release, _detached(base).files, stack, {})
    replay = Replay(source, onto, resolutions.remembered(series))
    replay.run(list(dict.fromkeys([*series.fixes, *state.moving])), state.moving, by_hand)

    blocked = {each.fix for each in replay.blocked}
    finished = [each for each in replay.outcomes if each.fix in set(state.moving) - blocked]
    # Writing now would break a fix that the release has, so everything waits for that one.
    can_write = bool(finished) and not (blocked if is_onto_itself else blocked - set(state.moving))
    patches = {}
    if can_write:
        with transaction(series) if write else nullcontext(Transaction(series)) as change:
            patches = _record(change, replay, finished, _detached(base))
            for patch in () if is_onto_itself else _unaffected(replay):
                change.write(series.patch_path(release, patch.name), patch.text)
                patches.pop(patch.name, None)
            after = change.result()
        if write:
            tree.upstream.series = after
            state = _advanced(state, finished)
    same = {
        p.name for p in stack.patches if patches.get(p.name, p).revision == p.revision
    } - blocked
    shown = [each for each in replay.outcomes if not (each.was_there and each.fix in same)]
    result = RebaseResult(state, shown, patches, write and can_write)
    if not write:
        return result
    if conflict := result.conflict:
        return result._replace(state=_stop_at(state, conflict, tree, base))
    _rebuild(state, tree, refetch=not base.stored)
    return result


def _detached(base: BaseTree) -> BaseTree:
    """An additional upstream that the ladder only looks into must not end up in the work tree."""
    if base.stored:
        return base
    copy = base.upstream.derive(at=base.upstream.at)
    copy.include(base.upstream.included)
    return BaseTree.of(copy)


def abort_rebase(state: RebaseState, tree: WorkTree) -> str | None:
    """What was written stays. Gives the ref that keeps the half-settled conflict."""
    if state.source.get("former"):
        return tree.checkout(State.from_json(state.source["former"]))
    return _rebuild(state, tree, refetch=False)


def _rebuild(state: RebaseState, tree: WorkTree, *, refetch: bool) -> str | None:
    series = tree.series
    stack = load_stack(series, tree.release, allow_missing=True)
    usual = [name for name in stack.names if name in state.done or not series.fixes[name].optional]
    # A patch that was being replaced may not fit at all.
    return rebuild(tree, series, [n for n in usual if n not in state.moving], refetch=refetch)


def _record(
    change: Transaction, replay: Replay, finished: list[FixOutcome], base: BaseTree
) -> dict[str, Patch]:
    source, release, headers = replay.source, replay.onto.label, {}
    for outcome in finished:
        if outcome.method == "upstreamed":
            reason = _KEPT_UPSTREAM if outcome.keeps_upstream else _UPSTREAMED
            source.mark_not_needed(change, outcome.fix, release, reason)
            continue
        source.add_release(change, outcome.fix, release)
        if outcome.fix not in replay.onto.stack:
            headers[outcome.fix] = source.header(outcome.fix)
    exported = export(change, base, replay.layers, headers)
    record_base(change, base, replay.layers)
    return {each.patch.name: each.patch for each in exported}


def _unaffected(replay: Replay) -> list[Patch]:
    """The patches ahead of every carried fix. Rewriting those is for refresh."""
    ahead = takewhile(lambda each: each.was_there and each.method == "exact", replay.outcomes)
    return [each.delta.patch for each in ahead if each.delta and each.delta.patch]


def _advanced(state: RebaseState, finished: list[FixOutcome]) -> RebaseState:
    names = [outcome.fix for outcome in finished]
    moving = [name for name in state.moving if name not in names]
    return state._replace(moving=moving, done=state.done + names, by_hand={})


def _stop_at(
    state: RebaseState, conflict: FixOutcome, tree: WorkTree, base: BaseTree
) -> RebaseState:
    """Put a conflict in the work tree, as uncommitted edits over the fixes before it."""
    assert conflict.merged
    for edits in (conflict.merged.files, *(layer.edits for layer in conflict.under)):
        tree.upstream.include(paths=edits)
    if not tree.is_on_upstream():
        base = BaseTree.of(tree.upstream)
    tree.write_commits(
        base, conflict.under, load_stack(tree.series, tree.release, allow_missing=True)
    )
    repository, head = tree.repository, tree.built.head
    (conflicted,) = repository.commit(head, [Commit("Conflict", None, conflict.merged.files)])
    state = state._replace(waiting=conflict.fix, conflicted=conflicted)
    repository.switch(conflicted, is_clean=True)
    repository.run("reset", "--quiet", "--mixed", head)
    tree.save(tree.built._replace(rebase=state.to_json()))
    return state


def take_resolution(state: RebaseState, source: FixSource, tree: WorkTree) -> RebaseState:
    """Take the work tree as the resolution of the conflict that waits in it."""
    head, snapshot = tree.built.head, tree.repository.snapshot()
    settled = _delta_between(tree, head, snapshot)
    fixed = source.delta(state.waiting, ()).edits if state.waiting in state.moving else {}
    for path, blob in settled.edits.items():
        if blob and is_text(blob):
            onto, own = (
                each.data if each else b"" for each in (settled.before.get(path), fixed.get(path))
            )
            for failure in check(path, blob.data, onto=onto, fixed=own):
                raise Conflict(
                    f"{tree.directory / path}:{failure.line}: {failure.reason}",
                    "Mend that, then run 'gpatch rebase --continue'.",
                )
    conflicted = _delta_between(tree, head, state.conflicted).edits
    # A binary or a deleted file has no markers, so their absence does not mean that it is settled.
    if settled.edits == conflicted and tree.repository.run("rev-parse", "HEAD") == head:
        raise Conflict(
            f"nothing in {tree.directory} has changed since the conflict in {state.waiting}",
            "Settle it there. If the files are right as they stand, say so with "
            "'git commit --allow-empty -m settled'.",
        )
    after = files_of(Layered(settled.before, settled.edits), conflicted)
    with transaction(tree.series) as change:
        resolutions.keep(change, tree.series, resolutions.learn(conflicted, after))
    return state._replace(by_hand=state.by_hand | {state.waiting: [head, snapshot]}, waiting="")


def _delta_between(tree: WorkTree, before: str, after: str) -> FixDelta:
    old, new = GitTree(tree.directory, before), GitTree(tree.directory, after)
    paths = {path for path, _ in old.entries.items() ^ new.entries.items()}
    edits: Edits = {path: new.get(path) for path in sorted(paths)}
    return FixDelta(old, edits)
