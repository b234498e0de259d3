from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click

from gpatch.app import options
from gpatch.app.new_series import start_series, upstream_options
from gpatch.app.rebasing import finish, start
from gpatch.app.session import Session, progress
from gpatch.errors import Conflict, UsageError, plural
from gpatch.exchange.importer import ImportedFix, ImportPlan, PatchedRelease, plan_import
from gpatch.exchange.incoming import Incoming, read_incoming, skipped_files
from gpatch.exchange.patching import Adjustment
from gpatch.rebase import imported
from gpatch.rebase.run import RebaseState
from gpatch.series.model import Series
from gpatch.series.names import numbered
from gpatch.series.transaction import transaction
from gpatch.ui.errors import report
from gpatch.ui.terminal import hint, note, out, out_json, short_path, styled, table
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.tree import WorkTree

_STYLES = {"exact": "green", "offset": "yellow", "fuzz": "red", "partial": "red"}
_CHECK_FUZZ = "Fuzz is a guess: read those patches before you rely on them."


@options.command(
    "import",
    "gpatch import fixes.mbox -r v0.26.0",
    "gpatch import team.patch -r v0.30.0 --base v0.26.0",
    "gpatch import debian/patches --archive cron.orig.tar.gz -r 3.0pl1",
)
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@options.release
@click.option(
    "-p",
    "--strip",
    metavar="N",
    type=click.IntRange(0, 99),
    help="Strip N leading directories from the patches' paths, as 'patch -p' does.",
)
@click.option(
    "--as",
    "as_fix",
    metavar="FIX",
    shell_complete=options.completing("fixes"),
    help="Import everything as this fix: a new one, or one with no patch for the release.",
)
@click.option(
    "--base",
    metavar="REV",
    help="Rebase the patches from this release or upstream revision, which they were made for.",
)
@click.option(
    "--reject",
    is_flag=True,
    help="Import the hunks that apply, and leave the others in .rej files in the work tree.",
)
@upstream_options
@options.upstream
@options.json
def command(
    session: Session,
    /,
    path: Path,
    strip: int | None,
    as_fix: str | None,
    base: str | None,
    reject: bool,
    **flags: Any,
) -> int:
    """Add a quilt series, a mailbox or other patches as fixes.

    PATH is a quilt series, a directory of patches, a mailbox or one diff. Hunks that need an offset
    or fuzz are reported, and stored so that they apply exactly. A patch that is named like a fix
    with no patch for the release becomes that fix's patch. To start a series, give --pypi, --git or
    --archive.
    """
    if base is not None and reject:
        raise UsageError("--base and --reject cannot be combined", "Leave one of them out.")
    incoming = read_incoming(path, strip)
    if skipped := skipped_files(path):
        note(f"skipped, as they are not named like patches: {', '.join(skipped)}")
    retry = None if reject else _with_reject(session, path, {"strip": strip, "as": as_fix, **flags})
    is_new = any(value is not None for value in flags.values())
    if flags["subdir"] is None and not _keeps_to_sources(incoming):
        flags["subdir"] = ""
    with start_series(session, **flags) if is_new else _existing(session) as series:
        tree = session.work_tree(session.release())
        tree.upstream.require_own_revisions()
        if base is None:
            code = _import(session, tree, incoming, as_fix, retry)
        else:
            code = _rebase(session, tree, incoming, as_fix, base)
    if is_new:
        note(f"started {short_path(series.path)}")
    return code


def _with_reject(session: Session, path: Path, flags: dict[str, object]) -> str:
    """This command line, with --reject."""
    words = ["import", str(path)]
    for flag, value in {"release": session.release_flag, **flags}.items():
        if value is not None:
            words += [f"--{flag}", str(value)]
    for override in session.at_flags:
        words += ["--at", override]
    return session.command_line(*words, "--reject")


