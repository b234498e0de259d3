from __future__ import annotations

from contextlib import nullcontext

import click

from gpatch.app import options, propagating
from gpatch.app.dependencies import offer_to_install
from gpatch.app.session import Session
from gpatch.errors import UsageError
from gpatch.rebase.propagate import patch_texts
from gpatch.series import sync
from gpatch.series.transaction import Transaction, transaction
from gpatch.ui.series import tell_of_new_fixes
from gpatch.ui.terminal import hint, note, out, out_json, short_path, styled, table
from gpatch.ui.verdicts import format_overrides
from gpatch.worktree.export import Exported
from gpatch.worktree.refresh import Refreshed, rebuild, refresh
from gpatch.worktree.tree import WorkTree

_STYLES = {"created": "green", "changed": "green", "restacked": "yellow", "unchanged": "dim"}


@options.command("refresh", "gpatch refresh", "gpatch refresh bad-words-index -r v0.26.0")
@click.argument("fix", required=False, shell_complete=options.completing("fixes"))
@options.release
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a file would change.")
@click.option(
    "--renumber", is_flag=True, help="Also update line numbers and hashes in all patches."
)
@click.option("--propagate", is_flag=True, help="Then merge the edits into the other releases.")
@options.upstream
@options.json
def command(session: Session, fix: str | None, check: bool, renumber: bool, propagate: bool) -> int:
    """Write the changes in work trees to the patch files.

    Uncommitted edits go to FIX, or to the one fix whose lines they touch. Amended, reordered and
    added commits are followed. With no work tree, patches are rewritten against their upstream.
    """
    if check and propagate:
        raise UsageError("--check writes nothing, so it cannot propagate", "Leave one of them out.")
    if not check:
        session.series.require_writable()
    more: dict[str, object] = {}
    with nullcontext() if check else options.locked_series(session):
        if fix:
            session.series.fix(fix)
        covered = [release.name for release in session.releases()]
        before = {name: patch_texts(session.series, name) for name in covered if propagate}
        results, is_stale = _each_release(session, fix, check, renumber)
        code = int(is_stale)
        if propagate:
            code, more["propagated"] = propagating.propagate(session, before)
    if session.as_json:
        rows = (
            {"name": each.patch.name, "release": release, "patch": each.outcome}
            for release, exported in results.items()
            for each in exported
        )
        out_json(rows, **more)
    if is_stale:
        again = session.command_line("refresh", *(["--renumber"] if renumber else []))
        hint(f"Nothing was written. Run '{again}' to bring the files up to date.")
    if not check and not propagate:
        for release, exported in results.items():
            _offer_to_propagate(session, release, exported)
    if not check:
        changed = [r for r, each in results.items() if any(e.outcome != "unchanged" for e in each)]
        offer_to_install(session.series, changed)
    return code


def _each_release(
    session: Session, fix: str | None, check: bool, renumber: bool
) -> tuple[dict[str, list[Exported]], bool]:
    """Refresh those that have work trees, or else all. Also returns whether --check fails."""
    results: dict[str, list[Exported]] = {}
    is_stale = False
    releases = session.releases()
    for release in [each for each in releases if session.work_tree(each).state] or releases:
        tree = session.work_tree(release)
        if check:
            results[release.name], would_change = _check(tree, fix, renumber)
            is_stale |= would_change
        else:
            results[release.name] = _write(session, tree, fix, renumber)
        if not session.as_json:
            show(release.name, results[release.name])
    return results, is_stale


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
        command_line = session.command_line("refresh", "--propagate", "-r", release)
        hint(f"To merge the edit into {' and '.join(others)}, run '{command_line}'.")


def _refresh(change: Transaction, tree: WorkTree, fix: str | None, renumber: bool) -> Refreshed:
    refreshed = refresh(change, tree, fix, renumber=renumber)
    if refreshed.on_base:
        note(f"{tree.release} is refreshed on its base, {format_overrides(refreshed.on_base)}")
    for subject in refreshed.redundant:
        note(f"the commit '{subject}' is not a new fix: the patches have its changes already")
    return refreshed


def _check(tree: WorkTree, fix: str | None, renumber: bool) -> tuple[list[Exported], bool]:
    change = Transaction(tree.series)
    exported = _refresh(change, tree, fix, renumber).exported
    upstream = tree.upstream
    if renumber or (upstream.lock.is_pinned(upstream.release) and not upstream.at):
        return exported, bool(change.differences())
    # A branch moves under its patches, so their context is bound to be behind.
    is_edited = any(each.outcome in ("created", "changed") for each in exported)
    return exported, is_edited or upstream.lock.had_conflict


def _write(session: Session, tree: WorkTree, fix: str | None, renumber: bool) -> list[Exported]:
    with tree.locked() if tree.state else nullcontext():
        new = tree.new_fixes() if tree.state else []
        with transaction(tree.series) as change:
            refreshed = _refresh(change, tree, fix, renumber)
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
    written = {each.patch.name for each in refreshed.exported}
    for name in refreshed.applied:
        if name not in written:
            note(f"{name} has no edits yet: make them in {short_path(tree.directory)}")
    return refreshed.exported


def show(release: str, exported: list[Exported]) -> None:
    out(styled(release, "bold"))
    rows = [
        (
            each.patch.name,
            styled(each.outcome, _STYLES[each.outcome]),
            f"now requires {', '.join(each.now_requires)}" if each.now_requires else "",
        )
        for each in exported
    ]
    table(rows or [("no patches",)], indent="  ")
