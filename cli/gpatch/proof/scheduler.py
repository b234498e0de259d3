"""Running many tests on many trees of one release, in parallel, with their results cached."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from gpatch import __version__
from gpatch.engine.state import Edits
from gpatch.proof.outcome import Case, TestRun, Trial
from gpatch.proof.packages import packages_in
from gpatch.proof.runner import Runner
from gpatch.proof.trees import ScratchTree
from gpatch.series.files import write_atomically
from gpatch.series.model import Fix, Series
from gpatch.series.proof_status import ERROR, ProofInputs, digest
from gpatch.upstream.files import sha256_of
from gpatch.upstream.release_tree import ReleaseTree

# Entered around each job that is really run, with its title, its number and how many there are.
Watcher = Callable[[str, int, int], AbstractContextManager[object]]


def unwatched(title: str, number: int, total: int) -> AbstractContextManager[object]:
    return nullcontext()


class TestJob(NamedTuple):
    """One fix's test, to be run on one tree."""

    fix: Fix
    tree: str  # names its log
    title: str
    edits: Edits  # over unpatched upstream


class Scheduler:
    """Runs jobs on scratch trees, which it reuses. Equal jobs are run once."""

    def __init__(
        self, upstream: ReleaseTree, runner: Runner, inputs: ProofInputs, patched: Sequence[str]
    ) -> None:
        self._series = upstream.series
        self._settings = upstream.release.test
        self._runner = runner
        self._inputs = inputs
        self._patched = patched
        self._snapshots = {name: upstream.snapshot(name) for name in upstream.series.upstreams}
        self._results = ResultCache(runner.logs, upstream.series)
        self._idle: SimpleQueue[ScratchTree] = SimpleQueue()

    def run(
        self, jobs: Sequence[TestJob], *, at_once: int, repeat: int, force: bool, watcher: Watcher
    ) -> list[Trial]:
        keys = [self._key(job) for job in jobs]
        trials: dict[str, Trial] = {}
        pending: dict[str, TestJob] = {}
        for key, job in zip(keys, jobs, strict=True):
            if not force and repeat == 1 and (cached := self._results.get(key)):
                trials[key] = cached
            else:
                pending.setdefault(key, job)
        if not pending:
            return [trials[key] for key in keys]
        originals = {name: snapshot.directory() for name, snapshot in self._snapshots.items()}

        def work(number: int, key: str) -> Trial:
            job = pending[key]
            with watcher(job.title, number, len(pending)), self._scratch(originals, top) as scratch:
                patched = scratch.reset_to(job.edits)
                packages = packages_in(self._series, scratch.directories, self._patched)
                label = f"{job.tree}-{key[:8]}"
                trial = self._runner.trial(job.fix, packages, label, repeat, patched)
            self._results.put(key, trial)
            return trial

        with TemporaryDirectory(prefix="gpatch-", ignore_cleanup_errors=True) as top:
            pool = ThreadPoolExecutor(at_once)
            try:
                done = pool.map(work, range(1, len(pending) + 1), pending)
                trials |= zip(pending, done, strict=True)
            except BaseException:
                self._runner.stop.set()
                raise
            finally:
                pool.shutdown(cancel_futures=True)
                self._idle = SimpleQueue()
        return [trials[key] for key in keys]

    @contextmanager
    def _scratch(self, originals: dict[str, Path], top: str) -> Iterator[ScratchTree]:
        try:
            scratch = self._idle.get_nowait()
        except Empty:
            scratch = ScratchTree(self._series, originals, Path(mkdtemp(dir=top)).resolve())
        yield scratch
        self._idle.put(scratch)

    def _key(self, job: TestJob) -> str:
        scripts = [Path(each) for each in job.fix.test_command if os.path.isabs(each)]
        return digest(
            __version__,
            [
                (s.pin.identity, s.upstream.subdir, s.upstream.packages)
                for s in self._snapshots.values()
            ],
            sorted((path, blob and (blob.hash, blob.git_mode)) for path, blob in job.edits.items()),
            self._inputs.of_test(job.fix),
            [sha256_of(script.resolve()) for script in scripts if os.path.isfile(script)],
            self._runner.environment.identity,
            self._settings._replace(requirements=None),
        )


class ResultCache:
    """Earlier trials. A key covers what is known before a run, and what it read is checked too."""

    def __init__(self, directory: Path, series: Series) -> None:
        self._directory = directory
        self._series = series

    def get(self, key: str) -> Trial | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            stored = json.loads((self._directory / f"{key}.json").read_bytes())
            runs = [
                TestRun([Case(*case) for case in cases], fault, str(self._directory / log), *rest)
                for cases, fault, log, *rest in stored["test_runs"]
            ]
            inputs = ProofInputs(self._series)
            has_logs = runs and all(os.path.exists(run.log) for run in runs)
            if has_logs and not any(inputs.changed_paths(run.reads) for run in runs):
                return Trial(runs, is_cached=True)
        return None

    def put(self, key: str, trial: Trial) -> None:
        file = self._directory / f"{key}.json"
        if trial.verdict == ERROR:  # its cause may lie outside of everything that a key covers
            file.unlink(missing_ok=True)
            return
        runs = [run._replace(log=os.path.basename(run.log)) for run in trial.runs]
        write_atomically(file, json.dumps({"test_runs": runs}).encode())
