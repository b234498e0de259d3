"""From --target, --installed and --overlay to a Target."""

from __future__ import annotations

from gpatch.app.session import Session
from gpatch.errors import UsageError, shell_line
from gpatch.series.gaps import MISSING, PARTIAL, gaps_of, patch_set_of
from gpatch.series.model import Release, project_of
from gpatch.series.patches import upstream_packages
from gpatch.target.base import Target
from gpatch.target.location import Location
from gpatch.ui.terminal import short_path, warn


def open_target(session: Session) -> Target:
    """The target that the flags name, or else the release's work tree."""
    if not session.has_target:
        return _work_tree(session, session.release(), is_opening=True)
    series = session.series
    if session.installed and session.target_flags:
        raise UsageError("--target and --installed are two different targets", "Give one of them.")
    if session.overlay and not session.installed:
        raise UsageError("--overlay copies installed packages", "Add --installed.")
    upstreams = upstream_packages(series)
    location = Location(upstreams, session.target_flags, _python(session), session.overlay)
    patch_set = patch_set_of(series, session.lock_if_readable, _release_at(session, location).name)
    for warning in location.version_warnings(patch_set):
        warn(warning)
    return location.open(patch_set)


def open_targets(session: Session, verb: str) -> list[Target]:
    """Like `open_target`, but with no target or release named it gives every work tree."""
    if session.has_target:
        return [open_target(session)]
    releases = [release for release in session.releases() if session.work_tree(release).state]
    if not releases:
        apply = shell_line("gpatch", "apply", "-r", session.releases()[-1].name)
        raise UsageError(
            f"there is no work tree to {verb}",
            f"Add --installed or --target DIR, or make a work tree with '{apply}'.",
        )
    return [_work_tree(session, release) for release in releases]


def target_words(session: Session, release: str) -> list[str]:
    """The options that name this target again, for a hint."""
    pairs = [
        ("-r", release),
        *(("--target", each) for each in session.target_flags),
        *(("--at", each) for each in session.at_flags),
        ("--python", session.python),
        ("--overlay", session.overlay),
    ]
    words = [word for flag, value in pairs if value for word in (flag, value)]
    return [*words, "--installed"] if session.installed else words


def reject_unused_flags(session: Session) -> None:
    """For a command that runs no test, and so needs neither an interpreter nor an upstream."""
    if session.python and not session.installed:
        raise UsageError("--python names the interpreter of --installed", "Add --installed.")
    if session.at_flags and session.has_target:
        warn("--at is ignored, since the target's files are used as they are")


def _python(session: Session) -> str | None:
    """For a series under patched/, --installed means its project's environment."""
    root = project_of(session.series.root)
    if session.python or not session.installed or not root:
        return session.python
    from gpatch.dependency.project import Project  # other checks must not wait for it

    environment = Project(root).environment(session.series.root.name)
    return str(environment) if environment else None


def _release_at(session: Session, location: Location) -> Release:
    series = session.series
    if session.release_flag:
        return session.release()
    first = series.first_upstream.name
    aliases = {name: (name, each.revisions[first]) for name, each in series.releases.items()}
    name = location.release_among(aliases, "the series", session.choose_a_release())
    return series.releases[name] if name else session.release()


def _work_tree(session: Session, release: Release, *, is_opening: bool = False) -> Target:
    from gpatch.worktree.target import WorkTreeTarget  # other targets must not load git

    tree = session.work_tree(release)
    at = [word for each in session.at_flags for word in ("--at", each)]
    rebase = shell_line("gpatch", "rebase", "--from", release.name, "--to", release.name, *at)
    target = WorkTreeTarget(tree, short_path(tree.directory), rebase)
    gaps = gaps_of(session.series, session.lock, release.name)
    if is_opening:  # a work tree is where a gap is closed, so none stops it
        gaps = [gap._replace(blocks=False) for gap in gaps if gap.kind in (MISSING, PARTIAL)]
    target.catalog = target.catalog._replace(gaps=gaps)
    return target
