"""A rebase from start to end: what is merged, what is written, and where it stops."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from gpatch.engine.diff.model import Patch
from gpatch.errors import UsageError
from gpatch.merge.diff3 import marker_lines
from gpatch.merge.result import Stages
from gpatch.rebase.history import unmerged_files
from gpatch.rebase.replay import (
    FixOutcome,
    Replay,
    Resolution,
    Watcher,
    remembered_in,
    resolution_key,
)
from gpatch.rebase.sources import FixDelta, FixSource, ReleaseSource
from gpatch.rebase.state import FromBranch, FromEdits, FromItself, PatchTexts, RebaseState
from gpatch.series.lock import GIT_MERGE, Review
from gpatch.series.model import Series
from gpatch.series.patches import load_stack
from gpatch.series.sync import KEPT_UPSTREAM, LACKS_EDIT, UPSTREAMED
from gpatch.series.transaction import Transaction, transaction
from gpatch.upstream.git_tree import GitTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.export import export, record_base
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.repository import Commit, Repository
from gpatch.worktree.tree import WorkTree


class Merged(NamedTuple):
    """The fixes of a rebase, merged in memory as far as they can be."""

    state: RebaseState
    replay: Replay
    base: BaseTree

    @property
    def is_onto_itself(self) -> bool:
        return isinstance(self.state.source, FromItself)

    @property
    def blocked(self) -> list[FixOutcome]:
        return [each for each in self.replay.outcomes if each.is_blocked]

    @property
    def finished(self) -> list[FixOutcome]:
        """The fixes to write. None is written while a patch that the release has would break."""
        if any(each.was_there or self.is_onto_itself for each in self.blocked):
            return []
        return [each for each in self.replay.outcomes if not (each.was_there or each.is_blocked)]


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
        return not series.has_patch_file(to, fix) and to not in series.fixes[fix].not_needed

    for name in names:
        if series.fix(name).name not in source.stack:
            raise UsageError(
                f"{name} has no patch for {source.label}", "Give --from a release that has one."
            )
    chosen = set(names or filter(is_lacking, source.stack.names))
    chosen.update(filter(is_lacking, source.stack.closure(chosen)))
    return [name for name in source.stack.names if name in chosen]


def merge(state: RebaseState, source: FixSource, tree: WorkTree, watcher: Watcher) -> Merged:
    """Merge the fixes into the work tree's release, and write nothing."""
    series = tree.series
    stack = load_stack(series, tree.release)
    # A release that is rebased onto itself has moved away from its work tree's base.
    is_onto_itself = isinstance(state.source, FromItself)
    base = BaseTree.of(tree.upstream) if is_onto_itself else tree.base_tree(stack)
    base = base.including(source.upstreams(series), stack.paths)
    by_hand = {
        key: Resolution(delta_between(tree, *commits), state.guesses.get(key, []))
        for key, commits in state.by_hand.items()
    }
    onto = ReleaseSource(tree.release, base.files, stack, {})
    replay = Replay(
        source,
        onto,
        remembered_in(series),
        strict=state.strict,
        by_hand=by_hand,
        known=state.known,
        repository=tree.repository,
    )
    replay.run(list(dict.fromkeys([*series.fixes, *state.moving])), state.moving, watcher)
    return Merged(state._replace(known=replay.known), replay, base)


def preview(merged: Merged, series: Series) -> RebaseResult:
    """The result of a dry run, whose transaction is never written."""
    patches = _record(Transaction(series), merged) if merged.finished else {}
    return RebaseResult(merged.state, _worth_showing(merged.replay, patches), patches, False)


def write(merged: Merged, tree: WorkTree) -> RebaseResult:
    """Write the fixes that are merged, and leave the first conflict in the work tree."""
    state, replay, base = merged
    patches = {}
    if finished := merged.finished:
        with transaction(tree.series) as change:
            patches = _record(change, merged)
            after = change.result()
        tree.follow(after)
        state = _advanced(state, finished)
    result = RebaseResult(state, _worth_showing(replay, patches), patches, bool(finished))
    if conflict := result.conflict:
        return _stop_at(result, conflict, replay.source, tree, base)
    if merged.is_onto_itself and merged.blocked:
        return result._replace(backup=abort_rebase(state, tree) if tree.state else None)
    return result._replace(backup=end_rebase(state, tree, refetch=not base.stored))


def _worth_showing(replay: Replay, patches: dict[str, Patch]) -> list[FixOutcome]:
    """All but the fixes that the release had, and whose patches do what they did."""
    stored = replay.onto.stack.patches
    same = {
        old.name
        for old in stored
        if patches.get(old.name, old).changes_digest == old.changes_digest
    }
    return [x for x in replay.outcomes if x.is_blocked or not (x.was_there and x.fix in same)]


def abort_rebase(state: RebaseState, tree: WorkTree) -> str | None:
    """What was written stays. Returns the ref that keeps the unfinished resolution."""
    if isinstance(state.source, FromItself) and state.source.former:
        return tree.checkout(state.source.former)
    return end_rebase(state, tree, refetch=False)


def end_rebase(state: RebaseState, tree: WorkTree, *, refetch: bool) -> str | None:
    """Rebuild the work tree from the patches, and return the backup ref of its edits."""
    series = tree.series
    stack = load_stack(series, tree.release)
    default = series.default_fixes(tree.release)
    usual = [name for name in stack.names if name in state.done or name in default]
    # A patch that was being replaced may not apply at all.
    doubtful = [] if isinstance(state.source, FromEdits | FromBranch) else state.moving
    backup = rebuild(tree, series, [n for n in usual if n not in doubtful], refetch=refetch)
    if isinstance(state.source, FromBranch):
        _end_git_merge(series, tree.release, {n: state.source.marked[n] for n in state.moving})
    return backup


