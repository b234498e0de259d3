"""Plans: each fix's state in a tree, and the edits that would apply or revert a selection."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from gpatch.engine.diff.model import ADDED, Patch
from gpatch.engine.graph import bits
from gpatch.engine.scan import Files
from gpatch.engine.solver import Drift
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits, TreeState, read_tree
from gpatch.errors import InputError, UsageError

APPLIED = "applied"
UNAPPLIED = "unapplied"
OUTDATED = "outdated"
ORPHANED = "orphaned"
DRIFTED = "drifted"
NOT_NEEDED = "not-needed"
EXIT_CODES = {APPLIED: 0, NOT_NEEDED: 0, UNAPPLIED: 1, OUTDATED: 1, ORPHANED: 1, DRIFTED: 2}


class PriorState:
    """What a receipt says that gpatch did to a tree. It counts only where the bytes agree."""

    def __init__(self, by_gpatch: Collection[str] = (), older: Stack | None = None) -> None:
        self.applied_by_gpatch = by_gpatch  # it may revert these by itself
        self.older = older  # the patches that it used, if they have changed since


class Plan:
    """What a request to apply or revert would do to one tree.

    `states` has every fix's present state, and `fixes` are those that the request is about.
    """

    def __init__(
        self, tree_state: TreeState, fixes: int, start: int, goal: int, shown: int
    ) -> None:
        stack = self.stack = tree_state.stack
        self.states = {
            name: DRIFTED if bit & tree_state.drifted else APPLIED if bit & shown else UNAPPLIED
            for name, bit in stack.bit.items()
        }
        self.drifts: dict[str, list[Drift]] = {
            stack.names_in(bit)[0]: drifts for bit, drifts in tree_state.drifts.items()
        }
        self.fixes = stack.names_in(fixes)
        self.goal = stack.names_in(goal)  # the fixes that are applied afterwards
        self.applied_by_gpatch: list[str] = []  # of those in `goal`
        self.untraced: list[str] = []  # orphaned fixes that have been overwritten entirely
        self.files = tree_state.files
        self.tree_state = tree_state
        self._start_and_goal = start, goal
        self._edits: Edits | None = None

    @property
    def blocked(self) -> list[str]:
        """The requested fixes that have drifted. If there are any, nothing is written."""
        return [name for name in self.fixes if self.states[name] == DRIFTED]

    @property
    def exit_code(self) -> int:
        """The exit code of `check`."""
        return max((EXIT_CODES[self.states[name]] for name in self.fixes), default=0)

    def include(self, names: Iterable[str]) -> None:
        """Make the request about these fixes too."""
        wanted = {*self.fixes, *names}
        self.fixes = [name for name in self.states if name in wanted]

    def mark_not_needed(self, name: str, *, is_selected: bool) -> None:
        self.states[name] = NOT_NEEDED
        self.drifts.pop(name, None)
        if is_selected:
            self.include([name])

    def mark_drifted(self, name: str, drift: Drift) -> None:
        self.states[name] = DRIFTED
        self.drifts.setdefault(name, []).append(drift)

    def edits(self) -> Edits:
        if self.blocked:
            return {}
        if self._edits is None:
            self._edits = self.tree_state.edits(*self._start_and_goal)
        return self._edits


def plan_apply(stack: Stack, files: Files, prior: PriorState, names: Collection[str]) -> Plan:
    """The plan to apply these fixes and those that they need.

    It also replaces outdated fixes and reverts orphaned ones.
    """
    plan = _plan_additions(read_tree(stack, files), names, prior.applied_by_gpatch)
    if prior.older and not _is_only_renumbered(plan, prior.older, prior.applied_by_gpatch):
        plan = _plan_replacements(plan, prior.older, names, prior) or plan
        _report_drifted_old_patches(plan, prior.older, prior.applied_by_gpatch)
    return plan


def plan_revert(
    stack: Stack, files: Files, prior: PriorState, names: Collection[str] | None
) -> Plan:
    """The plan to revert these fixes, or all, using the patches that they were applied from."""
    tree_state = read_tree(stack, files)
    if prior.older:
        current = _plan_additions(tree_state, (), prior.applied_by_gpatch)
        if _plan_replacements(current, prior.older, (), prior):
            tree_state = read_tree(prior.older, files)
    stack = tree_state.stack
    by_gpatch = stack.mask(prior.applied_by_gpatch)
    state = by_gpatch if by_gpatch and tree_state.allows(by_gpatch) else tree_state.state
    state &= ~tree_state.drifted
    # Without a receipt, any fix that has drifted may be partly applied.
    present = state | tree_state.drifted & (by_gpatch or stack.everything)
    fixes = present if names is None else stack.mask(names)
    if present & ~fixes and not fixes & tree_state.drifted:
        _refuse_if_needed(tree_state, fixes & state, present & ~fixes)
    plan = Plan(tree_state, fixes, state, state & ~fixes, state)
    plan.applied_by_gpatch = stack.names_in(by_gpatch & ~fixes)
    if prior.older and names is None:
        _report_drifted_old_patches(plan, prior.older, prior.applied_by_gpatch)
    return plan


def _plan_additions(
    tree_state: TreeState, names: Collection[str], by_gpatch: Collection[str]
) -> Plan:
    """The plan that adds these fixes to those that the tree has."""
    stack = tree_state.stack
    wanted, in_receipt = tree_state.with_needed(stack.mask(names)), stack.mask(by_gpatch)
    # Where fixes cancel, several selections give these bytes. Prefer the one in the receipt.
    found, drifted = tree_state.state, tree_state.drifted
    start = next(filter(tree_state.allows, (in_receipt, 0)), found) & ~drifted
    goal = start | wanted
    has_all_wanted = not wanted & ~found
    if tree_state.allows(goal):  # there is nothing to write
        shown = start = goal = found if has_all_wanted else goal
    else:
        shown = start if has_all_wanted else found
    plan = Plan(tree_state, wanted, start, goal, shown)
    added, still_there = goal & ~start, in_receipt & (goal | drifted)
    plan.applied_by_gpatch = stack.names_in(added | still_there)
    return plan


def _is_only_renumbered(plan: Plan, older: Stack, by_gpatch: Collection[str]) -> bool:
    """Whether the older patches have the same lines, so that matching them would show nothing new.

    That is slow if their numbers are stale, as they are after `refresh --renumber`.
    """
    stack = plan.stack
    return all(plan.states.get(name) == APPLIED for name in by_gpatch) and all(
        old.name in stack and old.revision == stack[old.name].revision for old in older.patches
    )


def _plan_replacements(
    current: Plan, older: Stack, names: Collection[str], prior: PriorState
) -> Plan | None:
    """The plan that first reverts the older patches. None if none is outdated or orphaned."""
    stack, files = current.stack, current.files
    old = read_tree(older, files)
    ours = older.mask(prior.applied_by_gpatch) & old.state
    to_revert = old.needs().with_dependents(ours) & old.state
    reverted = older.names_in(to_revert)
    kept = [name for name in reverted if name in stack]
    revised = [
        name
        for name in reverted
        if name not in stack or stack[name].changes_digest != older[name].changes_digest
    ]
    mismatched = [name for name in reverted if current.states.get(name) != APPLIED]
    # A fix whose context alone has changed, along with a neighbour, is not itself outdated.
    obsolete = {name: OUTDATED if name in stack else ORPHANED for name in revised or mismatched}
    if not obsolete:
        return None
    try:
        removal = old.edits(old.state, old.state & ~to_revert)
        plan = _plan_additions(read_tree(stack, {**files, **removal}), [*names, *kept], ())
        edits = removal | plan.edits()
    except InputError:
        return None
    edits = {path: blob for path, blob in edits.items() if blob != files.get(path)}
    is_any_different = bool(mismatched if plan.blocked else edits)
    if not is_any_different:
        return None
    # The plan was made for the tree without the older patches, and must describe the real one.
    plan.files, plan._edits = files, {} if plan.blocked else edits
    for name in reverted:
        if plan.states.get(name) != DRIFTED:
            plan.states[name] = obsolete.get(name, APPLIED)
    plan.fixes = [name for name in plan.fixes if plan.states[name] != APPLIED]
    plan.include([*current.fixes, *obsolete])
    return plan


def _report_drifted_old_patches(plan: Plan, older: Stack, by_gpatch: Collection[str]) -> None:
    """Mark as drifted each orphaned or outdated fix that is partly in the tree.

    It can be neither reverted nor ignored.
    """
    old = read_tree(older, plan.files)
    revisions = {patch.name: patch.changes_digest for patch in plan.stack.patches}
    for patch in old.stack.patches:
        name, bit = patch.name, older.bit[patch.name]
        if (
            name not in by_gpatch
            or not bit & old.drifted
            or revisions.get(name) == patch.changes_digest
        ):
            continue
        if name not in revisions and not has_traces(patch, plan.files):
            plan.untraced.append(name)
        elif plan.states.get(name) not in (APPLIED, DRIFTED) and has_traces(patch, plan.files):
            plan.states[name], plan.drifts[name] = DRIFTED, old.drifts[bit]
            plan.fixes = [*dict.fromkeys([*plan.fixes, name])]
            plan._edits = {}


def has_traces(patch: Patch, files: Files) -> bool:
    """Whether the tree has the lines that one of a patch's hunks adds, and not its old lines."""
    for change in patch.changes:
        blob = files.get(change.new_path)
        data = b"\n" + blob.data if blob else b""
        for hunk in change.hunks:
            added = [line[1:] for line in hunk.lines if line[0] == ADDED and line[1:].strip()]
            before, after = (b"\n" + b"".join(s) for s in (hunk.old_lines(), hunk.new_lines()))
            is_undone = hunk.old_count and before in data and not (added and after in data)
            if not is_undone and all(line in data for line in added or [after]):
                return True
    return False


def _refuse_if_needed(tree_state: TreeState, to_revert: int, to_keep: int) -> None:
    stack = tree_state.stack
    for bit in bits(to_revert):
        dependents = stack.names_in(tree_state.needs().with_dependents(bit) & to_keep)
        if dependents:
            together = tree_state.needs().with_dependents(to_revert) & (to_revert | to_keep)
            raise UsageError(
                f"{stack.names_in(bit)[0]} cannot be reverted alone: "
                f"{', '.join(dependents)} requires it",
                f"Revert them together: {' '.join(stack.names_in(together))}",
            )
