"""Finding the upstream revision at which a patch stopped applying, or its bug was fixed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from gpatch.engine.plan import APPLIED, NOT_NEEDED, PriorState, plan_apply
from gpatch.engine.stack import Stack
from gpatch.errors import InputError, UnavailableError, UsageError
from gpatch.proof.verify import Settings, verify
from gpatch.rebase import commits
from gpatch.rebase.forecast import with_title
from gpatch.rebase.revisions import worth_trying
from gpatch.series.model import Upstream
from gpatch.series.proof_status import FAILING
from gpatch.upstream import git
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.upstream.source import SourceUnavailable, version_of
from gpatch.worktree.layers import files_of

_TRIES_AMONG_SKIPPED = 6


class BisectStep(NamedTuple):
    has_changed: bool | None  # None if it cannot be determined
    reason: str


class BisectRange(NamedTuple):
    """The revisions from the good end to the bad."""

    revisions: list[str]
    subjects: dict[str, str]
    fork: str = ""  # where the good end's branch left, if it is on one of its own


class BisectResult(NamedTuple):
    last_good: str
    first_bad: str | None  # None if none was found to be
    unsure: list[str]  # those between the two, which could not be judged
    probes: dict[str, BisectStep]


Question = Callable[[ReleaseTree, str], BisectStep]  # about a tree, and the revision that it is


def stops_applying(stack: Stack, fix: str) -> Question:
    def ask(tree: ReleaseTree, revision: str) -> BisectStep:
        plan = plan_apply(stack, files_of(tree, stack.paths), PriorState(), [fix])
        if plan.blocked:
            name = plan.blocked[-1]
            drift = plan.drifts[name][0]
            whose = "" if name == fix else f"{name}, which it needs: "
            return BisectStep(True, f"{whose}{drift.path}: {drift.reason}")
        if plan.states[fix] == APPLIED:
            return BisectStep(True, "upstream has this change")
        return BisectStep(False, "it applies")

    return ask


def is_fixed_upstream(fix: str, settings: Settings) -> Question:
    def ask(tree: ReleaseTree, revision: str) -> BisectStep:
        titled = with_title(settings, commits.short(revision))
        (finding,) = verify(tree, Stack([]), [fix], titled, unpatched=True)
        if finding.verdict == NOT_NEEDED:
            return BisectStep(True, "its test passes")
        if finding.verdict == FAILING:
            return BisectStep(False, "its test fails")
        return BisectStep(None, f"its test cannot run {finding.reason}")

    return ask


def good_end(release: ReleaseTree, upstream: Upstream) -> str:
    pin = release.snapshot(upstream.name).pin
    return pin.commit or pin.revision


def bad_end(release: ReleaseTree, upstream: Upstream, fixed: str | None) -> str:
    """The next release that does not need the fix `fixed`, or else upstream's latest."""
    series, releases = release.series, release.series.oldest_first()
    for later in releases[releases.index(release.release) + 1 :]:
        if fixed and later.name in series.fixes[fixed].not_needed:
            with suppress(UnavailableError):
                tree = release.derive(release=later)
                return good_end(tree, upstream)
    if upstream.kind == "git":
        return "HEAD"
    if versions := worth_trying(release.store, upstream.name):
        return versions[max(versions)]
    raise UsageError(f"{upstream.name} lists no versions", "Name the newer end with --bad.")


def range_between(release: ReleaseTree, upstream: Upstream, good: str, bad: str) -> BisectRange:
    between = _commits if upstream.kind == "git" else _versions
    span = between(release, upstream.name, good, bad)
    if len(span.revisions) < 2:
        raise UsageError(
            f"{commits.short(bad)} is not newer than {commits.short(good)}, so there is nothing "
            "to search",
            "Give an older revision as --good, or a newer one as --bad.",
        )
    return span


def search(
    release: ReleaseTree,
    upstream: Upstream,
    span: BisectRange,
    question: Question,
    tell: Callable[[str, BisectStep], None],
) -> BisectResult:
    revisions, probes = span.revisions, {}

    def has_changed(at: int) -> bool | None:
        overrides = release.at | {upstream.name: revisions[at]}
        tree = release.derive(at=overrides)
        try:
            tree.snapshot(upstream.name).files()
        except (InputError, UnavailableError) as error:
            if isinstance(error, SourceUnavailable) or at in (0, len(revisions) - 1):
                raise
            probe = BisectStep(None, error.cause)
        else:
            probe = question(tree, revisions[at])
        probes[revisions[at]] = probe
        tell(revisions[at], probe)
        return probe.has_changed

    if has_changed(0) is not False:
        raise UsageError(
            f"{commits.short(revisions[0])} cannot be the good end: {probes[revisions[0]].reason}",
            "Give --good a revision that has the bug, where the patch applies and its test runs.",
        )
    old, new = binary_search(len(revisions), has_changed)
    first = revisions[new] if new < len(revisions) else None
    return BisectResult(revisions[old], first, revisions[old + 1 : new], probes)


def _commits(release: ReleaseTree, upstream: str, good: str, bad: str) -> BisectRange:
    """Release tags lie on branches of their own, so the range goes by way of the merge base."""
    repository, (old, new) = commits.resolve(release.store, upstream, good, bad)
    options = ("--first-parent", "--reverse", "--format=%H%x00%P%x00%s")
    listing = git.run(repository, "log", *options, new, f"^{old}", "--").decode(errors="replace")
    rows = [row.split("\0", 2) for row in listing.split("\n")[:-1]]
    subjects = {commit: subject for commit, _, subject in rows}
    fork = rows[0][1].partition(" ")[0] if rows else ""
    if fork in ("", old):
        return BisectRange([old, *subjects], subjects)
    subjects = {fork: commits.read(repository, fork).message.subject, **subjects}
    return BisectRange([old, *subjects], subjects, fork)


def _versions(release: ReleaseTree, upstream: str, good: str, bad: str) -> BisectRange:
    old, new = version_of(good), version_of(bad)
    if not old or not new:
        raise UsageError(
            f"'{bad if old else good}' is not a version of {upstream}",
            "Give --good and --bad versions, such as 1.2.0.",
        )
    inner = [name for v, name in worth_trying(release.store, upstream).items() if old < v < new]
    return BisectRange([good, *inner, bad] if old < new else [], {})


def binary_search(count: int, is_new: Callable[[int], bool | None]) -> tuple[int, int]:
    """The last that is known to be old, and the first known to be new, or `count` if none is.

    Index 0 is old, and the last index is tried first. `is_new` gives None to skip one.
    """
    old, new, tries = 0, count, _TRIES_AMONG_SKIPPED
    skipped: list[int] = []
    at = count - 1
    while old < at < new:
        answer = is_new(at)
        if answer is None:
            skipped.append(at)
        elif answer:
            new = at
        else:
            old = at
        marks = [old, *sorted(each for each in skipped if old < each < new), new]
        gaps = [(start, end) for start, end in pairwise(marks) if end - start > 1]
        # What lies between two skipped ones most likely fails alike, so it is only sampled.
        edges = [gap for gap in gaps if gap[0] == old or gap[1] == new]
        tries -= not edges
        if not gaps or (not edges and tries < 0):
            break
        at = sum(max(edges or gaps, key=lambda gap: gap[1] - gap[0])) // 2
    return old, new
