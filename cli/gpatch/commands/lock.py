from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.releases import pins_of
from gpatch.errors import UnavailableError
from gpatch.series.transaction import transaction
from gpatch.ui.errors import report
from gpatch.ui.terminal import note, out_json, styled, table


@options.command("lock", "gpatch lock", "gpatch lock --update -r v0.30.0")
@options.release
@click.option("--update", is_flag=True, help="Resolve pinned revisions again.")
@options.upstream
@options.json
def command(session: Session, update: bool) -> int:
    """Pin each release's upstreams, by commit or hash, in series.lock.

    A release that is unreachable is left as it was, and the others are still pinned.
    """
    session.series.require_writable()
    rows, code = [], 0
    for release in session.releases():
        upstream = session.upstream(release)
        for name in upstream.at:
            note(f"{name} was not pinned, because --at overrides its revision")
        try:
            pins = pins_of(upstream, update=update)
        except UnavailableError as error:
            code = report(error)
            continue
        with transaction(session.series) as change:
            change.lock.set_pins(release.name, pins)
            change.lock.prune(session.series)
        rows += [(release.name, name, pin) for name, pin in pins.items()]
    if session.as_json:
        pinned = [{"release": r, "upstream": name, **pin.to_json()} for r, name, pin in rows]
        out_json([], pins=pinned)
    else:
        table((r, name, pin.revision, styled(pin.identity[:12], "dim")) for r, name, pin in rows)
    return code
