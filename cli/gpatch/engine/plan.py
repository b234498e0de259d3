"""From a request and a tree to each fix's state, and the edits that would meet the request."""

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
    """What gpatch remembers doing to a tree. It counts only where the bytes bear it out."""

    def __init__(self, placed: Collection[str] = (), older: Stack | None = None) -> None:
        self.placed = placed  # the fixes that gpatch put there, and may take out unasked
        self.older = older  # the patches that it used, if they have changed since


class Plan:
    """`states` is every fix's state now. `fixes` are those that the request is about."""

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
        self.placed: list[str] = []  # those of them that gpatch put there
        self.untraced: list[str] = []  # orphans that fit neither way, and of which nothing shows
        self.files = tree_state.files
        self.tree_state = tree_state
        self._move = start, goal
        self._edits: Edits | None = None

    @property
    def blocked(self) -> list[str]:
        return [name for name in self.fixes if self.states[name] == DRIFTED]

    @property
    def exit_code(self) -> int:
        """What `check` answers."""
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
            self._edits = self.tree_state.edits(*self._move)
        return self._edits


def plan_apply(stack: Stack, files: Files, prior: PriorState, names: Collection[str]) -> Plan:
    """Add these fixes and those they need. Outdated fixes are swapped, and orphans taken out."""
    plan = _adding(read_tree(stack, files), names, prior.placed)
    if prior.older:
        plan = _swapping(plan, prior.older, names, prior) or plan
        _add_leftovers(plan, prior.older, prior.placed)
    return plan


def plan_revert(
    stack: Stack, files: Files, prior: PriorState, names: Collection[str] | None
) -> Plan:
    """Take out these fixes, or every applied one, as they were when they went in."""
    tree_state = read_tree(stack, files)
    if prior.older:
        current = _adding(tree_state, (), prior.placed)
        if _swapping(current, prior.older, (), prior):
            tree_state = read_tree(prior.older, files)
    stack = tree_state.stack
    placed = stack.mask(prior.placed)
    state = placed if placed and tree_state.allows(placed) else tree_state.state
    state &= ~tree_state.drifted
    # Without a receipt, any fix that has drifted may be partly there.
    there = state | tree_state.drifted & (placed or -1)
    fixes = there if names is None else stack.mask(names)
    if there & ~fixes and not fixes & tree_state.drifted:
        _refuse_if_needed(tree_state, fixes & state, there & ~fixes)
    plan = Plan(tree_state, fixes, state, state & ~fixes, state)
    plan.placed = stack.names_in(placed & ~fixes)
    if prior.older and names is None:
        _add_leftovers(plan, prior.older, prior.placed)
    return plan


def _adding(tree_state: TreeState, names: Collection[str], placed: Collection[str]) -> Plan:
    stack = tree_state.stack
    wanted, remembered = tree_state.with_needed(stack.mask(names)), stack.mask(placed)
    # Where fixes cancel, several selections have these bytes: add to the likeliest.
    start = next((guess for guess in (remembered, 0) if tree_state.allows(guess)), tree_state.state)
    start &= ~tree_state.drifted
    goal = start | wanted
    if tree_state.allows(goal):
        shown = start = goal = tree_state.state if not wanted & ~tree_state.state else goal
    else:
        shown = tree_state.state if wanted & ~tree_state.state else start
    plan = Plan(tree_state, wanted, start, goal, shown)
    plan.placed = stack.names_in(goal & (remembered | ~start) | remembered & tree_state.drifted)
    return plan


def _swapping(
    current: Plan, older: Stack, names: Collection[str], prior: PriorState
) -> Plan | None:
    """The plan that first takes out what the older patches put in, if any of that is stale."""
    stack, files = current.stack, current.files
    old = read_tree(older, files)
    leaving = old.state & old.needs().with_dependents(older.mask(prior.placed) & old.state)
    revisions = {patch.name: patch.revision for patch in stack.patches}
    there = [patch for patch in older.patches if older.bit[patch.name] & leaving]
    revised = [patch.name for patch in there if revisions.get(patch.name) != patch.revision]
    mismatched = [patch.name for patch in there if current.states.get(patch.name) != APPLIED]
    # A fix whose context alone has changed, along with a neighbour, is not itself outdated.
    stale = {name: OUTDATED if name in revisions else ORPHANED for name in revised or mismatched}
    if not stale:
        return None
    returning = [name for name in older.names_in(leaving) if name in revisions]
    try:
        removal = old.edits(old.state, old.state & ~leaving)
        plan = _adding(read_tree(stack, {**files, **removal}), [*names, *returning], ())
        edits = removal | plan.edits()
    except InputError:
        return None
    edits = {path: blob for path, blob in edits.items() if blob != files.get(path)}
    if not (mismatched if plan.blocked else edits):
        return None
    for name in older.names_in(leaving):
        if plan.states.get(name) != DRIFTED:
            plan.states[name] = stale.get(name, APPLIED)
    asked = {*current.fixes, *stale}
    plan.fixes = [
        name
        for name, state in plan.states.items()
        if name in asked or (name in plan.fixes and state != APPLIED)
    ]
    plan.files, plan._edits = files, {} if plan.blocked else edits
    return plan


def _add_leftovers(plan: Plan, older: Stack, placed: Collection[str]) -> None:
    """An orphan or an older revision that has drifted cannot be taken out, nor passed over."""
    old = read_tree(older, plan.files)
    revisions = {patch.name: patch.revision for patch in plan.stack.patches}
    for patch in old.stack.patches:
        name, bit = patch.name, older.bit[patch.name]
        if name not in placed or not bit & old.drifted or revisions.get(name) == patch.revision:
            continue
        if name not in revisions and not _shows(patch, plan.files):
            plan.untraced.append(name)
        elif plan.states.get(name) not in (APPLIED, DRIFTED) and _shows(patch, plan.files):
            plan.states[name], plan.drifts[name] = DRIFTED, old.drifts[bit]
            plan.fixes = [*dict.fromkeys([*plan.fixes, name])]
            plan._edits = {}


def _shows(patch: Patch, files: Files) -> bool:
    """Whether the lines that one of its hunks adds are there, and that hunk is not undone."""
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


def _refuse_if_needed(tree_state: TreeState, leaving: int, staying: int) -> None:
    stack = tree_state.stack
    for bit in bits(leaving):
        dependents = stack.names_in(tree_state.needs().with_dependents(bit) & staying)
        if dependents:
            together = tree_state.needs().with_dependents(leaving) & (leaving | staying)
            raise UsageError(
                f"{stack.names_in(bit)[0]} cannot be reverted alone: "
                f"{', '.join(dependents)} requires it",
                f"Revert them together: {' '.join(stack.names_in(together))}",
            )
