from __future__ import annotations

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.errors import shell_line
from gpatch.rebase.run import end_rebase
from gpatch.rebase.state import RebaseState
from gpatch.ui.series import tell_of_new_fixes
from gpatch.ui.terminal import hint, note, out, out_json, short_path
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.tree import WorkTree


@options.command("reset", "gpatch reset -r v0.26.0")
@options.release
@options.upstream
@options.json
def command(session: Session) -> None:
    """Rebuild a work tree from the patch files.

    Unexported changes are kept under a backup ref. A tree that follows a branch of upstream moves
    to that branch's newest commit.
    """
    with options.locked_series(session):
        tree = session.work_tree(session.release())
        with tree.locked():
            backup = _reset(tree)
    place = short_path(tree.directory)
    if session.as_json:
        rows = [
            {"name": n, "release": tree.release, "state": "applied"} for n in tree.built.applied
        ]
        out_json(rows, backup=backup)
    else:
        out(f"Rebuilt {place}" + (f"; what was there is kept as {backup}" if backup else ""))
    if backup:
        diff = shell_line("git", "-C", place, "diff", "HEAD", backup)
        hint(f"See it with '{diff}', or restore it with 'gpatch undo'.")


def _reset(tree: WorkTree) -> str | None:
    """Rebuild the tree, and return the backup ref of its unexported changes."""
    if not tree.state:
        return rebuild(tree, tree.series, tree.series.default_fixes(tree.release))
    tree.take_snapshot()
    if tree.state.rebase:
        backup = end_rebase(RebaseState.from_json(tree.state.rebase), tree, refetch=True)
        note("the rebase that was in progress here is aborted")
        return backup
    new = tree.new_fixes()
    backup = rebuild(tree, tree.series, [*tree.state.applied, *new], refetch=True)
    tell_of_new_fixes(tree, new)
    return backup
