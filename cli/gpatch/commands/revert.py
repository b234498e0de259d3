from __future__ import annotations

from contextlib import nullcontext

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.app.targets import open_site, require_a_use_for_python
from gpatch.series.patches import load_stack, named_fixes
from gpatch.ui import states
from gpatch.ui.terminal import note, short_path


@options.command("revert", "gpatch revert logitsprocs-rows --installed")
@options.fixes
@options.release
@options.target
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
@options.upstream
@options.json
def command(session: Session, fixes: tuple[str, ...], profile: str | None, dry_run: bool) -> int:
    """Take fixes out again, restoring bytes and modes.

    With no FIX, it takes out every applied fix. A fix can go from under others, unless one of
    them requires it.
    """
    require_a_use_for_python(session)
    named = named_fixes(session.series, fixes, profile)
    names = None if named is None else [fix.name for fix in named]
    revert = _at_site if session.has_target else _in_work_tree
    report = revert(session, names, write=not dry_run)
    if report.plan.blocked:
        return states.refuse(report, as_json=session.as_json, mend=states.MEND_FOR_REVERT)
    if dry_run:
        states.show_dry_run(report, as_json=session.as_json)
    else:
        report.mark_reverted()
        states.show([report], as_json=session.as_json)
    return 0


def _at_site(session: Session, names: list[str] | None, *, write: bool) -> states.Report:
    site, release = open_site(session)
    plan = site.revert(names, write=write)
    for each in site.notes:
        note(each)
    return states.Report(plan, release.name, site.target.label, {})


def _in_work_tree(session: Session, names: list[str] | None, *, write: bool) -> states.Report:
    from gpatch.worktree import target

    tree = session.work_tree(session.release())
    stack = load_stack(session.series, tree.release)
    with tree.locked() if write and tree.state else nullcontext():
        plan = target.revert(tree, stack, names, write=write)
    return states.Report(plan, tree.release, short_path(tree.directory), {})
