from __future__ import annotations

from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.actions import warn_of_gaps, warn_of_recommendations
from gpatch.app.session import Session
from gpatch.dependency.backend_files import installed_release
from gpatch.dependency.release_wheels import ReleaseWheels
from gpatch.errors import UsageError
from gpatch.series.patches import catalog_of
from gpatch.ui.terminal import out, out_json, short_path

_DIRECTORY = click.Path(file_okay=False, readable=False, path_type=Path)


@options.command(
    "wheel",
    "gpatch wheel -r 3.7 -o dist",
    "gpatch --series builtin:sglang wheel -r 0.5.6.post2 -o dist --only '*-py3-*'",
)
@options.selection
@options.release
@click.option(
    "-o", "--output", metavar="DIR", type=_DIRECTORY, required=True, help="Where to write them."
)
@click.option("--only", metavar="PATTERN", help="Take only upstream's files with such names.")
@options.fetching
@options.json
def command(session: Session, output: Path, only: str | None) -> None:
    """Write patched wheels for a private index.

    There is one for each of the release's wheels, and its version ends in +gpatch and a digest of
    the fixes. Where the source has to be built, there is one wheel, for this machine.
    """
    release_name = session.release_flag or installed_release(session.series.root)
    release = session.series.release(release_name) if release_name else session.release()
    wheels = ReleaseWheels(session.series, release, session.lock, session.store, session.request)
    if not wheels.fixes:
        cause = f"no selected fix has a patch for {release.name}"
        raise UsageError(cause, "Use upstream's own wheels.")
    warn_of_gaps(wheels.gaps)
    warn_of_recommendations(catalog_of(session.series, release.name), wheels.fixes)
    written = wheels.write(output, [only] if only else [])
    if session.as_json:
        rows = ({"name": name, "release": release.name} for name in wheels.fixes)
        out_json(rows, wheels=[str(file.absolute()) for file in written])
    else:
        for file in written:
            out(f"Wrote {short_path(file)}")
