from __future__ import annotations

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.errors import plural
from gpatch.series.lint import lint
from gpatch.ui.ci import annotate
from gpatch.ui.hints import runnable
from gpatch.ui.terminal import out, out_json, short_path, styled

_STYLES = {"error": "red", "warning": "yellow"}


@options.command("lint", "gpatch lint", "gpatch lint -r v0.26.0 --json")
@options.release
@options.json
def command(session: Session) -> int:
    """Look for faults in the series, offline.

    Errors exit 1: stray, missing and broken patches, undeclared dependencies, patches written for
    another order, and hunks that match twice. It only warns of fixes that have no test, cancel or
    need review, of missing and stale proofs, and of unpinned releases.
    """
    diagnostics = lint(session.series, session.lock, session.releases())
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
