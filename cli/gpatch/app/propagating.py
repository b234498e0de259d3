"""`refresh --propagate`: merging the edits of one release's fixes into the other releases."""

from __future__ import annotations

from collections.abc import Mapping

from gpatch.app.rebasing import Rows, start
from gpatch.app.session import Session
from gpatch.errors import GpatchError
from gpatch.rebase.propagate import EditSource, find_earlier
from gpatch.rebase.resume import release_source
from gpatch.rebase.state import FromEdits, PatchTexts, RebaseState
from gpatch.series import sync
from gpatch.series.lock import read_lock
from gpatch.ui import rebase as rebase_ui
from gpatch.ui.errors import report
from gpatch.ui.terminal import hint, note, out, warn


def propagate(session: Session, before: Mapping[str, PatchTexts]) -> tuple[int, Rows]:
    """Bring every release up to date with the edits that were made in those of `before`.

    `before` has their patches from before the refresh. Returns an exit code, and rows for --json.
    """
    code, is_needed = 0, False
    rows: Rows = []
    for source, texts in before.items():
        for release in session.series.releases:
            lagging = sync.behind(session.series, session.lock, release)
            fixes = [fix for fix in session.series.fixes if source in lagging.get(fix, ())]
            if not fixes:
                continue
            is_needed = True
            try:
                own_code, own_rows = _propagate_to(session, source, release, fixes, texts)
            except GpatchError as error:  # the other releases can still be brought up to date
                own_code, own_rows = report(error), []
            code, rows = max(code, own_code), rows + own_rows
            session.reload()
    if not is_needed:
        note("no other release is behind, so there is nothing to propagate")
    return code, rows


def _propagate_to(
    session: Session, source: str, release: str, fixes: list[str], recent: PatchTexts
) -> tuple[int, Rows]:
    series, earlier = session.series, {}
    for fix in fixes:
        revision = session.lock.synced[release][fix][source]
        if texts := find_earlier(series, session.lock, source, fix, revision, recent):
            earlier[fix] = texts
        else:
            warn(f"{fix} is still behind in {release}, as its patch from before the edit is gone")
            rebase = f"gpatch rebase {fix} --from {source} --to {release}"
            hint(f"To replace its patch in {release}, run '{rebase}'.")
    code = int(len(earlier) < len(fixes))
    if not earlier:
        return code, []
    (tree,) = (each for each in session.every_tree() if each.release == release)
    with tree.locked():
        edits = EditSource(release_source(tree.upstream, source), earlier)
        state = RebaseState(FromEdits(source, earlier), list(earlier))
        result = start(state, edits, tree)
    rows = rebase_ui.as_json(result, edits, tree) if session.as_json else []
    if not session.as_json:
        out()
        rebase_ui.show(result, edits, tree)
    if result.conflict:  # other releases may have one too, so the hint names this one
        rebase_ui.show_next_step(result, tree, f" --to {release}")
    unreviewed = read_lock(series).reviews.get(release, {})
    rebase_ui.ask_for_review(result, unreviewed, release)
    return 2 if result.conflict else code, rows
