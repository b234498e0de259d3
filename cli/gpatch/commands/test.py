from __future__ import annotations

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.app.targets import open_targets
from gpatch.app.testing import run_tests
from gpatch.ui.terminal import note, out_json
from gpatch.ui.verdicts import exit_code


@options.command("test", "gpatch test", "gpatch test bad-words-index --installed")
@options.fixes
@options.release
@options.target
@options.upstream
@options.json
def command(session: Session) -> int:
    """Run the fixes' tests on a tree as it is now.

    With no FIX, it tests every applied fix. Tests run in an environment built from [test]
    requirements, unless --python or --installed gives an interpreter.
    """
    named, rows = session.named_fixes(), []
    for target in open_targets(session, "test"):
        names = named
        if named is not None:
            names = [name for name in named if session.series.fixes[name].covers(target.release)]
        rows += run_tests(session, target, names)
    tested = {row.name for row in rows}
    target.catalog.require_patches(name for name in session.request.names if name not in tested)
    if not rows and named is None:
        note("no fix is applied, so nothing was tested; name a fix to test it anyway")
    if session.as_json:
        out_json(row.to_json() for row in rows)
    return exit_code(row.verdict for row in rows)
