"""Writing proofs to series.lock."""

from __future__ import annotations

from collections.abc import Iterable

from gpatch.proof.verify import Finding
from gpatch.series.change import changing
from gpatch.series.model import Release, Series
from gpatch.series.standing import GOOD_VERDICTS, Inputs, standings_in


def record(series: Series, release: Release, findings: Iterable[Finding]) -> list[str]:
    """Gives the fixes left out: a stand-in displaces no proof that holds on the release itself."""
    kept = []
    with changing(series) as change:
        standings = standings_in(Inputs(series), change.lock, release)
        proofs = change.lock.proofs.setdefault(release.name, {})
        for finding in findings:
            cell = standings.get(finding.fix)
            old = cell.proof if cell else None
            if not finding.proof:
                proofs.pop(finding.fix, None)
            elif finding.proof.at and old and old.verdict in GOOD_VERDICTS and not old.at:
                kept.append(finding.fix)
            else:
                proofs[finding.fix] = finding.proof
    return kept
