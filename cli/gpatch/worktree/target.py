"""A work tree as a target: checking, applying and reverting there."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import nullcontext

from gpatch.engine.diff.blob import Blob
from gpatch.engine.plan import APPLIED, NOT_NEEDED, OUTDATED, UNAPPLIED, Plan, PriorState
from gpatch.engine.selection import Selection, plan_to_revert
from gpatch.engine.stack import Stack
from gpatch.errors import UsageError
from gpatch.series.patches import catalog_of, load_stack
from gpatch.target.base import Result, Target
from gpatch.target.files import TargetFiles
from gpatch.worktree.base import split_absent
from gpatch.worktree.layers import Layer, files_of, layers_in
from gpatch.worktree.tree import WorkTree


class WorkTreeTarget(Target):
    """A release's work tree, which `apply` makes or rebuilds.

    `rebase_command` is the command line that rebases the release onto itself.
    """

    def __init__(self, tree: WorkTree, label: str, rebase_command: str) -> None:
        self.catalog = catalog_of(tree.series, tree.release)
        self._tree = tree
        self._label = label
        self._rebase_command = rebase_command

    @property
    def drift_hint(self) -> str:
        if self._tree.has_unexported():
            return (
                f"Write your edits to the patches with 'gpatch refresh -r {self.release}', or "
                f"discard them with 'gpatch reset -r {self.release}'."
            )
        return f"If upstream has moved, rebase the fixes onto it with '{self._rebase_command}'."

    @property
    def applied_note(self) -> str:
        return f"the work tree is {self.label}; to patch installed packages, add --installed"

    @property
    def overrides(self) -> dict[str, str]:
        return self._tree.upstream.at

    def files(self) -> TargetFiles:
        files = TargetFiles(str(self._tree.directory))
        files.label = self._label
        return files

    def read(self) -> Result:
        stack = load_stack(self._tree.series, self.release)
        return Result(self._plan(stack, self.catalog.select_none()), [])

    def check(self, selection: Selection) -> Result:
        stack = load_stack(self._tree.series, self.release)
        plan = self._plan(stack, selection)
        if not self._needs_rebuild():
            return Result(plan, [])
        note = f"{self.label} is not on the release's upstream: 'gpatch apply' rebuilds it"
        return Result(plan, [note], needs_write=True)

    def apply(self, selection: Selection, *, dry_run: bool = False) -> Result:
        stack = load_stack(self._tree.series, self.release)
        with nullcontext() if dry_run else self._tree.locked():
            return Result(self._apply(stack, selection, dry_run), [])

    def revert(self, fixes: Collection[str] | None, *, dry_run: bool = False) -> Result:
        tree, stack = self._tree, load_stack(self._tree.series, self.release)
        with tree.locked() if tree.state and not dry_run else nullcontext():
            plan = plan_to_revert(self.catalog, fixes, *self._read(stack), self.files().read)
            self._add_absent(plan, stack, fixes or ())
            if not plan.blocked and set(plan.fixes) & set(tree.built.applied):
                tree.require_clean()
                if not dry_run:
                    staying = set(tree.built.applied) - set(plan.fixes)
                    tree.build(stack, {*staying.intersection(stack.names), *self._started()})
        return Result(plan, [])

    def fixes_to_test(self) -> dict[str, str]:
        tree = self._tree
        if tree.upstream.at != tree.built.at:
            raise UsageError(
                f"{self.label} is not at the revision that --at names",
                "Move it there and test it with 'gpatch apply --test' and the same --at.",
            )
        tree.restore_large_files()
        # A fix that is being written has no patch yet, or differs from it: its test matters most.
        states = dict.fromkeys(tree.built.applied, APPLIED) | self.read().plan.states
        started = {name: states[name] for name in tree.built.applied if states[name] != UNAPPLIED}
        return super().fixes_to_test() | started

    def _apply(self, stack: Stack, selection: Selection, dry_run: bool) -> Plan:
        """Rebuild the tree with the selection added. The plan has the states from before."""
        tree = self._tree
        tree.require_idle()
        before = None
        kept = [name for name in tree.state.applied if name in stack] if tree.state else []
        present = tree.include_for(stack, [*selection.names, *kept])
        if tree.state and not self._needs_rebuild():
            before = self._plan(stack, selection)
            if (before.blocked or not before.edits()) and tree.has_unexported():
                return before
        tree.require_clean()
        base = tree.base_tree(present)
        files = files_of(base.files, present.paths)
        fresh = selection.plan(present, files, PriorState(), base.files.get, also=kept)
        if fresh.blocked:
            return fresh
        if not dry_run:
            needed = [name for name in fresh.fixes if fresh.states[name] != NOT_NEEDED]
            layers = layers_in(fresh.tree_state, needed)
            tree.write_commits(
                base, [*layers, *(Layer(name, {}) for name in self._started())], stack
            )
        if before and not before.blocked:
            return before
        asked = fresh.tree_state.closure(selection.names)
        fresh.states |= {name: APPLIED for name in fresh.fixes if name not in asked}
        fresh.fixes = asked
        return fresh

    def _started(self) -> list[str]:
        """The fixes that have an empty commit, and no patch yet."""
        state, fixes = self._tree.state, self.catalog.fixes
        if not state:
            return []
        names = (name for name in state.applied if name not in dict(state.patches))
        return [name for name in names if name in fixes and not fixes[name].has_patch]

    def _needs_rebuild(self) -> bool:
        """Whether `apply` would rebuild it, whatever its fixes' states."""
        tree = self._tree
        is_whole = tree.base.revisions.keys() >= set(tree.upstream.included)
        return tree.built.is_switching or not (is_whole and tree.is_on_upstream())

    def _plan(self, stack: Stack, selection: Selection) -> Plan:
        plan = selection.plan(*self._read(stack), self.files().read)
        self._add_absent(plan, stack, selection.names)
        return plan

    def _read(self, stack: Stack) -> tuple[Stack, dict[str, Blob | None], PriorState]:
        """The patches and the files of the upstreams that the tree has."""
        tree, on_disk = self._tree, self.files()
        present, older = split_absent(tree.series, stack, tree.base.revisions)[0], None
        if not tree.is_built_from(stack):
            older = split_absent(tree.series, tree.built_stack(), tree.base.revisions)[0]
        paths = {*present.paths, *(older.paths if older else ())}
        files = {path: on_disk.read(path, as_link=True) for path in paths}
        return present, files, PriorState(tree.built.applied, older)

    def _add_absent(self, plan: Plan, stack: Stack, asked: Collection[str]) -> None:
        """The tree cannot have a fix of an upstream that it lacks, or only an older version."""
        tree = self._tree
        absent = split_absent(tree.series, stack, tree.base.revisions)[1]
        states = {n: OUTDATED if n in tree.built.applied else UNAPPLIED for n in absent}
        if absent:
            plan.states = dict.fromkeys(stack.names, UNAPPLIED) | plan.states | states
        plan.include(name for name in absent if name in asked or name in tree.built.applied)
