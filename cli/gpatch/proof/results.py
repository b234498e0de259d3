"""Remembering trials, so that what has not changed is not run again. They lie beside their logs."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpatch.proof.outcome import Case, Run, Trial
from gpatch.series.files import write_atomically
from gpatch.series.standing import ERROR, digest
from gpatch.upstream.folders import sha256_of


class Results:
    """A key covers what is known before a run. What the run then read is checked as well."""

    def __init__(self, folder: Path, series_root: Path) -> None:
        self._folder = folder
        self._root = series_root

    def recall(self, key: str) -> Trial | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            kept = json.loads((self._folder / f"{key}.json").read_bytes())
            runs = [
                Run([Case(*case) for case in cases], fault, str(self._folder / log), *rest)
                for cases, fault, log, *rest in kept["runs"]
            ]
            has_logs = runs and all(os.path.exists(run.log) for run in runs)
            if has_logs and kept["read"] == self._digests(kept["read"]):
                return Trial(runs, is_cached=True)
        return None

    def remember(self, key: str, trial: Trial) -> None:
        file = self._folder / f"{key}.json"
        if trial.verdict == ERROR:  # its cause may lie outside of everything that a key covers
            file.unlink(missing_ok=True)
            return
        read = self._digests(path for run in trial.runs for path in run.read)
        runs = [run._replace(log=os.path.basename(run.log), read=()) for run in trial.runs]
        write_atomically(file, json.dumps({"runs": runs, "read": read}).encode())

    def _digests(self, paths: Iterable[str]) -> dict[str, str]:
        wanted = (path for path in paths if "__pycache__" not in path and path != ".")
        return {path: _digest_of((self._root / path).resolve()) for path in wanted}


def _digest_of(path: Path) -> str:
    if not path.is_dir():
        return sha256_of(path) if path.is_file() else ""
    names = sorted(name for name in os.listdir(path) if name != "__pycache__")
    # Python and pytest list every folder of modules, and another fix's new test is no news.
    return digest([name for name in names if not name.endswith(".py")])
