from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.rearrange import move
from gpatch.errors import UsageError
from gpatch.ui.series import report, tell_of_backup

_fixes = options.completing("fixes")


@options.command("move", "gpatch move size-overflow --before rounding")
@click.argument("name", metavar="FIX", shell_complete=_fixes)
@click.option(
    "--before", metavar="OTHER", shell_complete=_fixes, help="Put it just before this fix."
)
@click.option("--after", metavar="OTHER", shell_complete=_fixes, help="Put it just after this fix.")
@options.upstream
@options.json
@options.exclusive
def command(session: Session, name: str, before: str | None, after: str | None) -> None:
    """Move a fix to another place in the series, in every release.

    Each release's fully patched files stay the same. A fix cannot move ahead of one that it needs.
    """
    other = before or after
    if not other or (before and after):
        raise UsageError("move needs one place", "Give either --before OTHER or --after OTHER.")
    result = move(session.every_tree(), name, other, is_after=bool(after))
    done = f"Moved {name} {'after' if after else 'before'} {other}"
    report(done, result, {"name": name}, as_json=session.as_json)
    tell_of_backup()
