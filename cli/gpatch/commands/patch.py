from __future__ import annotations

import os
from typing import Any

import click

from gpatch.app import options
from gpatch.app.dependencies import finish_wiring, open_project, parse_package
from gpatch.app.new_series import start_series
from gpatch.app.rebasing import rebase
from gpatch.app.session import Session
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.install import install_command, record_hashes, write_backend
from gpatch.dependency.project import UV, Project
from gpatch.dependency.wiring import Wiring
from gpatch.edit.new import start_in_tree
from gpatch.edit.releases import add_release
from gpatch.errors import Conflict, UsageError
from gpatch.series.find import FILE_NAME
from gpatch.series.model import Release, Series
from gpatch.series.names import fix_name, require_free, taken_names, title_of
from gpatch.series.scaffold import Scaffold
from gpatch.target.versions import names_version
from gpatch.ui.terminal import hint, note, out, out_json, short_path, table, warn


@options.command(
    "patch",
    'gpatch patch idna -m "Accept underscores in labels"',
    "gpatch patch idna==3.8",
    "gpatch patch --rewire idna",
)
@click.argument("requirement", metavar="PACKAGE[==VERSION]")
@click.option("-m", "--summary", metavar="TEXT", default="", help="What the fix does, in a line.")
@click.option("--name", metavar="FIX", help="The fix's name. Default: from its summary.")
@click.option("--rewire", is_flag=True, help="Update the backend and wiring, and start no fix.")
@options.fetching
@options.json
def command(
    session: Session, requirement: str, summary: str, name: str | None, rewire: bool
) -> int:
    """Start a fix to a dependency, which every install then applies.

    The series is kept in patched/PACKAGE, and the project's pyproject.toml or requirements.txt is
    pointed at it. Edit the work tree, then run 'gpatch refresh'. With another VERSION, the fixes
    are rebased onto that version.
    """
    package, version = parse_package(requirement)
    if rewire and (name or summary):
        raise UsageError("--rewire starts no fix", "Leave out --rewire, or -m and --name.")
    session, project = open_project(session, package)
    series = session.series if (project.series_root(package) / FILE_NAME).exists() else None
    if name:
        require_free("fix", name, series.fixes if series else ())
    former = _wired_release(series, package) if series else None
    former_version = _version_of(former) if former else None
    wiring = Wiring(project, package)
    if former_version and not version:
        _require_still_wanted(wiring, package, former_version)
    version = version or former_version or _version_in(project, wiring, package)
    wiring.wire(version, former_version)  # in memory, so that a refusal leaves nothing behind

    code = 0
    rows: list[Any] = []
    if not series:
        release = _start_series(session, package, version)
    else:
        release = _release_for(session, version)
        record_hashes(session.upstream(release), update=rewire and not session.offline)
        session.reload()
        if release != former:
            code, rows = _rebase(session, former, release)
    if code == Conflict.exit_code:
        hint(
            f"The project is not changed yet. Afterwards, run 'gpatch patch {package}=={version}'."
        )
        if session.as_json:
            out_json(rows, package=package, release=release.name, **_places(session, release))
        return code

    fix = None
    if name or summary or (not rewire and (release == former or not session.series.fixes)):
        fix = _start_fix(session, release, name, summary)
        rows.append({"name": fix, "release": release.name})
    wiring = Wiring(project, package)  # someone may have edited the project's files meanwhile
    wiring.wire(version, former_version)
    write_backend(session.upstream(release), wiring)
    _report(session, project, wiring, release, fix, rows, was_wired=release == former)
    return code


def _version_of(release: Release) -> str:
    return next(iter(release.revisions.values()))


def _wired_release(series: Series, package: str) -> Release | None:
    if len(series.upstreams) > 1 or series.first_upstream.kind != "pypi":
        raise UsageError(
            f"{series.path} is not a series for one package on an index",
            f"Move it out of patched/, then run 'gpatch patch {package}' again.",
        )
    return series.releases.get(installed_release(series.root) or "")


def _require_still_wanted(wiring: Wiring, package: str, version: str) -> None:
    """Someone may have raised the project's pin, and wiring must not lower it unasked."""
    for requirement in wiring.requirements():
        if not requirement.admits(version):
            wanted = requirement.pinned or "VERSION"
            raise UsageError(
                f"the project requires {package}{requirement.specifier}, "
                f"but its series installs {version}",
                f"Rebase the fixes with 'gpatch patch {package}=={wanted}'.",
            )


