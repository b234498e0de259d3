from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from gpatch.app import options
from gpatch.app.import_hints import ImportRequest
from gpatch.app.importing import ask_to_read_guesses, import_from_base, import_patches, release_for
from gpatch.app.new_series import upstream_options
from gpatch.app.session import Session
from gpatch.errors import Conflict, UsageError, shell_line
from gpatch.exchange.importer import ImportedFix, ImportPlan
from gpatch.exchange.incoming import read_incoming, skipped_files
from gpatch.ui.terminal import hint, note, out, out_json, short_path, styled, table

_STYLES = {
    "exact": "green",
    "offset": "yellow",
    "whitespace": "red",
    "fuzz": "red",
    "partial": "red",
}


@options.command(
    "import",
    "gpatch import fixes.mbox -r v0.26.0",
    "gpatch import team.patch -r v0.30.0 --base v0.26.0",
    "gpatch import debian/patches --archive cron.orig.tar.gz -r 3.0pl1",
)
@click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, readable=False),
)
@options.release
@click.option(
    "-p",
    "--strip",
    metavar="N",
    type=click.IntRange(0, 99),
    help="Strip N leading directories from the patches' paths, as 'patch -p' does.",
)
@click.option(
    "--as",
    "as_fix",
    metavar="FIX",
    shell_complete=options.completing("fixes"),
    help="Import everything as this fix: a new one, or one with no patch for the release.",
)
@click.option(
    "--base",
    metavar="REV",
    help="Rebase the patches from this release or upstream revision, which they were made for.",
)
@click.option(
    "--reject",
    is_flag=True,
    help="Import the hunks that apply, and leave the others in .rej files in the work tree.",
)
@click.option(
    "--ignore-whitespace",
    is_flag=True,
    help="Let a hunk match lines whose whitespace differs, as 'patch -l' does.",
)
@upstream_options
@options.upstream
@options.json
def command(
    session: Session,
    /,
    paths: tuple[Path, ...],
    strip: int | None,
    as_fix: str | None,
    base: str | None,
    reject: bool,
    ignore_whitespace: bool,
    **flags: Any,
) -> int:
    """Add a quilt series, a mailbox or other patches as fixes.

    PATH is a quilt series, a directory of patches, a mailbox or one diff. Hunks that need an offset
    or fuzz are reported, and stored so that they apply exactly. A patch that is named like a fix
    with no patch for the release becomes that fix's patch. To start a series, give --pypi, --git or
    --archive.
    """
    if base is not None and reject:
        raise UsageError("--base and --reject cannot be combined", "Leave one of them out.")
    incoming = read_incoming(paths, strip)
    if skipped := [file for path in paths for file in skipped_files(path)]:
        note(f"skipped, as they are not named like patches: {', '.join(skipped)}")
    starts_series = any(value not in (None, False) for value in flags.values())
    reading = _words({"strip": strip, "ignore-whitespace": ignore_whitespace})
    others = _words({"release": session.release_flag, "as": as_fix, "base": base, **flags})
    others += [word for override in session.at_flags for word in ("--at", override)]
    request = ImportRequest(
        paths, incoming, as_fix, base, reject, ignore_whitespace, starts_series, reading, others
    )
    with release_for(session, request, **flags) as (session, tree):
        if base is not None:
            return import_from_base(session, tree, request, base)
        return _report(session, tree.release, *import_patches(session, tree, request))


def _words(flags: dict[str, object]) -> list[str]:
    """These options, as on a command line."""
    words = []
    for flag, value in flags.items():
        if value is not None and value is not False:
            words += [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
    return words


def _report(session: Session, release: str, plan: ImportPlan, reject_files: dict[str, Path]) -> int:
    if session.as_json:
        out_json(_as_json(release, each) for each in plan.fixes)
    else:
        _show(release, plan.fixes)
    ask_to_read_guesses(plan)
    for each in plan.rejects:
        note(short_path(each.cause))
    for fix, file in reject_files.items():
        refresh = shell_line("gpatch", "refresh", fix, "-r", release)
        hint(f"Make the changes in {short_path(file)} by hand, delete it, and run '{refresh}'.")
    return Conflict.exit_code if reject_files else 0


def _method(fix: ImportedFix) -> str:
    if fix.rejects:
        return "partial"
    if any(each.fuzz for each in fix.adjustments):
        return "fuzz"
    if any(each.whitespace for each in fix.adjustments):
        return "whitespace"
    return "offset" if fix.adjustments else "exact"


def _as_json(release: str, fix: ImportedFix) -> dict[str, object]:
    return {
        "name": fix.name,
        "release": release,
        "method": _method(fix),
        "hunks": [each._asdict() for each in fix.adjustments],
    }


def _show(release: str, fixes: list[ImportedFix]) -> None:
    out(styled(release, "bold"))
    rows: list[tuple[str, str]] = []
    for each in fixes:
        rows.append((styled(_method(each), _STYLES[_method(each)]), each.name))
        rows += [("", styled(f"  {hunk.described()}", "dim")) for hunk in each.adjustments]
    table(rows or [("no patches",)], indent="  ")
