"""Running a rebase or a pick, and reporting how it ended."""

from __future__ import annotations

from gpatch.app.session import Session, progress
from gpatch.errors import UnavailableError
from gpatch.rebase.run import RebaseResult, RebaseState, run
from gpatch.rebase.sources import FixSource
from gpatch.series.patches import load_stack
from gpatch.ui import rebase as rebase_ui
from gpatch.ui.errors import report
from gpatch.ui.terminal import note, out, out_json
from gpatch.ui.verdicts import exit_code
from gpatch.worktree.tree import WorkTree


def start(state: RebaseState, source: FixSource, tree: WorkTree, *, write: bool) -> RebaseResult:
    if write:
        tree.require_clean()
        tree.upstream.require_own_revisions()
    with progress(f"Carrying fixes to {tree.release}"):
        return run(state, source, tree, write=write)


def finish(
    session: Session, result: RebaseResult, source: FixSource, tree: WorkTree, *, dry_run: bool
) -> int:
    """Report, and verify what was carried once nothing waits."""
    rows = rebase_ui.as_json(result, source, tree) if session.as_json else []
    if not session.as_json:
        rebase_ui.show(result, source, tree)
    code = 2 if result.conflict else 0
    if dry_run:
        note("a dry run: nothing was written")
    elif result.conflict:
        rebase_ui.show_next_step(result, tree)
    else:
        session.reload()
        if result.state.verify and result.state.done:
            code = _verify(session, tree, result.state.done, rows)
        rebase_ui.warn_of_missing_patches(session.series, tree.release)
    if session.as_json:
        out_json(rows)
    return code


def _verify(
    session: Session, tree: WorkTree, names: list[str], rows: list[dict[str, object]]
) -> int:
    from gpatch.app.proving import prove

    stack = load_stack(session.series, tree.release, allow_missing=True)
    upstream = session.work_tree(session.series.release(tree.release)).upstream
    if not session.as_json:
        out()
    try:
        findings = prove(session, upstream, names, stack=stack)
    except UnavailableError as error:
        note(f"the fixes are carried, but not proven: run 'gpatch verify -r {tree.release}'")
        return report(error)
    verdicts = {each.fix: each.verdict for each in findings}
    for row in rows:
        if verdict := verdicts.get(str(row["name"])):
            row["verdict"] = verdict
    return exit_code([each.verdict for each in findings])
