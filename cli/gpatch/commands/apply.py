from __future__ import annotations

from contextlib import nullcontext

import click

from gpatch.app import options
from gpatch.app.selection import Selection, select
from gpatch.app.session import Session
from gpatch.app.targets import open_site, require_a_use_for_python
from gpatch.errors import UsageError
from gpatch.ui import states
from gpatch.ui.terminal import note, short_path


@options.command(
    "apply",
    "gpatch apply --installed",
    "gpatch apply bad-words-index -r v0.26.0 --target ~/vllm-gaudi",
)
@options.fixes
@options.release
@options.target
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
@click.option("--check", "only_check", is_flag=True, help="The same as 'gpatch check'.")
@click.option("--test", "then_test", is_flag=True, help="Then run the fixes' tests.")
@options.upstream
@options.json
def command(
    session: Session,
    fixes: tuple[str, ...],
    profile: str | None,
    dry_run: bool,
    only_check: bool,
    then_test: bool,
) -> int:
    """Apply fixes to a work tree, a directory or installed packages.

    With no FIX, it applies every fix that is not optional. Every file is changed, or none.
    """
    if dry_run + only_check + then_test > 1:
        raise UsageError("--dry-run, --check and --test exclude one another", "Give one of them.")
    if not then_test:
        require_a_use_for_python(session)
    if only_check:
        from gpatch.commands.check import check

        return check(session, fixes, profile)

    apply = _at_site if session.has_target else _in_work_tree
    report, selection = apply(session, fixes, profile, write=not dry_run)
    selection.tell_what_was_pulled_in(report.plan)
    selection.warn_of_left_out(report.plan.goal)
    if report.plan.blocked:
        return states.refuse(report, as_json=session.as_json, mend=_mend(session, report.release))
    if dry_run:
        states.show_dry_run(report, as_json=session.as_json)
        return 0
    report.mark_applied()
    code = 0
    if then_test:
        from gpatch.commands.test import test_applied

        code = test_applied(session, report)
    else:
        states.show([report], as_json=session.as_json)
    if session.overlay:
        states.tell_of_overlay(session.overlay)
    elif not session.has_target:
        note(f"the work tree is {report.place}; to patch installed packages, add --installed")
    return code


def _at_site(
    session: Session, fixes: tuple[str, ...], profile: str | None, *, write: bool
) -> tuple[states.Report, Selection]:
    site, release = open_site(session)
    selection = select(session.series, release.name, fixes, profile)
    plan = site.apply(selection.names, write=write)
    for each in site.notes:
        note(each)
    return states.Report(plan, release.name, site.target.label, selection.not_needed), selection


def _in_work_tree(
    session: Session, fixes: tuple[str, ...], profile: str | None, *, write: bool
) -> tuple[states.Report, Selection]:
    from gpatch.series.patches import load_stack
    from gpatch.worktree import target

    tree = session.work_tree(session.release())
    selection = select(session.series, tree.release, fixes, profile)
    stack = load_stack(session.series, tree.release)
    with tree.locked() if write else nullcontext():
        plan = target.apply(tree, stack, selection.names, write=write)
    place = short_path(tree.directory)
    return states.Report(plan, tree.release, place, selection.not_needed), selection


def _mend(session: Session, release: str) -> str:
    if session.has_target:
        return states.MEND_FOR_TARGET
    if session.work_tree(session.release()).has_unexported():
        return "Write your edits to the patches with 'gpatch refresh', or run 'gpatch reset'."
    at = [word for each in session.at_flags for word in ("--at", each)]
    rebase = session.command_line("rebase", "--from", release, "--to", release, *at)
    return f"If upstream has moved, rebase the fixes onto it: {rebase}"
