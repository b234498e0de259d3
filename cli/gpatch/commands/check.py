from __future__ import annotations

from gpatch.app import options
from gpatch.app.selection import select
from gpatch.app.session import Session
from gpatch.app.targets import open_site, require_a_use_for_python
from gpatch.errors import UsageError
from gpatch.ui import states
from gpatch.ui.terminal import note, short_path


@options.command("check", "gpatch check --installed || exit 1")
@options.fixes
@options.release
@options.target
@options.upstream
@options.json
def command(session: Session, fixes: tuple[str, ...], profile: str | None) -> int:
    """Say whether a tree has the fixes. Writes nothing.

    Exits 0 if all are applied, 1 if some are not, and 2 if one has drifted.
    """
    require_a_use_for_python(session)
    return check(session, fixes, profile)


def check(session: Session, fixes: tuple[str, ...], profile: str | None) -> int:
    look = _at_site if session.has_target else _in_work_trees
    reports, needs_mending = look(session, fixes, profile)
    states.show(reports, as_json=session.as_json)
    return max(int(needs_mending), *(report.plan.exit_code for report in reports))


def _at_site(
    session: Session, fixes: tuple[str, ...], profile: str | None
) -> tuple[list[states.Report], bool]:
    site, release = open_site(session)
    selection = select(session.series, release.name, fixes, profile)
    plan = site.apply(selection.names, write=False)
    for each in site.notes:
        note(each)
    report = states.Report(plan, release.name, site.target.label, selection.not_needed)
    return [report], site.needs_mending


def _in_work_trees(
    session: Session, fixes: tuple[str, ...], profile: str | None
) -> tuple[list[states.Report], bool]:
    from gpatch.series.patches import load_stack
    from gpatch.worktree import target

    reports, any_behind = [], False
    for tree in map(session.work_tree, session.releases()):
        if tree.state:
            stack = load_stack(session.series, tree.release)
            selection = select(session.series, tree.release, fixes, profile)
            plan, place = target.check(tree, stack, selection.names), short_path(tree.directory)
            reports.append(states.Report(plan, tree.release, place, selection.not_needed))
            if target.is_behind(tree, stack):
                any_behind = True
                note(f"{place} is not on the release's upstream: 'gpatch apply' rebuilds it")
    if not reports:
        raise UsageError(
            "there is no work tree to check",
            "Check with --installed or --target DIR, or make a work tree with 'gpatch apply'.",
        )
    return reports, any_behind
