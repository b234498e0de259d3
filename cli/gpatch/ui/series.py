"""What the commands that keep a series share: its work trees, and news of them."""

from __future__ import annotations

from gpatch.edit.fixes import EditResult
from gpatch.errors import GpatchError
from gpatch.ui.terminal import hint, note, out, out_json, short_path, warn
from gpatch.worktree.tree import WorkTree


def report(done: str, result: EditResult, *, as_json: bool, **row: object) -> None:
    """`done` says it in words, and `row` in JSON."""
    if as_json:
        restacked = [{"name": name, "release": release} for release, name in result.restacked]
        out_json([{"release": None} | row], restacked=restacked)
    else:
        out(done)
        for release, name in result.restacked:
            out(f"  restacked {name} in {release}")
    tell_of_trees(result.left)


def tell_of_trees(left: list[tuple[WorkTree, GpatchError | None]]) -> None:
    for tree, error in left:
        place = short_path(tree.directory)
        if error:
            warn(f"{place} could not be rebuilt: {short_path(error.cause)}")
            hint(f"Once that is mended, run 'gpatch reset -r {tree.release}'.")
        else:
            note(f"{place} has work of yours, so it was left as it is")
            hint(f"Run 'gpatch refresh -r {tree.release}' to write that to the patches.")


def tell_of_unexported(tree: WorkTree) -> None:
    """For commands that read the patch files alone."""
    if tree.has_unexported():
        note(f"work in {short_path(tree.directory)} is left out until 'gpatch refresh'")
