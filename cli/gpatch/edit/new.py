"""Starting a fix with an empty commit in the work tree, which `refresh` gives the edits to."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from gpatch.engine.state import Edits
from gpatch.errors import UsageError
from gpatch.series.model import Series
from gpatch.series.names import require_free
from gpatch.series.patches import load_stack
from gpatch.series.scaffold import WITH_TEST_AND_NOTES, Scaffold, start_fix
from gpatch.series.transaction import transaction
from gpatch.worktree.layers import Layer, layers_of
from gpatch.worktree.origins import NO_PATCH
from gpatch.worktree.refresh import rebuild
from gpatch.worktree.repository import TRAILER, Commit
from gpatch.worktree.snapshot import staged_only, take_snapshot
from gpatch.worktree.tree import WorkTree, commit_of


class Started(NamedTuple):
    """The series with its new fix."""

    series: Series
    edits_go_to: str | None  # the fix that gets the edits which the tree had already


def require_room(series: Series, release: str, name: str) -> None:
    series.require_writable()
    require_free("fix", name, series.fixes)
    if (stray := series.patch_path(release, name)).exists():
        raise UsageError(
            f"{stray} already exists",
            f'Move it away; or to make it a fix, add [[fix]] with name = "{name}" to series.toml.',
        )


def start_in_tree(
    tree: WorkTree,
    name: str,
    summary: str,
    upstreams: Iterable[str],
    scaffold: Scaffold = WITH_TEST_AND_NOTES,
) -> Started:
    """Add a fix to the series, and an empty commit for it to the work tree."""
    require_room(tree.series, tree.release, name)
    stack = load_stack(tree.series, tree.release)
    with tree.locked():
        tree.require_idle()
        has_work = tree.has_unexported()
        was_current = has_work and tree.is_built_from(stack) and tree.is_on_upstream()
        tree.include(upstreams)
        in_place = (
            has_work
            and name not in tree.built.applied  # as the commit of a fix that was dropped
            and set(tree.upstream.included) <= tree.base.revisions.keys()
        )
        edits = _edits_to_keep(tree, was_current) if has_work and not in_place else {}
        default = [each for each in tree.series.default_fixes(tree.release) if each in stack]
        names = [*tree.state.applied, *tree.new_fixes()] if tree.state else default
        if not in_place:
            # Whatever cannot be fetched or does not apply must fail before anything is written.
            present = tree.include_for(stack, names)
            base = tree.base_tree(present)
            for each in tree.upstream.included:
                base.identity(each)
            layers_of(present, base.files, present.closure(names, declared=False))
        with transaction(tree.series) as change:
            start_fix(change, name, tree.release, summary, scaffold)
        series = change.result()
        if in_place:
            return Started(series, _add_under_edits(tree, name, summary))
        rebuild(tree, series, [*names, name])
        if edits:
            _put_back(tree, edits)
    return Started(series, name if edits else None)


def _edits_to_keep(tree: WorkTree, is_current: bool) -> Edits:
    """The uncommitted edits. Commits cannot be kept when the tree gets a new first commit."""
    repository = tree.repository
    if (
        not is_current
        or repository.run("rev-parse", "HEAD") != tree.built.head
        or _fix_without_patch(tree)
    ):
        tree.require_clean()
    commits = repository.history(tree.built.head, tree.take_snapshot().files)
    return commits[0].edits if commits else {}


def _put_back(tree: WorkTree, edits: Edits) -> None:
    repository, head = tree.repository, tree.built.head
    repository.update_files(head, repository.commit(head, [Commit("", None, edits)])[0])
    repository.run("reset", "--quiet", head)


def _fix_without_patch(tree: WorkTree) -> str | None:
    """The fix on top, if it was started earlier and has no patch yet."""
    series, release, applied = tree.series, tree.release, tree.built.applied
    fix = series.fixes.get(applied[-1]) if applied else None
    if fix and fix.has_patch_for(release) and not series.has_patch_file(release, fix.name):
        return fix.name
    return None


def _add_under_edits(tree: WorkTree, name: str, summary: str) -> str | None:
    """Put the commit below the edits and plain commits on top. No file is touched."""
    repository, state = tree.repository, tree.built
    before = take_snapshot(repository)
    tree.back_up(before)
    head, snapshot = before.head, before.files
    owner = name if snapshot != head else None
    below, plain = head, []
    if started := _fix_without_patch(tree):
        owner = started
        if snapshot != head:
            message = f"Edits of {started}\n\n{TRAILER}: {started}"
            below = repository.commit_tree(f"{snapshot}^{{tree}}", message, head)
            if not staged_only(repository, before):
                repository.run("read-tree", below)
    elif plain := _plain_commits(tree):
        below, owner = repository.run("rev-parse", f"{plain[0]}^"), name
    tip = own = repository.commit(below, [commit_of(Layer(name, {}), summary, NO_PATCH)])[0]
    for commit in plain:
        tip = _with_parent(tree, commit, tip)
    repository.run("update-ref", "-m", f"gpatch new {name}", "HEAD", tip, head)
    built_head = own if below == state.head else state.head
    tree.save(state._replace(head=built_head, applied=[*state.applied, name]))
    return owner


def _plain_commits(tree: WorkTree) -> list[str]:
    """The commits on top that belong to no fix, oldest first."""

    def is_plain(commit: Commit) -> bool:
        is_fixup = commit.subject.startswith(("fixup! ", "squash! ", "amend! "))
        return bool(commit.author) and not (commit.fix or is_fixup)

    commits = tree.repository.history(tree.base.commit, "HEAD") or []
    count = len(list(takewhile(is_plain, reversed(commits))))
    return tree.repository.run("rev-list", "--first-parent", f"-{count}", "HEAD").split()[::-1]


def _with_parent(tree: WorkTree, commit: str, parent: str) -> str:
    tree_line, _, rest = tree.repository.run("cat-file", "commit", commit).split("\n", 2)
    text = f"{tree_line}\nparent {parent}\n{rest}\n".encode(errors="surrogateescape")
    return tree.repository.run("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
