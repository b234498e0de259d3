"""Reading a work tree's commits and edits, and deciding which fix each belongs to."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpatch.engine.diff.compare import compare
from gpatch.engine.diff.model import Patch
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, UsageError
from gpatch.series.load import is_name
from gpatch.series.names import fix_name, title_of
from gpatch.worktree.layers import Layered, Tree
from gpatch.worktree.repository import TRAILER, Commit
from gpatch.worktree.tree import WorkTree


class WorkItem(NamedTuple):
    """A commit, or the uncommitted edits."""

    fix: str
    subject: str
    edits: Edits
    is_amendment: bool  # to a fix that has its own commit, or none at all
    author: str = ""
    body: str = ""


def read_work(tree: WorkTree, base: Tree, named: str | None) -> list[WorkItem]:
    """A commit with no trailer goes to `named`, or to what it is a fixup of, or is a new fix."""
    repository = tree.repository
    snapshot = repository.snapshot()
    commits = repository.history(tree.base.commit, snapshot)
    if commits is None:
        raise Conflict(
            f"the history of {tree.directory} no longer starts at upstream's commit",
            "Put your changes over it, with 'git reset --soft upstream', and refresh again.",
        )
    uncommitted = commits.pop() if snapshot != repository.run("rev-parse", "HEAD") else None
    items: list[WorkItem] = []
    for commit in _with_lost_trailers(commits, tree):
        own = commit.fix if commit.fix and is_name(commit.fix) else None
        if not own and not commit.edits:
            continue
        amended = (
            None if own else _fixup_target(commit, items) or named or _new_fix_on_top(items, tree)
        )
        fix = own or amended or _new_name(commit, items, tree)
        is_amendment = bool(amended) or any(item.fix == fix for item in items)
        items.append(
            WorkItem(fix, commit.subject, commit.edits, is_amendment, commit.author, commit.body)
        )
    if uncommitted:
        fix = named or _new_fix_on_top(items, tree) or _touched_fix(base, items, uncommitted.edits)
        items.append(WorkItem(fix, "", uncommitted.edits, is_amendment=True))
    return items


def _with_lost_trailers(commits: list[Commit], tree: WorkTree) -> list[Commit]:
    """'git commit --amend -m' drops the trailer, but keeps gpatch as the author."""
    missing = [name for name in tree.built.applied if all(c.fix != name for c in commits)]
    reworded = [commit for commit in commits if not commit.author and not commit.fix]
    if len(missing) != len(reworded):
        if reworded:
            raise UsageError(
                f"the commit '{reworded[0].subject}' has lost the trailer that ties it to its fix",
                f"End its message with a line '{TRAILER}: NAME'.",
            )
        return commits
    return [c._replace(fix=missing.pop(0)) if c in reworded else c for c in commits]


def _fixup_target(commit: Commit, earlier: list[WorkItem]) -> str | None:
    fixup = re.match(r"(?:(?:fixup|squash|amend)! )+(.*)", commit.subject)
    return next((p.fix for p in earlier if fixup and fixup[1] in (p.subject, p.fix)), None)


def _new_name(commit: Commit, earlier: list[WorkItem], tree: WorkTree) -> str:
    names = (*(name for name, _ in tree.built.patches), *(item.fix for item in earlier))
    return fix_name(title_of(commit.subject), {name.lower() for name in names})


def _new_fix_on_top(items: list[WorkItem], tree: WorkTree) -> str | None:
    """The fix on top, if `gpatch new` started it and it has no patch yet."""
    top = items[-1].fix if items else None
    is_new = (
        top in tree.built.applied and not tree.series.patch_path(tree.release, str(top)).exists()
    )
    return top if is_new else None


def _touched_fix(base: Tree, items: list[WorkItem], edits: Edits) -> str:
    """The one fix whose lines these edits change, or else add to."""
    patches, before = [], Layered(base)
    for fix, changed in [*((item.fix, item.edits) for item in items), ("", edits)]:
        paths = sorted(changed.keys() & edits.keys())
        changes = [each for p in paths for each in compare(p, before.get(p), changed[p])]
        patches.append(Patch(fix, changes))
        before = before.plus(changed)
    fixes = sorted(set(Stack(patches).touched_by("")))
    if len(fixes) == 1:
        return fixes[0]
    whose = f"the lines of {' and '.join(fixes)}" if fixes else "no fix's lines"
    raise UsageError(
        f"the edits to {', '.join(sorted(edits))} touch {whose}, so they need a name",
        "Add them to a fix with 'gpatch refresh FIX', or start one with 'gpatch new NAME'. "
        "To split them, make a 'git commit --fixup' for each fix.",
    )
