"""The one flow of check, apply and revert, for every kind of target. Bundles run it too."""

from __future__ import annotations

from collections.abc import Callable, Collection

from gpatch.engine.plan import APPLIED, UNAPPLIED, Plan
from gpatch.engine.selection import Catalog, Request, Selection, missing_recommendations
from gpatch.errors import Conflict
from gpatch.target.base import Result, Target
from gpatch.ui import states
from gpatch.ui.states import Report
from gpatch.ui.terminal import note, warn

_REVERT_HINT = "Restore those files from upstream, or name the other fixes to revert only those."


def check(targets: list[Target], request: Request, *, as_json: bool) -> int:
    reports, code = [], 0
    for target in targets:
        selection = target.catalog.select(request)
        result = target.check(selection)
        reports.append(_report(target, result, selection.not_needed))
        warn_of_recommendations(target.catalog, result.plan.goal)
        code = max(code, result.plan.exit_code, int(result.needs_write))
    states.show(reports, as_json=as_json)
    return code


def apply(
    target: Target,
    request: Request,
    *,
    dry_run: bool = False,
    as_json: bool,
    finish: Callable[[Report], int] | None = None,
) -> int:
    """Apply the selected fixes. `finish` shows the report instead, and gives the exit code."""
    selection = target.catalog.select(request)
    result = target.apply(selection, dry_run=dry_run)
    report = _report(target, result, selection.not_needed)
    _note_dependencies(selection, result.plan)
    if result.plan.blocked:
        raise _refusal(report, target.drift_hint, as_json)
    warn_of_recommendations(target.catalog, result.plan.goal)
    if dry_run:
        states.show_dry_run(report, as_json=as_json)
        return 0
    report.mark_applied()
    code = 0
    if finish:
        code = finish(report)
    else:
        states.show([report], as_json=as_json)
    if target.applied_note:
        note(target.applied_note)
    return code


def revert(
    target: Target, fixes: Collection[str] | None, *, dry_run: bool = False, as_json: bool
) -> int:
    """Revert these fixes, or every applied one."""
    result = target.revert(fixes, dry_run=dry_run)
    report = _report(target, result, {})
    if result.plan.blocked:
        raise _refusal(report, _REVERT_HINT, as_json)
    warn_of_recommendations(target.catalog, result.plan.goal)
    if dry_run:
        states.show_dry_run(report, as_json=as_json)
    else:
        report.mark_reverted()
        states.show([report], as_json=as_json)
    return 0


def warn_of_recommendations(catalog: Catalog, present: Collection[str]) -> None:
    for name, other in missing_recommendations(catalog, present):
        warn(f"{name} recommends {other}, which is left out")


def _report(target: Target, result: Result, not_needed: dict[str, str]) -> Report:
    for each in result.notes:
        note(each)
    return Report(result.plan, target.release, target.label, not_needed)


def _refusal(report: Report, hint: str, as_json: bool) -> Conflict:
    states.show([report], as_json=as_json)
    blocked = ", ".join(report.plan.blocked)
    return Conflict(f"nothing was written, because of the drift in {blocked}", hint)


def _note_dependencies(selection: Selection, plan: Plan) -> None:
    asked = set(selection.asked)
    for name in plan.fixes:
        if name in asked or plan.states[name] not in (APPLIED, UNAPPLIED):
            continue
        if name in selection.names:
            note(f"{name} is pulled in, since a selected fix requires it")
        else:
            note(
                f"{name} is pulled in, since a selected fix builds on its lines; "
                "'gpatch refresh' adds that to `requires`"
            )
