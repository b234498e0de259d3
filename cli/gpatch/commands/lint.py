from __future__ import annotations

import os

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.errors import plural
from gpatch.series.lint import Diagnostic, lint
from gpatch.ui.terminal import err, out, out_json, short_path, styled

_STYLES = {"error": "red", "warning": "yellow"}


@options.command("lint", "gpatch lint", "gpatch lint -r v0.26.0 --json")
@options.release
@options.json
def command(session: Session) -> int:
    """Look for faults in the series, offline.

    Errors exit 1: stray, missing and broken patches, undeclared dependencies, and hunks with
    twins. It only warns of fixes that have no test, cancel or need review, of missing and stale
    proofs, and of unpinned releases.
    """
    diagnostics = lint(session.series, session.lock, session.releases())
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
    if os.environ.get("GITHUB_ACTIONS"):
        for diagnostic in diagnostics:
            err(_annotation(diagnostic))
    return int(bool(errors))


def _annotation(diagnostic: Diagnostic) -> str:
    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in "%\r\n" + more else c for c in text)

    file = os.path.relpath(diagnostic.file, os.environ.get("GITHUB_WORKSPACE") or ".")
    place = f"file={escaped(file, ':,')}" + (f",line={diagnostic.line}" if diagnostic.line else "")
    text = escaped(f"{diagnostic.message}\n{diagnostic.hint}")
    return f"::{diagnostic.level} {place},title=gpatch {diagnostic.rule}::{text}"
