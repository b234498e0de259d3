from __future__ import annotations

from gpatch.app import actions, options
from gpatch.app.project_check import warn_of_project
from gpatch.app.session import Session
from gpatch.app.targets import open_targets, reject_unused_flags
from gpatch.series.model import project_of


@options.command("check", "gpatch check --installed || exit 1")
@options.selection
@options.release
@options.target
@options.upstream
@options.json
def command(session: Session) -> int:
    """Say whether a tree has the fixes. Writes nothing.

    Exits 0 if all are applied, 1 if some are not, and 2 if one has drifted. For a dependency,
    it also exits 1 if some install of the project would be unpatched.
    """
    reject_unused_flags(session)
    is_miswired = warn_of_project(session)
    code = actions.check(open_targets(session, "check"), session.request, as_json=session.as_json)
    if code and not is_miswired and session.installed and project_of(session.series.root):
        from gpatch.app.dependencies import offer_to_install  # other checks must not wait for it

        offer_to_install(session.series)
    return max(code, int(is_miswired))
