from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.exchange.docs import stale_pages
from gpatch.series.transaction import transaction
from gpatch.ui.terminal import hint, out, out_json, short_path, styled, table


@options.command("docs", "gpatch docs", "gpatch docs --check")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a page would change.")
@options.json
def command(session: Session, check: bool) -> int:
    """Update the facts table of each fix's notes, and the index.

    Only what stands between gpatch's marks is rewritten, and a page that lacks them gets them.
    The index is the README.md beside the notes.
    """
    pages = stale_pages(session.series)
    if pages and not check:
        with transaction(session.series) as change:
            for file, data in pages.items():
                change.write(file, data)
    if session.as_json:
        out_json([], pages=[str(file) for file in pages])
    elif pages:
        word = styled("stale", "yellow") if check else styled("updated", "green")
        table((word, short_path(file)) for file in pages)
    else:
        out("The pages are up to date")
    if pages and check:
        hint("Run 'gpatch docs' to update them.")
    return int(bool(pages) and check)
