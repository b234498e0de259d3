"""The check of a project that `lint`, `status` and `check` run for a series under patched/."""

from __future__ import annotations

from itertools import zip_longest
from typing import TYPE_CHECKING

from gpatch.app.session import Session
from gpatch.series.model import project_of
from gpatch.ui.terminal import hint, note, warn

if TYPE_CHECKING:
    from gpatch.dependency.outcome import Finding
    from gpatch.series.lint import Diagnostic


def _findings(session: Session) -> list[Finding]:
    """The errors and warnings about installs of the series' project, if it has one."""
    root = project_of(session.series.root)
    if not root:
        return []
    # Other series must not wait for these.
    from gpatch.dependency.outcome import check_project
    from gpatch.dependency.project import Project

    found = check_project(Project(root), session.series, session.lock)
    return [each for each in found if each.level != "note"]


def project_diagnostics(session: Session) -> list[Diagnostic]:
    from gpatch.series.lint import Diagnostic  # `check` and `status` must not wait for it

    return [
        Diagnostic("install", each.message, each.hint, each.file, is_error=each.level == "error")
        for each in _findings(session)
    ]


def warn_of_project(session: Session) -> bool:
    """Print the errors alone, and say whether there are any."""
    errors = [each for each in _findings(session) if each.level == "error"]
    show_findings(errors)
    return bool(errors)


def show_findings(findings: list[Finding]) -> None:
    for each, following in zip_longest(findings, findings[1:]):
        (note if each.level == "note" else warn)(each.message)
        if not following or following.hint != each.hint:
            hint(each.hint)