def _keeps_to_sources(incoming: list[Incoming]) -> bool:
    """Whether a new series may have a subdir, which would hide the rest of the tree."""
    paths = (path for each in incoming if each.patch for path in each.patch.paths)
    return {path.partition("/")[0] for path in paths} in ({"src"}, {"python"})


@contextmanager
def _existing(session: Session) -> Iterator[Series]:
    try:
        series = session.series
    except UsageError as error:
        how = "To start a series from these patches, add --pypi, --git or --archive."
        raise UsageError(error.cause, *error.hints, how) from None
    series.require_writable()
    with options.locked_series(session):
        yield session.series


def _import(
    session: Session,
    tree: WorkTree,
    incoming: list[Incoming],
    as_fix: str | None,
    retry: str | None,
) -> int:
    """`retry` is the command to suggest if a hunk fails. It is None under --reject."""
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
    if session.as_json:
        out_json(_as_json(tree.release, each) for each in plan.fixes)
    else:
        _show(tree.release, plan.fixes)
    if any(adjustment.fuzz for each in plan.fixes for adjustment in each.adjustments):
        hint(_CHECK_FUZZ)
    for each in plan.rejects:
        note(short_path(each.cause))
    for fix, file in reject_files.items():
        refresh = session.command_line("refresh", fix, "-r", tree.release)
        hint(f"Make the changes in {short_path(file)} by hand, delete it, and run '{refresh}'.")
    return Conflict.exit_code if reject_files else 0


def _rebase(
    session: Session, tree: WorkTree, incoming: list[Incoming], as_fix: str | None, label: str
) -> int:
    base = imported.base_tree(tree.upstream, label)
    plan = plan_import(session.series, tree.release, base, incoming, as_fix)
    _require_no_rejects(plan, label, "Give --base the revision that the patches were made for.")
    _note_omissions(plan)
    guesses = [hunk for each in plan.fixes for hunk in each.adjustments if hunk.fuzz]
    for hunk in guesses:
        note(f"on {label}, {_described(hunk)}")
    if guesses:
        hint(_CHECK_FUZZ)
    facts = imported.record(label, base, plan.fixes)
    source = imported.reopen(tree.upstream, facts)
    with tree.locked():
        state = RebaseState({"import": facts}, source.stack.names, False, [], {})
        result = start(state, source, tree, write=True)
    return finish(session, result, source, tree, dry_run=False)


def _require_no_rejects(plan: ImportPlan, onto: str, *hints: str) -> None:
    for each in plan.rejects:
        report(Conflict(each.cause))
    if plan.rejects:
        cause = f"nothing was imported, as the patches do not apply to {onto}"
        if any(each.changes for each in plan.rejects):
            raise Conflict(cause, *hints)
        raise Conflict(cause, "Leave out the patches that are there already.")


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


def _method(fix: ImportedFix) -> str:
    if fix.rejects:
        return "partial"
    if any(each.fuzz for each in fix.adjustments):
        return "fuzz"
    return "offset" if fix.adjustments else "exact"


def _as_json(release: str, fix: ImportedFix) -> dict[str, object]:
    return {
        "name": fix.name,
        "release": release,
        "method": _method(fix),
        "hunks": [each.to_json() for each in fix.adjustments],
    }


def _show(release: str, fixes: list[ImportedFix]) -> None:
    out(styled(release, "bold"))
    rows: list[tuple[str, str]] = []
    for each in fixes:
        rows.append((styled(_method(each), _STYLES[_method(each)]), each.name))
        rows += [("", styled(f"  {_described(hunk)}", "dim")) for hunk in each.adjustments]
    table(rows or [("no patches",)], indent="  ")


def _described(hunk: Adjustment) -> str:
    needs = []
    if hunk.offset:
        needs.append(f"offset {hunk.offset:+}")
    if hunk.fuzz:
        needs.append(f"fuzz {hunk.fuzz}")
    return f"{hunk.path}, hunk {hunk.hunk}: {', '.join(needs)}"
