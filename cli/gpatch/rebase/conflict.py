"""Going on from a conflict: taking the work tree as its resolution, or skipping its fix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.lines import matches
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, UsageError, shell_line
from gpatch.merge.diff3 import marker_lines
from gpatch.merge.guards.check import check
from gpatch.merge.rerere import learn
from gpatch.merge.result import Guess, Versions
from gpatch.merge.text import is_text
from gpatch.rebase.replay import resolution_key
from gpatch.rebase.run import delta_between
from gpatch.rebase.sources import FixDelta, FixSource
from gpatch.rebase.state import FromItself, RebaseState
from gpatch.series.patches import load_stack
from gpatch.series.transaction import transaction
from gpatch.worktree.layers import Layered, files_of
from gpatch.worktree.tree import WorkTree


class Continued(NamedTuple):
    """A rebase whose conflict is resolved."""

    state: RebaseState
    dropped: list[str]  # the files that the fix changed, and that the resolution does not
    is_forgotten: bool  # whether it has edits outside the markers, and so cannot be remembered


def take_resolution(state: RebaseState, source: FixSource, tree: WorkTree) -> Continued:
    """Take the work tree as the resolution of its conflict, if it passes the guards."""
    if not state.is_checked_out:
        return Continued(state, [], False)  # the next run writes the conflict again
    _require_same_patch(state, tree)
    head, snapshot = tree.built.head, tree.repository.snapshot()
    resolved = delta_between(tree, head, snapshot)
    marked = delta_between(tree, head, state.conflicted).edits
    paths = sorted({*marked, *resolved.edits, *(state.whole_files or ())})
    before = files_of(Layered(resolved.before, marked), paths)
    after = files_of(Layered(resolved.before, resolved.edits), paths)
    _require_sound(state, source, tree, resolved)
    _require_decided(state, tree, [path for path in paths if before[path] == after[path]], paths)
    learnt = learn(before, after)
    with transaction(tree.series) as change:
        for digest, text in learnt.items():
            change.write(tree.series.resolution_path(digest), text)
    key = resolution_key(state.waiting, was_there=state.is_restacking, amends=source.amends)
    state = state._replace(
        by_hand={**state.by_hand, key: (head, snapshot)},
        guesses={
            **state.guesses,
            key: list(_renumbered(state.guesses.get(key, []), before, after)),
        },
        waiting="",
    )
    had_markers = any(map(marker_lines, marked.values()))
    dropped = [path for path in paths if path not in resolved.edits]
    return Continued(state, dropped, had_markers and not learnt)


def _require_same_patch(state: RebaseState, tree: WorkTree) -> None:
    """The resolution of the release's own patch would overwrite an edit of it, as from a pull."""
    if state.is_restacking or isinstance(state.source, FromItself):
        fix, stacks = state.waiting, (tree.built_stack(), load_stack(tree.series, tree.release))
        if len({stack[fix].changes_digest for stack in stacks if fix in stack}) > 1:
            raise Conflict(
                f"the patch of {fix} for {tree.release} has been edited since its conflict",
                "Run 'gpatch rebase --abort', which keeps your resolution, and rebase again.",
            )


def _require_sound(
    state: RebaseState, source: FixSource, tree: WorkTree, resolved: FixDelta
) -> None:
    fixed = source.delta(state.waiting, ()).edits if state.waiting in state.moving else {}
    for path, blob in resolved.edits.items():
        if blob and is_text(blob):
            onto, own = (
                each.data if each else b"" for each in (resolved.before.get(path), fixed.get(path))
            )
            if failures := check(path, Versions(b"", own, onto, blob.data), is_by_hand=True):
                raise Conflict(
                    f"{tree.directory / path}:{failures[0].line}: {failures[0].reason}",
                    "Fix that line, and then continue the rebase.",
                )


def _require_decided(
    state: RebaseState, tree: WorkTree, untouched: list[str], paths: list[str]
) -> None:
    """A binary or deleted file has no markers, so their absence does not mean it is resolved."""
    git = ["git", "-C", str(tree.directory)]
    if state.whole_files is None:
        if untouched == paths and tree.repository.run("rev-parse", "HEAD") == tree.built.head:
            confirm = shell_line(*git, "commit", "--allow-empty", "-m", "resolved")
            raise Conflict(
                f"nothing in {tree.directory} has changed since the conflict in {state.waiting}",
                f"Resolve it there. If the files are right as they are, run: {confirm}",
            )
    elif undecided := sorted({*tree.repository.unmerged()} & {*state.whole_files} & {*untouched}):
        confirm = shell_line(*git, "add", "--", *undecided)
        raise Conflict(
            f"still in conflict in {tree.directory}: {', '.join(undecided)}",
            f"Edit or delete each file. To keep what is there now, run: {confirm}",
        )


def _renumbered(guesses: list[Guess], before: Edits, after: Edits) -> Iterator[Guess]:
    """The guesses with their lines in the resolved files, which no longer have the markers."""
    for rule, path, line in guesses:
        old, new = before.get(path), after.get(path)
        if old and new:
            pairs = matches(split_lines(old.data), split_lines(new.data))
            yield Guess(rule, path, 1 + max((now for was, now in pairs if was < line), default=0))


def skip(state: RebaseState, source: FixSource, release: str) -> tuple[RebaseState, list[str]]:
    """The rebase without the fix in conflict and those that need it, and the names of these."""
    fix = state.waiting
    if state.is_restacking or fix not in state.moving or isinstance(state.source, FromItself):
        raise UsageError(
            f"{fix} cannot be skipped, because the patch that it has would no longer apply",
            "Resolve its conflict and run 'gpatch rebase --continue', or cancel with --abort.",
            f"If it is not needed, run 'gpatch retire {fix} -r {release} --why TEXT'.",
        )
    skipped = [fix]
    if source.is_dependent:
        skipped += [name for name in state.moving if fix in source.needs(name)]
    moving = [name for name in state.moving if name not in skipped]
    return state._replace(moving=moving, waiting=""), skipped


def without(state: RebaseState, fix: str) -> RebaseState:
    """The rebase without a fix that has been retired. Those that need it are still rebased."""
    return state._replace(
        moving=[name for name in state.moving if name != fix],
        done=[name for name in state.done if name != fix],
        waiting="" if state.waiting == fix else state.waiting,
    )
