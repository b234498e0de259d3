from __future__ import annotations

import os
from contextlib import suppress

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.app.targets import open_target, reject_unused_flags
from gpatch.edit.capture import capture
from gpatch.edit.fixes import follow
from gpatch.edit.new import require_room, start_in_tree
from gpatch.series.model import Series
from gpatch.series.scaffold import Scaffold
from gpatch.target.files import TargetFiles
from gpatch.ui.series import tell_of_trees
from gpatch.ui.terminal import hint, note, out, out_json, short_path, table, warn


@options.command(
    "new",
    'gpatch new size-overflow -m "Round a size before choosing its unit"',
    "gpatch new penalty-rows --upstream vllm",
    "gpatch new night-fix --installed",
)
@click.argument("name")
@click.option("-m", "--summary", metavar="TEXT", default="", help="What the fix does, in a line.")
@click.option(
    "--upstream",
    "upstreams",
    metavar="NAME",
    multiple=True,
    shell_complete=options.completing("upstreams"),
    help="An additional upstream that the fix changes.",
)
@click.option("--optional", is_flag=True, help="Apply the fix only when it is named.")
@click.option("--no-test", is_flag=True, help="Do not start a test for it.")
@options.release
@options.target
@options.upstream
@options.json
@options.exclusive
def command(
    session: Session,
    name: str,
    summary: str,
    upstreams: tuple[str, ...],
    optional: bool,
    no_test: bool,
) -> None:
    """Start a fix for this release, with a test and a notes page.

    Edit the work tree, then run 'gpatch refresh'. Any edits that it already has go to the new
    fix. With --installed or --target, the edits made there become its patch.
    """
    reject_unused_flags(session)
    additional = [session.series.upstream(each).name for each in upstreams]
    start = _from_target if session.has_target else _in_work_tree
    start(session, name, summary, additional, Scaffold(test=not no_test, optional=optional))


def _in_work_tree(
    session: Session, name: str, summary: str, additional: list[str], scaffold: Scaffold
) -> None:
    tree = session.work_tree(session.release())
    series, edits_go_to = start_in_tree(tree, name, summary, additional, scaffold)
    _report(session, series, name, tree.release, work_tree=tree.directory)
    if edits_go_to:
        note(f"the edits in the work tree go to {edits_go_to}")
    hint(f"Edit {short_path(tree.directory)}, then run 'gpatch refresh'.")


def _from_target(
    session: Session, name: str, summary: str, additional: list[str], scaffold: Scaffold
) -> None:
    target = open_target(session)
    release = session.series.releases[target.release]
    require_room(session.series, release.name, name)
    named = (flag.partition("=")[0] for flag in session.target_flags if "=" in flag)
    additional += [each for each in named if each in session.series.upstreams]
    tree, plan = session.work_tree(release), target.read().plan
    series, exported = capture(tree, target.files(), plan, name, summary, additional, scaffold)
    _report(session, series, name, release.name, patch=series.patch_path(release.name, name))
    for path in exported.patch.paths:
        note(f"took {path}")
    _warn_of_hard_links(target.files(), exported.patch.paths)
    if exported.now_requires:
        note(f"{name} requires {', '.join(exported.now_requires)}, whose lines it builds on")
    for each in series.upstreams.keys() - tree.upstream.included:
        note(f"{each} was not compared; --upstream {each} includes its edits")
    if tree.state:
        tell_of_trees(follow([tree], series, added=[name]))
    if scaffold.test:
        hint(f"Write its test, then run 'gpatch verify {name}'.")


def _warn_of_hard_links(files: TargetFiles, paths: list[str]) -> None:
    """uv installs by linking to its cache, so an edit in place changes the cache too."""
    linked = []
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.lstat(files.locate(path)).st_nlink > 1:
                linked.append(path)
    for path in linked:
        warn(f"{path} is a hard link, so its other copies have the edit too")
    if linked:
        hint(
            "If uv installed it, run 'uv cache clean', and reinstall the package in the other "
            "environments that have it."
        )


def _report(session: Session, series: Series, name: str, release: str, **places: object) -> None:
    fix = series.fixes[name]
    if fix.test:
        places["test"] = series.root / fix.test[0]
    places["notes"] = series.root / str(fix.notes)
    if session.as_json:
        row = {"name": name, "release": release, "test": None}
        out_json([row | {key: str(path) for key, path in places.items()}])
    else:
        out(f"Started {name} for {release}")
        table(((key.replace("_", " "), short_path(path)) for key, path in places.items()), "  ")
