from __future__ import annotations

import os
from datetime import datetime
from itertools import islice

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.undo import undo
from gpatch.errors import plural
from gpatch.series.operations import Operation, undoable_operations
from gpatch.ui.series import tell_of_kept_tree
from gpatch.ui.terminal import note, out, out_json, short_path, styled, table

_LISTED = 20


@options.command("undo", "gpatch undo", "gpatch undo --list")
@click.option("--list", "only_list", is_flag=True, help="List the commands that can be undone.")
@options.json
def command(session: Session, only_list: bool) -> None:
    """Undo the last change to the series or its work trees.

    It restores series.toml, series.lock, the patches and the work trees to what they were before
    the last command that changed them. Run it again to go further back. It refuses if that would
    lose later edits. Targets and installed packages are not restored: see 'gpatch revert'.
    """
    if only_list:
        _list(session)
        return
    with options.locked_series(session):
        operation, backups, kept = undo(session.series)
    if session.as_json:
        by_release = {directory.name: ref for directory, ref in backups.items()}
        out_json([], undone=_to_json(operation), backups=by_release)
    else:
        out(f"Undid '{operation.command}'")
        for path, (before, _) in operation.files.items():
            file = os.path.normpath(session.series.root / path)
            out(f"  {'restored' if before else 'removed'} {short_path(file)}")
        for release in operation.trees:
            directory = session.series.work_root / release
            if directory not in kept:
                out(f"  {'restored' if directory.exists() else 'removed'} {short_path(directory)}")
    for directory, ref in backups.items():
        note(f"{short_path(directory)} had unexported changes, which are kept in the backup {ref}")
    for directory in kept:
        tell_of_kept_tree(directory)


def _list(session: Session) -> None:
    operations = list(islice(undoable_operations(session.series), _LISTED))
    if session.as_json:
        out_json([], operations=[_to_json(each) for each in operations])
        return
    if not operations:
        note("there is nothing to undo")
    table(
        (
            str(each.number),
            styled(f"{_time(each):%Y-%m-%d %H:%M}", "dim"),
            each.command,
            _what(each),
        )
        for each in operations
    )


def _what(operation: Operation) -> str:
    changed = [plural(len(operation.files), "file")] if operation.files else []
    return ", ".join([*changed, *(f"work/{release}" for release in operation.trees)])


def _time(operation: Operation) -> datetime:
    return datetime.fromtimestamp(operation.time).astimezone()


def _to_json(operation: Operation) -> dict[str, object]:
    return {
        "number": operation.number,
        "command": operation.command,
        "time": _time(operation).isoformat(),
        "directory": str(operation.directory),
        "files": list(operation.files),
        "work_trees": [
            {"release": release, "backup": record.get("backup")}
            for release, record in operation.trees.items()
        ],
    }
