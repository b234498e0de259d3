from __future__ import annotations

from contextlib import nullcontext

import click

from gpatch.app import options
from gpatch.app.rebasing import finish, start
from gpatch.app.session import Session
from gpatch.errors import UsageError
from gpatch.rebase.resume import facts_of, open_source, reopen
from gpatch.rebase.run import RebaseState, abort_rebase, fixes_to_rebase, run, take_resolution
from gpatch.rebase.sources import ReleaseSource
from gpatch.ui.series import tell_of_unexported
from gpatch.ui.terminal import note, out, out_json, short_path, warn
from gpatch.ui.verdicts import format_overrides
from gpatch.worktree.tree import WorkTree

_release = options.completing("releases")


@options.command("rebase", "gpatch rebase --from v0.26.0 --to v0.30.0", "gpatch rebase --continue")
@click.argument("fixes", metavar="[FIX]...", nargs=-1, shell_complete=options.completing("fixes"))
@click.option("--from", "old", metavar="RELEASE", shell_complete=_release, help="Has the fixes.")
@click.option("--to", "new", metavar="RELEASE", shell_complete=_release, help="Is to get them.")
@click.option("--continue", "resume", is_flag=True, help="Take the work tree as the resolution.")
@click.option("--abort", is_flag=True, help="Give up the fixes that still wait.")
@click.option("--no-verify", is_flag=True, help="Do not prove the carried fixes.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@options.python
@options.upstream
@options.json
def command(
    session: Session,
    fixes: tuple[str, ...],
    old: str | None,
    new: str | None,
    resume: bool,
    abort: bool,
    no_verify: bool,
    dry_run: bool,
) -> int:
    """Carry fixes to another release.

    It carries the fixes that the release lacks, or replaces those named. A conflict holds back
    only the fixes that need it, and waits in that release's work tree. --at is for that release.
    """
    if not dry_run:
        session.series.require_writable()
    if resume or abort:
        if (resume and abort) or fixes or dry_run:
            raise UsageError("--continue and --abort each stand alone", "Leave the rest out.")
        tree = _rebasing_tree(session, new)
        return _abort(session, tree) if abort else _continue(session, tree, no_verify)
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
            _warn_of_omissions(session, source, fixes)
        moving = fixes_to_rebase(session.series, source, tree.release, fixes)
        for name in moving:
            if fixes and name not in fixes:
                note(f"{name} is pulled in: it is required")
        result = start(
            RebaseState(facts, moving, not no_verify, [], {}), source, tree, write=not dry_run
        )
    return finish(session, result, source, tree, dry_run=dry_run)


def _warn_of_omissions(session: Session, source: ReleaseSource, named: tuple[str, ...]) -> None:
    series = session.series
    tell_of_unexported(session.work_tree(series.releases[source.label]))
    for name in () if named else series.fixes:
        if series.fixes[name].has_patch_for(source.label) and name not in source.stack:
            warn(f"{name} is left out: its patch for {source.label} is missing")


def _rebasing_tree(session: Session, name: str | None) -> WorkTree:
    series = session.series
    releases = [series.release(name)] if name else series.releases.values()
    trees = [tree for tree in map(session.work_tree, releases) if tree.state and tree.state.rebase]
    here = session.chosen_release()
    trees = [tree for tree in trees if here and tree.release == here.name] or trees
    if not trees:
        raise UsageError("no rebase is waiting", "Start one with 'gpatch rebase --from A --to B'.")
    if len(trees) > 1:
        choices = ", ".join(tree.release for tree in trees)
        raise UsageError("several rebases are waiting", f"Choose one with --to: {choices}.")
    return trees[0]


def _state_in(tree: WorkTree) -> RebaseState:
    if not tree.built.rebase:
        raise UsageError("that rebase has ended meanwhile", "See 'gpatch status'.")
    return RebaseState.from_json(tree.built.rebase)


def _continue(session: Session, tree: WorkTree, no_verify: bool) -> int:
    with tree.locked():
        state = _state_in(tree)
        source = reopen(tree, state.source, state.moving)
        state = take_resolution(state._replace(verify=state.verify and not no_verify), source, tree)
        result = run(state, source, tree, write=True)
    return finish(session, result, source, tree, dry_run=False)


def _abort(session: Session, tree: WorkTree) -> int:
    with tree.locked():
        state = _state_in(tree)
        backup = abort_rebase(state, tree)
    if session.as_json:
        out_json([{"name": name, "release": tree.release} for name in state.moving], backup=backup)
    else:
        out(f"Gave up carrying {', '.join(state.moving)} to {tree.release}")
    if written := [name for name in state.done if name in tree.series.fixes]:
        note(f"{', '.join(written)} had been carried, and that stays")
    if backup:
        note(f"the unfinished work is kept in {short_path(tree.directory)}, as {backup}")
    return 0
