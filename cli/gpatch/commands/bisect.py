from __future__ import annotations

import click

from gpatch.app import options
from gpatch.app.proving import settings_of
from gpatch.app.session import Session
from gpatch.errors import UnavailableError, UsageError
from gpatch.rebase import bisect
from gpatch.rebase.bisect import BisectRange, BisectResult, BisectStep
from gpatch.rebase.commits import short
from gpatch.rebase.resume import release_source
from gpatch.series.model import Fix
from gpatch.series.patches import load_stack, releases_with
from gpatch.ui.terminal import err, hint, note, out, out_json, styled, wrapped
from gpatch.ui.verdicts import format_overrides
from gpatch.upstream.release_tree import ReleaseTree


@options.command(
    "bisect", "gpatch bisect bad-words-index", "gpatch bisect async-discard --cured --bad main"
)
@click.argument("name", metavar="FIX", shell_complete=options.completing("fixes"))
@options.release
@click.option("--good", metavar="REV", help="The older end. Default: the release's revision.")
@click.option("--bad", metavar="REV", help="The newer end. Default: upstream's latest.")
@click.option("--cured", is_flag=True, help="Find where its test first passes without it.")
@options.python
@options.upstream
@options.json
def command(session: Session, name: str, good: str | None, bad: str | None, cured: bool) -> None:
    """Find the upstream revision that broke a patch, or fixed its bug.

    It searches the commits or versions of the upstream that the fix changes, starting from the
    newest release that has its patch. --at is for the other upstreams.
    """
    fix = session.series.fix(name)
    if cured and not fix.has_test:
        raise UsageError(
            f"{name} has no test that could show where upstream fixed its bug",
            "Give it a `test` in series.toml.",
        )
    release = _release_with(session, fix)
    stack = load_stack(session.series, release.release.name)
    (patch,) = (each for each in stack.patches if each.name == name)
    changed = {session.series.upstream_of(path) for path in patch.paths}
    upstream = next(each for each in session.series.upstreams.values() if each in changed)
    good = good or bisect.good_end(release, upstream)
    bad = bad or bisect.bad_end(release, upstream, name if cured else None)
    span = bisect.range_between(release, upstream, good, bad)
    others = release.release.revisions | release.at
    del others[upstream.name]
    beside = f", with {format_overrides(others)}" if others and (cured or len(changed) > 1) else ""
    note(f"{upstream.name} {short(good)} to {short(bad)}: {len(span.revisions)} revisions{beside}")
    if cured:
        question = bisect.is_fixed_upstream(name, settings_of(session))
    else:
        question = bisect.stops_applying(stack, name)
    answer = bisect.search(release, upstream, span, question, _show_trial)
    if session.as_json:
        row = {"name": name, "release": release.release.name, "upstream": upstream.name}
        out_json([row | _as_json(answer, span)])
    else:
        _show(name, answer, span, cured=cured)
    if cured and others and (answer.unsure or not answer.first_bad):
        hint(
            f"Newer code may need a newer {', '.join(others)}: give --at {next(iter(others))}=REV."
        )


def _release_with(session: Session, fix: Fix) -> ReleaseTree:
    """The chosen one, or else the newest that has the patch and can be reached."""
    series, chosen = session.series, session.chosen_release()
    releases = [chosen.name] if chosen else [each.name for each in series.oldest_first()][::-1]
    having = releases_with(series, fix.name, releases)
    for release in having:
        tree = session.work_tree(series.releases[release]).upstream
        try:
            if series.first_upstream.name not in tree.at:
                tree = tree.with_defaults(release_source(tree, release).at)
        except UnavailableError as error:
            if release == having[-1]:
                raise
            note(f"skipped {release}: {error.cause}")
        else:
            return tree
    raise UsageError(
        f"{fix.name} has no patch for {', '.join(releases)}",
        "Choose a release that has one, with -r."
        if releases_with(series, fix.name, series.releases)
        else f"Write one first, with 'gpatch refresh {fix.name}'.",
    )


def _show_trial(revision: str, probe: BisectStep) -> None:
    err(f"  {short(revision)}: ", "skipped: " if probe.has_changed is None else "", probe.reason)


def _as_json(answer: BisectResult, span: BisectRange) -> dict[str, object]:
    first = answer.first_bad
    return {
        "last_good": answer.last_good,
        "first_bad": first,
        "subject": span.subjects.get(first or ""),
        "reason": answer.probes[first].reason if first else None,
        "unsure": answer.unsure,
        "skipped": [rev for rev, probe in answer.probes.items() if probe.has_changed is None],
    }


def _show(fix: str, answer: BisectResult, span: BisectRange, *, cured: bool) -> None:
    last, first, unsure = answer.last_good, answer.first_bad, answer.unsure
    details = []
    if first:
        event = "is fixed upstream" if cured else "stops applying"
        when = f"after {short(last)}, by" if unsure else "at"
        out(f"{fix} {event} {when} ", styled(short(first), "bold"))
        details += [span.subjects.get(first, ""), answer.probes[first].reason]
    else:
        out(f"{fix} {'is still needed' if cured else 'still applies'} at {short(last)}")
    if unsure:
        ends = " to ".join(map(short, dict.fromkeys([unsure[0], unsure[-1]])))
        details.append(f"{len(unsure)} could not be judged, and may be the one: {ends}")
    if first == span.fork:
        details.append(
            f"that is where the branch of {short(last)} began, so what makes the difference "
            "is on that branch"
        )
    for text in filter(None, details):
        for row in wrapped(text, "  ", "    "):
            out(row)
