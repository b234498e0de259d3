"""How a test's runs ended, case by case."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from gpatch.series.standing import ERROR, FAILING, FLAKY, PASSING

PASSED, SKIPPED, FAILED = "passed", "skipped", "failed"
SEVERITY = (SKIPPED, PASSED, ERROR, FAILED)  # of a case's several reports, the last here counts


class Case(NamedTuple):
    name: str
    outcome: str  # FAILED in its body; ERROR anywhere else
    message: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.name.rpartition("/")[2], self.message)))


class Run(NamedTuple):
    cases: list[Case]
    fault: str  # why the cases cannot be believed, if they cannot
    log: str
    seconds: float = 0
    reached: bool = True  # it imported or read something of the target
    read: tuple[str, ...] = ()  # the series' files that it did

    def named(self, outcome: str) -> list[Case]:
        return [case for case in self.cases if case.outcome == outcome]

    @property
    def verdict(self) -> str:
        if self.named(FAILED) and not self.fault:
            return FAILING
        return ERROR if self.fault or self.named(ERROR) or not self.named(PASSED) else PASSING

    @property
    def trouble(self) -> str:
        if bad := self.fault or next(iter(self.named(FAILED) + self.named(ERROR)), None):
            return str(bad)
        if self.named(PASSED):
            return ""
        return f"every case was skipped: {self.cases[0].message}" if self.cases else "no case ran"

    @property
    def counts(self) -> str:
        counts = Counter(case.outcome for case in self.cases)
        return ", ".join(f"{counts[each]} {each}" for each in SEVERITY[::-1] if counts[each])


class Trial(NamedTuple):
    """All runs of one test on one tree."""

    runs: list[Run]
    is_cached: bool = False

    @property
    def telling(self) -> Run:
        """The run to look at: the first that did not pass, if any."""
        return next((run for run in self.runs if run.verdict != PASSING), self.runs[0])

    @property
    def verdict(self) -> str:
        endings = {(run.verdict, *sorted(c.name for c in run.named(FAILED))) for run in self.runs}
        return FLAKY if len(endings) > 1 else self.runs[0].verdict

    @property
    def trouble(self) -> str:
        if self.verdict != FLAKY:
            return self.telling.trouble
        passes = sum(run.verdict == PASSING for run in self.runs)
        return f"runs disagree, {passes} of {len(self.runs)} passed: {self.telling.trouble}"
