"""What commands share about a patched dependency: its name, its wiring and how to install it."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Collection

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpatch.app.session import Session, progress
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.install import install_command, lock_commands
from gpatch.dependency.project import Project, find_project
from gpatch.dependency.wheel import unlabelled
from gpatch.dependency.wiring import Wiring
from gpatch.errors import UsageError
from gpatch.series.files import write_atomically
from gpatch.series.find import project_of
from gpatch.series.model import Series
from gpatch.series.transaction import transaction
from gpatch.ui.terminal import err, hint, out, table, warn

_LINES_SHOWN = 15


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


def finish_wiring(
    session: Session,
    project: Project,
    series: Series | None,
    wiring: Wiring,
    keep: str | None = None,
) -> list[dict[str, str]]:
    """Report the edits, and update the lock files. Gives the same as rows for --json."""
    changes = wiring.changes()
    for file, command in lock_commands(project, keep).items():
        path = project.root / file
        before = path.read_bytes()
        _update_lock(session, project, file, command)
        if (after := path.read_bytes()) != before:
            changes.append((file, f"updated by '{shlex.join(command)}'"))
            if series:  # it is written again, as a change that `gpatch undo` can take back
                write_atomically(path, before)
                with transaction(series) as change:
                    change.write(path, after)
    if changes and not session.as_json:
        out("Changed the project")
        table(changes, indent="  ")
    return [{"file": file, "change": change} for file, change in changes]


def offer_to_install(series: Series, releases: Collection[str]) -> None:
    """Give the install command, if one of these releases is the one that its project installs."""
    root = project_of(series.root)
    if root and installed_release(series.root) in releases:
        wiring = Wiring(Project(root), series.root.name)
        command = install_command(wiring, series.root.name, is_installed_patched=True)
        hint(f"Install the fixes with '{command}'.")


def _update_lock(session: Session, project: Project, file: str, command: list[str]) -> None:
    line = shlex.join(command)
    if session.offline or not shutil.which(command[0]):
        why = "--offline is set" if session.offline else f"{command[0]} is not on PATH"
        warn(f"{file} was not updated, since {why}")
    else:
        with progress(f"Running {line}"):
            done = project.run(command)
        if not done.returncode:
            return
        warn(f"{file} was not updated, since '{line}' failed:")
        for each in (done.stderr or done.stdout).strip().splitlines()[-_LINES_SHOWN:]:
            err(f"  {each}")
    hint(f"Update {file} before you commit, with '{line}'.")
