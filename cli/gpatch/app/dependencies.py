"""What `patch` and `unpatch` share: naming a package, and writing and reporting the wiring."""

from __future__ import annotations

import os
import shlex
import shutil

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpatch.app.session import Session, progress
from gpatch.dependency.install import lock_commands
from gpatch.dependency.project import Project, find_project
from gpatch.dependency.wheel import unlabelled
from gpatch.dependency.wiring import Wiring
from gpatch.errors import UsageError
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


def open_project(session: Session, package: str) -> Project:
    """Find the project, and point the session at the package's series there."""
    if session.series_flag:
        raise UsageError(
            f"--series does not apply here, since the series is always patched/{package}",
            "Leave it out, and run gpatch in the project's directory.",
        )
    project = find_project()
    session.series_flag = os.path.relpath(project.series_root(package))
    return project


def finish_wiring(
    session: Session, project: Project, wiring: Wiring, keep: str | None = None
) -> list[dict[str, str]]:
    """Report the edits, and update the lock files. Gives the same as rows for --json."""
    changes = wiring.changes()
    for file, command in lock_commands(project, keep).items():
        before = (project.root / file).read_bytes()
        _update_lock(session, project, file, command)
        if (project.root / file).read_bytes() != before:
            changes.append((file, f"updated by '{shlex.join(command)}'"))
    if changes and not session.as_json:
        out("Changed the project")
        table(changes, indent="  ")
    return [{"file": file, "change": change} for file, change in changes]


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
