"""Reports on edits to a series, and on its work trees."""

from __future__ import annotations

from pathlib import Path

from gpatch.edit.fixes import EditResult
from gpatch.errors import GpatchError
from gpatch.series.operations import running_operations
from gpatch.ui.terminal import hint, note, out, out_json, short_path, styled, table, warn
from gpatch.worktree.export import Exported
from gpatch.worktree.tree import WorkTree


def report(done: str, result: EditResult, *rows: dict[str, object], as_json: bool) -> None:
    """Print the result of an edit. `done` says it in words, and `rows` in JSON."""
    if as_json:
        restacked = [{"name": name, "release": release} for release, name in result.restacked]
        out_json([{"release": None} | row for row in rows], restacked=restacked)
    else:
        out(done)
        for release, name in result.restacked:
            out(f"  restacked {name} in {release}")
    tell_of_trees(result.left)


def show_exported(release: str, exported: list[Exported]) -> None:
    """A row for each fix whose patch or `requires` has changed, and one line for the rest."""
    out(styled(release, "bold"))
    rows = [
        (
            each.patch.name,
            styled(each.outcome, "green" if each.outcome in ("created", "changed") else "yellow"),
            f"now requires {', '.join(each.now_requires)}" if each.now_requires else "",
        )
        for each in exported
        if each.outcome != "unchanged" or each.now_requires
    ]
    table(rows if exported else [("no patches",)], indent="  ")
    if rest := len(exported) - len(rows):
        patches = "patch is" if rest == 1 else "patches are"
        out(styled(f"  {rest} {'other ' if rows else ''}{patches} unchanged", "dim"))


def tell_of_trees(left: list[tuple[WorkTree, GpatchError | None]]) -> None:
    for tree, error in left:
        place = short_path(tree.directory)
        if error:
            warn(f"{place} could not be rebuilt: {short_path(error.cause)}")
            hint(f"Fix that, then run 'gpatch reset -r {tree.release}'.")
        else:
            note(f"{place} has unexported changes and was not rebuilt")
            hint(f"Run 'gpatch refresh -r {tree.release}' to write them to the patches.")


def tell_of_new_fixes(tree: WorkTree, names: list[str]) -> None:
    for name in names:
        note(f"{name} is new in the series, and is now applied in {short_path(tree.directory)}")


def tell_of_backup() -> None:
    """Say where the patches are kept that this command has deleted or replaced."""
    for operation in running_operations():
        if any(before and path.endswith(".patch") for path, (before, _) in operation.files.items()):
            backup = short_path(operation.backup_of("patches"))
            note(f"the earlier patches are kept in {backup}, and 'gpatch undo' restores them")


def tell_of_kept_tree(directory: Path) -> None:
    note(f"kept {short_path(directory)}, which has stashes, branches, backups or excluded files")


def tell_of_unexported(tree: WorkTree) -> None:
    """Say that unexported changes are not included, for commands that read only the patches."""
    if tree.has_unexported():
        note(
            f"{short_path(tree.directory)} has unexported changes, which are left out until you "
            f"run 'gpatch refresh -r {tree.release}'"
        )
