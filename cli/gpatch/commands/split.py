from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit import split
from gpatch.edit.rearrange import open_releases
from gpatch.engine.diff.model import Patch
from gpatch.errors import UsageError, plural
from gpatch.series.hunks import numbered_hunks
from gpatch.series.names import require_free, taken_names
from gpatch.ui.series import tell_of_backup, tell_of_trees
from gpatch.ui.terminal import diff_line, err, hint, out, out_json, styled, table


@options.command(
    "split",
    "gpatch split sizes --into size-docs --path 'docs/*'",
    "gpatch split sizes --into rounding --hunk 2 3 -r 4.9.0",
    "gpatch split monolith --by-file",
)
@click.argument("name", metavar="FIX", shell_complete=options.completing("fixes"))
@click.argument("more", metavar="[GLOB | N]...", nargs=-1)
@click.option("--into", "new", metavar="NEW", help="The new fix, which follows FIX.")
@click.option("--path", "globs", metavar="GLOB", multiple=True, help="Move the files that match.")
@click.option(
    "--hunk",
    "hunks",
    metavar="[RELEASE:]N",
    multiple=True,
    help="Move these hunks, as 'gpatch show' numbers them.",
)
@click.option("--by-file", is_flag=True, help="Replace FIX by one fix for each file.")
@click.option("-m", "--summary", metavar="TEXT", default="", help="What NEW does, in a line.")
@options.release
@options.upstream
@options.json
@options.exclusive
def command(
    session: Session,
    name: str,
    more: tuple[str, ...],
    new: str | None,
    globs: tuple[str, ...],
    hunks: tuple[str, ...],
    by_file: bool,
    summary: str,
) -> None:
    """Split a fix in two, or by file, in every release.

    With neither --path nor --hunk, it asks about each hunk. -r says whose hunks are numbered.
    Each release's fully patched files stay the same.
    """
    if bool(globs) + bool(hunks) + by_file > 1:
        raise UsageError("--path, --hunk and --by-file exclude one another", "Give one of them.")
    if by_file == bool(new):
        raise UsageError("split needs either --into NEW or --by-file", "Give one of them.")
    if more and not (globs or hunks):
        raise UsageError(f"'{more[0]}' follows no option", "Put --path or --hunk before it.")
    fix, releases = session.series.fix(name), open_releases(session.every_tree(), name)
    patches = {each.name: each.stack[name] for each in releases if name in each.stack}
    if not patches:
        raise UsageError(f"{name} has no patch in any release", "Name another fix.")
    if not new:
        assignment, summaries = split.by_file(session.series, patches, name)
    else:
        require_free("fix", new, taken_names(session.series))
        summaries = {name: fix.summary, new: summary}
        if globs:
            assignment = split.by_paths(patches, name, new, globs + more)
        else:
            chosen = _numbers(session, patches, hunks + more) or _ask(session, patches, new)
            assignment = split.by_hunks(patches, name, new, chosen)
    result = split.split(releases, name, assignment, summaries)
    _report(session, name, assignment, list(summaries))
    tell_of_trees(result.left)
    tell_of_backup()
    if fix.has_test:
        heir = next(iter(summaries))
        hint(f"{heir} keeps the test. See if it holds with 'gpatch verify {heir}'.")


def _numbered_release(session: Session, patches: Mapping[str, Patch]) -> str:
    """The release whose hunks a plain number means."""
    if chosen := session.chosen_release():
        if chosen.name not in patches:
            hint = f"Choose one with -r: {', '.join(patches)}."
            raise UsageError(f"that fix has no patch for {chosen.name}", hint)
        return chosen.name
    layouts = {
        tuple((each.diff.path, each.definition) for each in numbered_hunks(patch))
        for patch in patches.values()
    }
    if len(layouts) > 1:
        raise UsageError(
            "the hunks are numbered differently by release", session.choose_a_release()
        )
    return next(iter(patches))


def _numbers(
    session: Session, patches: Mapping[str, Patch], values: tuple[str, ...]
) -> dict[str, list[int]]:
    chosen: dict[str, list[int]] = {}
    for value in values:
        prefix, _, numbers = value.rpartition(":")
        release = (
            session.series.release(prefix).name if prefix else _numbered_release(session, patches)
        )
        if not all(each.isdecimal() for each in numbers.split(",")):
            raise UsageError(f"'{value}' is not a hunk's number", "Write it as in --hunk 2 3.")
        chosen.setdefault(release, []).extend(map(int, numbers.split(",")))
    return chosen


def _ask(session: Session, patches: Mapping[str, Patch], new: str) -> dict[str, list[int]]:
    if not sys.stdin.isatty():
        raise UsageError("there is no terminal to ask on", "Choose with --path GLOB or --hunk N.")
    release, chosen = _numbered_release(session, patches), []
    hunks = numbered_hunks(patches[release])
    for each in hunks:
        err(styled(f"Hunk {each.number} of {len(hunks)}: {each}", "bold"))
        for line in each.lines:
            err(diff_line(line))
        try:
            if click.confirm(f"Move it to {new}?", err=True):
                chosen.append(each.number)
        except click.Abort:
            raise KeyboardInterrupt from None
    return {release: chosen}


def _report(session: Session, name: str, assignment: split.Assignment, names: list[str]) -> None:
    counts = {release: Counter(hunks.values()) for release, hunks in assignment.items()}
    rows = [(fix, x, counts[x][fix]) for fix in names for x in counts if counts[x][fix]]
    if session.as_json:
        out_json({"name": fix, "release": r, "hunks": count, "was": name} for fix, r, count in rows)
    else:
        out(f"Split {name} into {plural(len(names), 'fix')}")
        table(((fix, release, plural(count, "hunk")) for fix, release, count in rows), indent="  ")
