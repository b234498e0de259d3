from __future__ import annotations

from pathlib import Path

import click

from gpatch.app import bundle_main, options
from gpatch.app.selection import Choices, select
from gpatch.app.session import Session
from gpatch.app.targets import spellings, suppliers
from gpatch.exchange.bundle import build_bundle
from gpatch.series.files import write_atomically
from gpatch.series.patches import patch_set
from gpatch.ui.terminal import out, out_json, short_path


@options.command("bundle", "gpatch bundle -r v0.30.0 -o fixes.pyz", "python3 fixes.pyz --check")
@options.fixes
@options.release
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="The file to write.",
)
@options.json
def command(session: Session, fixes: tuple[str, ...], profile: str | None, output: Path) -> None:
    """Write one file that applies the fixes, and needs only Python.

    It holds every patch of the release. FIX and --profile say which it applies by default.
    """
    series, release = session.series, session.release()
    selection = select(series, release.name, fixes, profile)
    packed = bundle_main.pack(
        patch_set(series, release.name),
        suppliers(series),
        spellings(series, release),
        Choices.of(series, release.name),
        selection.asked,
        is_narrowed=bool(fixes or profile),
    )
    write_atomically(output, build_bundle(packed))
    mode = output.stat().st_mode
    output.chmod(mode | (mode & 0o444) >> 2)
    if session.as_json:
        rows = [{"name": name, "release": release.name} for name in selection.names]
        out_json(rows, file=str(output))
    else:
        count = f"{len(selection.names)} fix" + "es" * (len(selection.names) != 1)
        out(f"Wrote {short_path(output)}, which applies {count} to {release.name}")
