"""Reading a work tree's commits and edits, and deciding which fix each belongs to."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.compare import compare
from gpatch.engine.diff.model import Patch
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import Conflict, UsageError, shell_line
from gpatch.series.load import is_name
from gpatch.series.names import fix_name, title_of
from gpatch.worktree.base import BaseTree
from gpatch.worktree.layers import Layered
from gpatch.worktree.origins import digest_in, find_patches, origin_of, patch_digests
from gpatch.worktree.repository import TRAILER, Commit
from gpatch.worktree.snapshot import WorkingCopy
from gpatch.worktree.state import Texts
from gpatch.worktree.tree import WorkTree, stack_from

UNDECIDED = ""  # the fix of uncommitted edits, until `with_edits_assigned` has chosen one


class WorkItem(NamedTuple):
    """A commit, or the uncommitted edits."""

    fix: str
    subject: str
    edits: Edits
    is_amendment: bool  # to a fix that has its own commit, or none at all
    author: str = ""
    body: str = ""
    is_reworded: bool = False  # its subject is not the one that gpatch gave it


class Work(NamedTuple):
    """What a work tree holds, and what gpatch had built it from."""

    items: list[WorkItem]
    base: Tree
    stack: Stack  # the patches as they were when these commits were built
    built: list[str]  # the fixes that gpatch made commits for, in the order that it gave them
    is_old: bool  # some of the commits are from an earlier build than the last


def read_work(tree: WorkTree, copy: WorkingCopy, named: str | None) -> Work:
    """A commit with no trailer goes to `named`, or to what it is a fixup of, or is a new fix."""
    commits = tree.repository.history(tree.base.commit, copy.files)
    if commits is None:
        raise _not_on_base(tree)
    uncommitted = commits.pop() if copy.files != copy.head else None
    digests = {digest_in(commit.origin) for commit in commits if not commit.author}
    sources = find_patches(tree.directory, tree.built, digests)
    commits = _with_lost_trailers(commits, tree, sources)
    patches, built = _built_from(tree, commits, sources)
    reworded = _reworded(tree, commits)

    items: list[WorkItem] = []
    seen: set[str] = set()
    taken = {name.lower() for name, _ in (*patches, *tree.built.patches)}
    for commit in commits:
        own = commit.fix if commit.fix and is_name(commit.fix) else None
        if not own and not commit.edits:
            continue
        amended = None
        if not own:
            amended = _fixup_target(commit, items) or named or _new_fix_on_top(items, tree)
        fix = own or amended or fix_name(title_of(commit.subject), taken)
        item = WorkItem(fix, commit.subject, commit.edits, bool(amended) or fix in seen)
        is_reworded = not item.is_amendment and fix in reworded
        items.append(item._replace(author=commit.author, body=commit.body, is_reworded=is_reworded))
        seen.add(fix)
        taken.add(fix.lower())
    if uncommitted:
        fix = named or _new_fix_on_top(items, tree) or UNDECIDED
        items.append(WorkItem(fix, "", uncommitted.edits, is_amendment=True))
    base = BaseTree.of(tree.upstream, tree.base).files
    return Work(items, base, stack_from(patches), built, patches is not tree.built.patches)


def with_edits_assigned(work: Work, release: str) -> Work:
    """Give uncommitted edits to the one fix whose lines they change, or else add to."""
    if not work.items or work.items[-1].fix != UNDECIDED:
        return work
    *committed, last = work.items
    patches, before = [], Layered(work.base)
    for item in work.items:
        edits = {path: item.edits[path] for path in sorted(item.edits.keys() & last.edits.keys())}
        if edits:
            changes = [each for p in edits for each in compare(p, before.get(p), edits[p])]
            patches.append(Patch(item.fix, changes))
            before = before.plus(edits)
    fixes = sorted(set(Stack(patches).touched_by(UNDECIDED)))
    if len(fixes) == 1:
        return work._replace(items=[*committed, last._replace(fix=fixes[0])])
    whose = f"the lines of {' and '.join(fixes)}" if fixes else "no fix's lines"
    hints = ["Start a fix for them with 'gpatch new NAME'."]
    if committed:
        likely = next((i.fix for i in reversed(committed) if i.fix in fixes), committed[-1].fix)
        hints = [
            f"Name their fix, as in 'gpatch refresh {likely} -r {release}', or start one with "
            "'gpatch new NAME'.",
            "To divide them between fixes, make a 'git commit --fixup' for each.",
        ]
    paths = ", ".join(sorted(last.edits))
    raise UsageError(f"the edits to {paths} touch {whose}, so they need a name", *hints)


def _not_on_base(tree: WorkTree) -> Conflict:
    git = shell_line("git", "-C", tree.directory)
    roots = tree.repository.run("log", "--max-parents=0", "--format=%h %ce", "HEAD").split()
    # On another commit of upstream, a soft reset would turn upstream's own changes into edits.
    command = f"{git} reset --soft upstream"
    if roots[1] == "gpatch@localhost":
        command = f"{git} rebase --onto upstream {roots[0]}"
    return Conflict(
        f"the history of {tree.directory} does not start at the commit tagged upstream",
        f"Put your changes on that commit with '{command}', and refresh again.",
    )


def _with_lost_trailers(
    commits: list[Commit], tree: WorkTree, sources: dict[str, Texts]
) -> list[Commit]:
    """'git commit --amend -m' drops the trailer, but keeps the author, and so the origin."""
    commits, present = list(commits), {commit.fix for commit in commits}
    unknown = []
    for at, commit in enumerate(commits):
        if commit.author or commit.fix:
            continue
        patches = sources.get(digest_in(commit.origin)) if commit.origin else None
        if not patches:
            unknown.append(at)
        elif patches[-1][0] not in present:  # otherwise it is a new commit with a copied author
            commits[at] = commit._replace(fix=patches[-1][0])
            present.add(patches[-1][0])
    missing = [name for name in tree.built.applied if name not in present]
    if unknown and len(unknown) != len(missing):
        raise UsageError(
            f"the commit '{commits[unknown[0]].subject}' has lost the trailer that names its fix",
            f"End its message with a line such as '{TRAILER}: {(*missing, 'NAME')[0]}'.",
        )
    for at, name in zip(unknown, missing, strict=False):
        commits[at] = commits[at]._replace(fix=name)
    return commits


def _first_commits(commits: list[Commit]) -> dict[str, Commit]:
    """Each fix's own commit, which is the first that has its trailer."""
    first: dict[str, Commit] = {}
    for commit in commits:
        if commit.fix:
            first.setdefault(commit.fix, commit)
    return first


