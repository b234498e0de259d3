"""Proving fixes by running each one's test without it and with it, and recording the proofs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from gpatch.engine.stack import Stack
from gpatch.proof.environment import Environment, cached_environment, named_environment
from gpatch.proof.outcome import WHERE, WITH, WITHOUT, Trial, judge
from gpatch.proof.reads import MODIFIED
from gpatch.proof.runner import Runner
from gpatch.proof.scheduler import Scheduler, TestJob, Watcher, unwatched
from gpatch.proof.trees import HunkRef, TreeVariants
from gpatch.series.lock import Proof
from gpatch.series.model import Fix, Release, Series
from gpatch.series.patches import missing_patch
from gpatch.series.proof_status import (
    ABSENT,
    ERROR,
    GOOD_VERDICTS,
    NO_EFFECT,
    PASSING,
    PROVEN,
    UNTESTED,
    ProofInputs,
    effects_of,
    made_with_other_patches,
    pinned,
    proof_statuses_in,
    series_digest,
    whole_digest,
)
from gpatch.series.transaction import transaction
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.upstream.snapshot import Progress


@dataclass(frozen=True)
class Settings:
    """How tests are run."""

    python: str | None = None  # in place of a cached environment
    offline: bool = False
    jobs: int = 1
    repeat: int = 1
    force: bool = False  # run even what has not changed
    hunks: bool = False
    progress: Progress = nullcontext
    watcher: Watcher = unwatched

    def environment(self, series: Series, release: Release, fixes: Iterable[Fix]) -> Environment:
        if self.python:
            return named_environment(self.python, needs_pytest=any(fix.test for fix in fixes))
        return cached_environment(series, release, offline=self.offline, progress=self.progress)


@dataclass
class Verification:
    """The verdict on one fix in one release, and the runs that led to it."""

    fix: str
    release: str
    verdict: str
    reason: str
    log: str | None = None  # of the run that decided it
    trials: dict[str, Trial] = field(default_factory=dict)  # by tree
    proof: Proof | None = None  # for series.lock, if a test was run
    uncovered: list[HunkRef] | None = None  # the hunks that its test passes without, if asked


def verify(
    upstream: ReleaseTree,
    stack: Stack,
    names: Collection[str],
    settings: Settings,
    *,
    unpatched: bool = False,
) -> list[Verification]:
    """Verify these fixes, in the series' order. Nothing is written to the series.

    `stack` is the whole series, and may exist only in memory. A fix that is `not_needed` and has no
    patch in it is tried on unpatched upstream alone, as is every fix with `unpatched`. That gives
    `not-needed` if its test passes, and `failing` if the bug is there.
    """
    series, release = upstream.series, upstream.release
    fixes = [fix for fix in series.fixes.values() if fix.name in names]
    results = {
        f.name: Verification(f.name, release.name, UNTESTED, "it has no test") for f in fixes
    }
    tested = [fix for fix in fixes if fix.has_test]
    if not tested:
        return list(results.values())
    stack = Stack([]) if unpatched else stack
    for fix in tested:
        if not (unpatched or fix.name in stack or release.name in fix.not_needed):
            raise missing_patch(series, release.name, fix.name)
    variants = TreeVariants(stack, upstream)
    jobs = [
        TestJob(fix, tree, f"{release.name}: {fix.name}, {WHERE[tree]}", edits)
        for fix in tested
        for tree, edits in variants.for_proof(fix.name).items()
    ]
    inputs = ProofInputs(series)
    for name, proof in _proofs_without_verdicts(upstream, inputs, stack, tested).items():
        results[name].proof = proof
    runner = Runner(series, release, settings.environment(series, release, tested))
    scheduler = Scheduler(upstream, runner, inputs, stack.paths)
    run = partial(
        scheduler.run, at_once=settings.jobs, force=settings.force, watcher=settings.watcher
    )
    for job, trial in zip(jobs, run(jobs, repeat=settings.repeat), strict=True):
        results[job.fix.name].trials[job.tree] = trial
    for fix in tested:
        result = results[fix.name]
        _conclude(result)
        if result.verdict in (PROVEN, NO_EFFECT):
            _check_loaded(result, fix, variants, run)
        if result.proof:
            reads = _other_reads(result, inputs.suite.files_of(fix))
            result.proof = result.proof._replace(verdict=result.verdict, reads=reads)
        if settings.hunks and result.verdict == PROVEN:
            result.uncovered = _uncovered_hunks(fix, release.name, variants, run)
    return list(results.values())


def _uncovered_hunks(
    fix: Fix, release: str, variants: TreeVariants, run: Callable[..., list[Trial]]
) -> list[HunkRef]:
    trees = list(variants.without_each_hunk(fix.name))
    jobs = [
        TestJob(fix, "hunk", f"{release}: {fix.name}, without {hunk}", edits)
        for hunk, edits in trees
    ]
    trials = zip(trees, run(jobs, repeat=1), strict=True)
    return [hunk for (hunk, _), trial in trials if trial.verdict == PASSING]


def _proofs_without_verdicts(
    upstream: ReleaseTree, inputs: ProofInputs, stack: Stack, fixes: list[Fix]
) -> dict[str, Proof]:
    """The proofs' inputs, taken before the runs so that an edit during them makes a proof stale."""
    release = upstream.release
    identities = {name: upstream.snapshot(name).pin.identity for name in release.revisions}
    at = upstream.overrides()
    own = {name: identity for name, identity in identities.items() if name not in at}
    pins = pinned(upstream.lock, release) | own
    effects = effects_of(upstream.lock, release.name, stack.patches)
    proofs = {}
    for fix in fixes:
        series = series_digest(effects) if fix.name in stack else ""
        proofs[fix.name] = Proof("", inputs.of_proof(release, fix, effects, pins), at, {}, series)
    return proofs


