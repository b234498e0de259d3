"""From --target, --installed and --overlay to the files, and the release, that they mean."""

from __future__ import annotations

from gpatch.commands.output import warn
from gpatch.commands.session import Session
from gpatch.errors import BadUsage
from gpatch.series.model import Release, Series
from gpatch.series.patches import shipment
from gpatch.target.metadata import names_version
from gpatch.target.site import Site, Supplier


def open_site(session: Session) -> tuple[Site, Release]:
    series = session.series
    if session.installed and session.target_flags:
        raise BadUsage("--target and --installed are two different targets", "Give one of them.")
    if session.overlay and not session.installed:
        raise BadUsage("--overlay copies installed packages", "Add --installed.")
    site = Site(suppliers(series), session.target_flags, session.python, session.overlay)
    release = _release_of(session, site.version())
    site.load(shipment(series, release.name))
    return site, release


def suppliers(series: Series) -> list[Supplier]:
    return [
        Supplier(
            each.name, each.location if each.kind == "pypi" else "", each.packages, each.subdir
        )
        for each in series.upstreams.values()
    ]


def _release_of(session: Session, version: str | None) -> Release:
    series = session.series
    upstream = series.first_upstream.name
    matching = [
        release
        for release in series.releases.values()
        if version
        and any(
            names_version(each, version) for each in (release.name, release.revisions[upstream])
        )
    ]
    if session.release_flag:
        release = session.release()
        if version and release not in matching:
            warn(f"the target has {upstream} {version}, which is not {release.name}; going on")
        return release
    if not version:
        return session.release()
    if len(matching) != 1:
        how_many = "several releases" if matching else "no release"
        raise BadUsage(
            f"the target has {upstream} {version}, which names {how_many} of the series",
            session.choose_a_release(),
        )
    return matching[0]


def require_a_use_for_python(session: Session) -> None:
    if session.python and not session.installed:
        raise BadUsage("--python names the interpreter of --installed", "Add --installed.")