def _built_from(
    tree: WorkTree, commits: list[Commit], sources: dict[str, Texts]
) -> tuple[Texts, list[str]]:
    """The patches that these commits were built from, and the fixes that gpatch committed.

    They are those of the last build, unless some commits come from an earlier one.
    """
    state, own = tree.built, _first_commits(commits)
    current = patch_digests(state.patches)
    built_from: dict[str, Texts] = {}  # by fix
    is_last_build = True
    for name, commit in own.items():
        digest = digest_in(commit.origin)
        if commit.author:
            built_from[name] = state.patches
        elif digest in sources:
            built_from[name] = patches = sources[digest]
            is_current = patches is state.patches or digest == current.get(name)
            never_had_patch = name not in current and not patches
            is_last_build &= is_current or never_had_patch
        elif name in current:
            raise Conflict(
                f"the commit '{commit.subject}' was built from a patch of {name} that "
                f"{tree.directory} no longer has, so its edits cannot be told from that patch",
                f"Run 'gpatch reset -r {tree.release}', which keeps a backup, and redo the edits.",
            )
    if is_last_build:
        return state.patches, state.applied

    by_gpatch = [name for name, commit in own.items() if not commit.author and name in built_from]
    # The longest build gives the order, and the patches of the fixes that have no commit.
    longest = max((built_from[name] for name in by_gpatch), key=len)
    texts = dict(longest)
    for name, patches in built_from.items():
        if (text := dict(patches).get(name)) is None:
            texts.pop(name, None)
        else:
            texts[name] = text
    order = dict.fromkeys([*texts, *by_gpatch, *state.applied])
    return list(texts.items()), [name for name in order if name in built_from]


def _reworded(tree: WorkTree, commits: list[Commit]) -> set[str]:
    """The fixes whose commits have another subject than gpatch gave them."""
    first = _first_commits(commits)
    subjects = {}
    if not all(commit.origin for commit in first.values()):
        built = tree.repository.history(tree.base.commit, tree.built.head) or []
        subjects = {commit.fix: commit.subject for commit in built}

    def is_reworded(commit: Commit) -> bool:
        if commit.origin:
            return commit.origin != origin_of(digest_in(commit.origin), commit.subject)
        return subjects.get(commit.fix, commit.subject) != commit.subject

    return {name for name, commit in first.items() if is_reworded(commit)}


def _fixup_target(commit: Commit, earlier: list[WorkItem]) -> str | None:
    fixup = re.match(r"(?:(?:fixup|squash|amend)! )+(.*)", commit.subject)
    if not fixup:
        return None
    return next((item.fix for item in earlier if fixup[1] in (item.subject, item.fix)), None)


def _new_fix_on_top(items: list[WorkItem], tree: WorkTree) -> str | None:
    """The fix on top, if `gpatch new` started it and it has no patch yet."""
    if not items or items[-1].fix not in tree.built.applied:
        return None
    return None if tree.series.patch_path(tree.release, items[-1].fix).exists() else items[-1].fix
