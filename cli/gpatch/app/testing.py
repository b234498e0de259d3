"""Running the fixes' tests on a target, for `test` and `apply --test`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from gpatch.app.proving import settings_of
from gpatch.app.session import Session
from gpatch.engine.plan import APPLIED, NOT_NEEDED, UNAPPLIED
from gpatch.proof.outcome import Trial
from gpatch.proof.packages import packages_of, with_additional_upstreams
from gpatch.proof.runner import Runner
from gpatch.series.model import Fix
from gpatch.series.proof_status import PASSING, UNTESTED, digest
from gpatch.target.base import Target
from gpatch.ui.states import Report
from gpatch.ui.terminal import out, out_json, styled, table, warn
from gpatch.ui.verdicts import exit_code, style_of
from gpatch.ui.verify import explain


class TestRow(NamedTuple):
    """One fix's state in a target, and how its test ended there."""

    name: str
    release: str
    state: str
    trial: Trial | None

    @property
    def verdict(self) -> str:
        return self.trial.verdict if self.trial else UNTESTED

    @property
    def counts(self) -> str:
        return self.trial.representative.counts if self.trial else "it has no test"

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "release": self.release,
            "state": self.state,
            "verdict": self.verdict,
            "reason": self.trial.problem if self.trial and self.trial.problem else self.counts,
            "log": self.trial.representative.log if self.trial else None,
        }


def run_tests(
    session: Session, target: Target, names: Collection[str] | None, title: str = ""
) -> list[TestRow]:
    """Test these fixes, or those that the target has, and show the table unless --json is set."""
    present, plan = target.fixes_to_test(), target.read().plan
    wanted = present if names is None else names
    fixes = [fix for fix in session.series.fixes.values() if fix.name in wanted]
    trials = _trials(session, target, [fix for fix in fixes if fix.has_test], plan.stack.paths)
    rows = []
    for fix in fixes:
        absent = NOT_NEEDED if target.release in fix.not_needed else UNAPPLIED
        state = (plan.states | present).get(fix.name, absent)
        rows.append(TestRow(fix.name, target.release, state, trials.get(fix.name)))
    if not session.as_json:
        out(styled(title or target.release, "bold"), "" if title else f" in {target.label}")
        _show(rows)
    for name, trial in trials.items():
        if trial.verdict == PASSING and not trial.representative.reached:
            warn(f"the test of {name} imported and read nothing of {target.label}")
    return rows


def test_applied(session: Session, target: Target, report: Report) -> int:
    """For `apply --test`: show what was applied, then test it. Returns the exit code."""
    if not session.as_json:
        report.show()
    applied, tested = report.to_json(), {}
    try:
        names = [str(row["name"]) for row in applied if row["selected"] and row["state"] == APPLIED]
        tested = {row.name: row for row in run_tests(session, target, names, title="tests")}
    finally:
        if session.as_json:  # the files have changed, even if no test could run
            rows = {name: row.to_json() for name, row in tested.items()}
            out_json(row | rows.get(str(row["name"]), {}) for row in applied)
    return exit_code(row.verdict for row in tested.values())


def _trials(
    session: Session, target: Target, fixes: list[Fix], patched: list[str]
) -> dict[str, Trial]:
    if not fixes:
        return {}
    series, files = session.series, target.files()
    release = series.releases[target.release]
    settings = replace(settings_of(session), python=files.interpreter or session.python)
    runner = Runner(series, release, settings.environment(series, release, fixes))
    upstream = session.upstream(release).with_defaults(target.overrides)
    packages = with_additional_upstreams(
        packages_of(series, files, files.beneath or files, patched), upstream
    )
    label, trials = f"test-{digest(packages.directory)[:8]}", {}
    for number, fix in enumerate(fixes, 1):
        with settings.watcher(f"{release.name}: {fix.name}", number, len(fixes)):
            trials[fix.name] = runner.trial(fix, packages, label)
    return trials


def _show(rows: list[TestRow]) -> None:
    cells = []
    for row in rows:
        detail = ", ".join(filter(None, (row.counts, "" if row.state == APPLIED else row.state)))
        cells.append((row.name, styled(row.verdict, style_of(row.verdict)), styled(detail, "dim")))
    table(cells or [("no fixes",)], indent="  ")
    for row in rows:
        if row.trial and row.verdict != PASSING:
            explain(row.name, row.trial.problem, row.trial.representative.log)
