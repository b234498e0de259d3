from __future__ import annotations

from textwrap import wrap

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.exchange.diffstat import FileStat, diffstat
from gpatch.exchange.docs import Facts, facts_of, notes_of
from gpatch.series.proof_status import Inputs, Standing, standings_in
from gpatch.ui.terminal import say, say_json, styled, table
from gpatch.ui.verdicts import stand_ins, style_of

_WIDTH = 60  # of a fact, beside its heading


@options.command("show", "gpatch show bad-words-index")
@click.argument("name", metavar="FIX", shell_complete=options.completing("fixes"))
@options.release
@options.json
def command(session: Session, name: str) -> None:
    """Show a fix's facts, its patches and proofs, and its notes."""
    series = session.series
    fix = series.fix(name)
    facts, notes, inputs = facts_of(series, fix), notes_of(series, fix), Inputs(series)
    standings = {
        release.name: standings_in(inputs, session.lock, release)[name]
        for release in session.releases()
        if fix.covers(release.name)
    }
    stats = {release: diffstat(patch) for release, patch in facts.patches.items() if patch}
    if session.as_json:
        rows = (
            {
                "name": name,
                "release": release,
                "proof": standing.word,
                "files": [stat.to_json() for stat in stats.get(release, ())],
            }
            for release, standing in standings.items()
        )
        say_json(rows, fix=fix.to_json(), notes=notes)
        return
    _say_facts(facts)
    for release, standing in standings.items():
        _say_release(release, standing, stats.get(release, []))
    if notes:
        say(f"\n{notes}")


def _say_facts(facts: Facts) -> None:
    say(styled(facts.fix.name, "bold"))
    rows = []
    for heading, lines in facts.rows.items():
        wrapped = [
            part
            for line in lines
            for part in wrap("".join(line), _WIDTH, break_long_words=False, break_on_hyphens=False)
        ]
        rows += [(styled("" if at else heading, "dim"), part) for at, part in enumerate(wrapped)]
    table(rows, indent="  ")


def _say_release(release: str, standing: Standing, stats: list[FileStat]) -> None:
    word = styled(standing.word, style_of(standing.word))
    at = f" at {stand_ins(standing.at)}" if standing.at else ""
    say("\n", styled(release, "bold"), "  ", word, at)
    rows = (
        (
            stat.path,
            styled(f"+{stat.added}", "green"),
            styled(f"-{stat.removed}", "red"),
            stat.remark,
        )
        for stat in stats
    )
    table(rows, indent="  ")
