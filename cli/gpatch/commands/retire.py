from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.rebasing import leave_out
from gpatch.app.session import Session
from gpatch.edit.fixes import retire
from gpatch.engine.plan import NOT_NEEDED
from gpatch.ui.series import report, tell_of_backup
from gpatch.ui.terminal import hint


@options.command("retire", 'gpatch retire async-discard -r v0.30.0 --why "Fixed upstream"')
@click.argument("name", metavar="FIX", shell_complete=options.completing("fixes"))
@options.release
@click.option("--why", metavar="TEXT", required=True, help="The reason, for `not_needed`.")
@options.upstream
@options.json
@options.exclusive
def command(session: Session, name: str, why: str) -> None:
    """Record that a release does not need a fix.

    Its patch for that release is deleted, and later patches to the same files are restacked.
    A rebase that waits in that release goes on without it.
    """
    fix, tree = session.series.fix(name), session.work_tree(session.release())
    result = retire(tree, name, why)
    done = f"Retired {name} from {tree.release}"
    report(
        done,
        result,
        {"name": name, "release": tree.release, "state": NOT_NEEDED},
        as_json=session.as_json,
    )
    tell_of_backup()
    if tree.is_rebasing:
        leave_out(tree, name)
    if fix.has_test:
        hint(f"Prove that it is not needed with 'gpatch verify {name} -r {tree.release}'.")
