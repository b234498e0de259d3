from __future__ import annotations

import os
from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.dependencies import open_project, parse_package, show_changes, version_of
from gpatch.app.patching import PatchRequest, PatchResult, patch
from gpatch.app.project_check import show_findings
from gpatch.app.session import Session
from gpatch.dependency.install import install_command
from gpatch.dependency.outcome import check_project
from gpatch.dependency.project import Project
from gpatch.dependency.wiring import Wiring
from gpatch.errors import UsageError
from gpatch.ui.terminal import hint, out, out_json, short_path, table


@options.command(
    "patch",
    'gpatch patch idna -m "Accept underscores in labels"',
    "gpatch patch idna --from 123.patch",
    "gpatch patch idna==3.8",
    "gpatch patch --wheel idna",
)
@click.argument("requirement", metavar="PACKAGE[==VERSION]")
@click.option("-m", "--summary", metavar="TEXT", default="", help="What the fix does, in a line.")
@click.option("--name", metavar="FIX", help="The fix's name. Default: from its summary.")
@click.option(
    "--from",
    "patch_file",
    metavar="FILE",
    type=click.Path(path_type=Path, readable=False),
    help="Make the fix from a patch file, such as a pull request's.",
)
@click.option(
    "--wheel/--backend",
    default=None,
    help="Commit patched wheels, or build at install. Default: the backend, where it serves.",
)
@click.option(
    "--only", metavar="PATTERN", multiple=True, help="Commit only the wheels with such names."
)
@click.option("--rewire", is_flag=True, help="Update the backend and wiring, and start no fix.")
@options.fetching
@options.json
def command(
    session: Session,
    requirement: str,
    summary: str,
    name: str | None,
    patch_file: Path | None,
    wheel: bool | None,
    only: tuple[str, ...],
    rewire: bool,
) -> int:
    """Start a fix to a dependency, which every install then applies.

    The series is kept in patched/PACKAGE, and the project's installer is pointed at it. Edit the
    work tree, then run 'gpatch refresh'. With another VERSION, the fixes are rebased onto that
    version. In a fresh clone, with no name or summary, it makes the work tree and starts no fix.
    """
    package, version = parse_package(requirement)
    if rewire and (name or summary or patch_file):
        raise UsageError("--rewire starts no fix", "Leave out --rewire, or -m, --name and --from.")
    if only and wheel is False:
        raise UsageError("--only chooses wheels to commit", "Leave out --only, or --backend.")
    session, project = open_project(session, package)
    wheel = True if only else wheel
    request = PatchRequest(package, version, name, summary, patch_file, rewire, wheel, only)
    result = patch(session, project, request)
    release, tree = result.release, session.work_tree(result.release)
    new_fixes = [*result.imported, *filter(None, [result.started])]
    rows = [*result.rebased.rows, *({"name": each, "release": release.name} for each in new_fixes)]
    facts: dict[str, object] = {
        "package": package,
        "release": release.name,
        "series": str(session.series.path),
        "work_tree": str(tree.directory) if tree.state else None,
    }
    if result.changes is None:
        again = f"gpatch patch {package}=={version_of(release)}"
        hint(f"The project is not changed yet. Afterwards, run '{again}'.")
    else:
        facts |= _report(session, project, result)
    if session.as_json:
        out_json(rows, **facts)
    return result.rebased.code


def _report(session: Session, project: Project, result: PatchResult) -> dict[str, object]:
    """Print what was done and what comes next, and give the same for --json."""
    series, release, package = session.series, result.release, session.series.root.name
    work_tree = os.path.relpath(series.work_root / release.name)
    fixes = series.fixes.values()
    is_unneeded = bool(fixes) and all(release.name in each.not_needed for each in fixes)
    is_open = bool(result.started or result.is_reopened)
    if not session.as_json:
        out(_headline(session, result, is_unneeded))
        if is_open:
            table([("work tree", work_tree)], indent="  ")
    changes = show_changes(session, result.changes or [])
    show_findings(check_project(project, series, session.lock))
    install = install_command(Wiring(project, package), is_installed_patched=result.was_wired)
    if is_open:
        hint(f"Edit {work_tree}, then run 'gpatch refresh' and '{install}'.")
    elif is_unneeded:
        hint(f"Stop patching it with 'gpatch unpatch {package}'.")
    else:
        hint(f"Install it with '{install}'.")
    return {"changes": changes, "install": install, "needed": not is_unneeded}


def _headline(session: Session, result: PatchResult, is_unneeded: bool) -> str:
    title = f"{session.series.root.name} {version_of(result.release)}"
    if result.started:
        return f"Started {result.started} for {title}"
    if result.imported:
        return f"Imported {', '.join(result.imported)} for {title}"
    if result.is_reopened:
        return f"Reopened the fixes to {title}"
    if is_unneeded:
        return f"No fix is needed in {title}"
    return f"Installs now take {title} from {short_path(session.series.root)}"
