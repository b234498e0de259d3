"""`patch`: starting or upgrading a dependency's series, wiring the project, and checking it."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gpatch.app.dependencies import (
    Changes,
    change_project,
    failure_of,
    plan_wiring,
    require_still_wanted,
    version_of,
    wired_release,
)
from gpatch.app.import_hints import ImportRequest
from gpatch.app.importing import ask_to_read_guesses, import_patches
from gpatch.app.new_series import start_series
from gpatch.app.rebasing import Report, rebase
from gpatch.app.session import Session, progress
from gpatch.dependency.committed_wheels import default_patterns, wheel_patterns
from gpatch.dependency.install import keep_in_git, record_hashes, require_locked_file
from gpatch.dependency.outcome import LIST_PACKAGES, check_project, obstacles_to_backend
from gpatch.dependency.project import POETRY, Project
from gpatch.dependency.release_wheels import ReleaseWheels
from gpatch.dependency.wheel import unlabelled
from gpatch.dependency.wiring import Wiring
from gpatch.edit.new import start_in_tree
from gpatch.edit.releases import add_release
from gpatch.errors import Conflict, UsageError, shell_line
from gpatch.exchange.incoming import read_incoming
from gpatch.series.files import locked
from gpatch.series.find import FILE_NAME
from gpatch.series.model import Release
from gpatch.series.names import fix_name, require_free, taken_names, title_of
from gpatch.series.scaffold import Scaffold
from gpatch.series.transaction import transaction
from gpatch.target.versions import names_version
from gpatch.ui.terminal import note
from gpatch.worktree.refresh import rebuild


class PatchRequest(NamedTuple):
    package: str
    version: str | None
    name: str | None
    summary: str
    patch_file: Path | None
    rewire: bool
    wheel: bool | None  # None leaves the choice to gpatch
    only: Sequence[str]


class PatchResult(NamedTuple):
    release: Release
    was_wired: bool
    rebased: Report
    changes: Changes | None = None  # None if a conflict has stopped the upgrade
    imported: Sequence[str] = ()
    started: str | None = None
    is_reopened: bool = False


def patch(session: Session, project: Project, request: PatchRequest) -> PatchResult:
    with locked(project.root):  # another package's wiring goes into the same files
        former = _former_release(session, project, request)
        wiring = Wiring(project, request.package)
        version = request.version or _version_in(wiring, former)
        wants_wheels = _wants_wheels(wiring, request, is_wired=bool(former))
        is_new_mode = not former or wants_wheels != bool(wheel_patterns(session.series.root))
        did_build = is_new_mode and _metadata_error(session, project) == ""
        with _release_of(session, project, request, version) as release:
            require_locked_file(session.upstream(release), wiring)
            result = PatchResult(release, release == former, _rebase(session, former, release))
            if result.rebased.code == Conflict.exit_code:
                return result
            imported = _import(session, release, request)
            patterns = _patterns(session, wiring, release, request.only) if wants_wheels else []
            changes = _wire(session, Wiring(project, request.package), release, patterns, did_build)
        return _open_work_tree(
            session, request, result._replace(changes=changes, imported=imported)
        )


def _former_release(session: Session, project: Project, request: PatchRequest) -> Release | None:
    series = session.series if (project.series_root(request.package) / FILE_NAME).exists() else None
    if request.name:
        require_free("fix", request.name, series.fixes if series else ())
    if series and (len(series.upstreams) > 1 or series.first_upstream.kind != "pypi"):
        raise UsageError(
            f"{series.path} is not a series for one package on an index",
            f"Move it out of patched/, then run 'gpatch patch {request.package}' again.",
        )
    return wired_release(series) if series else None


def _version_in(wiring: Wiring, former: Release | None) -> str:
    """The version that the project patches, locks or pins, or else that it has installed."""
    if former:
        require_still_wanted(wiring, former)
        return version_of(former)
    package = wiring.package
    locked_versions = [each.version for each in wiring.locked() if each.version]
    pins = [each.pinned for _, each in wiring.requirements() if each.pinned]
    versions = list(dict.fromkeys(map(unlabelled, locked_versions or pins)))
    if len(versions) == 1:
        return versions[0]
    if versions:
        raise UsageError(
            f"the project uses several versions of {package}: {', '.join(versions)}",
            f"Choose one for every platform, as in 'gpatch patch {package}=={versions[-1]}'.",
        )
    if found := wiring.project.installed(package):
        return found[1]
    raise UsageError(
        f"{package} is not in the project's lock file or environment, and it is not pinned",
        f"Check the name, install the project first, or give the version as {package}==VERSION.",
    )


def _wants_wheels(wiring: Wiring, request: PatchRequest, *, is_wired: bool) -> bool:
    """A series keeps its mode, unless it is the backend and that cannot serve the project."""
    package = wiring.package
    if not wiring.installers:
        tool, file = next(iter(wiring.project.other_installers().items()))
        raise UsageError(
            f"{tool} installs this project, and gpatch does not wire it",
            f"Keep a series in another directory, with 'gpatch init --pypi {package} -r VERSION'. "
            f"Run 'gpatch wheel -o dist' there, and point {file} at the .whl file that it writes.",
        )
    if request.wheel or (
        request.wheel is None and wheel_patterns(wiring.project.series_root(package))
    ):
        return True
    keeps_backend = is_wired or request.wheel is False
    found = (why for why, is_fatal in obstacles_to_backend(wiring) if is_fatal or not keeps_backend)
    reason = next(found, None)
    if reason and request.wheel is False:
        raise UsageError(f"the backend cannot serve, since {reason}", "Leave out --backend.")
    if reason:
        note(f"the project commits wheels of {package}, since {reason}")
    return bool(reason)


def _patterns(session: Session, wiring: Wiring, release: Release, only: Sequence[str]) -> list[str]:
    if "+" in version_of(release):
        raise UsageError(
            f"a patched wheel would not meet =={version_of(release)}, as it needs a new label",
            "Build it at install, with --backend.",
        )
    if chosen := list(only) or wheel_patterns(session.series.root):
        return chosen
    wheels = ReleaseWheels(session.series, release, session.lock, session.store)
    return default_patterns(wheels, only_one=POETRY in wiring.installers)


@contextmanager
def _release_of(
    session: Session, project: Project, request: PatchRequest, version: str
) -> Iterator[Release]:
    """The release for a version, with its hashes. A new series is removed if the block fails."""
    root = project.series_root(request.package)
    if (root / FILE_NAME).exists():
        releases = session.series.releases.values()
        release = next(
            (each for each in releases if names_version(version_of(each), version)), None
        )
        release = release or add_release(session.series, version, {}, session.store)
        session.reload()
        record_hashes(session.upstream(release), update=request.rewire and not session.offline)
        session.reload()
        yield release
        return
    is_new_directory, new = not root.exists(), session.for_series(session.series_flag, version)
    try:
        with start_series(new, name=None, subdir=None, pypi=root.name, git=None, archive=None):
            record_hashes(session.upstream(session.release()), update=True)
            keep_in_git(session.series)
            session.reload()
            yield session.release()
    except BaseException:
        if is_new_directory:
            shutil.rmtree(root, ignore_errors=True)
            with suppress(OSError):  # it may hold other series
                root.parent.rmdir()
        raise


def _rebase(session: Session, former: Release | None, release: Release) -> Report:
    series = session.series
    sources = [former.name] if former else series.nearest_first(release.name)
    lacking = (name for name in series.fixes if not series.has_patch_file(release.name, name))
    is_whole = all(release.name in series.fixes[name].not_needed for name in lacking)
    if release == former or not sources or is_whole:
        return Report(0, [])
    report = rebase(session, sources[0], release.name)
    session.reload()
    return report


def _import(session: Session, release: Release, request: PatchRequest) -> list[str]:
    """Make fixes of the patch file that --from names."""
    if not request.patch_file:
        return []
    name = request.name or (_name_for(session, request.summary) if request.summary else None)
    paths = [request.patch_file]
    wanted = ImportRequest(
        paths, read_incoming(paths, None), name, None, False, False, False, [], []
    )
    try:
        plan, _ = import_patches(session, session.work_tree(release), wanted)
    except Conflict as error:  # its own hints are for a series that is there
        start = f"gpatch patch --rewire {request.package}=={version_of(release)}"
        finish = shell_line("--series", session.series_flag, "import", *paths, "-r", release.name)
        advice = f"To finish it by hand, run '{start} && gpatch {finish} --reject'."
        raise Conflict(error.cause, advice) from None
    if name and request.summary:
        with transaction(session.series) as change:
            change.editor.set(name, "summary", request.summary)
        session.reload()
    for hunk in (hunk for each in plan.fixes for hunk in each.adjustments if hunk.is_guess):
        note(hunk.described())
    ask_to_read_guesses(plan)
    return [each.name for each in plan.fixes]


def _wire(
    session: Session, wiring: Wiring, release: Release, patterns: Sequence[str], did_build: bool
) -> Changes:
    project = wiring.project

    def check(not_updated: Collection[Path]) -> None:
        for each in check_project(project, session.series, session.lock):
            is_left_to_user = each.file in not_updated or each.file.name.startswith("pylock")
            if each.level == "error" and not is_left_to_user:
                advice = f"Let the project take one version of {wiring.package}, from one index."
                hint = advice if "--rewire" in each.hint else each.hint
                raise failure_of("wiring is not enough", each.message, hint)
        if did_build and (output := _metadata_error(session, project)):
            advice = "Correct its build settings, and run this command again."
            hints = [LIST_PACKAGES if project.would_package_the_series() else advice]
            raise failure_of("it would no longer build", output, *hints)

    files = plan_wiring(session, wiring, release, patterns)
    return change_project(session, wiring, files, check=check)


def _metadata_error(session: Session, project: Project) -> str | None:
    """What a build of the project's metadata prints if it fails. None if wiring cannot break it."""
    if session.offline or not project.is_built_from_its_files():
        return None
    with progress("Building the project's metadata"):
        return project.metadata_error()


def _open_work_tree(session: Session, request: PatchRequest, result: PatchResult) -> PatchResult:
    """Start a fix. With neither a name nor a summary, take up the series where it was left."""
    series, release = session.series, result.release.name
    tree, is_named = session.work_tree(result.release), bool(request.name or request.summary)
    only_wires = bool(series.fixes) and (not result.was_wired or request.wheel is not None)
    if request.patch_file or request.rewire or (only_wires and not is_named):
        return result
    if not is_named and series.fixes and not tree.state:
        with tree.locked():
            rebuild(tree, series, series.default_fixes(release))
        return result._replace(is_reopened=True)
    unwritten = (
        n for n in series.default_fixes(release) if not series.patch_path(release, n).exists()
    )
    name = None if is_named else next(unwritten, None)
    if not name:
        name = request.name or _name_for(session, request.summary)
        start_in_tree(tree, name, request.summary, (), Scaffold(test=False, notes=False))
        session.reload()
    return result._replace(started=name)


def _name_for(session: Session, summary: str) -> str:
    return fix_name(title_of(summary) or "fix", taken_names(session.series))
