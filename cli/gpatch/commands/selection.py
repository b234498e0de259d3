"""The fixes that apply and check are about, in one release."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpatch.commands.output import note
from gpatch.errors import BadUsage
from gpatch.series.model import Series
from gpatch.series.patches import named_fixes, with_requires
from gpatch.weave.plan import ORPHANED, OUTDATED, Plan


class Selection(NamedTuple):
    asked: list[str]
    names: list[str]  # those with a patch, and those that they require
    not_needed: dict[str, str]

    def tell_what_was_pulled_in(self, plan: Plan) -> None:
        known = {*self.asked, *self.not_needed}
        for name in plan.fixes:
            if name not in known and plan.states[name] not in (OUTDATED, ORPHANED):
                why = "it is required" if name in self.names else _UNDECLARED
                note(f"{name} is pulled in: {why}")


_UNDECLARED = "a selected fix builds on its lines ('gpatch refresh' writes that into `requires`)"


def select(series: Series, release: str, names: Sequence[str], profile: str | None) -> Selection:
    """By default, every fix that is not optional."""
    for name in names:
        if not series.fix(name).covers(release):
            raise BadUsage(
                f"{name} has no patch for {release}",
                f"Carry it there with 'gpatch rebase {name} --from RELEASE --to {release}'.",
            )
    asked = named_fixes(series, names, profile)
    if asked is None:
        asked = [fix for fix in series.fixes.values() if not fix.optional]
    fixes = with_requires(series, [fix for fix in asked if fix.has_patch_for(release)])
    return Selection(
        [fix.name for fix in asked],
        [fix.name for fix in fixes if fix.has_patch_for(release)],
        {fix.name: fix.not_needed[release] for fix in asked if release in fix.not_needed},
    )
