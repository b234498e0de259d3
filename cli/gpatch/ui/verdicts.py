"""How verdicts and proof statuses are shown, and what they mean for the exit code."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from gpatch.series.proof_status import (
    NO_EFFECT,
    NOT_NEEDED,
    PASSING,
    PROVEN,
    STALE,
    UNPROVEN,
    UNTESTED,
)

_GOOD = (PROVEN, PASSING, NOT_NEEDED)
_DOUBTFUL = (UNPROVEN, UNTESTED, STALE, NO_EFFECT)


def exit_code(verdicts: Iterable[str], *, strict: bool = False) -> int:
    return int(any(each not in _GOOD and (strict or each != UNTESTED) for each in verdicts))


def style_of(verdict: str) -> str:
    if verdict == NOT_NEEDED:
        return "dim"
    if verdict in _GOOD:
        return "green"
    return "yellow" if verdict in _DOUBTFUL else "red"


def format_overrides(at: Mapping[str, str]) -> str:
    """The overrides as NAME=REV, with commit ids shortened."""
    pairs = ((name, rev[:12] if len(rev) == 40 else rev) for name, rev in sorted(at.items()))
    return ", ".join(f"{name}={revision}" for name, revision in pairs)
