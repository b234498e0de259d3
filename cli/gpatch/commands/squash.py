from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.session import Session
from gpatch.edit.rearrange import squash
from gpatch.ui.series import report, tell_of_backup
from gpatch.ui.terminal import hint, note

_fixes = options.completing("fixes")


@options.command(
    "squash",
    "gpatch squash size-typo --into size-overflow",
    "gpatch squash team-io team-net --into team-core",
)
@click.argument("names", metavar="FIX...", nargs=-1, required=True, shell_complete=_fixes)
@click.option(
    "--into", metavar="OTHER", required=True, shell_complete=_fixes, help="The fix that remains."
)
@options.upstream
@options.json
@options.exclusive
def command(session: Session, names: tuple[str, ...], into: str) -> None:
    """Make one fix of several, in every release.

    OTHER gets the changes, tests, links and dependencies of each FIX, and takes its place in
    `requires` and in profiles. Each release's fully patched files stay the same.
    """
    series, squashed = session.series, dict.fromkeys(names)
    fixes = [series.fix(name) for name in (*squashed, into)]
    result = squash(session.every_tree(), squashed, into)
    rows: list[dict[str, object]] = [{"name": into, "was": name} for name in squashed]
    report(f"Squashed {', '.join(squashed)} into {into}", result, *rows, as_json=session.as_json)
    tell_of_backup()
    if any(len({fix.is_optional(each) for fix in fixes}) > 1 for each in series.releases):
        note(f"{into} is applied by default where only some of the fixes were optional")
    if any(fix.not_needed_if != fixes[0].not_needed_if for fix in fixes):
        note(f"{into} has no `not_needed_if` now, since the fixes differed in it")
    if any(fix.has_test for fix in fixes):
        hint(f"Prove it again with 'gpatch verify {into}'.")
