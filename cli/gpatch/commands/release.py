from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.releases import add_release, drop_release
from gpatch.errors import shell_line
from gpatch.rebase.resume import require_no_rebase_from
from gpatch.ui.series import tell_of_backup, tell_of_kept_tree
from gpatch.ui.terminal import hint, note, out, out_json, table, warn


@options.command(
    "add", "gpatch release add 4.10.0", "gpatch release add releases/v0.31.0 vllm=0.31.1"
)
@click.argument("name")
@click.argument("revisions", metavar="[UPSTREAM=REV]...", nargs=-1)
@click.option("--no-pin", is_flag=True, help="Fetch nothing, and leave it unpinned.")
@options.fetching
@options.json
@options.exclusive
def add(session: Session, name: str, revisions: tuple[str, ...], no_pin: bool) -> None:
    """Add a release, and pin it.

    An upstream that is given no revision gets NAME. The release wants the fixes of the one before
    it, and cannot be shipped until 'gpatch rebase' has ported them.
    """
    series = session.series
    given = session.by_upstream(f"release add {name}", "REV", revisions)
    release = add_release(series, name, given, None if no_pin else session.store)
    if session.as_json:
        out_json([], release=release.name, revisions=release.revisions)
    else:
        out(f"Added {release.name}")
        table(release.revisions.items(), indent="  ")
    session.reload()
    if spared := [name for name, f in session.series.fixes.items() if release.name in f.not_needed]:
        note(f"taken as not needed, as in the release before: {', '.join(spared)}")
    for source in session.series.nearest_first(release.name):
        if any(series.patch_path(source, fix).exists() for fix in series.fixes):
            rebase = shell_line("gpatch", "rebase", "--from", source, "--to", release.name)
            hint(f"Rebase the fixes onto it with '{rebase}'.")
            break


@options.command("drop", "gpatch release drop v0.26.0")
@click.argument("name", shell_complete=options.completing("releases"))
@options.json
@options.exclusive
def drop(session: Session, name: str) -> None:
    """Drop a release, with its patches, pins, proofs and work tree."""
    tree = session.work_tree(session.series.release(name))
    require_no_rebase_from(tree.series, tree.release)
    series, lacking = drop_release(tree)
    had = [fix.name for fix in tree.series.fixes.values() if fix.has_patch_for(tree.release)]
    if session.as_json:
        out_json(({"name": fix, "release": tree.release} for fix in had), release=tree.release)
    else:
        out(f"Dropped {tree.release}")
    with tree.locked():
        if tree.state and not tree.remove():
            tell_of_kept_tree(tree.directory)
    for gap in lacking:
        warn(gap.message)
    tell_of_backup()
    for fix in had:
        if not any(map(series.fixes[fix].has_patch_for, series.releases)):
            hint(f"No release has a patch of {fix} now. Remove it with 'gpatch drop {fix}'.")


command = click.Group(
    "release",
    [add, drop],
    help="Add a release to the series, or drop one.",
    epilog=options.epilog("gpatch release add 4.10.0", "gpatch release drop 4.9.0"),
)
