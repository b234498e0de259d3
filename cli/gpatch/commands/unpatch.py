from __future__ import annotations

import shlex

import click

from gpatch.app import options
from gpatch.app.dependencies import finish_wiring, open_project, parse_package
from gpatch.app.session import Session
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.install import install_command, remove_backend
from gpatch.dependency.project import PIP
from gpatch.dependency.wiring import Wiring
from gpatch.errors import UsageError, did_you_mean
from gpatch.series.files import write_atomically
from gpatch.series.find import FILE_NAME, PATCHED
from gpatch.ui.terminal import hint, out, out_json


@options.command("unpatch", "gpatch unpatch idna")
@click.argument("requirement", metavar="PACKAGE")
@options.json
def command(session: Session, requirement: str) -> None:
    """Make the project install a dependency from its index again.

    It undoes the edits of 'gpatch patch' to the project's files, and removes the build backend.
    The series and its patches stay in patched/PACKAGE.
    """
    package, _ = parse_package(requirement)
    session, project = open_project(session, package)
    root = project.series_root(package)
    release = installed_release(root)
    wiring = Wiring(project, package)
    wiring.unwire()
    if not release and not wiring.changes():
        roots = sorted(project.root.glob(f"{PATCHED}/*"))
        others = [each.name for each in roots if installed_release(each)]
        raise UsageError(f"the project does not patch {package}", did_you_mean(package, others))
    has_series = (root / FILE_NAME).exists()
    series = session.series if has_series else None
    if series:
        remove_backend(series, wiring)
    else:
        for path, data in wiring.edited_files().items():
            write_atomically(path, data)
    if not session.as_json:
        out(f"Installs now take {package} from its index")
    keep = release and f"{package}=={release}"
    changes = finish_wiring(session, project, series, wiring, keep)
    install = install_command(wiring, package, is_installed_patched=False)
    if wiring.installers[0] == PIP:  # the patched version meets the pin, so pip would keep it
        install = f"pip uninstall -y {package} && {install}"
    if session.as_json:
        out_json([], package=package, changes=changes, install=install)
    hint(f"Install it with '{install}'.")
    if series:
        place = shlex.quote(str(session.series_flag))
        hint(f"The fixes are still in {place}. To delete them, run 'rm -rf {place}'.")
