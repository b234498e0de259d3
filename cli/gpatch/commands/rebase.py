from __future__ import annotations

from contextlib import nullcontext

import click

from gpatch.commands import carried, options
from gpatch.commands.failure import report
from gpatch.commands.keeping import tell_of_unexported
from gpatch.commands.output import note, say, say_json, short_path, warn
from gpatch.commands.session import Session, progress
from gpatch.commands.verdicts import exit_code, stand_ins
from gpatch.errors import BadUsage, Unreachable
from gpatch.rebase.job import Job, Result, abandon, fixes_to_carry, run, settle
from gpatch.rebase.opening import facts_of, open_source, reopen
from gpatch.rebase.origins import ReleaseSource, Source
from gpatch.series.patches import load_stack
from gpatch.worktree.tree import WorkTree

_release = options.completing("releases")


@options.command("rebase", "gpatch rebase --from v0.26.0 --to v0.30.0", "gpatch rebase --continue")
@click.argument("fixes", metavar="[FIX]...", nargs=-1, shell_complete=options.completing("fixes"))
@click.option("--from", "old", metavar="RELEASE", shell_complete=_release, help="Has the fixes.")
@click.option("--to", "new", metavar="RELEASE", shell_complete=_release, help="Is to get them.")
@click.option("--continue", "go_on", is_flag=True, help="Take the work tree as the resolution.")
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
    go_on: bool,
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
    if go_on or abort:
        if (go_on and abort) or fixes or dry_run:
            raise BadUsage("--continue and --abort each stand alone", "Leave the rest out.")
        tree = _waiting_tree(session, new)
        return _abort(session, tree) if abort else _continue(session, tree, no_verify)
    if not (old and new):
        raise BadUsage(
            "a rebase needs --from and --to",
            f"Choose from {', '.join(session.series.releases)}, or run 'gpatch release add'.",
        )
    tree = session.work_tree(session.series.release(new))
    with nullcontext() if dry_run else tree.held():
        facts = facts_of(tree, old)
        source = open_source(tree, facts)
        if source.at:
            note(f"{source.label} is read at {stand_ins(source.at)}")
        if source.label == tree.release:
            tree.upstream = session.upstream(tree.upstream.release)
            fixes = fixes or tuple(source.stack.bit)
        else:
            _tell_what_stays_behind(session, source, fixes)
        moving = fixes_to_carry(session.series, source, tree.release, fixes)
        for name in moving:
            if fixes and name not in fixes:
                note(f"{name} is pulled in: it is required")
        result = start(Job(facts, moving, not no_verify, [], {}), source, tree, write=not dry_run)
    return finish(session, result, source, tree, dry_run=dry_run)


def _tell_what_stays_behind(
    session: Session, source: ReleaseSource, named: tuple[str, ...]
) -> None:
    series = session.series
    tell_of_unexported(session.work_tree(series.releases[source.label]))
    for name in () if named else series.fixes:
        if series.fixes[name].has_patch_for(source.label) and name not in source.stack.bit:
            warn(f"{name} is left out: its patch for {source.label} is missing")


def start(job: Job, source: Source, tree: WorkTree, *, write: bool) -> Result:
    if write:
        tree.require_exported()
        tree.upstream.require_own_revisions()
    with progress(f"Carrying fixes to {tree.release}"):
        return run(job, source, tree, write=write)


def finish(
    session: Session, result: Result, source: Source, tree: WorkTree, *, dry_run: bool
) -> int:
    """Report, and verify what was carried once nothing waits."""
    rows = carried.as_json(result, source, tree) if session.as_json else []
    if not session.as_json:
        carried.show(result, source, tree)
    code = 2 if result.conflict else 0
    if dry_run:
        note("a dry run: nothing was written")
    elif result.conflict:
        carried.tell_next_step(result, tree)
    else:
        session.reload()
        if result.job.verify and result.job.done:
            code = _verify(session, tree, result.job.done, rows)
        carried.tell_of_gaps(session.series, tree.release)
    if session.as_json:
        say_json(rows)
    return code


def _verify(
    session: Session, tree: WorkTree, names: list[str], rows: list[dict[str, object]]
) -> int:
    from gpatch.commands.proving import prove

    stack = load_stack(session.series, tree.release, allow_missing=True)
    upstream = session.work_tree(session.series.release(tree.release)).upstream
    if not session.as_json:
        say()
    try:
        findings = prove(session, upstream, names, stack=stack)
    except Unreachable as error:
        note(f"the fixes are carried, but not proven: run 'gpatch verify -r {tree.release}'")
        return report(error)
    verdicts = {each.fix: each.verdict for each in findings}
    for row in rows:
        if verdict := verdicts.get(str(row["name"])):
            row["verdict"] = verdict
    return exit_code([each.verdict for each in findings])


def _waiting_tree(session: Session, name: str | None) -> WorkTree:
    series = session.series
    releases = [series.release(name)] if name else series.releases.values()
    trees = [tree for tree in map(session.work_tree, releases) if tree.state and tree.state.rebase]
    here = session.chosen_release()
    trees = [tree for tree in trees if here and tree.release == here.name] or trees
    if not trees:
        raise BadUsage("no rebase is waiting", "Start one with 'gpatch rebase --from A --to B'.")
    if len(trees) > 1:
        choices = ", ".join(tree.release for tree in trees)
        raise BadUsage("several rebases are waiting", f"Choose one with --to: {choices}.")
    return trees[0]


def _job_in(tree: WorkTree) -> Job:
    if not tree.built.rebase:
        raise BadUsage("that rebase has ended meanwhile", "See 'gpatch status'.")
    return Job(**tree.built.rebase)


def _continue(session: Session, tree: WorkTree, no_verify: bool) -> int:
    with tree.held():
        job = _job_in(tree)
        source = reopen(tree, job.source, job.moving)
        job = settle(job._replace(verify=job.verify and not no_verify), source, tree)
        result = run(job, source, tree, write=True)
    return finish(session, result, source, tree, dry_run=False)


def _abort(session: Session, tree: WorkTree) -> int:
    with tree.held():
        job = _job_in(tree)
        backup = abandon(job, tree)
    if session.as_json:
        say_json([{"name": name, "release": tree.release} for name in job.moving], backup=backup)
    else:
        say(f"Gave up carrying {', '.join(job.moving)} to {tree.release}")
    if written := [name for name in job.done if name in tree.series.fixes]:
        note(f"{', '.join(written)} had been carried, and that stays")
    if backup:
        note(f"the unfinished work is kept in {short_path(tree.folder)}, as {backup}")
    return 0