def _conclude(result: Verification) -> None:
    result.verdict, tree, what = judge(result.trials)
    result.reason, result.log = f"{WHERE[tree]}: {what}", result.trials[tree].representative.log


def _check_loaded(
    result: Verification, fix: Fix, variants: TreeVariants, run: Callable[..., list[Trial]]
) -> None:
    """A test that reads none of the fix's files passes for some other reason than the fix."""
    trees = variants.for_proof(fix.name)
    paths = variants.changed_by(fix.name)
    runs = result.trials[WITH].runs
    if any(path in each.loaded for each in runs for path in paths):
        return
    if all(each.sees_every_read for each in runs) and variants.changes_only_contents(fix.name):
        files = paths[0] if len(paths) == 1 else "any file that the fix changes"
        if result.verdict == PROVEN:
            result.verdict = ERROR
            result.reason = f"the test never reads {files}, so the fix is not what makes it pass"
        else:
            result.reason = f"{WHERE[WITHOUT]}: the test passes, and never reads {files}"
    elif result.verdict == PROVEN and len(result.trials[WITHOUT].runs) == 1:
        # Its use of the files cannot be seen. So it must still fail, now that it has passed once.
        title = f"{result.release}: {fix.name}, {WHERE[WITHOUT]} again"
        (result.trials[WITHOUT],) = run([TestJob(fix, WITHOUT, title, trees[WITHOUT])], repeat=2)
        _conclude(result)


def _other_reads(result: Verification, known: Collection[str]) -> dict[str, str]:
    """What the runs read of the series, apart from the `known` files of the test itself."""
    reads: dict[str, str] = {}
    for run in (run for trial in result.trials.values() for run in trial.runs):
        for path, digest in run.reads.items():
            reads[path] = digest if reads.get(path, digest) == digest else MODIFIED
    return {path: each for path, each in reads.items() if path not in known and each != ABSENT}


def record(series: Series, release: Release, results: Iterable[Verification]) -> list[str]:
    """Write the proofs to series.lock, and return the fixes that were left out.

    A proof on an override replaces no proof that holds on the release itself.
    """
    kept, new = [], {}
    with transaction(series) as change:
        statuses = proof_statuses_in(ProofInputs(series), change.lock, release)
        proofs = change.lock.proofs.setdefault(release.name, {})
        for result in results:
            status = statuses.get(result.fix)
            old = status.proof if status else None
            if not result.proof:
                proofs.pop(result.fix, None)
            elif result.proof.at and old and old.verdict in GOOD_VERDICTS and not old.at:
                kept.append(result.fix)
            else:
                new[result.fix] = result.proof
            if result.verdict == PROVEN:
                change.lock.clear_review(release.name, result.fix)
        _update_proofs(proofs, new)
    return kept


def _update_proofs(proofs: dict[str, Proof], new: dict[str, Proof]) -> None:
    """Store the `new` proofs, and change as few lines of series.lock as will do.

    If verifying the whole series wrote its digest into every proof, two branches would always
    conflict. So the proofs that changed anyway say it for all the others.
    """
    patched = [name for name in new if new[name].series]
    series = new[patched[0]].series if patched else ""
    is_whole = made_with_other_patches(series, proofs) <= new.keys()
    for name, proof in new.items():
        old = proofs.get(name)
        if not (is_whole and old and old.series and old == proof._replace(series=old.series)):
            proofs[name] = proof
    if patched and is_whole and made_with_other_patches(series, proofs):
        whole = whole_digest(series, proofs)
        for name in [name for name in patched if proofs[name].series == series] or patched[-1:]:
            proofs[name] = proofs[name]._replace(series=whole)
