"""Importing other tools' patches into a release."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from gpatch.app import import_hints, options
from gpatch.app.import_hints import ImportRequest
from gpatch.app.new_series import start_series
from gpatch.app.rebasing import conclude, finish, start
from gpatch.app.session import Session, progress
from gpatch.engine.diff.blob import Tree
from gpatch.errors import UsageError, plural
from gpatch.exchange.importer import ImportPlan, PatchedRelease, plan_import
from gpatch.exchange.incoming import Incoming
from gpatch.exchange.strip import with_strip_levels
from gpatch.rebase import imported
from gpatch.rebase.state import RebaseState
from gpatch.series.gaps import MISSING, gaps_of
from gpatch.series.model import Series
from gpatch.series.names import numbered
from gpatch.series.transaction import transaction
from gpatch.ui.terminal import hint, note, short_path, warn
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.tree import WorkTree


@contextmanager
def release_for(
    session: Session, request: ImportRequest, **flags: Any
) -> Iterator[tuple[Session, WorkTree]]:
    """The series and release to import into. The series is new, if `flags` name an upstream."""
    if flags["subdir"] is None and not _keeps_to_sources(request.incoming):
        flags["subdir"] = ""
    with start_series(session, **flags) if request.starts_series else _existing(session) as opened:
        tree = opened.work_tree(opened.release())
        tree.upstream.require_own_revisions()
        yield opened, tree
    if request.starts_series:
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
    session: Session, tree: WorkTree, request: ImportRequest
) -> tuple[ImportPlan, dict[str, Path]]:
    """What was imported, and the .rej file of each fix that has one."""
    tree.upstream.snapshot(session.series.first_upstream.name)  # fetching has its own progress
    with tree.locked() if request.reject else nullcontext():
        if request.reject:
            tree.require_clean()
        with transaction(session.series) as change:
            with progress(f"Importing {plural(len(request.incoming), 'patch')}"):
                release = PatchedRelease(change.result(), tree.upstream)
                plan = _plan(change.result(), tree.release, release.tree, request)
            if not request.reject and _has_failed(plan):
                raise import_hints.failure(session, request, plan, tree.upstream, release.files)
            release.add(change, plan.fixes)
        session.reload()
        reject_files = _write_rejects(session.series, tree, plan)
    _note_omissions(session, request, plan, tree.upstream)
    _warn_of_empty_fixes(session, tree.release, reject_files)
    return plan, reject_files


def _warn_of_empty_fixes(session: Session, release: str, imported: Collection[str]) -> None:
    """A fix that `patch` or `new` has started may have been meant to get the imported patch."""
    for gap in gaps_of(session.series, session.lock, release):
        if gap.kind == MISSING and not gap.source and gap.fix not in imported:
            warn(f"{gap.fix} is still empty, so no other clone can install or ship {release}")
            hint(f"If the import takes its place, run 'gpatch drop {gap.fix}'.")


def import_from_base(session: Session, tree: WorkTree, request: ImportRequest, label: str) -> int:
    base = imported.base_tree(tree.upstream, label)
    plan = _plan(session.series, tree.release, base, request)
    if _has_failed(plan):
        raise import_hints.failure(session, request, plan, base, {})
    _note_omissions(session, request, plan, base)
    for hunk in (hunk for each in plan.fixes for hunk in each.adjustments if hunk.is_guess):
        note(f"on {label}, {hunk.described()}")
    ask_to_read_guesses(plan)
    saved = imported.record(label, base, plan.fixes)
    source = imported.reopen(tree.upstream, saved)
    with tree.locked():
        state = RebaseState(saved, source.stack.names)
        result = start(state, source, tree)
    return conclude(session, finish(session, result, source, tree))


def ask_to_read_guesses(plan: ImportPlan) -> None:
    hunks = [hunk for each in plan.fixes for hunk in each.adjustments]
    if any(hunk.fuzz for hunk in hunks):
        hint("Fuzz is a guess: read those patches before you rely on them.")
    if any(hunk.whitespace for hunk in hunks):
        hint("Where whitespace was ignored, check the indentation of the added lines.")


def _plan(series: Series, release: str, tree: Tree, request: ImportRequest) -> ImportPlan:
    incoming = with_strip_levels(series, request.incoming, tree)
    for level in sorted({each.found_strip for each in incoming if each.found_strip is not None}):
        first, *rest = (each.origin for each in incoming if each.found_strip == level)
        which = f"{first} and {len(rest)} more are" if rest else f"{first} is"
        note(f"{which} read with -p{level}, the only level that fits")
    return plan_import(series, release, tree, incoming, request.as_fix, request.ignore_whitespace)


def _has_failed(plan: ImportPlan) -> bool:
    return bool(plan.rejects or (plan.left_out and not plan.fixes))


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


def _note_omissions(
    session: Session, request: ImportRequest, plan: ImportPlan, upstream: ReleaseTree
) -> None:
    for origin in plan.empty:
        note(f"{origin} changes nothing, and is left out")
    if plan.left_out:
        note(f"left out, as the release lacks them: {', '.join(dict.fromkeys(plan.left_out))}")
    for text in import_hints.for_sdist(session, request, plan.left_out, upstream, failed=False):
        hint(text)
