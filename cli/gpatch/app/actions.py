"""The one flow of check, apply and revert, for every kind of target. Bundles run it too."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from gpatch.engine.plan import APPLIED, UNAPPLIED, Plan
from gpatch.engine.selection import Catalog, Gap, Request, Selection, missing_recommendations
from gpatch.errors import Conflict, GpatchError, shell_line
from gpatch.target.base import Result, Target
from gpatch.ui import states
from gpatch.ui.states import Report
from gpatch.ui.terminal import hint, note, warn

_REVERT_HINT = "Restore those files from upstream, or name the other fixes to revert only those."


def check(targets: list[Target], request: Request, *, as_json: bool) -> int:
    reports, code = [], 0
    for target in targets:
        selection = select_to_ship(target.catalog, request)
        result = target.check(selection)
        reports.append(_report(target, result, selection.not_needed))
        warn_of_recommendations(target.catalog, result.plan.goal)
        code = max(code, result.plan.exit_code, int(result.needs_write))
    states.show(reports, as_json=as_json)
    return code


def apply(
    target: Target,
    request: Request,
    command: Sequence[str],
    *,
    dry_run: bool = False,
    as_json: bool,
    finish: Callable[[Report], int] | None = None,
) -> int:
    """Apply the selected fixes. `finish` shows the report instead, and gives the exit code.

    `command` is this command line without the request, for hints.
    """
    selection = select_to_ship(target.catalog, request)
    result = target.apply(selection, dry_run=dry_run)
    if unselected := _blocked_only_by_optional(selection, result.plan):
        warn(f"optional and not selected, so left as it is, but drifted: {', '.join(unselected)}")
        selection = target.catalog.select(request.without(unselected))
        result = target.apply(selection, dry_run=dry_run)
    report = _report(target, result, selection.not_needed)
    _note_dependencies(selection, result.plan)
    if result.plan.blocked:
        rest = _how_to_apply_the_rest(target, request, result.plan, command)
        raise _refusal(report, [target.drift_hint, *rest], as_json)
    warn_of_recommendations(target.catalog, result.plan.goal)
    _note_optional(target.catalog, request, result.plan)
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
        raise _refusal(report, [_REVERT_HINT], as_json)
    warn_of_recommendations(target.catalog, result.plan.goal)
    if dry_run:
        states.show_dry_run(report, as_json=as_json)
    else:
        report.mark_reverted()
        states.show([report], as_json=as_json)
    return 0


def select_to_ship(catalog: Catalog, request: Request) -> Selection:
    """The selection, unless one of its fixes is missing or incomplete. Other gaps get a warning."""
    selection = catalog.select(request)
    warn_of_gaps(selection.require_whole())
    return selection


def warn_of_gaps(gaps: Sequence[Gap]) -> None:
    for gap in gaps:
        warn(gap.message)
    if len(gaps) == 1:
        for each in gaps[0].hints:
            hint(each)
    elif gaps:
        hint("Run 'gpatch status' to see what to do about each.")


def warn_of_recommendations(catalog: Catalog, present: Collection[str]) -> None:
    for name, other in missing_recommendations(catalog, present):
        warn(f"{name} recommends {other}, which is left out")


def _report(target: Target, result: Result, not_needed: dict[str, str]) -> Report:
    for each in result.notes:
        note(each)
    return Report(result.plan, target.release, target.label, not_needed)


def _refusal(report: Report, hints: list[str], as_json: bool) -> Conflict:
    states.show([report], as_json=as_json)
    blocked = ", ".join(report.plan.blocked)
    return Conflict(f"nothing was written, because of the drift in {blocked}", *hints)


def _blocked_only_by_optional(selection: Selection, plan: Plan) -> list[str]:
    fixes, needed = selection.catalog.fixes, plan.stack.closure(selection.names)
    spare = {name for name, fix in fixes.items() if fix.is_optional and name not in needed}
    return plan.blocked if spare.issuperset(plan.blocked) else []


def _how_to_apply_the_rest(
    target: Target, request: Request, plan: Plan, command: Sequence[str]
) -> list[str]:
    """A hint that leaves out the fixes which have drifted, if the others would then apply."""
    needing = [name for name in plan.stack.dependents(plan.blocked) if name in plan.fixes]
    along = [name for name in needing if name not in plan.blocked]
    rest = request.without([*plan.blocked, *along])
    if request.names and not rest.names:
        return []
    with suppress(GpatchError):
        trial = target.apply(target.catalog.select(rest), dry_run=True).plan
        if trial.fixes and not trial.blocked:
            line = shell_line(*command, *rest.to_words())
            also = f" That also leaves out {', '.join(along)}, which cannot do without it."
            return [f"To apply the other fixes, run '{line}'.{also if along else ''}"]
    return []


def _note_optional(catalog: Catalog, request: Request, plan: Plan) -> None:
    present = {*plan.goal, *plan.fixes, *request.excluded}
    optional = (name for name, fix in catalog.fixes.items() if fix.is_optional and fix.has_patch)
    if not request.names and (names := [name for name in optional if name not in present]):
        note(f"optional, and left out unless you add --with FIX: {', '.join(names)}")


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
