"""Showing a forecast: on a terminal, as JSON, and as Markdown."""

from __future__ import annotations

from collections.abc import Iterator

from gpatch.exchange import markdown
from gpatch.rebase.forecast import Forecast, ForecastCell, ForecastColumn
from gpatch.ui.rebase import METHOD_STYLES, conflicts_of, details_of, file_summary, why_held
from gpatch.ui.terminal import out, styled, table, terminal_width, wrapped
from gpatch.ui.verdicts import exit_code, format_overrides, style_of

_GAP = 2


def show(forecast: Forecast, columns: list[ForecastColumn]) -> None:
    """Revisions that do not fit beside the others go on in a table below."""
    if not columns:
        out(_nothing_newer(forecast))
    elif not forecast.fixes:
        out("There is no patch to rebase")
    names, sources, *rest = _grid(forecast, [column for column in columns if column.cells])
    blocks: list[list[list[str]]] = []
    for column in rest:
        if not blocks or _width([*blocks[-1], column]) > terminal_width():
            blocks.append([names] if blocks else [names, sources])
        blocks[-1].append(column)
    for block in blocks:
        if block is not blocks[0]:
            out()
        table(zip(*block, strict=True))
    for fix, details in _details(forecast, columns).items():
        out()
        out(styled(fix, "bold"))
        for line in (line for detail in details for line in wrapped(detail, "  ", "    ")):
            out(line)


def as_json(forecast: Forecast, columns: list[ForecastColumn]) -> Iterator[dict[str, object]]:
    for column in columns:
        for fix, cell in column.cells.items():
            conflicts = conflicts_of(cell.outcome)
            row: dict[str, object] = {
                "name": fix,
                "release": _release_of(forecast, fix),
                "revision": column.label,
                "method": cell.method,
                **details_of(cell.outcome),
                "conflicts": [{"path": each.path, "reason": each.reason} for each in conflicts],
            }
            if finding := cell.finding:
                row |= {"verdict": finding.verdict, "reason": finding.reason, "log": finding.log}
            yield row


def as_markdown(forecast: Forecast, columns: list[ForecastColumn]) -> str:
    lines = ["### gpatch forecast", ""]
    if filled := [column for column in columns if column.cells]:
        rows = zip(*_grid(forecast, filled), strict=True)
        lines += [*markdown.table([*map(markdown.text, row)] for row in rows), ""]
    elif not columns:
        lines += [markdown.text(_nothing_newer(forecast)), ""]
    facts = [f"{each.label} was not fully tried: {each.error}" for each in columns if each.error]
    facts += [f"{each.label} is {format_overrides(each.at)}" for each in filled if len(each.at) > 1]
    facts += [f"{release} is unreachable" for release in forecast.unavailable]
    for title, details in [*_details(forecast, columns).items(), ("Revisions", facts)]:
        if details:
            items = (f"- {markdown.text(detail)}" for detail in details)
            lines += [f"#### {markdown.text(title)}", "", *items, ""]
    return "\n".join(lines)


def _nothing_newer(forecast: Forecast) -> str:
    upstream = forecast.newest.series.first_upstream.name
    return f"{upstream} has no release newer than those of the series"


def _release_of(forecast: Forecast, fix: str) -> str:
    return forecast.sources.get(fix, forecast).label


def _grid(forecast: Forecast, columns: list[ForecastColumn]) -> list[list[str]]:
    """ForecastColumn by column, each with its heading first."""
    fixes = forecast.fixes
    return [
        [styled("fix", "bold"), *fixes],
        [styled("from", "bold"), *(styled(_release_of(forecast, fix), "dim") for fix in fixes)],
        *([styled(c.label, "bold"), *(_word(c.cells[fix]) for fix in fixes)] for c in columns),
    ]


def _width(block: list[list[str]]) -> int:
    return sum(max(map(len, column)) + _GAP for column in block) - _GAP


def _word(cell: ForecastCell) -> str:
    style = METHOD_STYLES.get(cell.method, "dim")
    if not cell.finding or cell.finding.verdict == cell.method:
        return styled(cell.method, style)
    verdict = cell.finding.verdict
    return styled(f"{cell.method}, {verdict}", style_of(verdict) if exit_code([verdict]) else style)


def _details(forecast: Forecast, columns: list[ForecastColumn]) -> dict[str, list[str]]:
    """By fix. What holds for several revisions is said once."""
    details = {}
    for fix in forecast.fixes:
        where: dict[str, list[str]] = {}
        for column in columns:
            for text in dict.fromkeys(_details_of(column.cells[fix]) if column.cells else ()):
                where.setdefault(text, []).append(column.label)
        if where:
            details[fix] = [f"{', '.join(labels)}: {text}" for text, labels in where.items()]
    return details


def _details_of(cell: ForecastCell) -> Iterator[str]:
    if outcome := cell.outcome:
        if not outcome.merged:
            yield why_held(outcome)
        else:
            if outcome.method != "exact" and (summary := file_summary(outcome)):
                yield summary
            yield from outcome.merged.notes
            yield from (f"{each.path}: {each.reason}" for each in outcome.merged.conflicts)
        if outcome.method == "dropped":
            yield "a remembered resolution keeps upstream's code"
        else:
            yield from (f"{x.path}:{x.line}: placed by the rule {x.name}" for x in outcome.guesses)
    if cell.finding and exit_code([cell.finding.verdict]):
        yield f"{cell.finding.verdict}, {cell.finding.reason}"