def _version_in(project: Project, wiring: Wiring, package: str) -> str:
    """The version that the project locks or pins, or else the one that it has installed."""
    versions = project.locked_versions(package) or wiring.pinned_versions()
    if len(versions) == 1:
        return versions[0]
    found = project.installed(package)
    if found and (not versions or found[1] in versions):
        return found[1]
    if versions:
        raise UsageError(
            f"the project uses several versions of {package}: {', '.join(versions)}",
            f"Choose one for every platform, as in 'gpatch patch {package}=={versions[-1]}'.",
        )
    raise UsageError(
        f"{package} is not in the project's lock file or environment, and it is not pinned",
        f"Check the name, install the project first, or give the version as {package}==VERSION.",
    )


def _start_series(session: Session, package: str, version: str) -> Release:
    new = session.for_series(session.series_flag, version)
    with start_series(new, name=None, subdir=None, pypi=package, git=None, archive=None) as started:
        record_hashes(started.upstream(started.release()), update=True)
    return session.release()


def _release_for(session: Session, version: str) -> Release:
    for release in session.series.releases.values():
        if names_version(_version_of(release), version):
            return release
    release = add_release(session.series, version, {}, session.store)
    session.reload()
    return release


def _rebase(session: Session, former: Release | None, release: Release) -> tuple[int, list[Any]]:
    """Run `gpatch rebase`, if the release lacks a fix. Gives its exit code and its JSON rows."""
    sources = [former.name] if former else session.series.nearest_first(release.name)
    if not sources or all(fix.covers(release.name) for fix in session.series.fixes.values()):
        return 0, []
    report = rebase(session, sources[0], release.name)
    session.reload()
    return report.code, report.rows


def _start_fix(session: Session, release: Release, name: str | None, summary: str) -> str:
    """With neither a name nor a summary, a fix that has no patch yet is taken up again."""
    series, tree = session.series, session.work_tree(release)
    if not name and not summary and tree.state:
        for each in series.default_fixes(release.name):
            if not series.patch_path(release.name, each).exists():
                return each
    name = name or fix_name(title_of(summary) or "fix", taken_names(series))
    start_in_tree(tree, name, summary, (), Scaffold(test=False, notes=False))
    session.reload()
    return name


def _places(session: Session, release: Release) -> dict[str, str | None]:
    tree = session.work_tree(release)
    return {
        "series": str(session.series.path),
        "work_tree": str(tree.directory) if tree.state else None,
    }


def _report(
    session: Session,
    project: Project,
    wiring: Wiring,
    release: Release,
    fix: str | None,
    rows: list[Any],
    *,
    was_wired: bool,
) -> None:
    series, package = session.series, session.series.root.name
    title = f"{package} {_version_of(release)}"
    work_tree = os.path.relpath(series.work_root / release.name)
    fixes = series.fixes.values()
    is_unneeded = bool(fixes) and all(release.name in each.not_needed for each in fixes)
    if not session.as_json:
        if fix:
            out(f"Started {fix} for {title}")
            table([("work tree", work_tree)], indent="  ")
        elif is_unneeded:
            out(f"Upstream has every fix in {title}")
        else:
            out(f"Installs now take {title} from {short_path(series.root)}")
    changes = finish_wiring(session, project, series, wiring)
    install = install_command(wiring, package, is_installed_patched=was_wired)
    if session.as_json:
        facts = {"package": package, "release": release.name, **_places(session, release)}
        out_json(rows, **facts, changes=changes, install=install, needed=not is_unneeded)
    for file in wiring.skipped:
        warn(f"{file} has hashes, so it was not changed, and it installs {package} unpatched")
    if project.would_package_the_series():
        warn(
            "setuptools looks for the project's packages by itself, and will take patched/ for one"
        )
        hint("List them in pyproject.toml, as `packages` or `py-modules` under [tool.setuptools].")
    if UV in wiring.installers and not project.lock_file(UV).exists():
        note("uv reads [tool.uv.sources], but 'pip install .' does not, and installs no fix")
    elif UV in wiring.installers and not project.locked_versions(package):
        warn(f"nothing in uv.lock requires {package}, so uv will not install it")
        hint(f"Require it with 'uv add {package}'.")
    if fix:
        hint(f"Edit {work_tree}, then run 'gpatch refresh' and '{install}'.")
    elif is_unneeded:
        hint(f"Stop patching it with 'gpatch unpatch {package}'.")
    else:
        hint(f"Install it with '{install}'.")
