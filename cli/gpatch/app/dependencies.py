"""Wiring a project to a series, or unwiring it: its files and lock files change together."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpatch.app.actions import warn_of_gaps
from gpatch.app.project_check import show_findings
from gpatch.app.session import Session, progress
from gpatch.dependency import committed_wheels
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.committed_wheels import SIZE_LIMIT, TOO_LARGE, wheel_patterns
from gpatch.dependency.install import (
    install_command,
    remove_empty_directories,
    series_files,
    upstream_hashes,
)
from gpatch.dependency.locks import lock_commands, with_label, without_package
from gpatch.dependency.outcome import Finding, check_project, unmet
from gpatch.dependency.patched import WHEELS, Patched
from gpatch.dependency.project import PDM, PIPENV, POETRY, Project, find_project
from gpatch.dependency.release_wheels import ReleaseWheels
from gpatch.dependency.series_pyproject import is_left_to_the_build, narrower_pythons
from gpatch.dependency.wheel import labelled, unlabelled
from gpatch.dependency.wiring import Wiring
from gpatch.errors import InputError, UsageError, shell_line
from gpatch.series.files import locked, write_atomically
from gpatch.series.find import FILE_NAME
from gpatch.series.model import Release, Series, project_of
from gpatch.series.transaction import transaction
from gpatch.ui.terminal import hint, note, out, short_path, table, warn

Changes = list[tuple[str, str]]  # each edit in words, after the name of its file
Files = Mapping[Path, bytes | None]
_LINES_SHOWN = 15
_WHEELS_NAMED = 3
_NOT_FOR_CLONES = b"# No fix has a patch yet, so a clone must not install these.\n*.whl\n"


def parse_package(text: str) -> tuple[str, str | None]:
    """The normalised name in PACKAGE[==VERSION], and the version if there is one."""
    name, is_pinned, version = text.partition("==")
    try:
        requirement = Requirement(name)
        if not (requirement.specifier or requirement.url or requirement.marker):
            pinned = unlabelled(str(Version(version))) if is_pinned else None
            return canonicalize_name(requirement.name), pinned
    except (InvalidRequirement, InvalidVersion):
        pass
    raise UsageError(
        f"'{text}' is not a package's name, or its name and one version",
        "Write it as idna or as idna==3.7.",
    )


def open_project(session: Session, package: str) -> tuple[Session, Project]:
    """The project, and a session for the package's series there."""
    if session.series_flag:
        raise UsageError(
            f"--series does not apply here, since the series is always patched/{package}",
            "Leave it out, and run gpatch in the project's directory.",
        )
    project = find_project()
    return session.for_series(os.path.relpath(project.series_root(package))), project


def version_of(release: Release) -> str:
    return next(iter(release.revisions.values()))


def wired_release(series: Series) -> Release | None:
    return series.releases.get(installed_release(series.root) or "")


def require_still_wanted(wiring: Wiring, release: Release) -> None:
    """Someone may have raised the project's pin, and wiring must not lower it unasked."""
    if raised := next(unmet(wiring, version_of(release), in_wiring=False), None):
        raise UsageError(raised.message, raised.hint)


def plan_wiring(
    session: Session, wiring: Wiring, release: Release, patterns: Sequence[str]
) -> Files:
    """The files to write for installs to take a release: as wheels, if `patterns` choose any."""
    series, wheels, is_unpatched = session.series, {}, False
    patched = Patched(wiring.package, labelled(version_of(release)))
    if patterns:
        source = ReleaseWheels(series, release, session.lock, session.store)
        warn_of_gaps(source.gaps)
        is_unpatched = not source.fixes and not any(f.not_needed for f in series.fixes.values())
        wheels = committed_wheels.build(source, patterns, series.root, note)
        patched = Patched(wiring.package, source.version, committed_wheels.digests(wheels))
    if len(wheels) > 1 and POETRY in wiring.installers:
        raise UsageError(
            f"Poetry takes only one wheel, and there are {len(wheels)}: {', '.join(wheels)}",
            "Choose one with --only PATTERN, or build at install with --backend.",
        )
    upstream, former = session.upstream(release), wired_release(series)
    if POETRY in wiring.installers:
        patched = patched._replace(pythons=narrower_pythons(upstream, wiring.project))
    if former and bool(patterns) != bool(wheel_patterns(series.root)):
        wiring.unwire(version_of(former), upstream_hashes(session.lock, former))
    wiring.wire(patched, former and version_of(former))
    files = series_files(upstream, wiring, patched, patterns, wheels)
    if is_unpatched:
        files[series.root / WHEELS / ".gitignore"] = _NOT_FOR_CLONES
    files |= wiring.edited_files()
    return {path: new for path, new in files.items() if not _holds(path, new)}


def _holds(path: Path, data: bytes | None) -> bool:
    """git may have checked a text file out with CRLF."""
    old, is_text = _read(path), path.suffix not in (".whl", ".zip")
    return old == data or bool(old and is_text and old.replace(b"\r\n", b"\n") == data)


