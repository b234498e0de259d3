from __future__ import annotations

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.ui.terminal import hint, note, out, out_json, short_path
from gpatch.worktree.refresh import rebuild


@options.command("reset", "gpatch reset -r v0.26.0")
@options.release
@options.upstream
@options.json
def command(session: Session) -> None:
    """Rebuild a work tree from the patch files.

    Unexported changes are kept under a backup ref. A tree that follows a branch of upstream moves
    to that branch's newest commit.
    """
    tree = session.work_tree(session.release())
    with tree.locked():
        default = session.series.default_fixes(tree.release)
        names = tree.state.applied if tree.state else default
        if tree.state and tree.state.rebase:
            note("the rebase that was in progress here is aborted")
        backup = rebuild(tree, session.series, names, refetch=True)
    place = short_path(tree.directory)
    if session.as_json:
        rows = [
            {"name": n, "release": tree.release, "state": "applied"} for n in tree.built.applied
        ]
        out_json(rows, backup=backup)
    else:
        out(f"Rebuilt {place}" + (f"; what was there is kept as {backup}" if backup else ""))
    if backup:
        hint(f"See it with 'git -C {place} diff HEAD {backup}'.")