def _end_git_merge(series: Series, release: str, marked: PatchTexts) -> None:
    """A patch that is given up must not pass for merged, so it gets git's markers back.

    If git no longer lists it as unmerged, it may have changed since. It then keeps its gap instead.
    """
    unmerged = unmerged_files(series.root)
    with transaction(series) as change:
        partial = change.lock.partial.get(release, {})
        kept = {name for name in marked if series.patch_path(release, name) not in unmerged}
        for name in marked.keys() - kept:
            change.write(series.patch_path(release, name), marked[name])
        for name in partial.keys() - kept:
            if partial[name].imported_in == GIT_MERGE:
                del partial[name]


def _record(change: Transaction, merged: Merged) -> dict[str, Patch]:
    """Edit series.toml, the patches and the lock, and return the new patches."""
    replay, finished, base = merged.replay, merged.finished, merged.base
    source, release, headers = replay.source, replay.onto.label, {}
    series = change.result()  # not for each fix, since it parses all of series.toml
    for outcome in finished:
        if outcome.is_unneeded and not source.amends:
            source.mark_not_needed(change, series, outcome.fix, release, _why_not_needed(outcome))
            doubts = source.unreviewed(change.lock, outcome.fix)
            change.lock.clear_review(release, outcome.fix)
            if lacking := tuple(each for each in doubts if each.startswith(LACKS_EDIT)):
                change.lock.reviews.setdefault(release, {})[outcome.fix] = Review("", lacking)
            continue
        source.add_release(change, series, outcome.fix, release)
        if outcome.fix not in replay.onto.stack:
            headers[outcome.fix] = source.header(outcome.fix)
    patches = {each.patch.name: each.patch for each in export(change, base, replay.layers, headers)}
    record_base(change, base, replay.layers)
    series = change.result()
    for outcome in finished:
        revision = patches[outcome.fix].revision if outcome.fix in patches else ""
        taken = _revision_merged(merged.state, source, outcome.fix)
        source.record(series, change.lock, outcome.fix, release, revision, taken)
    for patch in [] if merged.is_onto_itself else _unaffected(replay):
        change.write(series.patch_path(release, patch.name), patch.text)
        patches.pop(patch.name, None)
    _record_reviews(change, replay, patches)
    return patches


def _revision_merged(state: RebaseState, source: FixSource, fix: str) -> str:
    """A resolution is of the patch as it was at the conflict, whatever the source has by now."""
    return (fix in state.by_hand and state.revisions.get(fix)) or source.revision(fix)


def _why_not_needed(outcome: FixOutcome) -> str:
    if outcome.method == "dropped":
        return KEPT_UPSTREAM
    guesses = ", ".join(map(str, outcome.guesses))
    return f"{UPSTREAMED}, as a merge rule judged ({guesses})" if guesses else UPSTREAMED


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
            lock.clear_review(release, outcome.fix)


def _unaffected(replay: Replay) -> list[Patch]:
    """The patches ahead of every rebased fix. Rewriting those is for refresh."""
    ahead = takewhile(lambda each: each.was_there and each.method == "exact", replay.outcomes)
    return [each.delta.patch for each in ahead if each.delta and each.delta.patch]


def _advanced(state: RebaseState, finished: list[FixOutcome]) -> RebaseState:
    names = [outcome.fix for outcome in finished]
    moving = [name for name in state.moving if name not in names]
    known = {name: each for name, each in state.known.items() if name in moving}
    done = [*state.done, *names]
    return state._replace(moving=moving, done=done, known=known, by_hand={}, guesses={})


def _stop_at(
    result: RebaseResult, conflict: FixOutcome, source: FixSource, tree: WorkTree, base: BaseTree
) -> RebaseResult:
    """Put a conflict in the work tree and its index, over the fixes before it, as git does."""
    merged, state = conflict.merged, result.state
    assert merged
    tree.include(paths=[*merged.files, *merged.stages])
    stack = load_stack(tree.series, tree.release)
    backup = tree.write_commits(base, conflict.under, stack)
    repository, head = tree.repository, tree.built.head
    (conflicted,) = repository.commit(head, [Commit("Conflict", None, merged.files)])
    unwritten = [x.merged for x in result.outcomes if x.fix in state.known and not x.is_blocked]
    # The next run reads the files of these fixes, and need not merge them again.
    commits = [Commit("Not written yet", None, each.files) for each in unwritten if each]
    last = repository.commit(head, commits)[-1] if commits else head
    repository.keep_for_rebase([conflicted, last, *state.commits])
    key = resolution_key(conflict.fix, was_there=conflict.was_there, amends=source.amends)
    if not conflict.was_there:
        revision = _revision_merged(state, source, conflict.fix)
        state = state._replace(revisions={**state.revisions, conflict.fix: revision})
    state = state._replace(
        waiting=conflict.fix,
        conflicted=conflicted,
        guesses={**state.guesses, key: conflict.guesses},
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
        for stage, blob in enumerate(stages, 1):
            if blob:
                object_id = repository.run("hash-object", "-w", "--stdin", stdin=blob.data)
                entries.append(f"{blob.git_mode:o} {object_id} {stage}\t{path}\0")
    repository.mark_unmerged("".join(entries))


def delta_between(tree: WorkTree, before: str, after: str) -> FixDelta:
    """The change from one commit of a work tree to another."""
    old, new = GitTree(tree.directory, before), GitTree(tree.directory, after)
    paths = {path for path, _ in old.entries.items() ^ new.entries.items()}
    return FixDelta(old, {path: new.get(path) for path in sorted(paths)})
