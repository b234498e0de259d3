"""From the trials of a fix to its verdict."""

from __future__ import annotations

from collections.abc import Mapping

from gpatch.proof.outcome import FAILED, PASSED, Trial
from gpatch.series.standing import ERROR, FAILING, FLAKY, NO_EFFECT, NOT_NEEDED, PASSING, PROVEN

WITHOUT, WITH, FULL, STOCK = "without", "with", "full", "stock"
WHERE = {
    WITHOUT: "without the fix",
    WITH: "with the fix",
    FULL: "with the whole series",
    STOCK: "on the stock tree",
}


def judge(trials: Mapping[str, Trial]) -> tuple[str, str, str]:
    """The verdict, the tree that decided it, and what happened there."""
    for tree, trial in trials.items():
        if trial.verdict == FLAKY:
            return FLAKY, tree, trial.trouble
    if stock := trials.get(STOCK):
        if stock.verdict == PASSING:
            return NOT_NEEDED, STOCK, stock.telling.counts
        return stock.verdict, STOCK, stock.trouble
    for tree, before in ((WITH, WITHOUT), (FULL, WITH)):
        trial = trials[tree]
        if trial.verdict != PASSING:
            # If the test could be imported and set up before, it is the patch that broke that.
            run = trial.telling
            is_broken = run.named(ERROR) and trials[before].verdict != ERROR
            return FAILING if is_broken else trial.verdict, tree, trial.trouble
    without = trials[WITHOUT]
    if without.verdict == PASSING:
        unreached = "" if without.telling.reached else ", and imports nothing of the target"
        return NO_EFFECT, WITHOUT, f"the test passes{unreached}"
    if without.verdict == ERROR:
        return ERROR, WITHOUT, without.trouble
    failed = {case.name for case in without.telling.named(FAILED)}
    for tree in (WITH, FULL):
        if not failed & {case.name for case in trials[tree].telling.named(PASSED)}:
            return ERROR, tree, "no case that fails without the fix was run"
    return PROVEN, WITHOUT, without.telling.counts
