"""A pytest plugin that reports to gpatch how each case ended, and in which phase."""

from __future__ import annotations

import os
from collections.abc import Generator
from traceback import walk_tb
from typing import Any

import pytest

from . import tracer

# pytest counts these of unittest's as part of a case's body.
_AROUND_THE_BODY = {"setUp", "asyncSetUp", "tearDown", "asyncTearDown", "doCleanups"}

tracer.finder.move_to_front()  # pytest has put its own hook ahead


def pytest_collection_finish() -> None:
    tracer.report_imports()


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        _report_case(report, "skipped" if report.skipped else "error", "while importing")


def pytest_runtest_call(item: pytest.Item) -> None:
    tracer.report(entered=item.nodeid)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    error = call.excinfo.value if call.excinfo else None
    frames = {frame.f_code.co_name for frame, _ in walk_tb(getattr(error, "__traceback__", None))}
    if tracer.is_the_tests_own_import(error):
        report.gpatch_phase = "while importing"
    elif call.when != "call" or frames & _AROUND_THE_BODY:
        report.gpatch_phase = "in tear-down" if call.when == "teardown" else "in set-up"


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    phase = getattr(report, "gpatch_phase", "")
    if "PYTEST_XDIST_WORKER" in os.environ or (report.passed and report.when != "call"):
        return
    # pytest-rerunfailures reports an attempt that failed as "rerun". It is a failure all the same.
    outcome = report.outcome if report.outcome in ("passed", "skipped") else "failed"
    _report_case(report, "error" if outcome == "failed" and phase else outcome, phase)


def pytest_sessionfinish(exitstatus: int) -> None:
    tracer.report(finished=int(exitstatus))


def _report_case(
    report: pytest.TestReport | pytest.CollectReport, outcome: str, phase: str
) -> None:
    if isinstance(report.longrepr, tuple):
        message = report.longrepr[2]
    else:
        lines = report.longreprtext.splitlines()
        marked = [line[1:].strip() for line in lines if line.startswith("E ")]
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else "".join((marked or lines)[-1:])
    message = message.partition("\n")[0][:300]
    message = f"{phase}: {message}" if outcome == "error" else message
    tracer.report(case=[report.nodeid, outcome, message])
