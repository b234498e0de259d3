"""Running many tests on many variants of one release: side by side, and none twice."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from gpatch import __version__
from gpatch.proof.outcome import Trial
from gpatch.proof.results import Results
from gpatch.proof.runner import Runner
from gpatch.proof.scratch import Scratch
from gpatch.proof.subject import subject_in
from gpatch.series.model import Fix
from gpatch.series.standing import Inputs, digest
from gpatch.upstream.folders import sha256_of
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.weave.reading import Edits

# Entered around each job that is really run, with its title, its number and how many there are.
Watcher = Callable[[str, int, int], AbstractContextManager[object]]


def unwatched(title: str, number: int, total: int) -> AbstractContextManager[object]:
    return nullcontext()


class Job(NamedTuple):
    fix: Fix
    tree: str  # names its log
    title: str
    edits: Edits  # over the stock tree


class Bench:
    def __init__(
        self, upstream: ReleaseTree, runner: Runner, inputs: Inputs, patched: Sequence[str]
    ) -> None:
        self._series = upstream.series
        self._settings = upstream.release.test
        self._runner = runner
        self._inputs = inputs
        self._patched = patched
        self._snapshots = {name: upstream.snapshot(name) for name in upstream.series.upstreams}
        self._results = Results(runner.logs, upstream.series.root)
        self._idle: SimpleQueue[Scratch] = SimpleQueue()

    def run(
        self, jobs: Sequence[Job], *, at_once: int, repeat: int, force: bool, watcher: Watcher
    ) -> list[Trial]:
        keys = [self._key(job) for job in jobs]
        trials: dict[str, Trial] = {}
        waiting: dict[str, Job] = {}
        for key, job in zip(keys, jobs, strict=True):
            if known := None if force or repeat > 1 else self._results.recall(key):
                trials[key] = known
            else:
                waiting.setdefault(key, job)
        if not waiting:
            return [trials[key] for key in keys]
        originals = {name: snapshot.folder() for name, snapshot in self._snapshots.items()}

        def work(number: int, key: str) -> Trial:
            job = waiting[key]
            with watcher(job.title, number, len(waiting)), self._scratch(originals, top) as scratch:
                scratch.become(job.edits)
                subject = subject_in(self._series, scratch.folders, self._patched)
                trial = self._runner.trial(job.fix, subject, f"{job.tree}-{key[:8]}", repeat)
            self._results.remember(key, trial)
            return trial

        with TemporaryDirectory(prefix="gpatch-", ignore_cleanup_errors=True) as top:
            pool = ThreadPoolExecutor(at_once)
            try:
                done = pool.map(work, range(1, len(waiting) + 1), waiting)
                trials |= zip(waiting, done, strict=True)
            except BaseException:
                self._runner.stop.set()
                raise
            finally:
                pool.shutdown(cancel_futures=True)
                self._idle = SimpleQueue()
        return [trials[key] for key in keys]

    @contextmanager
    def _scratch(self, originals: dict[str, Path], top: str) -> Iterator[Scratch]:
        try:
            scratch = self._idle.get_nowait()
        except Empty:
            scratch = Scratch(self._series, originals, Path(mkdtemp(dir=top)).resolve())
        yield scratch
        self._idle.put(scratch)

    def _key(self, job: Job) -> str:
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
