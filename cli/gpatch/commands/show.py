from __future__ import annotations

from textwrap import wrap

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.exchange.diffstat import FileStat, diffstat
from gpatch.exchange.docs import Facts, facts_of, notes_of
from gpatch.series.hunks import NumberedHunk, numbered_hunks
from gpatch.series.proof_status import ProofInputs, ProofStatus, proof_statuses_in
from gpatch.ui.terminal import diff_line, out, out_json, styled, table
from gpatch.ui.verdicts import format_overrides, style_of

_WIDTH = 60  # of a fact, beside its heading


@options.command("show", "gpatch show bad-words-index", "gpatch show sizes --diff -r 4.9.0")
@click.argument("name", metavar="FIX", shell_complete=options.completing("fixes"))
@options.release
@click.option("--diff", is_flag=True, help="Print the lines of each numbered hunk.")
@options.json
def command(session: Session, name: str, diff: bool) -> None:
    """Show a fix's facts, its proofs, its hunks and its notes."""
    series = session.series
    fix = series.fix(name)
    facts, notes, inputs = facts_of(series, fix), notes_of(series, fix), ProofInputs(series)
    proof_statuses = {
        release.name: proof_statuses_in(inputs, session.lock, release)[name]
        for release in session.releases()
        if fix.covers(release.name)
    }
    stats = {release: diffstat(patch) for release, patch in facts.patches.items() if patch}
    hunks = {release: numbered_hunks(patch) for release, patch in facts.patches.items() if patch}
    if session.as_json:
        rows = (
            {
                "name": name,
                "release": release,
                "proof": proof_status.status,
                "hunks": [hunk.to_json(with_lines=diff) for hunk in hunks.get(release, ())],
                "files": [stat._asdict() for stat in stats.get(release, ())],
            }
            for release, proof_status in proof_statuses.items()
        )
        out_json(rows, fix=fix.to_json(), notes=notes)
        return
    _show_facts(facts)
    for release, proof_status in proof_statuses.items():
        _show_release(release, proof_status, stats.get(release, []))
        _show_hunks(hunks.get(release, []), with_lines=diff)
    if notes:
        out(f"\n{notes}")


def _show_hunks(hunks: list[NumberedHunk], *, with_lines: bool) -> None:
    if not with_lines:
        table(((f"hunk {hunk.number}", str(hunk)) for hunk in hunks), indent="  ")
        return
    for hunk in hunks:
        out("\n  ", styled(f"hunk {hunk.number}  {hunk}", "cyan"))
        for line in hunk.lines:
            out("    ", diff_line(line))


def _show_facts(facts: Facts) -> None:
    out(styled(facts.fix.name, "bold"))
    rows = []
    for heading, lines in facts.rows.items():
        wrapped = [
            part
            for line in lines
            for part in wrap("".join(line), _WIDTH, break_long_words=False, break_on_hyphens=False)
        ]
        rows += [(styled("" if at else heading, "dim"), part) for at, part in enumerate(wrapped)]
    table(rows, indent="  ")


def _show_release(release: str, proof_status: ProofStatus, stats: list[FileStat]) -> None:
    word = styled(proof_status.status, style_of(proof_status.status))
    at = f" at {format_overrides(proof_status.at)}" if proof_status.at else ""
    out("\n", styled(release, "bold"), "  ", word, at)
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
