from __future__ import annotations

import json

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.app.targets import open_target, reject_unused_flags
from gpatch.errors import InputError, UsageError
from gpatch.series.lock import Lock
from gpatch.series.model import Release
from gpatch.series.proof_status import NOT_NEEDED, ProofInputs, proof_statuses_in
from gpatch.ui import status as status_ui
from gpatch.ui.terminal import out, out_json, warn
from gpatch.worktree.state import State, read_state


@options.command("status", "gpatch status", "gpatch status --installed")
@options.release
@options.target
@click.option("--matrix", is_flag=True, help="Print the releases as a matrix for GitHub Actions.")
@options.fetching
@options.json
def command(session: Session, matrix: bool) -> int:
    """Show each fix's standing in each release, and the work trees.

    With a target, it also shows each fix's state there. It asks no upstream, and runs no test.
    """
    series = session.series
    releases = [session.release()] if session.release_flag else list(series.releases.values())
    if matrix:
        return _matrix(session, releases)
    target = _target(session)
    lock, inputs = _lock(session), ProofInputs(series)
    cells = {release.name: proof_statuses_in(inputs, lock, release) for release in releases}
    trees = {each.name: state for each in releases if (state := _work_tree(session, each))}
    if session.as_json:
        _as_json(session, lock, cells, trees, target)
        return 0
    status_ui.show_fixes(series, cells)
    status_ui.show_notes(series, lock, cells)
    status_ui.show_work_trees(series, trees)
    if target:
        status_ui.show_target(target)
    return 0


def _matrix(session: Session, releases: list[Release]) -> int:
    if session.as_json or session.has_target:
        raise UsageError("--matrix prints only the releases", "Leave out --json and the target.")
    out(json.dumps({"release": [release.name for release in releases]}))
    return 0


def _lock(session: Session) -> Lock:
    try:
        return session.lock
    except InputError as error:
        warn(" ".join((f"{error.cause}.", *error.hints)))
        return Lock()


def _work_tree(session: Session, release: Release) -> State | None:
    try:
        return read_state(session.series.work_root / release.name)
    except InputError as error:
        warn(" ".join((f"{error.cause}.", *error.hints)))
        return None


def _target(session: Session) -> status_ui.TargetStates | None:
    if not session.has_target and not session.python:
        return None
    reject_unused_flags(session)
    try:
        target = open_target(session)
        result = target.read()
    except InputError as error:  # the table is still worth having
        warn(f"the target was not read: {error.cause}")
        return None
    for each in result.notes:
        warn(each)
    fixes = session.series.fixes.items()
    not_needed = {name: NOT_NEEDED for name, fix in fixes if target.release in fix.not_needed}
    return status_ui.TargetStates(target.release, target.label, not_needed | result.plan.states)


def _as_json(
    session: Session,
    lock: Lock,
    cells: status_ui.Cells,
    trees: dict[str, State],
    target: status_ui.TargetStates | None,
) -> None:
    series = session.series
    rows: dict[tuple[str, str], dict[str, object]] = {
        (name, release): {
            "name": name,
            "release": release,
            "standing": cell.word,
            "verdict": cell.proof.verdict if cell.proof else None,
            "at": cell.at,
            "reason": cell.reason,
        }
        for name in series.fixes
        for release, column in cells.items()
        if (cell := column.get(name))
    }
    more: dict[str, object] = {
        "releases": [{"name": n, "pinned": lock.is_pinned(series.releases[n])} for n in cells],
        "bases": [
            {"release": release, "upstream": upstream, **base.to_json()}
            for release in cells
            for upstream, base in lock.bases.get(release, {}).items()
        ],
        "work_trees": [
            {
                "release": release,
                "path": str(series.work_root / release),
                "applied": state.applied,
                "at": state.at,
                "rebasing": bool(state.rebase),
            }
            for release, state in trees.items()
        ],
    }
    if target:
        more["target"] = {"release": target.release, "place": target.place}
        for name, state in target.states.items():
            row = rows.setdefault((name, target.release), {"name": name, "release": target.release})
            row["state"] = state
    out_json(rows.values(), **more)
