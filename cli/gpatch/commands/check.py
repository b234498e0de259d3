from __future__ import annotations

from gpatch.app import actions, options
from gpatch.app.session import Session
from gpatch.app.targets import open_targets, reject_unused_flags
from gpatch.series.find import project_of


@options.command("check", "gpatch check --installed || exit 1")
@options.selection
@options.release
@options.target
@options.upstream
@options.json
def command(session: Session) -> int:
    """Say whether a tree has the fixes. Writes nothing.

    Exits 0 if all are applied, 1 if some are not, and 2 if one has drifted.
    """
    reject_unused_flags(session)
    code = actions.check(open_targets(session, "check"), session.request, as_json=session.as_json)
    if code and session.installed and project_of(session.series.root):
        from gpatch.app.dependencies import offer_to_install  # other checks must not wait for it

        offer_to_install(session.series, session.series.releases)
    return code
