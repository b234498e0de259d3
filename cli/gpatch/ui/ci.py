"""Results in the forms that CI systems read: JUnit XML, and GitHub's annotations and summaries."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from gpatch.exchange import markdown
from gpatch.proof.subsets import Subsets
from gpatch.proof.verify import Verification
from gpatch.series.model import Series
from gpatch.series.proof_status import ERROR, FAILING, GOOD_VERDICTS, PASSING, UNTESTED
from gpatch.ui.terminal import err
from gpatch.ui.verdicts import exit_code, format_overrides


def annotate_results(series: Series, results: Sequence[Verification]) -> None:
    for each in results:
        patch = series.patch_path(each.release, each.fix)
        file = patch if patch.exists() else series.path
        if each.verdict not in GOOD_VERDICTS:
            level = "warning" if each.verdict == UNTESTED else "error"
            title = f"{each.fix} on {each.release}: {each.verdict}"
            annotate(level, file, title, each.reason)
        for hunk in each.uncovered or ():
            title = f"{each.fix} on {each.release}"
            annotate("notice", file, title, f"the hunk at {hunk} is not covered by the test")


def annotate(
    level: str, file: os.PathLike[str], title: str, message: str, line: int | None = None
) -> None:
    """Print an annotation on standard error, if this is a job of GitHub Actions."""
    if os.environ.get("GITHUB_ACTIONS"):
        path = os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or ".")
        place = f"file={_escaped(path, ':,')}" + (f",line={line}" if line else "")
        err(f"::{level} {place},title={_escaped(title, ':,')}::{_escaped(message)}")


def summary(
    results: Sequence[Verification],
    subsets: Mapping[str, Subsets],
    reviews: Mapping[str, Mapping[str, Sequence[str]]],
) -> str:
    """A Markdown table. `reviews` has the guesses that need review, by release and then by fix."""
    rows: list[Sequence[str]] = [("Release", "Fix", "Verdict", "Detail")]
    for each in _with_subsets(results, subsets):
        at = f" ({format_overrides(each.proof.at)})" if each.proof and each.proof.at else ""
        verdict, details = each.verdict, [each.reason]
        details += [f"not covered by the test: {hunk}" for hunk in each.uncovered or ()]
        if guesses := reviews.get(each.release, {}).get(each.fix):
            verdict += ", needs review"
            details += guesses
        cells = (each.release + at, each.fix, verdict, "; ".join(details))
        rows.append([markdown.text(_printable(cell)) for cell in cells])
    return "\n".join(["", "### gpatch verify", "", *markdown.table(rows), ""])


def junit(
    results: Sequence[Verification], subsets: Mapping[str, Subsets], *, strict: bool
) -> bytes:
    """JUnit XML, with a suite for each release, and a case for each fix."""
    top = ElementTree.Element("testsuites", name="gpatch verify")
    suites: dict[str, ElementTree.Element] = {}
    for each in _with_subsets(results, subsets):
        if each.release not in suites:
            suites[each.release] = ElementTree.SubElement(top, "testsuite", name=each.release)
        runs = {run.log: run.seconds for trial in each.trials.values() for run in trial.runs}
        attributes = {
            "classname": each.release,
            "name": each.fix,
            "time": f"{sum(runs.values()):.2f}",
        }
        case = ElementTree.SubElement(suites[each.release], "testcase", attributes)
        message = _printable(f"{each.verdict}: {each.reason}")
        if exit_code([each.verdict], strict=strict):
            ElementTree.SubElement(
                case, "error" if each.verdict == ERROR else "failure", message=message
            )
        elif each.verdict == UNTESTED:
            ElementTree.SubElement(case, "skipped", message=message)
        ElementTree.SubElement(case, "system-out").text = "\n".join(
            [message, *map(_printable, runs)]
        )
    totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for parent in (top, *suites.values()):
        for total, tag in totals.items():
            parent.set(total, str(len(parent.findall(f".//{tag}"))))
    ElementTree.indent(top)
    return bytes(ElementTree.tostring(top, encoding="utf-8", xml_declaration=True)) + b"\n"


def _with_subsets(
    results: Sequence[Verification], subsets: Mapping[str, Subsets]
) -> list[Verification]:
    return [
        *results,
        *(
            Verification("every selection", release, FAILING if each.faults else PASSING, str(each))
            for release, each in subsets.items()
        ),
    ]


def _escaped(text: str, more: str = "") -> str:
    return "".join(f"%{ord(each):02X}" if each in "%\r\n" + more else each for each in text)


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
