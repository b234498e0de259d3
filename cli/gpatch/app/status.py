"""Gathering what `status` reports. It asks no upstream, and runs git only for a work tree."""

from __future__ import annotations

from gpatch.app.project_check import warn_of_project
from gpatch.app.session import Session
from gpatch.engine.plan import NOT_NEEDED
from gpatch.errors import GpatchError, InputError
from gpatch.series.gaps import gaps_of
from gpatch.series.model import Release, Series, project_of
from gpatch.series.proof_status import ProofInputs, proof_statuses_in
from gpatch.target.files import read_limited
from gpatch.ui.status import ReleaseStatus, SeriesStatus, TargetStatus, WorkTreeStatus
from gpatch.ui.terminal import hint, warn
from gpatch.worktree.state import State, read_state


def series_status(session: Session, releases: list[Release]) -> SeriesStatus:
    """A part that cannot be read gets a warning, since the rest is still worth having."""
    series, target = session.series, _target(session)
    lock = session.lock_if_readable
    try:
        warn_of_project(session)
    except GpatchError as error:
        _warn_of(error)
    _check_backend(series)
    inputs = ProofInputs(series)
    statuses = [
        ReleaseStatus(
            name=release.name,
            is_pinned=lock.is_pinned(release),
            bases=lock.bases.get(release.name, {}),
            proofs=proof_statuses_in(inputs, lock, release),
            gaps=gaps_of(series, lock, release.name),
            work_tree=_work_tree(series, release.name),
        )
        for release in releases
    ]
    return SeriesStatus(series, statuses, target)


def _check_backend(series: Series) -> None:
    if not project_of(series.root):
        return
    from gpatch.dependency.backend_files import is_out_of_date  # only a dependency has a backend

    if is_out_of_date(series):
        warn(f"the build backend of {series.root.name} is out of date")
        hint(f"Update it with 'gpatch patch --rewire {series.root.name}'.")


def _work_tree(series: Series, release: str) -> WorkTreeStatus | None:
    directory = series.work_root / release
    try:
        state = read_state(directory)
        if not state:
            return None
        # These load git, which a series without work trees must not wait for.
        from gpatch.rebase.unresolved import files_in_conflict
        from gpatch.worktree.snapshot import has_unexported

        return WorkTreeStatus(
            directory=directory,
            state=state,
            is_current=not state.is_switching and _is_built_from_patches(series, release, state),
            has_unexported=not (state.rebase or state.is_switching)
            and has_unexported(directory, state),
            conflicts=files_in_conflict(directory, state) if state.rebase else {},
        )
    except GpatchError as error:
        _warn_of(error)
        return None


def _is_built_from_patches(series: Series, release: str, state: State) -> bool:
    texts = []
    for name, fix in series.fixes.items():
        file = series.patch_path(release, name)
        if fix.has_patch_for(release) and file.is_file():
            texts.append((name, read_limited(file)))
    return texts == state.patches


def _target(session: Session) -> TargetStatus | None:
    if not session.has_target and not session.python:
        return None
    from gpatch.app.targets import open_target, reject_unused_flags  # a plain status needs neither

    reject_unused_flags(session)
    try:
        target = open_target(session)
        result = target.read()
    except InputError as error:
        warn(f"the target was not read: {error.cause}")
        return None
    for each in result.notes:
        warn(each)
    fixes = session.series.fixes.items()
    not_needed = {name: NOT_NEEDED for name, fix in fixes if target.release in fix.not_needed}
    return TargetStatus(target.release, target.label, not_needed | result.plan.states)


def _warn_of(error: GpatchError) -> None:
    warn(" ".join((f"{error.cause}.", *error.hints)))
