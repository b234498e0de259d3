from __future__ import annotations

import json

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.app.status import series_status
from gpatch.errors import UsageError
from gpatch.ui.status import show_json, show_status
from gpatch.ui.terminal import out


@options.command("status", "gpatch status", "gpatch status --installed")
@options.release
@options.target
@click.option("--matrix", is_flag=True, help="Print the releases as a matrix for GitHub Actions.")
@options.fetching
@options.json
def command(session: Session, matrix: bool) -> None:
    """Show each fix's proof status in each release, and the work trees.

    With a target, it also shows each fix's state there. It asks no upstream, and runs no test.
    """
    releases = [session.release()] if session.release_flag else [*session.series.releases.values()]
    if matrix:
        if session.as_json or session.has_target:
            raise UsageError(
                "--matrix prints only the releases", "Leave out --json and the target."
            )
        out(json.dumps({"release": [release.name for release in releases]}))
    elif session.as_json:
        show_json(series_status(session, releases))
    else:
        show_status(series_status(session, releases))
