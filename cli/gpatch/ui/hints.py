"""Making the commands that messages suggest run as printed. Standard library only.

A message writes 'gpatch refresh -r v1', in single quotes, and knows nothing of this run's options.
They are added here, when it is printed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpatch.errors import shell_line

# These find their series from the current directory, and take no --series.
_IN_PROJECT = ("patch", "unpatch")
_WITHOUT_SERIES = (*_IN_PROJECT, "init", "--series")  # a hint may name another series
_SUGGESTION = re.compile(r"(?:(?<=')|^)gpatch (?=([a-z]+|--series))")
_LOGIN = re.compile(r"https?://[^/]*@.*")


class _Options:
    series: Sequence[str] = ()
    sources: Sequence[str] = ()
    project = ""


def keep_in_hints(
    series: str | None = None, sources: Sequence[str] = (), project: str = ""
) -> None:
    """Set the --series and --source of hints. `project` is for when the user is outside it."""
    _Options.series = ["--series", series] if series else []
    # Hints end up in logs, so a URL with a login is left for the user to fill in.
    _Options.sources = [word for each in sources for word in ("--source", _LOGIN.sub("URL", each))]
    _Options.project = project


def runnable(text: str) -> str:
    """Complete each gpatch command that starts the text, or follows a single quote in it."""
    return _SUGGESTION.sub(lambda match: _start_of(match[1]), text)


def _start_of(command: str) -> str:
    series = () if command in _WITHOUT_SERIES else _Options.series
    start = shell_line("gpatch", *series, *_Options.sources) + " "
    if command in _IN_PROJECT and _Options.project:
        return f"{shell_line('cd', _Options.project)} && {start}"
    return start
