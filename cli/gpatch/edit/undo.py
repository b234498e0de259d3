"""Undoing the last command that changed the series or a work tree."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from gpatch.errors import Conflict, FileError, UsageError, shell_line
from gpatch.series.model import Series
from gpatch.series.operations import Operation, current_operation, undoable_operations
from gpatch.series.transaction import transaction
from gpatch.target.files import read_file
from gpatch.upstream.git import GitFailure
from gpatch.worktree.directory import WorkDirectory
from gpatch.worktree.snapshot import WorkingCopy, take_snapshot
from gpatch.worktree.state import State


class Undone(NamedTuple):
    """An operation that was undone, and what became of its work trees."""

    operation: Operation
    backups: dict[Path, str]  # by work tree: the ref of the unexported changes that it had
    kept: list[Path]  # the work trees that the operation made, and that could not be removed


def undo(series: Series) -> Undone:
    """Restore what the last operation changed. The caller holds the work lock.

    Whatever is already as it was before is accepted, so an interrupted undo can be run again.
    """
    operation = next(undoable_operations(series), None)
    if not operation:
        raise UsageError(
            "there is nothing to undo",
            "Only commands that changed this copy of the series, or its work trees, can be undone.",
        )
    trees = [WorkDirectory(series.work_root / release) for release in operation.trees]
    for tree in trees:
        with tree.locked():
            _require_no_later_edits(tree, operation)

    own = current_operation(series.work_root)
    own.undoes = 0  # until it is complete, it hides no operation but itself
    if operation.files:
        _restore_files(series, operation)
    undone = Undone(operation, {}, [])
    for tree in trees:
        with tree.locked():
            _restore_tree(tree, operation, undone)
    own.undoes = operation.number
    own.save()
    return undone


def _restore_files(series: Series, operation: Operation) -> None:
    with transaction(series) as change:
        for path, (before, after) in operation.files.items():
            file, backup = series.root / path, operation.backup_of(path)
            now = read_file(os.path.realpath(file))
            if (now.hash if now else "") not in (before, after):
                hints = [f"Its contents from before that are in {backup}."] if before else []
                raise Conflict(
                    f"{file} has changed since '{operation.command}', so nothing was undone",
                    *hints,
                    "To undo the command, take back the later change first.",
                )
            change.write(file, backup.read_bytes() if before else None)


def _require_no_later_edits(tree: WorkDirectory, operation: Operation) -> None:
    record = operation.trees[tree.release]
    if not tree.state:
        return
    # A command that was killed has no record of what it left.
    if tree.has_unexported() and "after" in record:
        now = take_snapshot(tree.repository)._asdict()
        if now not in (record["after"], record.get("before")) or tree.repository.unfinished():
            raise Conflict(
                f"{tree.directory} has changed since '{operation.command}', so nothing was undone",
                _how_to_set_aside(tree, record),
            )
    if "before" in record:
        before = WorkingCopy(**record["before"])
        try:
            tree.repository.run("rev-list", "--no-walk", before.files, before.staged, "--")
        except GitFailure:
            raise FileError(
                f"{tree.directory} no longer has its commits from before '{operation.command}'",
                f"The series' files from before it are under {operation.directory}.",
            ) from None


def _how_to_set_aside(tree: WorkDirectory, record: dict[str, Any]) -> str:
    git = shell_line("git", "-C", tree.directory)
    if tree.built.rebase:
        return "To cancel the rebase and keep a backup, run 'gpatch rebase --abort'."
    if tree.repository.unfinished():
        return f"Continue or abort the git command there, as '{git} status' explains."
    if tree.repository.run("rev-parse", "HEAD") == record["after"]["head"]:
        return f"Set the edits aside with '{git} stash --include-untracked', then undo again."
    return (
        f"Keep your commits on their branch with '{git} switch --detach {tree.built.head[:12]}', "
        "then undo again."
    )


def _restore_tree(tree: WorkDirectory, operation: Operation, undone: Undone) -> None:
    record = operation.trees[tree.release]
    if record.get("removed"):
        assert operation.directory
        removed = operation.directory / "work" / tree.release
        if removed.exists() and not tree.state:
            tree.move_in(removed)
    elif not tree.state:
        return  # it has been deleted by hand
    elif "before" in record:
        tree.take_snapshot()
        before = WorkingCopy(**record["before"])
        if backup := tree.checkout(State.from_json(record["state"]), before):
            undone.backups[tree.directory] = backup
    elif "after" not in record or not tree.remove(with_edits=True):
        undone.kept.append(tree.directory)
