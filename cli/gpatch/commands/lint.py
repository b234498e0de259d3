from __future__ import annotations

import os

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.series.lint import Finding, lint
from gpatch.ui.terminal import say, say_json, short_path, styled, tell

_STYLES = {"error": "red", "warning": "yellow"}


@options.command("lint", "gpatch lint", "gpatch lint -r v0.26.0 --json")
@options.release
@options.json
def command(session: Session) -> int:
    """Look for faults in the series, offline.

    Errors exit 1: stray, missing and broken patches, undeclared dependencies, and hunks with
    twins. It only warns of fixes that have no test or that cancel, of missing and stale proofs,
    and of unpinned releases.
    """
    findings = lint(session.series, session.lock, session.releases())
    errors = sum(finding.level == "error" for finding in findings)
    if session.as_json:
        rows = [finding.to_json() for finding in findings]
        say_json([], findings=rows)
    else:
        for finding, following in zip(findings, [*findings[1:], None], strict=False):
            place = short_path(finding.file) + (f":{finding.line}" if finding.line else "")
            level = styled(finding.level, _STYLES[finding.level])
            say(f"{place}: ", level, f": {finding.message}")
            if not following or following.hint != finding.hint:
                say(styled(f"  {finding.hint}", "dim"))
        say(f"{_count(errors, 'error')}, {_count(len(findings) - errors, 'warning')}")
    if os.environ.get("GITHUB_ACTIONS"):
        for finding in findings:
            tell(_annotation(finding))
    return int(bool(errors))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _annotation(finding: Finding) -> str:
    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in "%\r\n" + more else c for c in text)

    file = os.path.relpath(finding.file, os.environ.get("GITHUB_WORKSPACE") or ".")
    place = f"file={escaped(file, ':,')}" + (f",line={finding.line}" if finding.line else "")
    text = escaped(f"{finding.message}\n{finding.hint}")
    return f"::{finding.level} {place},title=gpatch {finding.rule}::{text}"
