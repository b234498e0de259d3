"""Which of a release's fixes a command is about, and the plan for just those."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from gpatch.engine.diff.blob import Blob
from gpatch.engine.graph import with_required
from gpatch.engine.plan import DRIFTED, Plan, PriorState, has_traces, plan_apply, plan_revert
from gpatch.engine.scan import Files
from gpatch.engine.stack import Stack
from gpatch.errors import InputError, UsageError, did_you_mean

Reader = Callable[[str], Blob | None]


class Request(NamedTuple):
    """What the command line says about fixes."""

    names: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    added: tuple[str, ...] = ()  # --with
    excluded: tuple[str, ...] = ()  # --without

    def without(self, fixes: Sequence[str]) -> Request:
        names, added = ([n for n in each if n not in fixes] for each in (self.names, self.added))
        return Request(tuple(names), self.profiles, tuple(added), (*self.excluded, *fixes))

    def to_words(self) -> list[str]:
        flags = {"--profile": self.profiles, "--with": self.added, "--without": self.excluded}
        return [*self.names, *(w for flag in flags for name in flags[flag] for w in (flag, name))]


class CatalogEntry(NamedTuple):
    """What series.toml says about one fix in one release."""

    requires: list[str]
    recommends: list[str]
    has_patch: bool
    is_optional: bool
    not_needed: str | None  # the reason
    not_needed_if: list[str] | None  # a path, and text in it that shows upstream's own fix
    patched_in: str | None  # the nearest release that it has a patch for


class Gap(NamedTuple):
    """A way in which a release lacks a fix, or may lack a part of it."""

    fix: str
    kind: str
    message: str
    hints: list[str]
    source: str | None = None  # the release that has what is lacking
    blocks: bool = False  # the fix cannot be shipped; any other gap gets a warning


class Catalog(NamedTuple):
    """A series' fixes and profiles, as one release has them."""

    release: str
    fixes: dict[str, CatalogEntry]  # in the order of the series
    profiles: dict[str, list[str]]
    default: list[str]
    gaps: Sequence[Gap] = ()

    def to_json(self) -> list[object]:
        """For a bundle, which carries the code that reads it."""
        return list(self)

    @classmethod
    def from_json(cls, data: list[Any]) -> Catalog:
        release, fixes, profiles, default, gaps = data
        entries = {name: CatalogEntry(*entry) for name, entry in fixes.items()}
        return cls(release, entries, profiles, default, [Gap(*gap) for gap in gaps])

    def named(self, request: Request) -> list[str] | None:
        """The fixes that FIX and --profile name, in order. None if neither is given."""
        self._require_known(request.names)
        chosen = set(request.names)
        for profile in request.profiles:
            if profile not in self.profiles:
                hint = did_you_mean(profile, list(self.profiles))
                raise UsageError(f"the series has no profile '{profile}'", hint)
            chosen.update(self.profiles[profile])
        if not request.names and not request.profiles:
            return None
        return [name for name in self.fixes if name in chosen]

    def select(self, request: Request) -> Selection:
        """The named fixes or else the default ones, with --with and without --without."""
        blocked = {gap.fix for gap in self.gaps if gap.blocks}  # `require_whole` says more of them
        self.require_patches(n for n in (*request.names, *request.added) if n not in blocked)
        self._require_known(request.excluded)
        if both := set(request.excluded) & {*request.names, *request.added}:
            raise UsageError(f"{min(both)} is both selected and excluded", "Name it only once.")
        named = self.named(request)
        chosen = {*(self.default if named is None else named), *request.added}
        asked = [name for name in self.fixes if name in chosen and name not in request.excluded]
        selection = Selection(self, asked, request)
        selection.require_not_excluded(selection.wanted)
        return selection

    def select_none(self) -> Selection:
        """The selection for reading a target's states."""
        return Selection(self, [], Request(), is_whole=False)

    def require_patches(self, names: Iterable[str]) -> None:
        """A fix that is named must have a patch here, or a reason to have none."""
        for name in names:
            self._require_known([name])
            entry = self.fixes[name]
            if not entry.has_patch and entry.not_needed is None:
                refresh = f"gpatch refresh {name} -r {self.release}"
                hint = f"Write one in the work tree, then run '{refresh}'."
                if entry.patched_in:
                    releases = f"--from {entry.patched_in} --to {self.release}"
                    hint = f"Rebase it with 'gpatch rebase {name} {releases}'."
                raise UsageError(f"{name} has no patch for {self.release}", hint)

    def _require_known(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.fixes:
                hint = did_you_mean(name, list(self.fixes))
                raise UsageError(f"the series has no fix '{name}'", hint)


class Selection:
    """The fixes to check or apply. `names` adds to `asked` all that they require."""

    def __init__(
        self, catalog: Catalog, asked: list[str], request: Request, *, is_whole: bool = True
    ) -> None:
        fixes = catalog.fixes
        self.catalog = catalog
        self.asked = asked
        self._excluded = request.excluded
        # Unless fixes are named, the answer is about the target as a whole.
        self._is_whole = is_whole and not request.names
        requires = {name: entry.requires for name, entry in fixes.items()}
        patched = [name for name in asked if fixes[name].has_patch]
        needed = self._needed = with_required(requires, patched)
        self.names = [name for name in needed if fixes[name].has_patch]
        blocked = {gap.fix for gap in catalog.gaps if gap.blocks}
        self.wanted = [*self.names, *(name for name in (*asked, *needed) if name in blocked)]
        self.not_needed = {
            name: reason for name in asked if (reason := fixes[name].not_needed) is not None
        }

    def require_whole(self, *, can_exclude: bool = True) -> list[Gap]:
        """Refuse to ship a fix that is missing or incomplete. Returns the gaps to warn of."""
        gaps = [gap for gap in self.catalog.gaps if gap.fix not in self._excluded]
        blocking = [gap for gap in gaps if gap.blocks and gap.fix in self.wanted]
        if not blocking:
            selected = {*self.asked, *self._needed}
            return [gap for gap in gaps if self._is_whole or gap.fix in selected]
        cause, hints = blocking[0].message, list(blocking[0].hints)
        if len(blocking) > 1:
            lines = (f"  {gap.message}" for gap in blocking)
            cause = "\n".join([f"{self.catalog.release} is not whole:", *lines])
            hints.append("Run 'gpatch status' to see what to do about the others.")
        if can_exclude:
            left_out = self.with_dependents(gap.fix for gap in blocking)
            flags = " ".join(f"--without {name}" for name in left_out)
            hints.append(
                f"To leave {'them' if blocking[1:] else 'it'} out on purpose, add {flags}."
            )
        raise InputError(cause, *hints)

    def with_dependents(self, names: Iterable[str]) -> list[str]:
        """These fixes, and the selected ones that require them."""
        found, selected = set(names), {*self.asked, *self.wanted}
        for name, entry in self.catalog.fixes.items():
            if not found.isdisjoint(entry.requires):
                found.add(name)
        return [name for name in self.catalog.fixes if name in found and name in selected]

    def plan(
        self, stack: Stack, files: Files, prior: PriorState, read: Reader, also: Iterable[str] = ()
    ) -> Plan:
        """The plan that applies these fixes, and those in `also`. `read` gives any path's file."""
        names = [*self.names, *also]
        plan = plan_apply(stack, files, prior, names)
        if fixed := fixed_upstream(self.catalog, plan, prior, read):
            requires = {
                name: [each for each in required if each not in fixed]
                for name, required in stack.requires.items()
            }
            rest = [name for name in names if name not in fixed]
            plan = plan_apply(Stack(stack.patches, requires), files, prior, rest)
            for name in fixed:
                if name not in plan.fixes:  # else a selected fix builds on its lines
                    plan.mark_not_needed(name, is_selected=name in names)
        needed = stack.closure(self.names)
        self.require_not_excluded(name for name in plan.fixes if name in needed)
        if self._is_whole:
            # A fix that gpatch applied and that has been damaged since is never skipped.
            damaged = [name for name in plan.applied_by_gpatch if plan.states[name] == DRIFTED]
            plan.include(name for name in damaged if name not in self._excluded)
        return plan

    def require_not_excluded(self, needed: Iterable[str]) -> None:
        if not self._excluded:
            return
        for name in needed:
            if name in self._excluded:
                entries = self.catalog.fixes
                users = [each for each in self.names if name in entries[each].requires]
                hint = "Run 'gpatch lint' to see which fix builds on its lines."
                if users:
                    hint = "Add " + " ".join(f"--without {each}" for each in users) + "."
                raise UsageError(f"{name} cannot be left out, since a selected fix needs it", hint)


def plan_to_revert(
    catalog: Catalog,
    names: Collection[str] | None,
    stack: Stack,
    files: Files,
    prior: PriorState,
    read: Reader,
) -> Plan:
    """The plan that reverts these fixes, or every applied one."""
    plan = plan_revert(stack, files, prior, names)
    for name in fixed_upstream(catalog, plan, prior, read):
        plan.mark_not_needed(name, is_selected=name in plan.fixes)
    return plan


def fixed_upstream(catalog: Catalog, plan: Plan, prior: PriorState, read: Reader) -> list[str]:
    """The drifted fixes whose `not_needed_if` holds, but none that gpatch has left a part of."""
    found = []
    for name, state in plan.states.items():
        entry = catalog.fixes.get(name)
        if state == DRIFTED and entry and entry.not_needed_if:
            path, text = entry.not_needed_if
            blob = read(path)
            is_ours = name in prior.applied_by_gpatch and name in plan.stack
            is_damaged = is_ours and has_traces(plan.stack[name], plan.files)
            if blob and text.encode() in blob.data and not is_damaged:
                found.append(name)
    return found


def missing_recommendations(catalog: Catalog, present: Collection[str]) -> list[tuple[str, str]]:
    """Each fix that is present, with each fix that it recommends and that is not."""
    return [
        (name, other)
        for name, entry in catalog.fixes.items()
        for other in entry.recommends
        if name in present and other not in present and catalog.fixes[other].has_patch
    ]
