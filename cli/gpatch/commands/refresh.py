from __future__ import annotations

import click

from gpatch.app import options, refreshing
from gpatch.app.session import Session
from gpatch.errors import UsageError
from gpatch.ui.terminal import out_json


@options.command("refresh", "gpatch refresh", "gpatch refresh bad-words-index -r v0.26.0")
@click.argument("fix", required=False, shell_complete=options.completing("fixes"))
@options.release
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a file would change.")
@click.option(
    "--renumber", is_flag=True, help="Also update line numbers and hashes in all patches."
)
@click.option("--propagate", is_flag=True, help="Then merge the edits into the other releases.")
@options.upstream
@options.json
def command(session: Session, fix: str | None, check: bool, renumber: bool, propagate: bool) -> int:
    """Write the changes in work trees to the patch files.

    Uncommitted edits go to FIX, or to the one fix whose lines they touch. Amended, reordered and
    added commits are followed. With no work tree, patches are rewritten against their upstream.

    After a git merge, it first resolves the conflicts in series.toml, series.lock and the patches.
    If both branches changed the same lines, the conflict waits in the work tree, as in a rebase.
    """
    if check and propagate:
        raise UsageError("--check writes nothing, so it cannot propagate", "Leave one of them out.")
    if check:
        result = refreshing.check(session, fix, renumber=renumber)
    else:
        result = refreshing.write(session, fix, renumber=renumber, propagate=propagate)
    if session.as_json:
        more = {"propagated": result.propagated, "conflicts": result.conflicts}
        out_json(result.rows(), **{key: rows for key, rows in more.items() if rows is not None})
    return result.code
