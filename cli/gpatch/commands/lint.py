from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.project_check import project_diagnostics
from gpatch.app.session import Session
from gpatch.dependency.backend_files import installed_release
from gpatch.errors import plural
from gpatch.series.lint import lint
from gpatch.series.model import project_of
from gpatch.ui.ci import annotate
from gpatch.ui.hints import runnable
from gpatch.ui.terminal import out, out_json, short_path, styled

_STYLES = {"error": "red", "warning": "yellow"}


@options.command("lint", "gpatch lint", "gpatch lint -r v0.26.0 --json")
@options.release
@click.option("--strict", is_flag=True, help="Make every gap in a release an error.")
@options.json
def command(session: Session, strict: bool) -> int:
    """Look for faults in the series, offline.

    Errors exit 1: stray, missing, incomplete and broken patches, undeclared dependencies, patches
    written for another order, and hunks that match twice. It only warns of fixes that are not
    ported, are behind, need review, cancel or have no test, of missing and stale proofs, and of
    unpinned releases. For a dependency, an install of the project that is unpatched is an error.
    """
    series = session.series
    installed = installed_release(series.root) if project_of(series.root) else None
    diagnostics = lint(series, session.lock, session.releases(), installed, strict=strict)
    diagnostics = sorted([*project_diagnostics(session), *diagnostics], key=lambda each: each.level)
    diagnostics = [each._replace(hint=runnable(each.hint)) for each in diagnostics]
    errors = sum(diagnostic.level == "error" for diagnostic in diagnostics)
    if session.as_json:
        rows = [diagnostic.to_json() for diagnostic in diagnostics]
        out_json([], findings=rows)
    else:
        for diagnostic, following in zip(diagnostics, [*diagnostics[1:], None], strict=False):
            place = short_path(diagnostic.file) + (f":{diagnostic.line}" if diagnostic.line else "")
            level = styled(diagnostic.level, _STYLES[diagnostic.level])
            out(f"{place}: ", level, f": {diagnostic.message}")
            if not following or following.hint != diagnostic.hint:
                out(styled(f"  {diagnostic.hint}", "dim"))
        out(f"{plural(errors, 'error')}, {plural(len(diagnostics) - errors, 'warning')}")
    for each in diagnostics:
        message = f"{each.message}\n{each.hint}"
        annotate(each.level, each.file, f"gpatch {each.rule}", message, each.line)
    return int(bool(errors))
