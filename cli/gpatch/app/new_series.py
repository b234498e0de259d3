"""Starting a series, for init and import."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.init import create_series
from gpatch.errors import UsageError
from gpatch.series.find import BUILTIN, FILE_NAME
from gpatch.series.load import UPSTREAM_KINDS
from gpatch.series.model import Series
from gpatch.upstream.store import Store


def upstream_options(function: options.F) -> options.F:
    """Add the options for `start_series`."""
    text = "With --pypi, take the source distribution in place of the wheel."
    function = click.option("--sdist", is_flag=True, help=text)(function)
    for flag, metavar, text in (
        ("--subdir", "DIR", "The directory of upstream that patch paths start from."),
        ("--name", "NAME", "The series' name. Default: from its directory and upstream."),
        ("--archive", "PATH", "Upstream is a tarball, a zip or a directory, or the URL of one."),
        ("--git", "URL", "Upstream is a git repository."),
        ("--pypi", "NAME", "Upstream is a project on PyPI."),
    ):
        function = click.option(flag, metavar=metavar, help=text)(function)
    return function


@contextmanager
def start_series(
    session: Session,
    *,
    name: str | None,
    subdir: str | None,
    sdist: bool = False,
    **sources: str | None,
) -> Iterator[Session]:
    """Start a series at the revision that -r names, and give a session for it.

    It is removed again if the block fails. A `subdir` of None is looked for; "" is the top.
    """
    given = [(kind, location) for kind in UPSTREAM_KINDS if (location := sources[kind])]
    if len(given) != 1:
        raise UsageError(
            "a series starts with one upstream", "Give one of --pypi, --git and --archive."
        )
    if sdist and not sources["pypi"]:
        raise UsageError("--sdist needs --pypi", "Leave it out: this upstream is source already.")
    if not session.release_flag:
        raise UsageError(
            "a series starts with one release", "Give upstream's version, tag or branch with -r."
        )

    def open_store(draft: Series) -> Store:
        drafting = session.for_series(str(draft.path))
        drafting.series = draft  # it is not on disk yet
        return drafting.store

    path, revision = _series_path(session), session.release_flag
    with create_series(
        path, *given[0], revision, name=name, subdir=subdir, sdist=sdist, open_store=open_store
    ) as series:
        yield session.for_series(str(path), next(iter(series.releases)))


def _series_path(session: Session) -> Path:
    given = session.series_flag or os.environ.get("GPATCH_SERIES") or "."
    if given.startswith(BUILTIN):
        raise UsageError("a builtin series is read-only", "Give --series a directory of your own.")
    path = Path(os.path.abspath(given))
    return path if path.suffix == ".toml" else path / FILE_NAME
