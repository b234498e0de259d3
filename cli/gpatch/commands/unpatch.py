from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.dependencies import (
    change_project,
    open_project,
    parse_package,
    show_changes,
    version_of,
    wired_release,
)
from gpatch.app.project_check import warn_of_project
from gpatch.app.session import Session
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.install import install_command, upstream_hashes, without_installable
from gpatch.dependency.locks import locked_entries
from gpatch.dependency.project import PDM, PIP
from gpatch.dependency.wiring import Wiring
from gpatch.errors import UsageError, did_you_mean, shell_line
from gpatch.series.files import locked
from gpatch.series.find import FILE_NAME
from gpatch.series.model import PATCHED
from gpatch.target.versions import names_version
from gpatch.ui.terminal import hint, out, out_json, warn


@options.command("unpatch", "gpatch unpatch idna")
@click.argument("requirement", metavar="PACKAGE")
@options.json
def command(session: Session, requirement: str) -> None:
    """Make the project install a dependency from its index again.

    It undoes the edits of 'gpatch patch' to the project's files, and removes the build backend
    or the wheels. The series and its patches stay in patched/PACKAGE.
    """
    package, _ = parse_package(requirement)
    session, project = open_project(session, package)
    root = project.series_root(package)
    with locked(project.root):
        has_series = (root / FILE_NAME).exists()
        release = wired_release(session.series) if has_series else None
        version = version_of(release) if release else None
        wiring = Wiring(project, package)
        wiring.unwire(version, upstream_hashes(session.lock, release) if release else ())
        if not installed_release(root) and not wiring.changes():
            roots = sorted(project.root.glob(f"{PATCHED}/*"))
            others = did_you_mean(package, [each.name for each in roots if installed_release(each)])
            raise UsageError(f"the project does not patch {package}", others)
        files = without_installable(root) | wiring.edited_files()
        changes = change_project(session, wiring, files, keep=version and f"{package}=={version}")
    if not session.as_json:
        out(f"Installs now take {package} from its index")
    rows = show_changes(session, changes)
    for each in locked_entries(project.root, package):
        if version and not each.is_patched and not names_version(version, each.version):
            warn(f"{each.file.name} now has {package} {each.version}, and not {version}")
    install = install_command(wiring, is_installed_patched=False)
    # The patched version meets the pin, so these two would keep it.
    if wiring.installers[:1] == [PIP]:
        install = f"pip uninstall -y {package} && {install}"
    elif wiring.installers[:1] == [PDM]:
        install = wiring.project.for_hint("pdm sync --reinstall")
    if session.as_json:
        out_json([], package=package, changes=rows, install=install)
    hint(f"Install it with '{install}'.")
    if has_series:
        warn_of_project(session)
        place = shell_line(session.series_flag)
        hint(f"The fixes are still in {place}. To delete them, run 'rm -rf {place}'.")
