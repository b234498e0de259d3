"""Turning whatever went wrong into text and an exit code. Standard library only."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable

from gpatch import __version__
from gpatch.errors import FileError, GpatchError
from gpatch.ui.terminal import discard, err, hint, short_path, styled

INTERRUPTED = 130


def exit_code_of(command: Callable[[], int]) -> int:
    """Run a command. No exception gets out, since Python would exit 1, which means not applied."""
    try:
        _replace_closed_streams()
        code = command()
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        _silence_stdout()
        err("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        _silence_stdout()
        return FileError.exit_code
    except GpatchError as error:
        return report(error)
    except OSError as error:
        return report(_io_failure(error))
    except Exception as error:
        return report(GpatchError(f"a bug in gpatch: {error!r}", _log_of_bug()))


def undo_on_sigterm() -> None:
    """Treat SIGTERM, which stops a container, as Ctrl-C, so that a change is undone first."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def report(error: GpatchError) -> int:
    _silence_stdout()
    err(styled("error: ", "red"), short_path(error.cause))
    for each in error.hints:
        hint(each)
    return error.exit_code


def _io_failure(error: OSError) -> FileError:
    try:
        os.getcwd()
    except FileNotFoundError:
        # Reverting a fix deletes the directories that it made.
        return FileError("the current directory no longer exists", "Change to one that does.")
    where = f": {error.filename}" if error.filename else ""
    return FileError(
        f"{error.strerror or error}{where}", "Fix the error above, then rerun the command."
    )


def _replace_closed_streams() -> None:
    """Send output to the null device if a stream was closed, as with `>&-`."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w"))


def _silence_stdout() -> None:
    """Discard standard output if it is broken, or Python would fail again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout.fileno())


def _log_of_bug() -> str:
    import tempfile  # slow to import, and only a bug needs them
    import traceback

    text = f"gpatch {__version__}, Python {sys.version}\n\n{traceback.format_exc()}"
    try:
        with tempfile.NamedTemporaryFile("w", prefix="gpatch-", suffix=".log", delete=False) as log:
            log.write(ascii(text)[1:-1].replace("\\n", "\n"))
    except OSError:
        err(text)
        return "Please report it, with the text above."
    return f"Please report it, and attach {log.name}."
