from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.fixes import drop
from gpatch.series.suite import named_paths
from gpatch.ui.series import report, tell_of_backup
from gpatch.ui.terminal import note


@options.command("drop", "gpatch drop swap-allowed-ids")
@click.argument("name", metavar="FIX", shell_complete=options.completing("fixes"))
@options.upstream
@options.json
@options.exclusive
def command(session: Session, name: str) -> None:
    """Remove a fix from the series, with all its patches.

    Later patches to the same files are restacked. Its test and its notes are left for you to
    delete. To remove it from one release only, see 'gpatch retire'.
    """
    series = session.series
    fix = series.fix(name)
    report(
        f"Dropped {name}", drop(session.every_tree(), name), {"name": name}, as_json=session.as_json
    )
    tell_of_backup()
    files = dict.fromkeys(filter(None, (*named_paths(fix), fix.notes)))
    if kept := [path for path in files if (series.root / path).is_file()]:
        note(f"kept {' and '.join(kept)}")
