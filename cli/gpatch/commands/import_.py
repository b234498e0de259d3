from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from gpatch.app import options
from gpatch.app.new_series import start_series, upstream_options
from gpatch.app.session import Session, progress
from gpatch.errors import UsageError
from gpatch.exchange.fuzzy import Adjustment
from gpatch.exchange.importer import Imported, ImportResult, Incoming, import_patches, read_incoming
from gpatch.series.model import Series
from gpatch.series.transaction import transaction
from gpatch.ui.terminal import hint, note, out, out_json, short_path, styled, table

_STYLES = {"exact": "green", "offset": "yellow", "fuzz": "red"}


@options.command(
    "import",
    "gpatch import fixes.mbox -r v0.26.0",
    "gpatch import debian/patches --archive cron.orig.tar.gz -r 3.0pl1",
)
@click.argument("path", type=click.Path(path_type=Path, readable=False))
@options.release
@click.option(
    "-p",
    "--strip",
    metavar="N",
    type=click.IntRange(0, 99),
    help="Strip N leading directories from the patches' paths, as 'patch -p' does.",
)
@upstream_options
@options.upstream
@options.json
def command(session: Session, /, path: Path, strip: int | None, **flags: Any) -> None:
    """Add a quilt series, a mailbox or other patches as fixes.

    PATH is a quilt series, a directory of patches, a mailbox or one diff. Hunks that need an offset
    or fuzz are rewritten exactly, and reported. To start a series, give --pypi, --git or --archive.
    """
    incoming = read_incoming(path, strip)
    is_new = any(value is not None for value in flags.values())
    if flags["subdir"] is None and not _keeps_to_sources(incoming):
        flags["subdir"] = ""
    with start_series(session, **flags) if is_new else nullcontext(_existing(session)) as series:
        report = _import(session, incoming)
    if is_new:
        note(f"started {short_path(series.path)}")
    for origin in report.empty:
        note(f"{origin} changes nothing, and is left out")
    if report.left_out:
        note(f"left out, as the release lacks them: {', '.join(dict.fromkeys(report.left_out))}")
    release = session.release().name
    if session.as_json:
        out_json(_as_json(release, each) for each in report.imported)
    else:
        _show(release, report.imported)
    if any(_method(each) == "fuzz" for each in report.imported):
        hint("Fuzz is a guess: read those patches before you rely on them.")


def _keeps_to_sources(incoming: list[Incoming]) -> bool:
    """Whether a new series may have a subdir, which would hide the rest of the tree."""
    paths = (path for each in incoming if each.patch for path in each.patch.paths)
    return {path.partition("/")[0] for path in paths} in ({"src"}, {"python"})


def _existing(session: Session) -> Series:
    try:
        return session.series
    except UsageError as error:
        start = "To start a series from these patches, add --pypi, --git or --archive."
        raise UsageError(error.cause, *error.hints, start) from None


def _import(session: Session, incoming: list[Incoming]) -> ImportResult:
    session.series.require_writable()
    release = session.release()
    upstream = session.work_tree(release).upstream
    upstream.require_own_revisions()
    upstream.snapshot(session.series.first_upstream.name)  # fetching has its own progress
    doing = f"Importing {len(incoming)} patch{'es' * (len(incoming) > 1)}"
    with transaction(session.series) as change, progress(doing):
        report = import_patches(change, upstream, incoming)
    session.reload()
    return report


def _method(imported: Imported) -> str:
    if any(each.fuzz for each in imported.adjustments):
        return "fuzz"
    return "offset" if imported.adjustments else "exact"


def _as_json(release: str, imported: Imported) -> dict[str, object]:
    return {
        "name": imported.name,
        "release": release,
        "method": _method(imported),
        "hunks": [each.to_json() for each in imported.adjustments],
    }


def _show(release: str, imported: list[Imported]) -> None:
    out(styled(release, "bold"))
    rows: list[tuple[str, str]] = []
    for each in imported:
        rows.append((styled(_method(each), _STYLES[_method(each)]), each.name))
        rows += [("", styled(_described(hunk), "dim")) for hunk in each.adjustments]
    table(rows or [("no patches",)], indent="  ")


def _described(hunk: Adjustment) -> str:
    needs = [f"offset {hunk.offset:+}"] * bool(hunk.offset)
    needs += [f"fuzz {hunk.fuzz}"] * bool(hunk.fuzz)
    return f"  {hunk.path}, hunk {hunk.hunk}: {', '.join(needs)}"
