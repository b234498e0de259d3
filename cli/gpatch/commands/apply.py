from __future__ import annotations

from functools import partial

import click

from gpatch.app import actions, options
from gpatch.app.session import Session
from gpatch.app.targets import open_target, open_targets, reject_unused_flags, target_words
from gpatch.errors import UsageError


@options.command(
    "apply",
    "gpatch apply --installed",
    "gpatch apply bad-words-index -r v0.26.0 --target ~/vllm-gaudi",
)
@options.selection
@options.release
@options.target
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
@click.option("--check", "only_check", is_flag=True, help="The same as 'gpatch check'.")
@click.option("--test", "then_test", is_flag=True, help="Then run the fixes' tests.")
@options.upstream
@options.json
def command(session: Session, dry_run: bool, only_check: bool, then_test: bool) -> int:
    """Apply fixes to a work tree, a directory or installed packages.

    With no FIX, it applies every fix that is not optional. Every file is changed, or none.
    """
    if dry_run + only_check + then_test > 1:
        raise UsageError("--dry-run, --check and --test exclude one another", "Give one of them.")
    if not then_test:
        reject_unused_flags(session)
    request, as_json = session.request, session.as_json
    if only_check:
        return actions.check(open_targets(session, "check"), request, as_json=as_json)
    target, finish = open_target(session), None
    if then_test:
        from gpatch.app.testing import test_applied  # a plain apply must not load the test runner

        finish = partial(test_applied, session, target)
    command = ["gpatch", "apply", *target_words(session, target.release)]
    return actions.apply(target, request, command, dry_run=dry_run, as_json=as_json, finish=finish)