def change_project(
    session: Session,
    wiring: Wiring,
    files: Files,
    *,
    keep: str | None = None,
    check: Callable[[Collection[Path]], None] = lambda _: None,
) -> Changes:
    """Write the files and update the lock files, or else put all of them back.

    `check` then gets the lock files that could not be updated, and raises if the result is wrong.
    """
    project, root = wiring.project, wiring.project.series_root(wiring.package)
    before = {path: _read(path) for path in files}
    locks: dict[Path, bytes] = {}
    _write(session, root, files)
    try:
        has_wheels = bool(wheel_patterns(root))
        commands = lock_commands(project.root, wiring.package, has_wheels=has_wheels, keep=keep)
        locks = {path: path.read_bytes() for path in commands}
        skipped = [file for file in commands if not _lock(session, wiring, file, commands[file])]
        check(skipped)
        updated = {path: path.read_bytes() for path in locks if path.read_bytes() != locks[path]}
    except BaseException:
        _write(session, root, before)
        raise
    finally:
        for path, data in locks.items():
            if path.read_bytes() != data:
                write_atomically(path, data)
    _write(session, root, updated)  # again, as a change that `gpatch undo` can take back
    wheels = [path for path, data in files.items() if data and path.suffix == ".whl"]
    if (size := sum(path.stat().st_size for path in wheels)) > SIZE_LIMIT:
        warn(f"the wheels add {size // 10**6} MB to the repository at each change")
        hint(TOO_LARGE)
    names = [path.name for path in wheels]
    if len(names) > _WHEELS_NAMED:
        names = [f"{len(names)} new wheels, such as {names[0]}"]
    return [
        *((os.path.relpath(root / WHEELS, project.root), f"now has {name}") for name in names),
        *wiring.changes(),
        *((path.name, f"updated by '{shell_line(*commands[path])}'") for path in updated),
    ]


def show_changes(session: Session, changes: Changes) -> list[dict[str, str]]:
    """Print them, or give them as rows for --json."""
    if changes and not session.as_json:
        out("Changed the project")
        table(changes, indent="  ")
    return [{"file": file, "change": change} for file, change in changes]


def follow_refresh(session: Session, changed: Collection[str]) -> None:
    """Bring the wheels, the wiring and the lock files up to date with the patches."""
    root = project_of(session.series.root)
    if not root or not (release := wired_release(session.series)):
        return
    series, patterns = session.series, wheel_patterns(session.series.root)
    is_changed = release.name in changed
    if patterns or (is_changed and is_left_to_the_build(series, release)):
        with locked(root):
            wiring = Wiring(Project(root), series.root.name)
            require_still_wanted(wiring, release)
            files = plan_wiring(session, wiring, release, patterns)
            if files or is_changed or _errors(session, wiring):
                show_changes(session, change_project(session, wiring, files))
                show_findings(_errors(session, wiring))
                if not series.fixes:
                    hint(f"No fix is left, so run 'gpatch unpatch {wiring.package}'.")
                is_changed = True
    if is_changed:
        offer_to_install(series)


def wheels_are_stale(session: Session) -> bool:
    """Whether the committed wheels are anything but upstream's files with the patches."""
    series = session.series
    patterns = wheel_patterns(series.root) if project_of(series.root) else []
    if not patterns or not (release := wired_release(series)):
        return False
    wiring = Wiring(Project(series.root.parent.parent), series.root.name)
    files = plan_wiring(session, wiring, release, patterns)
    stale = [path for path in files if path.is_relative_to(series.root)]
    wheels = [each for each in stale if each.suffix == ".whl"]
    for path in wheels or stale:
        what = "is not upstream's file with the patches" if wheels else "is out of date"
        warn(f"{short_path(path)} {what if path.exists() else 'is missing'}")
    return bool(stale)


def offer_to_install(series: Series) -> None:
    if (root := project_of(series.root)) and installed_release(series.root):
        wiring = Wiring(Project(root), series.root.name)
        if wiring.installers:
            hint(f"Install the fixes with '{install_command(wiring, is_installed_patched=True)}'.")


def failure_of(what: str, output: str, *hints: str) -> InputError:
    lines = (f"  {line}" for line in output.strip().splitlines()[-_LINES_SHOWN:])
    return InputError("\n".join([f"the project is left as it was, since {what}:", *lines]), *hints)


def _errors(session: Session, wiring: Wiring) -> list[Finding]:
    found = check_project(wiring.project, session.series, session.lock)
    return [each for each in found if each.level == "error"]


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _write(session: Session, root: Path, files: Files) -> None:
    if (root / FILE_NAME).exists():
        with transaction(session.series) as change:
            for path, data in files.items():
                change.write(path, data)
        remove_empty_directories(root)
    else:  # someone has deleted the series, and left its wiring
        for path, data in files.items():
            write_atomically(path, data) if data is not None else path.unlink()


def _lock(session: Session, wiring: Wiring, file: Path, command: list[str]) -> bool:
    line = shell_line(*command)
    if session.offline or not shutil.which(command[0]):
        why = "--offline is set" if session.offline else f"{command[0]} is not on PATH"
        warn(f"{file.name} was not updated, since {why}")
        hint(f"Update {file.name} before you commit, with '{wiring.project.for_hint(line)}'.")
        return False
    if command[0] == POETRY or (command[0] == PIPENV and wiring.pipfile.has_index(("source",))):
        write_atomically(file, without_package(file, wiring.package))
    with progress(f"Running {line}"):
        done = wiring.project.run(command)
    if done.returncode:
        advice = "Settle what it reports, and run this command again."
        raise failure_of(f"'{line}' failed", done.stderr or done.stdout, advice)
    if command[0] == PDM:
        write_atomically(file, with_label(file, wiring.package))
    return True
