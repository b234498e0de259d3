from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.rebasing import conclude, finish, start
from gpatch.app.session import Session
from gpatch.rebase.pick import plan
from gpatch.rebase.state import RebaseState
from gpatch.ui.terminal import note


@options.command(
    "pick",
    "gpatch pick 1a2b3c4 -r v0.26.0",
    "gpatch pick pull/123/head --name empty-batch --repo ../sglang",
)
@click.argument("revision", metavar="REV")
@options.release
@click.option(
    "--name", metavar="NAME", help="Name of the fix. Several get NAME-1, NAME-2 and so on."
)
@click.option(
    "--upstream", "which", metavar="NAME", help="Upstream that has the commit. Default: the first."
)
@click.option("--repo", metavar="LOCATION", help="A fork, or the repository behind a wheel.")
@options.upstream
@options.json
def command(
    session: Session, revision: str, name: str | None, which: str | None, repo: str | None
) -> int:
    """Take upstream commits as fixes.

    REV is a commit, a range A..B, or pull/N/head for the commits of a pull request. A conflict
    is left in the work tree: resolve it and run 'gpatch rebase --continue', or cancel with --abort.
    """
    series = session.series
    series.require_writable()
    upstream = series.upstream(which) if which else series.first_upstream
    if not repo and upstream.kind != "git":
        # A wheel has no commits, so its --source is taken for its repository, and not its index.
        repo = session.by_upstream("--source", "LOCATION", session.source_flags).get(upstream.name)
        session = session.without_source(upstream.name)
    tree = session.work_tree(session.release())
    with tree.locked():
        source, notes = plan(tree.upstream, upstream, repo, revision, name)
        for each in notes:
            note(each)
        # A new fix has no test to verify it by.
        state = RebaseState(source.state, list(source.commits), verify=False)
        result = start(state, source, tree)
    return conclude(session, finish(session, result, source, tree))
