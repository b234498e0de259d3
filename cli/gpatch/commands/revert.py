from __future__ import annotations

import click

from gpatch.app import actions, options
from gpatch.app.session import Session
from gpatch.app.targets import open_target, reject_unused_flags


@options.command("revert", "gpatch revert logitsprocs-rows --installed")
@options.fixes
@options.release
@options.target
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
@options.upstream
@options.json
def command(session: Session, dry_run: bool) -> int:
    """Revert fixes, restoring the files' bytes and modes.

    With no FIX, it reverts every applied fix. A fix can be reverted while later ones stay, unless
    one of them requires it.
    """
    reject_unused_flags(session)
    names = session.named_fixes()
    return actions.revert(open_target(session), names, dry_run=dry_run, as_json=session.as_json)
