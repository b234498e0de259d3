"""Importing other tools' patches into a release."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from gpatch.app import options
from gpatch.app.new_series import start_series
from gpatch.app.rebasing import conclude, finish, start
from gpatch.app.session import Session, progress
from gpatch.errors import Conflict, UsageError, plural
from gpatch.exchange.importer import ImportPlan, PatchedRelease, plan_import
from gpatch.exchange.incoming import Incoming
from gpatch.rebase import imported
from gpatch.rebase.state import RebaseState
from gpatch.series.gaps import MISSING, gaps_of
from gpatch.series.model import Series
from gpatch.series.names import numbered
from gpatch.series.transaction import transaction
from gpatch.ui.errors import report
from gpatch.ui.terminal import hint, note, short_path, warn
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.tree import WorkTree

CHECK_FUZZ = "Fuzz is a guess: read those patches before you rely on them."


@contextmanager
def release_for(
    session: Session, incoming: list[Incoming], **flags: Any
) -> Iterator[tuple[Session, WorkTree]]:
    """The series and release to import into. The series is new, if `flags` name an upstream."""
    is_new = any(value is not None for value in flags.values())
    if flags["subdir"] is None and not _keeps_to_sources(incoming):
        flags["subdir"] = ""
    with start_series(session, **flags) if is_new else _existing(session) as opened:
        tree = opened.work_tree(opened.release())
        tree.upstream.require_own_revisions()
        yield opened, tree
    if is_new:
        note(f"started {short_path(tree.series.path)}")


def _keeps_to_sources(incoming: list[Incoming]) -> bool:
    """Whether a new series may have a subdir, which would hide the rest of the tree."""
    paths = (path for each in incoming if each.patch for path in each.patch.paths)
    return {path.partition("/")[0] for path in paths} in ({"src"}, {"python"})


@contextmanager
def _existing(session: Session) -> Iterator[Session]:
    try:
        series = session.series
    except UsageError as error:
        how = "To start a series from these patches, add --pypi, --git or --archive."
        raise UsageError(error.cause, *error.hints, how) from None
    series.require_writable()
    with options.locked_series(session):
        yield session


def import_patches(
    session: Session,
    tree: WorkTree,
    incoming: list[Incoming],
    as_fix: str | None,
    retry: str | None,
) -> tuple[ImportPlan, dict[str, Path]]:
    """What was imported, and the .rej file of each fix that has one.

    `retry` is the command to suggest if a hunk fails. It is None under --reject.
    """
    reject = retry is None
    tree.upstream.snapshot(session.series.first_upstream.name)  # fetching has its own progress
    with tree.locked() if reject else nullcontext():
        if reject:
            tree.require_clean()
        doing = f"Importing {plural(len(incoming), 'patch')}"
        with transaction(session.series) as change:
            with progress(doing):
                release = PatchedRelease(change.result(), tree.upstream)
                plan = plan_import(change.result(), tree.release, release.tree, incoming, as_fix)
            if not reject:
                _require_no_rejects(
                    plan,
                    tree.release,
                    "If the patches were made for another revision, name that with --base.",
                    f"To import what applies and finish the rest by hand, run: {retry}",
                )
            release.add(change, plan.fixes)
        session.reload()
        reject_files = _write_rejects(session.series, tree, plan)
    _note_omissions(plan)
    _warn_of_empty_fixes(session, tree.release, reject_files)
    return plan, reject_files


def _warn_of_empty_fixes(session: Session, release: str, imported: Collection[str]) -> None:
    """A fix that `patch` or `new` has started may have been meant to get the imported patch."""
    for gap in gaps_of(session.series, session.lock, release):
        if gap.kind == MISSING and not gap.source and gap.fix not in imported:
            warn(f"{gap.fix} is still empty, so no other clone can install or ship {release}")
            hint(f"If the import takes its place, run 'gpatch drop {gap.fix}'.")


def import_from_base(
    session: Session, tree: WorkTree, incoming: list[Incoming], as_fix: str | None, label: str
) -> int:
    base = imported.base_tree(tree.upstream, label)
    plan = plan_import(session.series, tree.release, base, incoming, as_fix)
    _require_no_rejects(plan, label, "Give --base the revision that the patches were made for.")
    _note_omissions(plan)
    guesses = [hunk for each in plan.fixes for hunk in each.adjustments if hunk.fuzz]
    for hunk in guesses:
        note(f"on {label}, {hunk.described()}")
    if guesses:
        hint(CHECK_FUZZ)
    saved = imported.record(label, base, plan.fixes)
    source = imported.reopen(tree.upstream, saved)
    with tree.locked():
        state = RebaseState(saved, source.stack.names)
        result = start(state, source, tree)
    return conclude(session, finish(session, result, source, tree))


def _require_no_rejects(plan: ImportPlan, onto: str, *hints: str) -> None:
    for each in plan.rejects:
        report(Conflict(each.cause))
    if plan.rejects:
        cause = f"nothing was imported, as the patches do not apply to {onto}"
        if any(each.changes for each in plan.rejects):
            raise Conflict(cause, *hints)
        raise Conflict(cause, "Leave out the patches that are there already.")
    if plan.left_out and not plan.fixes:
        raise Conflict(
            f"nothing was imported, as {onto} lacks {', '.join(dict.fromkeys(plan.left_out))}",
            "Import the patches into a series on upstream's repository, with --git.",
        )


def _write_rejects(series: Series, tree: WorkTree, plan: ImportPlan) -> dict[str, Path]:
    """Build the work tree, and put a .rej file at its top for each fix that needs one."""
    partial = [each for each in plan.fixes if each.rejects]
    if not partial:
        return {}
    present = [name for name in series.fixes if series.patch_path(tree.release, name).exists()]
    rebuild(tree, series, present + [each.name for each in partial if not each.edits])
    files = {}
    for each in partial:
        names = (tree.directory / f"{stem}.rej" for stem in numbered(each.name, "-"))
        files[each.name] = next(file for file in names if not os.path.lexists(file))
        files[each.name].write_bytes(each.rejected_diff())
    return files


def _note_omissions(plan: ImportPlan) -> None:
    for origin in plan.empty:
        note(f"{origin} changes nothing, and is left out")
    if plan.left_out:
        note(f"left out, as the release lacks them: {', '.join(dict.fromkeys(plan.left_out))}")
    for each in plan.incoming:
        if each.found_strip is not None:
            note(f"{each.origin} is read with -p{each.found_strip}, the only level that fits")
