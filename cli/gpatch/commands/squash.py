from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.rearrange import squash
from gpatch.ui.series import report, tell_of_backup
from gpatch.ui.terminal import hint, note

_fixes = options.completing("fixes")


@options.command("squash", "gpatch squash size-typo --into size-overflow")
@click.argument("name", metavar="FIX", shell_complete=_fixes)
@click.option(
    "--into", metavar="OTHER", required=True, shell_complete=_fixes, help="The fix that remains."
)
@options.upstream
@options.json
@options.exclusive
def command(session: Session, name: str, into: str) -> None:
    """Make one fix of two, in every release.

    OTHER gets the changes, tests, links and dependencies of FIX, and takes its place in `requires`
    and in profiles. Each release's fully patched files stay the same.
    """
    fix, other = session.series.fix(name), session.series.fix(into)
    result = squash(session.every_tree(), name, into)
    report(f"Squashed {name} into {into}", result, as_json=session.as_json, name=into, was=name)
    tell_of_backup()
    if any(fix.is_optional(each) != other.is_optional(each) for each in session.series.releases):
        note(f"{into} is applied by default where only one of the two was optional")
    if fix.not_needed_if != other.not_needed_if:
        note(f"{into} has no `not_needed_if` now, since the two fixes differed in it")
    if fix.has_test or other.has_test:
        hint(f"Prove it again with '{session.command_line('verify', into)}'.")
