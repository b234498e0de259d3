"""Checking, applying and reverting in a work tree."""

from __future__ import annotations

from collections.abc import Collection

from gpatch.engine.diff.blob import Blob
from gpatch.engine.plan import APPLIED, Plan, PriorState, plan_apply, plan_revert
from gpatch.engine.stack import Stack
from gpatch.target.files import TargetFiles
from gpatch.worktree.layers import files_of, layers_in
from gpatch.worktree.tree import WorkTree


def check(tree: WorkTree, stack: Stack, names: Collection[str]) -> Plan:
    return plan_apply(stack, *_as_it_stands(tree, stack), names)


def is_behind(tree: WorkTree, stack: Stack) -> bool:
    """Whether `apply` would rebuild it, whatever its fixes' states."""
    tree.upstream.include(paths=stack.paths)
    return tree.built.is_switching or not tree.is_on_upstream()


def apply(tree: WorkTree, stack: Stack, names: Collection[str], *, write: bool) -> Plan:
    """The plan tells the states from before."""
    tree.require_idle()
    standing = check(tree, stack, names) if tree.state and not is_behind(tree, stack) else None
    if standing and (standing.blocked or not standing.edits()) and tree.has_unexported():
        return standing
    tree.require_clean()
    kept = [name for name in tree.state.applied if name in stack] if tree.state else []
    base = tree.base_tree(stack)
    files = files_of(base.files, stack.paths)
    fresh = plan_apply(stack, files, PriorState(), [*names, *kept])
    if fresh.blocked:
        return fresh
    if write:
        tree.write_commits(base, layers_in(fresh.tree_state, fresh.fixes), stack)
    if standing and not standing.blocked:
        return standing
    asked = fresh.tree_state.closure(names)
    fresh.states |= {name: APPLIED for name in fresh.fixes if name not in asked}
    fresh.fixes = asked
    return fresh


def revert(tree: WorkTree, stack: Stack, names: Collection[str] | None, *, write: bool) -> Plan:
    plan = plan_revert(stack, *_as_it_stands(tree, stack), names)
    if not plan.blocked and set(plan.fixes) & set(tree.built.applied):
        tree.require_clean()
        if write:
            staying = set(tree.built.applied) - set(plan.fixes)
            tree.build(stack, staying & set(stack.names))
    return plan


def _as_it_stands(tree: WorkTree, stack: Stack) -> tuple[dict[str, Blob | None], PriorState]:
    older = None if tree.is_built_from(stack) else tree.built_stack()
    target = TargetFiles(str(tree.directory))
    paths = {*stack.paths, *(older.paths if older else ())}
    files = {path: target.read(path, as_link=True) for path in paths}
    return files, PriorState(tree.built.applied, older)
