"""How a test's runs ended, case by case, and the verdict that follows from them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpatch.series.proof_status import ERROR, FAILING, FLAKY, NO_EFFECT, NOT_NEEDED, PASSING, PROVEN

PASSED, SKIPPED, FAILED = "passed", "skipped", "failed"
SEVERITY = (SKIPPED, PASSED, ERROR, FAILED)  # a case with several reports gets the most severe
WITHOUT, WITH, FULL, UNPATCHED = "without", "with", "full", "stock"
WHERE = {
    WITHOUT: "without the fix",
    WITH: "with the fix",
    FULL: "with the whole series",
    UNPATCHED: "on unpatched upstream",
}


class Case(NamedTuple):
    """One test case of pytest, or the whole of a `test_command`."""

    name: str
    outcome: str  # FAILED in its body; ERROR anywhere else
    message: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.name.rpartition("/")[2], self.message)))


class TestRun(NamedTuple):
    """One run of a fix's test on one tree."""

    cases: list[Case]
    fault: str  # why the run as a whole is invalid, if it is
    log: str
    seconds: float = 0
    reached: bool = True  # it imported or read something of the target
    reads: Mapping[str, str] = {}  # digests of the series' files that it read, by path
    loaded: Sequence[str] = ()  # the patched files that it was seen to read
    sees_every_read: bool = False  # if so, it read no other patched file

    def with_outcome(self, outcome: str) -> list[Case]:
        return [case for case in self.cases if case.outcome == outcome]

    @property
    def verdict(self) -> str:
        if self.with_outcome(FAILED) and not self.fault:
            return FAILING
        return (
            ERROR
            if self.fault or self.with_outcome(ERROR) or not self.with_outcome(PASSED)
            else PASSING
        )

    @property
    def problem(self) -> str:
        if bad := self.fault or next(
            iter(self.with_outcome(FAILED) + self.with_outcome(ERROR)), None
        ):
            return str(bad)
        if self.with_outcome(PASSED):
            return ""
        return f"every case was skipped: {self.cases[0].message}" if self.cases else "no case ran"

    @property
    def counts(self) -> str:
        counts = Counter(case.outcome for case in self.cases)
        return ", ".join(f"{counts[each]} {each}" for each in SEVERITY[::-1] if counts[each])


class Trial(NamedTuple):
    """All runs of one test on one tree."""

    runs: list[TestRun]
    is_cached: bool = False

    @property
    def representative(self) -> TestRun:
        """The run to look at: the first that did not pass, if any."""
        return next((run for run in self.runs if run.verdict != PASSING), self.runs[0])

    @property
    def verdict(self) -> str:
        endings = {
            (run.verdict, *sorted(c.name for c in run.with_outcome(FAILED))) for run in self.runs
        }
        return FLAKY if len(endings) > 1 else self.runs[0].verdict

    @property
    def problem(self) -> str:
        if self.verdict != FLAKY:
            return self.representative.problem
        passes = sum(run.verdict == PASSING for run in self.runs)
        return f"runs disagree, {passes} of {len(self.runs)} passed: {self.representative.problem}"


def judge(trials: Mapping[str, Trial]) -> tuple[str, str, str]:
    """The verdict, the tree that decided it, and what happened there."""
    for tree, trial in trials.items():
        if trial.verdict == FLAKY:
            return FLAKY, tree, trial.problem
    if unpatched := trials.get(UNPATCHED):
        if unpatched.verdict == PASSING:
            return NOT_NEEDED, UNPATCHED, unpatched.representative.counts
        return unpatched.verdict, UNPATCHED, unpatched.problem
    for tree, before in ((WITH, WITHOUT), (FULL, WITH)):
        trial = trials[tree]
        if trial.verdict != PASSING:
            # If the test could be imported and set up before, it is the patch that broke that.
            run = trial.representative
            is_broken = run.with_outcome(ERROR) and trials[before].verdict != ERROR
            return FAILING if is_broken else trial.verdict, tree, trial.problem
    return _judge_without(trials)


def _judge_without(trials: Mapping[str, Trial]) -> tuple[str, str, str]:
    """The verdict on a test that passes with the fix."""
    without = trials[WITHOUT]
    if without.verdict == PASSING:
        unreached = "" if without.representative.reached else ", and reads nothing of the target"
        return NO_EFFECT, WITHOUT, f"the test passes{unreached}"
    if without.verdict == ERROR:
        return ERROR, WITHOUT, without.problem
    failed = {case.name for case in without.representative.with_outcome(FAILED)}
    for tree in (WITH, FULL):
        if not failed & {case.name for case in trials[tree].representative.with_outcome(PASSED)}:
            return ERROR, tree, "no case that fails without the fix was run"
    return PROVEN, WITHOUT, without.representative.counts
