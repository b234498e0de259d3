"""Running a rebase or a pick, and reporting how it ended."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from gpatch.app.session import Session, progress
from gpatch.errors import UnavailableError, UsageError
from gpatch.rebase import conflict, run
from gpatch.rebase.replay import Watcher
from gpatch.rebase.resume import open_source, reopen, saved_source
from gpatch.rebase.run import RebaseResult
from gpatch.rebase.sources import FixSource, ReleaseSource
from gpatch.rebase.state import RebaseState
from gpatch.series import sync
from gpatch.series.gaps import gaps_of
from gpatch.series.lock import read_lock
from gpatch.series.patches import load_stack
from gpatch.ui import errors
from gpatch.ui import rebase as rebase_ui
from gpatch.ui.series import tell_of_unexported
from gpatch.ui.terminal import err, hint, note, out, out_json, warn
from gpatch.ui.verdicts import exit_code, format_overrides
from gpatch.worktree.tree import WorkTree

Rows = list[dict[str, object]]
_PROGRESS_SECONDS = 2


class Report(NamedTuple):
    """How a rebase ended. Without --json it has been printed, and there are no rows."""

    code: int
    rows: Rows


def rebase(
    session: Session,
    old: str,
    new: str,
    fixes: Sequence[str] = (),
    *,
    strict: bool = False,
    verify: bool = True,
    dry_run: bool = False,
) -> Report:
    """Rebase these fixes, or all that the release `new` lacks, from the release `old`."""
    tree = session.work_tree(session.series.release(new))
    with nullcontext() if dry_run else tree.locked():
        saved = saved_source(tree, old)
        source = open_source(tree, saved)
        if source.at:
            note(f"{source.label} is read at {format_overrides(source.at)}")
        if source.label == tree.release:
            tree.upstream = session.upstream(tree.upstream.release)
            fixes = fixes or source.stack.names
        else:
            _warn_of_omissions(session, source, is_whole=not fixes)
        moving = run.fixes_to_rebase(session.series, source, tree.release, fixes)
        for name in moving:
            if fixes and name not in fixes:
                note(f"{name} is rebased too, because it is required")
        state = RebaseState(saved, moving, verify=verify, strict=strict)
        if dry_run:
            result = run.preview(_merge(state, source, tree), tree.series)
        else:
            result = start(state, source, tree)
    return finish(session, result, source, tree, dry_run=dry_run)


def resume(session: Session, tree: WorkTree, *, skip: bool, verify: bool) -> Report:
    """Go on from a conflict, with the work tree as its resolution or else without its fix."""
    with tree.locked():
        state = state_in(tree)
        state = state._replace(verify=state.verify and verify)
        source, fix = reopen(tree, state), state.waiting
        if not fix:  # it has been retired
            skip = True
        elif skip:
            state, skipped = conflict.skip(state, source, tree.release)
            note(f"skipped {', '.join(skipped)}")
        else:
            state, dropped, is_forgotten = conflict.take_resolution(state, source, tree)
            for path in dropped:
                what = "does not take the edit of" if source.amends else "no longer changes"
                warn(f"{fix} {what} {path}")
            if is_forgotten:
                note("this resolution is not remembered, because it has edits outside the markers")
        result = run.write(_merge(state, source, tree), tree)
    if skip:
        rebase_ui.tell_of_unfinished(tree, result.backup)
    report = finish(session, result, source, tree, resumed=fix)
    behind = sync.behind(tree.series, read_lock(tree.series), tree.release)
    if fix in result.patches and source.label in behind.get(fix, ()):
        warn(f"{fix} was edited in {source.label} since its conflict, so {tree.release} is behind")
        hint(f"Once the rebase has ended, run 'gpatch refresh --propagate -r {source.label}'.")
    return report


def leave_out(tree: WorkTree, fix: str) -> None:
    """Take a fix that has been retired out of the rebase that waits in the work tree."""
    with tree.locked():
        state = conflict.without(state_in(tree), fix)
        tree.save(tree.built._replace(rebase=state.to_json()))
    if not state.waiting:
        hint(f"To go on without it, run 'gpatch rebase --continue --to {tree.release}'.")


def _warn_of_omissions(session: Session, source: ReleaseSource, *, is_whole: bool) -> None:
    series = session.series
    tell_of_unexported(session.work_tree(series.releases[source.label]))
    for name, fix in series.fixes.items():
        if is_whole and fix.has_patch_for(source.label) and name not in source.stack:
            warn(f"{name} is left out: its patch for {source.label} is missing")


def waiting_tree(session: Session, name: str | None) -> WorkTree:
    series = session.series
    releases = [series.release(name)] if name else series.releases.values()
    trees = [tree for tree in map(session.work_tree, releases) if tree.is_rebasing]
    here = session.chosen_release()
    trees = [tree for tree in trees if here and tree.release == here.name] or trees
    if not trees:
        raise UsageError("no rebase is in progress", "Run 'gpatch status' to see what is next.")
    if len(trees) > 1:
        choices = ", ".join(tree.release for tree in trees)
        raise UsageError("several rebases are in progress", f"Choose one with --to: {choices}.")
    return trees[0]


def state_in(tree: WorkTree) -> RebaseState:
    if not tree.built.rebase:
        raise UsageError("that rebase has just ended", "Run 'gpatch status' to see what is next.")
    return RebaseState.from_json(tree.built.rebase)


def start(state: RebaseState, source: FixSource, tree: WorkTree) -> RebaseResult:
    tree.require_clean()
    tree.upstream.require_own_revisions()
    return run.write(_merge(state, source, tree), tree)


def _merge(state: RebaseState, source: FixSource, tree: WorkTree) -> run.Merged:
    with rebase_progress(tree.release) as watcher:
        return run.merge(state, source, tree, watcher)


@contextmanager
def rebase_progress(onto: str) -> Iterator[Watcher]:
    """A watcher that counts the fixes, every two seconds once a rebase has taken that long."""
    title, shown_at = f"Rebasing fixes onto {onto}", time.monotonic()

    def watch(done: int, count: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= _PROGRESS_SECONDS:
            shown_at = time.monotonic()
            err(f"  {done} of {count} fixes")

    with progress(title):
        yield watch


def finish(
    session: Session,
    result: RebaseResult,
    source: FixSource,
    tree: WorkTree,
    *,
    dry_run: bool = False,
    resumed: str | None = None,
) -> Report:
    """Report, and verify the rebased fixes once no conflict is left.

    `resumed` is the fix whose conflict this command has gone on from.
    """
    rows = rebase_ui.as_json(result, source, tree) if session.as_json else []
    if not session.as_json:
        rebase_ui.show(result, source, tree, resumed)
    code = 2 if any(each.is_blocked for each in result.outcomes) else 0
    if dry_run:
        note("a dry run: nothing was written")
    elif result.conflict:
        rebase_ui.show_next_step(result, tree)
    else:
        session.reload()
        if result.state.verify and result.state.done:
            code = max(code, _verify(session, tree, result.state.done, rows))
        rebase_ui.explain_duplicates(result, source, tree)
        gaps = gaps_of(session.series, session.lock, tree.release)
        rebase_ui.warn_of_missing_patches(gaps, result)
    if not dry_run:
        unreviewed = read_lock(tree.series).reviews.get(tree.release, {})
        rebase_ui.ask_for_review(result, unreviewed, tree.release)
    return Report(code, rows)


def conclude(session: Session, report: Report) -> int:
    """The end of a command that only rebases: its JSON and its exit code."""
    if session.as_json:
        out_json(report.rows)
    return report.code


def _verify(session: Session, tree: WorkTree, names: Sequence[str], rows: Rows) -> int:
    from gpatch.app.proving import prove  # slow to import, and --no-verify does without it

    stack = load_stack(session.series, tree.release)
    upstream = session.work_tree(session.series.release(tree.release)).upstream
    if not session.as_json:
        out()
    try:
        findings = prove(session, upstream, names, stack=stack)
    except UnavailableError as error:
        note(f"the fixes are rebased, but not proven: run 'gpatch verify -r {tree.release}'")
        return errors.report(error)
    verdicts = {each.fix: each.verdict for each in findings}
    for row in rows:
        if verdict := verdicts.get(str(row["name"])):
            row["verdict"] = verdict
    return exit_code([each.verdict for each in findings])
