from __future__ import annotations

from pathlib import Path

import click

from gpatch.app import options
from gpatch.app.proving import settings_of
from gpatch.app.rebasing import rebase_progress
from gpatch.app.session import Session
from gpatch.errors import InputError, UnavailableError
from gpatch.rebase import revisions
from gpatch.rebase.forecast import Forecast, ForecastCell, ForecastColumn
from gpatch.rebase.revisions import Candidate
from gpatch.series.proof_status import ERROR
from gpatch.ui import forecast as forecast_ui
from gpatch.ui.errors import report
from gpatch.ui.terminal import hint, note, out_json, warn
from gpatch.ui.verdicts import exit_code, format_overrides


@options.command("forecast", "gpatch forecast", "gpatch forecast --at vllm-gaudi=main --verify")
@click.argument("fixes", metavar="[FIX]...", nargs=-1, shell_complete=options.completing("fixes"))
@click.option(
    "--at",
    metavar="NAME=REV",
    multiple=True,
    help="Look at this revision; give it again for more. Default: every newer release.",
)
@click.option(
    "--from",
    "old",
    metavar="RELEASE",
    shell_complete=options.completing("releases"),
    help="Release to take the patches from. Default: each fix's newest.",
)
@click.option("--verify", is_flag=True, help="Prove the rebased fixes there too.")
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Write the forecast as Markdown.",
)
@options.python
@options.fetching
@options.json
def command(
    session: Session,
    fixes: tuple[str, ...],
    at: tuple[str, ...],
    old: str | None,
    verify: bool,
    summary: Path | None,
) -> int:
    """Say what newer upstream revisions will do to each fix.

    It changes nothing in the series. Exits 2 if a fix would conflict, or else 1 if --verify finds
    one that fails, has no effect or cannot be tested.
    """
    series, asked = session.series, _by_upstream(session, at)
    release = series.release(old) if old else series.oldest_first()[-1]
    newest = session.upstream(release)
    forecast = Forecast(newest, fixes, is_only=bool(old))
    _note_sources(forecast)
    for name in series.fixes:
        if name not in forecast.fixes and not (fixes or old):
            warn(f"{name} is skipped: no release has a patch of it")
    if asked:
        chosen_revisions = revisions.asked_for(series, asked)
    else:
        chosen_revisions = revisions.newer(series, session.store, forecast.upstreams(series))
    columns, failure = [], 0
    for revision in chosen_revisions:
        columns.append(column := forecast.column(revision, for_tests=verify))
        failure = max(failure, _fill(session, forecast, column, revision, verify))
    if session.as_json:
        seen = [{"revision": c.label, "at": c.at, "error": c.error or None} for c in columns]
        out_json(forecast_ui.as_json(forecast, columns), revisions=seen)
    else:
        forecast_ui.show(forecast, columns)
    if any(cell.finding and cell.finding.verdict == ERROR for cell in _cells(columns)):
        hint("Some tests could not run. A newer upstream may need more in [test] requirements.")
    if summary:
        summary.parent.mkdir(parents=True, exist_ok=True)
        summary.write_text(forecast_ui.as_markdown(forecast, columns), encoding="utf-8")
    return _exit_code(_cells(columns)) or failure


def _fill(
    session: Session, forecast: Forecast, column: ForecastColumn, asked: Candidate, verify: bool
) -> int:
    """A failure is reported and its exit code returned, since other revisions are worth seeing."""
    if chosen := {name: rev for name, rev in column.at.items() if name not in asked.at}:
        note(f"{column.label} is taken with {format_overrides(chosen)}")
    try:
        if verify:  # which shows its own progress
            forecast.fill(column, settings_of(session), lambda done, count: None)
        else:
            with rebase_progress(column.label) as watcher:
                forecast.fill(column, None, watcher)
    except (UnavailableError, InputError) as error:
        column.error = error.cause
        return report(error)
    return 0


def _by_upstream(session: Session, values: tuple[str, ...]) -> dict[str, list[str]]:
    asked: dict[str, list[str]] = {}
    for value in values:
        for name, revision in session.by_upstream("--at", "REV", (value,)).items():
            asked.setdefault(name, []).append(revision)
    return asked


def _note_sources(forecast: Forecast) -> None:
    for release, error in forecast.unavailable.items():
        warn(f"using older patches instead of those of {release}: {error.cause}")
    for source in dict.fromkeys(forecast.sources.values()):
        if source.at:
            note(f"{source.label} is read at {format_overrides(source.at)}")


def _cells(columns: list[ForecastColumn]) -> list[ForecastCell]:
    return [cell for column in columns for cell in column.cells.values()]


def _exit_code(cells: list[ForecastCell]) -> int:
    if any(cell.method == "conflict" for cell in cells):
        return 2
    return exit_code(cell.finding.verdict for cell in cells if cell.finding)
