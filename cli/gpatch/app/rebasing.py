"""Running a rebase or a pick, and reporting how it ended."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from gpatch.app.session import Session, progress
from gpatch.errors import UnavailableError
from gpatch.rebase.replay import Watcher
from gpatch.rebase.run import RebaseResult, RebaseState, run
from gpatch.rebase.sources import FixSource
from gpatch.series.lock import read_lock
from gpatch.series.patches import load_stack
from gpatch.ui import rebase as rebase_ui
from gpatch.ui.errors import report
from gpatch.ui.terminal import err, note, out, out_json
from gpatch.ui.verdicts import exit_code
from gpatch.worktree.tree import WorkTree

_PROGRESS_SECONDS = 2


def start(state: RebaseState, source: FixSource, tree: WorkTree, *, write: bool) -> RebaseResult:
    if write:
        tree.require_clean()
        tree.upstream.require_own_revisions()
    with rebase_progress(tree.release) as watcher:
        return run(state, source, tree, watcher, write=write)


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
    session: Session, result: RebaseResult, source: FixSource, tree: WorkTree, *, dry_run: bool
) -> int:
    """Report, and verify the rebased fixes once no conflict is left."""
    rows = rebase_ui.as_json(result, source, tree) if session.as_json else []
    if not session.as_json:
        rebase_ui.show(result, source, tree)
    code = 2 if any(each.is_blocked for each in result.outcomes) else 0
    if dry_run:
        note("a dry run: nothing was written")
    elif result.conflict:
        rebase_ui.show_next_step(result, tree, session.command_line)
    else:
        session.reload()
        if result.state.verify and result.state.done:
            code = max(code, _verify(session, tree, result.state.done, rows))
        rebase_ui.explain_duplicates(result, source, tree, session.command_line)
        rebase_ui.warn_of_missing_patches(
            session.series, result, tree.release, session.command_line
        )
    if not dry_run:
        unreviewed = read_lock(tree.series).reviews.get(tree.release, {})
        rebase_ui.ask_for_review(result, unreviewed, tree.release, session.command_line)
    if session.as_json:
        out_json(rows)
    return code


def _verify(
    session: Session, tree: WorkTree, names: list[str], rows: list[dict[str, object]]
) -> int:
    from gpatch.app.proving import prove  # slow to import, and --no-verify does without it

    stack = load_stack(session.series, tree.release, allow_missing=True)
    upstream = session.work_tree(session.series.release(tree.release)).upstream
    if not session.as_json:
        out()
    try:
        findings = prove(session, upstream, names, stack=stack)
    except UnavailableError as error:
        note(f"the fixes are rebased, but not proven: run 'gpatch verify -r {tree.release}'")
        return report(error)
    verdicts = {each.fix: each.verdict for each in findings}
    for row in rows:
        if verdict := verdicts.get(str(row["name"])):
            row["verdict"] = verdict
    return exit_code([each.verdict for each in findings])
