from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.fixes import rename
from gpatch.ui.series import report


@options.command("rename", "gpatch rename overflow size-overflow")
@click.argument("fix", shell_complete=options.completing("fixes"))
@click.argument("name")
@options.json
@options.exclusive
def command(session: Session, fix: str, name: str) -> None:
    """Give a fix another name.

    Its patches, proofs and commits follow, as do `requires`, `after` and profiles. Its test and
    its notes keep their file names.
    """
    result = rename(session.every_tree(), fix, name)
    report(f"Renamed {fix} to {name}", result, {"name": name, "was": fix}, as_json=session.as_json)
