"""Verifying with progress, and showing what it found. For every command that proves fixes."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Lock

from gpatch.app.session import Session, progress
from gpatch.engine.stack import Stack
from gpatch.proof.verify import Settings, Verification, record, verify
from gpatch.series.patches import load_stack
from gpatch.series.proof_status import GOOD_VERDICTS, NO_EFFECT, PROVEN, proof_statuses
from gpatch.ui import ci
from gpatch.ui.terminal import err, hint, note, out, short_path, styled, table, wrapped
from gpatch.ui.verdicts import format_overrides, style_of
from gpatch.upstream.release_tree import ReleaseTree


def prove(
    session: Session,
    upstream: ReleaseTree,
    names: Collection[str],
    *,
    stack: Stack | None = None,
    recording: bool = True,
    settings: Settings | None = None,
    advising: bool = True,
) -> list[Verification]:
    """Verify fixes of a release, record the proofs, and show the table unless --json is set.

    `stack` stands for the release's patch files. `verdicts.exit_code` gives the exit code.
    """
    series, release = upstream.series, upstream.release
    stack = stack or load_stack(series, release.name)
    findings = verify(upstream, stack, names, settings or settings_of(session))
    if not session.as_json:
        _show(upstream, findings)
    if recording and not series.builtin:
        if kept := record(series, release, findings):
            note(f"series.lock keeps the proof on {release.name} itself for {', '.join(kept)}")
        session.reload()
    if advising:
        advise_on_no_effect(session, findings)
    if os.environ.get("GITHUB_ACTIONS"):
        for line in ci.annotations_of(series, findings):
            err(line)
    return findings


def settings_of(session: Session) -> Settings:
    """With the session's --python and --offline, and with progress on standard error."""
    settings = Settings(python=session.python, offline=session.offline)
    return replace(settings, progress=progress, watcher=_Running().watch)


def as_json(finding: Verification) -> dict[str, object]:
    runs = [
        {"tree": tree, "verdict": run.verdict, "cached": trial.is_cached, "log": run.log}
        for tree, trial in finding.trials.items()
        for run in trial.runs
    ]
    row: dict[str, object] = {
        "name": finding.fix,
        "release": finding.release,
        "verdict": finding.verdict,
        "reason": finding.reason,
        "at": finding.proof.at if finding.proof else {},
        "runs": runs,
    }
    if finding.uncovered is not None:
        row["unmissed_hunks"] = [hunk.to_json() for hunk in finding.uncovered]
    return row


def explain(name: str, reason: str, log: str | None) -> None:
    """The paragraph under a table about a fix that went wrong."""
    out()
    out(styled(name, "bold"))
    for line in wrapped(reason, "  ", "  "):
        out(line)
    if log:
        out(styled(f"  log: {short_path(log)}", "dim"))


def _show(upstream: ReleaseTree, findings: Sequence[Verification]) -> None:
    at = f" on an override: {format_overrides(used)}" if (used := upstream.overrides()) else ""
    out(styled(upstream.release.name, "bold"), at)
    rows = [
        (each.fix, styled(each.verdict, style_of(each.verdict)), styled(_remark(each), "dim"))
        for each in findings
    ]
    table(rows or [("no fixes",)], indent="  ")
    for each in findings:
        if each.trials and each.verdict not in GOOD_VERDICTS:
            explain(each.fix, each.reason, each.log)
        if each.uncovered:
            out()
            out(styled(each.fix, "bold"), ": no test misses")
            table([(str(hunk),) for hunk in each.uncovered], indent="  ")


def _remark(finding: Verification) -> str:
    if not finding.trials:
        return finding.reason
    remarks = []
    if finding.verdict in GOOD_VERDICTS:
        first, *_ = runs = [trial.representative for trial in finding.trials.values()]
        failed, skipped = first.named("failed"), runs[-1].named("skipped")
        counted = f"{len(failed)} of {len(first.cases)} fail without it"
        remarks += [counted if failed else "passes on unpatched upstream"]
        remarks += [f"{len(skipped)} skipped"] if skipped else []
    if finding.uncovered == []:
        remarks.append("no idle hunk")
    if all(trial.is_cached for trial in finding.trials.values()):
        remarks.append("cached")
    return ", ".join(remarks)


def advise_on_no_effect(session: Session, findings: Sequence[Verification]) -> None:
    idle = [(each.fix, each.release) for each in findings if each.verdict == NO_EFFECT]
    cells = proof_statuses(session.series, session.lock) if idle else {}
    known = {(name, r): cell.word for r, column in cells.items() for name, cell in column.items()}
    known |= {(each.fix, each.release): each.verdict for each in findings}
    for name, release in idle:
        proven = [other for (fix, other), word in known.items() if (fix, word) == (name, PROVEN)]
        where = ", ".join(proven) or "no other release"
        guess = "upstream may have cured the bug" if proven else "it may not reach the bug"
        note(f"the test of {name} is proven on {where}: {guess}")
        series = f" --series {shlex.quote(session.series_flag)}" if session.series_flag else ""
        hint(f"Mend the test, or if {release} does not have the bug, run:")
        err(f"  gpatch{series} retire {name} -r {release} --why TEXT")


class _Running:
    """One spinner for the runs under way on a terminal, and a line for each elsewhere."""

    def __init__(self) -> None:
        self._turn = Lock()
        self._titles: list[str] = []
        self._spinner = ExitStack()

    @contextmanager
    def watch(self, title: str, number: int, total: int) -> Iterator[None]:
        title = f"[{number}/{total}] {title}"
        with self._turn:
            self._titles.append(title)
            self._redraw()
        try:
            yield
        finally:
            with self._turn:
                self._titles.remove(title)
                if sys.stderr.isatty():
                    self._redraw()

    def _redraw(self) -> None:
        self._spinner.close()
        if self._titles:
            self._spinner.enter_context(progress(self._titles[-1]))
