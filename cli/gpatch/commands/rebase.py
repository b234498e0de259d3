from __future__ import annotations

from contextlib import nullcontext

import click

from gpatch.app import options
from gpatch.app.rebasing import finish, rebase_progress, start
from gpatch.app.session import Session
from gpatch.errors import UsageError
from gpatch.rebase import conflict, review
from gpatch.rebase.resume import facts_of, open_source, reopen
from gpatch.rebase.run import RebaseState, abort_rebase, fixes_to_rebase, run
from gpatch.rebase.sources import ReleaseSource
from gpatch.series.transaction import transaction
from gpatch.ui.series import tell_of_unexported
from gpatch.ui.terminal import note, out, out_json, short_path, warn
from gpatch.ui.verdicts import format_overrides
from gpatch.worktree.tree import WorkTree

_release = options.completing("releases")


@options.command(
    "rebase",
    "gpatch rebase --from v0.26.0 --to v0.30.0",
    "gpatch rebase --continue",
    "gpatch rebase --accept async-discard --to v0.30.0",
)
@click.argument("fixes", metavar="[FIX]...", nargs=-1, shell_complete=options.completing("fixes"))
@click.option(
    "--from",
    "old",
    metavar="RELEASE",
    shell_complete=_release,
    help="Release to take the patches from.",
)
@click.option(
    "--to", "new", metavar="RELEASE", shell_complete=_release, help="Release to rebase them onto."
)
@click.option("--strict", is_flag=True, help="Use no merge rules: give conflicts instead.")
@click.option("--continue", "resume", is_flag=True, help="Take the work tree as the resolution.")
@click.option("--skip", is_flag=True, help="Leave out the fix in conflict, and continue.")
@click.option("--abort", is_flag=True, help="Cancel the rebase of the fixes not yet written.")
@click.option("--accept", is_flag=True, help="Record that you have reviewed these fixes.")
@click.option("--no-verify", is_flag=True, help="Do not run the tests of the rebased fixes.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@options.python
@options.upstream
@options.json
def command(
    session: Session,
    fixes: tuple[str, ...],
    old: str | None,
    new: str | None,
    strict: bool,
    resume: bool,
    skip: bool,
    abort: bool,
    accept: bool,
    no_verify: bool,
    dry_run: bool,
) -> int:
    """Rebase fixes onto another release.

    It ports the fixes that the release lacks, or replaces the patches of those named. A conflict is
    left in that release's work tree, and holds back only the fixes that need it. A fix in which a
    rule placed a hunk needs review, until it is proven or accepted. --at is for the new release.
    """
    if not dry_run:
        session.series.require_writable()
    actions = sum([resume, skip, abort, accept])
    if actions > 1 or (actions and (dry_run or strict or (fixes and not accept))):
        raise UsageError(
            "--continue, --skip, --abort and --accept each stand alone",
            "Give one of them, with --to if need be. Only --accept takes fixes.",
        )
    if accept:
        return _accept(session, fixes, new)
    if abort:
        return _abort(session, _rebasing_tree(session, new))
    if resume or skip:
        return _continue(session, _rebasing_tree(session, new), no_verify=no_verify, skip=skip)
    if not (old and new):
        raise UsageError(
            "a rebase needs --from and --to",
            f"Choose from {', '.join(session.series.releases)}, or run 'gpatch release add'.",
        )
    tree = session.work_tree(session.series.release(new))
    with nullcontext() if dry_run else tree.locked():
        facts = facts_of(tree, old)
        source = open_source(tree, facts)
        if source.at:
            note(f"{source.label} is read at {format_overrides(source.at)}")
        if source.label == tree.release:
            tree.upstream = session.upstream(tree.upstream.release)
            fixes = fixes or tuple(source.stack.names)
        else:
            _warn_of_omissions(session, source, is_whole=not fixes)
        moving = fixes_to_rebase(session.series, source, tree.release, fixes)
        for name in moving:
            if fixes and name not in fixes:
                note(f"{name} is rebased too, because it is required")
        state = RebaseState(facts, moving, not no_verify, [], {}, strict=strict)
        result = start(state, source, tree, write=not dry_run)
    return finish(session, result, source, tree, dry_run=dry_run)


def _warn_of_omissions(session: Session, source: ReleaseSource, *, is_whole: bool) -> None:
    series = session.series
    tell_of_unexported(session.work_tree(series.releases[source.label]))
    for name, fix in series.fixes.items():
        if is_whole and fix.has_patch_for(source.label) and name not in source.stack:
            warn(f"{name} is left out: its patch for {source.label} is missing")


def _rebasing_tree(session: Session, name: str | None) -> WorkTree:
    series = session.series
    releases = [series.release(name)] if name else series.releases.values()
    trees = [tree for tree in map(session.work_tree, releases) if tree.state and tree.state.rebase]
    here = session.chosen_release()
    trees = [tree for tree in trees if here and tree.release == here.name] or trees
    if not trees:
        raise UsageError("no rebase is in progress", "Run 'gpatch status' to see what is next.")
    if len(trees) > 1:
        choices = ", ".join(tree.release for tree in trees)
        raise UsageError("several rebases are in progress", f"Choose one with --to: {choices}.")
    return trees[0]


def _state_in(tree: WorkTree) -> RebaseState:
    if not tree.built.rebase:
        raise UsageError("that rebase has just ended", "Run 'gpatch status' to see what is next.")
    return RebaseState.from_json(tree.built.rebase)


def _continue(session: Session, tree: WorkTree, *, no_verify: bool, skip: bool) -> int:
    with tree.locked():
        state = _state_in(tree)
        state = state._replace(verify=state.verify and not no_verify)
        source, fix = reopen(tree, state.source, state.moving), state.waiting
        if skip:
            state, skipped = conflict.skip(state, source)
            note(f"skipped {', '.join(skipped)}")
        else:
            state, dropped, is_forgotten = conflict.take_resolution(state, source, tree)
            for path in dropped:
                warn(f"{fix} no longer changes {path}")
            if is_forgotten:
                note("this resolution is not remembered, because it has edits outside the markers")
        with rebase_progress(tree.release) as watcher:
            result = run(state, source, tree, watcher, write=True)
    if skip:
        _note_backup(tree, result.backup)
    return finish(session, result, source, tree, dry_run=False)


def _abort(session: Session, tree: WorkTree) -> int:
    with tree.locked():
        state = _state_in(tree)
        backup = abort_rebase(state, tree)
    if session.as_json:
        out_json([{"name": name, "release": tree.release} for name in state.moving], backup=backup)
    else:
        out(f"Aborted the rebase of {', '.join(state.moving)} onto {tree.release}")
    if written := [name for name in state.done if name in tree.series.fixes]:
        note(f"what was already rebased stays: {', '.join(written)}")
    _note_backup(tree, backup)
    return 0


def _note_backup(tree: WorkTree, backup: str | None) -> None:
    if backup:
        note(f"the unfinished resolution is kept in {short_path(tree.directory)}, as {backup}")


def _accept(session: Session, fixes: tuple[str, ...], only: str | None) -> int:
    series = session.series
    if not fixes:
        raise UsageError("--accept needs the fixes' names", "Run 'gpatch status' to see them.")
    names = [series.fix(name).name for name in fixes]
    releases = [series.release(only).name] if only else list(series.releases)
    with transaction(series) as change:
        accepted = [
            (name, release)
            for release in releases
            for name in review.accept(series, change.lock, release, names)
        ]
    if session.as_json:
        out_json({"name": name, "release": release} for name, release in accepted)
    else:
        for name, release in accepted:
            out(f"Accepted {name} in {release}")
    for name in names:
        if all(name != each for each, _ in accepted):
            note(f"{name} needs no review in {', '.join(releases)}")
    return 0
