"""Running a fix's test on a tree."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from threading import Event
from typing import Any

from gpatch.proof.environment import Environment
from gpatch.proof.outcome import FAILED, PASSED, SEVERITY, Case, TestRun, Trial
from gpatch.proof.packages import PackagePaths
from gpatch.proof.process import run_logged
from gpatch.proof.reads import AccessTimes, series_reads
from gpatch.series.model import Fix, Release, Series
from gpatch.series.proof_status import ERROR, FLAKY, PASSING
from gpatch.series.suite import SERIES_DIRECTORY, Suite, named_paths
from gpatch.upstream.cache import cache_root

_PLUGIN = "gpatch_inside.plugin"
_SITECUSTOMIZE = "from gpatch_inside import tracer\n\ntracer.start()\n"
_CANNOT_RUN = (126, 127)  # a shell's exit statuses for a command that it cannot start
_PYTEST_RAN = (0, 1, 5)  # all passed, some failed, none were found


class Runner:
    """Runs the tests of one release. Setting `stop` ends the runs of every thread."""

    def __init__(self, series: Series, release: Release, environment: Environment) -> None:
        self._series = series
        self._root = series.root.resolve()
        self._suite = Suite(series)
        self._release = release
        self.environment = environment
        self.stop = Event()
        self.logs = _log_directory(f"{series.name or series.first_upstream.name}-{release.name}")

    def trial(
        self,
        fix: Fix,
        packages: PackagePaths,
        label: str,
        repeat: int = 1,
        patched: Mapping[str, Path] | None = None,
    ) -> Trial:
        """Run the test `repeat` times, and up to `retries` more while it does not pass.

        `patched` has the files of a scratch tree to watch for reads, by their paths in a patch.
        """
        runs: list[TestRun] = []
        while len(runs) < repeat + self._release.test.retries:
            if len(runs) >= repeat and Trial(runs).verdict in (PASSING, FLAKY):
                break
            again = f"-{len(runs) + 1}" if runs else ""
            log = self.logs / f"{fix.name}-{label}{again}.log"
            runs.append(self._run(fix, packages, log, patched or {}))
        return Trial(runs)

    def _run(
        self, fix: Fix, packages: PackagePaths, log: Path, patched: Mapping[str, Path]
    ) -> TestRun:
        command, cwd = self._command(fix), packages.directory if fix.test_command else self._root
        log.write_bytes(os.fsencode(f"$ cd {shlex.quote(str(cwd))}\n$ {shlex.join(command)}\n"))
        for path in named_paths(fix):
            if fix.test and not os.path.exists(self._root / path):
                return TestRun([], f"the series has no {path}", str(log))
        access_times = AccessTimes(patched)
        started, timeout = time.time(), self._release.test.timeout
        with TemporaryDirectory(prefix="gpatch-run-", ignore_cleanup_errors=True) as name:
            directory = Path(name)
            self._install_tracer(directory, packages)
            env = self._variables(fix, packages, directory)
            try:
                status = run_logged(command, log, cwd=cwd, env=env, timeout=timeout, stop=self.stop)
            except (OSError, ValueError) as error:
                return TestRun([], f"cannot run {command[0]}: {error}", str(log))
            events = _read_events(directory / "events")
        cases: list[Case] = []
        if status is None:
            fault = f"timed out after {timeout:g} s"
        else:
            cases, fault = _cases_of(fix, events, status, log)
        if foreign := [module for each in events.get("foreign_modules", ()) for module in each]:
            fault = f"it imported {foreign[0]}, which is not the target's"
        opened = set(events.get("target_file", ()))
        loaded = access_times.read() if access_times.are_recorded else set()
        loaded.update(path for path, file in patched.items() if str(file) in opened)
        # The first access decides: what a test wrote before it read it is not an input.
        is_output = dict(reversed(events.get("series_file", [])))
        read = [path for path in is_output if not is_output[path]]
        return TestRun(
            cases,
            fault,
            str(log),
            seconds=round(time.time() - started, 2),
            reached=bool(fix.test_command or opened or loaded),
            reads=series_reads(self._series, fix, read, started),
            loaded=sorted(loaded),
            sees_every_read=access_times.are_recorded,
        )

    def _command(self, fix: Fix) -> list[str]:
        python = self.environment.python
        if fix.test_command:
            first, *rest = (a.replace(SERIES_DIRECTORY, str(self._root)) for a in fix.test_command)
            return [python if first in ("python", "python3") else first, *rest]
        config = self._suite.config_for(named_paths(fix)[0])
        top = self._root / os.path.dirname(config or "")
        where = ["-c", config or os.devnull, f"--rootdir={top}", f"--confcutdir={top}"]
        whole = ["--continue-on-collection-errors", "--maxfail=0"]
        return [python, "-m", "pytest", "-p", _PLUGIN, *where, *whole, *fix.test]

    def _install_tracer(self, directory: Path, packages: PackagePaths) -> None:
        """Fill a directory for PYTHONPATH, so that each Python process loads the tracer."""
        (directory / "gpatch_inside").mkdir()
        for module in Path(__file__).with_name("inside").glob("*.py"):
            shutil.copyfile(module, directory / "gpatch_inside" / module.name)
        (directory / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        target = [*packages.roots, *(place for each in packages.places.values() for place in each)]
        built = [str(self.environment.directory)] if self.environment.directory else []
        settings = {
            "places": packages.places,
            "roots": packages.roots,
            "target": target,
            "series": str(self._root),
            "sources": [*target, *built, str(self._root)],
            "caches": [str(cache_root())],
            "bytecode": str(cache_root() / "environments" / "bytecode"),
        }
        (directory / "settings.json").write_text(json.dumps(settings))

    def _variables(self, fix: Fix, packages: PackagePaths, directory: Path) -> dict[str, str]:
        # The user's own pytest options could leave cases out of a proof.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        if self.environment.directory:
            env.pop("PYTHONPATH", None)
        env["HYPOTHESIS_STORAGE_DIRECTORY"] = str(directory / "hypothesis")
        env["PYTEST_DEBUG_TEMPROOT"] = str(directory)  # or pytest would clean up after other runs
        env |= self._release.test.env

        def put_first(name: str, value: str, separator: str = os.pathsep) -> None:
            env[name] = separator.join(filter(None, (value, env.get(name))))

        put_first("PYTHONPATH", str(directory))
        put_first("PATH", os.path.dirname(self.environment.python))
        put_first("PYTEST_ADDOPTS", "-p no:cacheprovider", " ")
        if "pytest" in " ".join(fix.test_command):
            put_first("PYTEST_PLUGINS", _PLUGIN, ",")
        return env | {
            "PYTHONDONTWRITEBYTECODE": "1",
            "GPATCH_TARGET": str(packages.directory),
            "GPATCH_RELEASE": self._release.name,
        }


def _log_directory(name: str) -> Path:
    directory = cache_root() / "logs" / name
    with suppress(OSError):
        directory.mkdir(exist_ok=True)
    # In a container with a read-only root, the cache may not be writable.
    return directory if os.access(directory, os.W_OK) else Path(mkdtemp(prefix="gpatch-logs-"))


def _read_events(file: Path) -> dict[str, list[Any]]:
    """The events that the test's processes reported, by kind and in order."""
    events: dict[str, list[Any]] = {}
    lines = file.read_bytes().split(b"\n") if file.exists() else []
    for line in lines[:-1]:  # a killed process may have left half of one
        for kind, value in json.loads(line).items():
            events.setdefault(kind, []).append(value)
    return events


