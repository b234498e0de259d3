"""Running a program so that nothing it starts outlives it."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event

_POLL_SECONDS = 0.1  # between checks of `stop`


def run_logged(
    command: Sequence[str],
    log: Path,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float | None = None,
    stop: Event | None = None,
) -> int | None:
    """Run a command and append its output to `log`. Returns its exit status, or None on a timeout.

    Only the main thread receives an interrupt, so it passes that on by setting `stop`.
    """
    deadline = time.monotonic() + (timeout or float("inf"))
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while (left := deadline - time.monotonic()) > 0:
            if stop and stop.is_set():
                raise KeyboardInterrupt
            with suppress(subprocess.TimeoutExpired):
                return process.wait(min(left, _POLL_SECONDS))
        return None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
