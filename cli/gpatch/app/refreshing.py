"""`refresh`: writing each release back to its patch files, and saying what to do next."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from typing import NamedTuple

from gpatch.app import merging, options
from gpatch.app.dependencies import follow_refresh, wheels_are_stale
from gpatch.app.rebasing import Rows, finish, rebase, start
from gpatch.app.session import Session
from gpatch.edit.fixes import finish_renames
from gpatch.errors import GpatchError, InputError, shell_line
from gpatch.rebase.propagate import EditSource, find_earlier, patch_texts
from gpatch.rebase.resume import release_source
from gpatch.rebase.state import FromEdits, PatchTexts, RebaseState
from gpatch.series import sync
from gpatch.series.gaps import MISSING, gaps_of
from gpatch.series.transaction import Transaction, transaction
from gpatch.ui.errors import report
from gpatch.ui.series import show_exported, tell_of_new_fixes
from gpatch.ui.terminal import hint, note, out, short_path, warn
from gpatch.ui.verdicts import format_overrides
from gpatch.worktree.export import Exported
from gpatch.worktree.refresh import Refreshed, rebuild, refresh
from gpatch.worktree.tree import WorkTree


class RefreshResult(NamedTuple):
    """What a refresh wrote, or what it would write."""

    exported: dict[str, list[Exported]]  # by release
    code: int
    propagated: Rows | None = None
    conflicts: Rows | None = None  # of a git merge, which wait in work trees

    def rows(self) -> list[dict[str, object]]:
        return [
            {"name": each.patch.name, "release": release, "patch": each.outcome}
            for release, exported in self.exported.items()
            for each in exported
        ]


def check(session: Session, fix: str | None, *, renumber: bool) -> RefreshResult:
    """Write nothing. The exit code is 1 if a file would change."""
    exported, is_stale, needs_all = {}, False, renumber
    for tree in _trees(session, fix):
        for gap in gaps_of(tree.series, session.lock, tree.release):
            if gap.kind == MISSING and gap.blocks:  # a patch that is not there cannot be checked
                raise InputError(gap.message, *gap.hints)
        exported[tree.release], would_change = _check_release(tree, fix, renumber)
        is_stale |= would_change
        needs_all |= _changes_absent_upstream(tree, exported[tree.release])
        if not session.as_json:
            show_exported(tree.release, exported[tree.release])
    is_stale |= wheels_are_stale(session)
    if is_stale:
        again = shell_line("gpatch", "refresh", *(["--renumber"] if needs_all else []))
        hint(f"Nothing was written. Run '{again}' to bring the files up to date.")
    return RefreshResult(exported, int(is_stale))


def write(session: Session, fix: str | None, *, renumber: bool, propagate: bool) -> RefreshResult:
    merging.merge_series_file(session)
    code, propagated = 0, None
    with options.locked_series(session):
        exported, waiting = merging.merge_patches(session)
        if waiting:
            return RefreshResult({}, 2, conflicts=[row for each in waiting for row in each.rows])
        for old, new in finish_renames(session.series):
            note(f"renamed {short_path(old)} to {new.name}, as the fix was renamed")
        session.reload()
        covered = [release.name for release in session.releases() if propagate]
        before = {name: patch_texts(session.series, name) for name in covered}
        for tree in _trees(session, fix):
            merged = {each.patch.name: each for each in exported.get(tree.release, ())}
            exported[tree.release] = [
                merged.get(each.patch.name, each) if each.outcome == "unchanged" else each
                for each in _write_release(session, tree, fix, renumber)
            ]
            if not session.as_json:
                show_exported(tree.release, exported[tree.release])
        if propagate:
            code, propagated = _propagate(session, before)
    if not propagate:
        for release, patches in exported.items():
            _offer_to_propagate(session, release, patches)
    changed = [r for r, each in exported.items() if any(e.outcome != "unchanged" for e in each)]
    follow_refresh(session, changed)
    return RefreshResult(exported, code, propagated)


def _trees(session: Session, fix: str | None) -> Iterator[WorkTree]:
    """The releases that have work trees, or else all. Each opens on the series as it then is."""
    if fix:
        session.series.fix(fix)
    releases = session.releases()
    with_trees = [release for release in releases if session.work_tree(release).state]
    return (session.work_tree(release) for release in with_trees or releases)


def _noted(refreshed: Refreshed, tree: WorkTree) -> Refreshed:
    if refreshed.on_base:
        note(f"{tree.release} is refreshed on its base, {format_overrides(refreshed.on_base)}")
    for subject in refreshed.redundant:
        note(f"the commit '{subject}' is not a new fix: the patches have its changes already")
    return refreshed


def _check_release(tree: WorkTree, fix: str | None, renumber: bool) -> tuple[list[Exported], bool]:
    change = Transaction(tree.series)
    exported = _noted(refresh(change, tree, fix, renumber=renumber, is_check=True), tree).exported
    upstream = tree.upstream
    if renumber or (upstream.lock.is_pinned(upstream.release) and not upstream.at):
        return exported, bool(change.differences())
    # A branch moves under its patches, so their context is bound to be behind.
    is_edited = any(each.outcome in ("created", "changed") for each in exported)
    return exported, is_edited or upstream.lock.had_conflict


def _changes_absent_upstream(tree: WorkTree, exported: list[Exported]) -> bool:
    """Without --renumber, `refresh` leaves alone the patches of an upstream that the tree lacks."""
    paths = [path for each in exported if each.outcome != "unchanged" for path in each.patch.paths]
    return (
        bool(tree.state) and tree.upstream.including(paths=paths).included != tree.upstream.included
    )


def _write_release(
    session: Session, tree: WorkTree, fix: str | None, renumber: bool
) -> list[Exported]:
    with tree.locked() if tree.state else nullcontext():
        new = tree.new_fixes() if tree.state else []
        with transaction(tree.series) as change:
            refreshed = _noted(refresh(change, tree, fix, renumber=renumber), tree)
            if change.differences():
                tree.upstream.require_own_revisions()
        session.reload()
        backup = rebuild(tree, session.series, refreshed.applied) if tree.state else None
    if backup and refreshed.was_old:
        note(
            f"{short_path(tree.directory)} had commits from older patches, so only your own edits "
            f"were exported; the commits are kept in the backup {backup}"
        )
    tell_of_new_fixes(tree, new)
    for gap in gaps_of(session.series, session.lock, tree.release):
        if gap.blocks:
            warn(gap.message)
    written = {each.patch.name for each in refreshed.exported}
    for name in refreshed.applied:
        if name not in written:
            note(f"{name} has no edits yet: make them in {short_path(tree.directory)}")
    return refreshed.exported


def _offer_to_propagate(session: Session, release: str, exported: list[Exported]) -> None:
    changed = [each.patch.name for each in exported if each.outcome == "changed"]
    if not changed:
        return
    others = []
    for other in session.series.releases:
        behind = sync.behind(session.series, session.lock, other)
        if any(release in behind.get(name, ()) for name in changed):
            others.append(other)
    if others:
        command_line = shell_line("gpatch", "refresh", "--propagate", "-r", release)
        hint(f"To merge the edit into {' and '.join(others)}, run '{command_line}'.")


def _propagate(session: Session, before: Mapping[str, PatchTexts]) -> tuple[int, Rows]:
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
    unneeded = [fix for fix in fixes if release in session.series.fixes[fix].not_needed]
    edited = [fix for fix in fixes if fix not in unneeded]
    code, rows = _merge_edits(session, source, release, edited, recent)
    if unneeded and code < 2:  # there is no patch to merge an edit into, so they are rebased again
        rebased = rebase(session, source, release, unneeded, verify=False)
        return max(code, rebased.code), rows + rebased.rows
    return code, rows


def _merge_edits(
    session: Session, source: str, release: str, fixes: list[str], recent: PatchTexts
) -> tuple[int, Rows]:
    series, earlier = session.series, {}
    for fix in fixes:
        revision = sync.up_to_date_with(session.lock, release, fix)[source]
        if texts := find_earlier(series, session.lock, source, fix, revision, recent):
            earlier[fix] = texts
        else:
            warn(f"{fix} is still behind in {release}, as its patch from before the edit is gone")
            again = f"gpatch rebase {fix} --from {source} --to {release}"
            hint(f"To replace its patch in {release}, run '{again}'.")
    code = int(len(earlier) < len(fixes))
    if not earlier:
        return code, []
    (tree,) = (each for each in session.every_tree() if each.release == release)
    with tree.locked():
        edits = EditSource(release_source(tree.upstream, source), earlier)
        state = RebaseState(FromEdits(source, earlier), list(earlier))
        result = start(state, edits, tree)
    if not session.as_json:
        out()
    rebased = finish(session, result, edits, tree)
    return max(code, rebased.code), rebased.rows
