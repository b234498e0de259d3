from __future__ import annotations

from typing import Any

import click

from gpatch.app import options
from gpatch.app.new_series import start_series, upstream_options
from gpatch.app.session import Session
from gpatch.ui.terminal import hint, note, out, out_json, short_path


@options.command(
    "init",
    "gpatch init --pypi humanize -r 4.9.0",
    "gpatch init --git https://github.com/pallets/click -r 8.2.0",
)
@upstream_options
@click.option(
    "-r", "--release", metavar="REVISION", help="Upstream's version, tag, branch or commit."
)
@options.fetching
@options.json
def command(session: Session, /, release: str | None, **flags: Any) -> None:
    """Start a series in this directory.

    It fetches upstream, finds its packages (also under src/ or python/), and pins the release.
    """
    with start_series(session.for_series(session.series_flag, release), **flags) as started:
        series = started.series
    upstream = series.first_upstream
    if session.as_json:
        found = {"packages": upstream.packages, "subdir": upstream.subdir}
        out_json([], series=str(series.path), release=started.release_flag, **found)
    else:
        out(f"Started {short_path(series.path)} for {upstream.name} {release}")
        if upstream.packages:
            below = f" (under {upstream.subdir}/)" if upstream.subdir else ""
            out(f"  packages: {', '.join(upstream.packages)}{below}")
    if not upstream.packages:
        note("found no Python package; for --installed, list `packages` in series.toml")
    hint("Start a fix with 'gpatch new NAME'.")
