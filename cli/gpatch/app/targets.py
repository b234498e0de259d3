"""From --target, --installed and --overlay to the files, and the release, that they mean."""

from __future__ import annotations

from gpatch.app.session import Session
from gpatch.errors import UsageError
from gpatch.series.model import Release, Series
from gpatch.series.patches import patch_set
from gpatch.target.site import Site, UpstreamPackages
from gpatch.ui.terminal import warn


def open_site(session: Session) -> tuple[Site, Release]:
    series = session.series
    if session.installed and session.target_flags:
        raise UsageError("--target and --installed are two different targets", "Give one of them.")
    if session.overlay and not session.installed:
        raise UsageError("--overlay copies installed packages", "Add --installed.")
    site = Site(suppliers(series), session.target_flags, session.python, session.overlay)
    release = _release_of(session, site)
    site.load(patch_set(series, release.name))
    return site, release


def suppliers(series: Series) -> list[UpstreamPackages]:
    return [
        UpstreamPackages(
            each.name, each.location if each.kind == "pypi" else "", each.packages, each.subdir
        )
        for each in series.upstreams.values()
    ]


def spellings(series: Series, release: Release) -> tuple[str, ...]:
    """The names by which an installed version may stand for a release."""
    return release.name, release.revisions[series.first_upstream.name]


def _release_of(session: Session, site: Site) -> Release:
    series = session.series
    each = {name: spellings(series, release) for name, release in series.releases.items()}
    if session.release_flag:
        release = session.release()
        if mismatch := site.mismatch(release.name, each[release.name]):
            warn(mismatch)
        return release
    name = site.release_among(each, "the series", session.choose_a_release())
    return series.releases[name] if name else session.release()


def require_a_use_for_python(session: Session) -> None:
    if session.python and not session.installed:
        raise UsageError("--python names the interpreter of --installed", "Add --installed.")
