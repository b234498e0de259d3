"""The fixes that apply and check are about, in one release. A bundle carries this file."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from gpatch.engine.graph import with_required
from gpatch.engine.plan import APPLIED, UNAPPLIED, Plan
from gpatch.errors import UsageError, did_you_mean
from gpatch.ui.terminal import note, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpatch.series.model import Series

_UNDECLARED = "a selected fix builds on its lines ('gpatch refresh' writes that into `requires`)"


class Selection:
    def __init__(
        self,
        asked: list[str],
        names: list[str],
        not_needed: dict[str, str],
        recommends: dict[str, list[str]],
    ) -> None:
        self._recommends = recommends
        self.asked = asked
        self.names = names  # those with a patch, and those that they require
        self.not_needed = not_needed

    def warn_of_left_out(self, present: Collection[str]) -> None:
        for name in present:
            for other in self._recommends.get(name, ()):
                if other not in present:
                    warn(f"{name} recommends {other}, which is left out")

    def tell_what_was_pulled_in(self, plan: Plan) -> None:
        known = {*self.asked, *self.not_needed}
        for name in plan.fixes:
            if name not in known and plan.states[name] in (APPLIED, UNAPPLIED):
                why = "it is required" if name in self.names else _UNDECLARED
                note(f"{name} is pulled in: {why}")


class Choices:
    """A series' fixes, as one release has them. `requires` has them all, in order."""

    def __init__(
        self,
        release: str,
        requires: dict[str, tuple[str, ...]],
        patched: list[str],
        not_needed: dict[str, str],
        recommends: dict[str, list[str]],
    ) -> None:
        self.recommends = recommends
        self.release = release
        self.requires = requires
        self.patched = patched
        self.not_needed = not_needed

    @classmethod
    def of(cls, series: Series, release: str) -> Choices:
        fixes = series.fixes.values()
        return cls(
            release,
            {fix.name: fix.requires for fix in fixes},
            [fix.name for fix in fixes if fix.has_patch_for(release)],
            {fix.name: fix.not_needed[release] for fix in fixes if release in fix.not_needed},
            {
                fix.name: [n for n in fix.recommends if series.fixes[n].has_patch_for(release)]
                for fix in fixes
            },
        )

    def require(self, names: Sequence[str]) -> None:
        """A fix that is named must have a patch here, or a reason to have none."""
        covered = {*self.patched, *self.not_needed}
        for name in names:
            if name not in self.requires:
                hint = did_you_mean(name, list(self.requires))
                raise UsageError(f"the series has no fix '{name}'", hint)
            if name not in covered:
                raise UsageError(
                    f"{name} has no patch for {self.release}",
                    f"Carry it there with 'gpatch rebase {name} --from RELEASE "
                    f"--to {self.release}'.",
                )

    def select(self, asked: list[str]) -> Selection:
        patched = set(self.patched)
        names = with_required(self.requires, patched.intersection(asked))
        return Selection(
            asked,
            [name for name in names if name in patched],
            {name: self.not_needed[name] for name in asked if name in self.not_needed},
            self.recommends,
        )


def select(series: Series, release: str, names: Sequence[str], profile: str | None) -> Selection:
    """By default, every fix that is not optional."""
    from gpatch.series.patches import named_fixes

    choices = Choices.of(series, release)
    choices.require(names)
    asked = named_fixes(series, names, profile)
    if asked is None:
        asked = [fix for fix in series.fixes.values() if not fix.optional]
    return choices.select([fix.name for fix in asked])
