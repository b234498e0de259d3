from __future__ import annotations

import click

from gpatch.app import options, rebasing
from gpatch.app.session import Session
from gpatch.errors import UsageError
from gpatch.rebase import review
from gpatch.rebase.run import abort_rebase
from gpatch.series.transaction import transaction
from gpatch.ui import rebase as rebase_ui
from gpatch.ui.terminal import note, out, out_json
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
        return _abort(session, rebasing.waiting_tree(session, new))
    if resume or skip:
        tree = rebasing.waiting_tree(session, new)
        report = rebasing.resume(session, tree, skip=skip, verify=not no_verify)
    elif old and new:
        report = rebasing.rebase(
            session, old, new, fixes, strict=strict, verify=not no_verify, dry_run=dry_run
        )
    else:
        raise UsageError(
            "a rebase needs --from and --to",
            f"Choose from {', '.join(session.series.releases)}, or run 'gpatch release add NAME'.",
        )
    return rebasing.conclude(session, report)


def _abort(session: Session, tree: WorkTree) -> int:
    with tree.locked():
        state = rebasing.state_in(tree)
        backup = abort_rebase(state, tree)
    if session.as_json:
        out_json([{"name": name, "release": tree.release} for name in state.moving], backup=backup)
    else:
        out(f"Aborted the rebase of {', '.join(state.moving)} onto {tree.release}")
    if written := [name for name in state.done if name in tree.series.fixes]:
        note(f"what was already rebased stays: {', '.join(written)}")
    rebase_ui.tell_of_unfinished(tree, backup)
    return 0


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
