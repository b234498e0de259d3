"""The flow of every command that proves fixes: verify them, show the verdicts and record them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from gpatch.app.session import Session, progress
from gpatch.engine.stack import Stack
from gpatch.errors import shell_line
from gpatch.proof.verify import Settings, Verification, record, verify
from gpatch.series.patches import load_stack
from gpatch.series.proof_status import NO_EFFECT, PROVEN, proof_statuses
from gpatch.ui import ci
from gpatch.ui.hints import runnable
from gpatch.ui.terminal import err, hint, note
from gpatch.ui.verify import RunProgress, show_results
from gpatch.upstream.release_tree import ReleaseTree


def prove(
    session: Session,
    upstream: ReleaseTree,
    names: Collection[str],
    *,
    stack: Stack | None = None,
    recording: bool = True,
    settings: Settings | None = None,
    advising: bool = True,
) -> list[Verification]:
    """Verify fixes of a release, record the proofs, and show the table unless --json is set.

    `stack` is used in place of the release's patch files. `verdicts.exit_code` gives the exit code.
    """
    series, release = upstream.series, upstream.release
    stack = stack or load_stack(series, release.name)
    results = verify(upstream, stack, names, settings or settings_of(session))
    if not session.as_json:
        show_results(upstream, results)
    if recording and not series.builtin:
        if kept := record(series, release, results):
            note(
                f"the result on the override was not recorded for {', '.join(kept)}, because "
                f"series.lock has a proof on {release.name} itself"
            )
        session.reload()
    if advising:
        advise_on_no_effect(session, results)
    ci.annotate_results(series, results)
    return results


def settings_of(session: Session) -> Settings:
    """Settings with the session's --python and --offline, and progress on standard error."""
    return Settings(
        python=session.python,
        offline=session.offline,
        progress=progress,
        watcher=RunProgress(progress).watch,
    )


def advise_on_no_effect(session: Session, results: Sequence[Verification]) -> None:
    """For each test that passes without its fix, say whether the test or the fix is at fault."""
    without_effect = [each for each in results if each.verdict == NO_EFFECT]
    if not without_effect:
        return
    verdicts = {
        (name, release): status.status
        for release, statuses in proof_statuses(session.series, session.lock).items()
        for name, status in statuses.items()
    }
    verdicts |= {(each.fix, each.release): each.verdict for each in results}
    for each in without_effect:
        name, release = each.fix, each.release
        proven = [
            other for other in session.series.releases if verdicts.get((name, other)) == PROVEN
        ]
        if proven:
            note(f"the test of {name} is proven on {', '.join(proven)}: upstream may have fixed it")
        else:
            note(f"the test of {name} is proven on no other release: it may not reach the bug")
        hint(f"Correct the test, or if {release} does not have the bug, run:")
        why = f"{release} does not have the bug"
        err("  ", runnable(shell_line("gpatch", "retire", name, "-r", release, "--why", why)))
