"""What `verify` shows: its tables, its JSON rows and its progress."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import Lock

from gpatch.proof.verify import Verification
from gpatch.series.proof_status import GOOD_VERDICTS
from gpatch.ui.terminal import out, short_path, styled, table, wrapped
from gpatch.ui.verdicts import format_overrides, style_of
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.upstream.snapshot import Progress


def show_results(upstream: ReleaseTree, results: Sequence[Verification]) -> None:
    at = f" on an override: {format_overrides(used)}" if (used := upstream.overrides()) else ""
    out(styled(upstream.release.name, "bold"), at)
    rows = [
        (each.fix, styled(each.verdict, style_of(each.verdict)), styled(_detail(each), "dim"))
        for each in results
    ]
    table(rows or [("no fixes",)], indent="  ")
    for each in results:
        if each.trials and each.verdict not in GOOD_VERDICTS:
            explain(each.fix, each.reason, each.log)
        if each.uncovered:
            out()
            out(styled(each.fix, "bold"), ": hunks not covered by the test")
            table([(str(hunk),) for hunk in each.uncovered], indent="  ")


def explain(name: str, reason: str, log: str | None) -> None:
    """Print the paragraph under a table about a fix that went wrong."""
    out()
    out(styled(name, "bold"))
    for line in wrapped(reason, "  ", "  "):
        out(line)
    if log:
        out(styled(f"  log: {short_path(log)}", "dim"))


def _detail(result: Verification) -> str:
    details = [] if result.trials else [result.reason]
    if result.verdict in GOOD_VERDICTS:
        runs = [trial.representative for trial in result.trials.values()]
        if failed := runs[0].with_outcome("failed"):
            details.append(f"{len(failed)} of {len(runs[0].cases)} fail without it")
        else:
            details.append("passes on unpatched upstream")
        if skipped := runs[-1].with_outcome("skipped"):
            details.append(f"{len(skipped)} skipped")
    if result.uncovered == []:
        details.append("every hunk is covered")
    if result.trials and all(trial.is_cached for trial in result.trials.values()):
        details.append("cached")
    return ", ".join(details)


def as_json(result: Verification) -> dict[str, object]:
    runs = [
        {"tree": tree, "verdict": run.verdict, "cached": trial.is_cached, "log": run.log}
        for tree, trial in result.trials.items()
        for run in trial.runs
    ]
    row: dict[str, object] = {
        "name": result.fix,
        "release": result.release,
        "verdict": result.verdict,
        "reason": result.reason,
        "at": result.proof.at if result.proof else {},
        "runs": runs,
    }
    if result.uncovered is not None:
        row["unmissed_hunks"] = [hunk.to_json() for hunk in result.uncovered]
    return row


class RunProgress:
    """The test runs in progress: one spinner on a terminal, and a line for each run elsewhere."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._lock = Lock()
        self._titles: list[str] = []
        self._spinner = ExitStack()

    @contextmanager
    def watch(self, title: str, number: int, total: int) -> Iterator[None]:
        title = f"[{number}/{total}] {title}"
        with self._lock:
            self._titles.append(title)
            self._redraw()
        try:
            yield
        finally:
            with self._lock:
                self._titles.remove(title)
                if sys.stderr.isatty():
                    self._redraw()

    def _redraw(self) -> None:
        self._spinner.close()
        if self._titles:
            self._spinner.enter_context(self._progress(self._titles[-1]))