def _cases_of(
    fix: Fix, events: dict[str, list[Any]], status: int, log: Path
) -> tuple[list[Case], str]:
    """The cases of a run, and why the run is invalid, if it is."""
    worst: dict[str, Case] = {}
    for case in (Case(*each) for each in events.get("case", ())):
        both = case, worst.get(case.name, case)
        worst[case.name] = max(both, key=lambda each: SEVERITY.index(each.outcome))
    cases, finished = list(worst.values()), events.get("finished")
    ended = f"signal {-status}" if status < 0 else f"exit status {status}"
    if unfinished := [name for name in events.get("entered", ()) if name not in worst]:
        if not finished:
            return [*cases, Case(unfinished[0], FAILED, f"the process ended with {ended}")], ""
        return cases, f"pytest was stopped in {unfinished[0]}"
    if finished and set(finished) <= set(_PYTEST_RAN):
        if fix.test or not status or any(finished):
            return cases, ""
    elif fix.test or finished or ("pytest" in fix.test_command and status):
        broken = [str(case) for case in cases if case.outcome == ERROR]
        return cases, next(iter(broken), f"pytest ended with {ended}: {_last_error(log)}")
    if status in _CANNOT_RUN:
        return [], f"the command could not run: {_last_error(log)}"
    if status and "unimportable" in events:
        return [Case("command", ERROR, f"while importing: {events['unimportable'][0]}")], ""
    return [Case("command", FAILED, ended) if status else Case("command", PASSED)], ""


def _last_error(log: Path) -> str:
    lines = [line.strip() for line in log.read_text(errors="replace").splitlines()[2:] if line]
    marked = [line.removeprefix("E ").strip() for line in lines if line.startswith(("E ", "ERROR"))]
    return "".join((marked or lines)[-1:])[:300]
