"""Everything that a person can have in a work tree: commits, edited files and git's index."""

from __future__ import annotations

import os
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gpatch.worktree.repository import Repository
from gpatch.worktree.state import State


class WorkingCopy(NamedTuple):
    """A work tree at one moment. The undo log stores it, by the fields' names.

    Commits that hold the same files as `head` are `head`.
    """

    head: str
    files: str  # a commit on `head`, of the files as they stand
    staged: str  # a commit on `head`, of the index, with unmerged paths as in `head`
    unmerged: str = ""  # as `git ls-files --unmerged -z` lists them

    @classmethod
    def at(cls, commit: str) -> WorkingCopy:
        """A clean checkout of a commit."""
        return cls(commit, commit, commit)


def has_unexported(directory: Path, state: State) -> bool:
    """Whether a work tree has edits or commits that gpatch did not make. It writes nothing."""
    repository = Repository(directory, state.base)
    return bool(repository.unfinished()) or _clean_head(repository) != state.head


def take_snapshot(repository: Repository) -> WorkingCopy:
    if head := _clean_head(repository):
        return WorkingCopy.at(head)
    head = repository.run("rev-parse", "HEAD")
    unmerged = repository.run("ls-files", "--unmerged", "-z")
    return WorkingCopy(head, repository.snapshot(), repository.staged(), unmerged)


def _clean_head(repository: Repository) -> str | None:
    """The commit that is checked out, unless the files or the index differ from it."""
    options = ("--porcelain=v2", "--branch", "--untracked-files=no", "--ignore-submodules=all")
    lines = repository.run("status", *options, env={"GIT_OPTIONAL_LOCKS": "0"}).split("\n")
    if any(not line.startswith("#") for line in lines) or repository.untracked():
        return None
    return lines[0].removeprefix("# branch.oid ")


def staged_only(repository: Repository, copy: WorkingCopy) -> list[str]:
    """The paths whose staged contents are neither in a commit nor in the files."""
    if copy.staged in (copy.head, copy.files):
        return []
    staged = repository.changes(copy.head, copy.staged)
    edited = repository.changes(copy.staged, copy.files)
    return [path for path, kind in staged.items() if kind != "D" and path in edited]


def backup_commit(repository: Repository, copy: WorkingCopy) -> str:
    """One commit with the files. As in a stash, a second parent has the index, if that differs."""
    if copy.staged in (copy.head, copy.files):
        return copy.files
    parents = ("-p", copy.head, "-p", copy.staged)
    return repository.run("commit-tree", f"{copy.files}^{{tree}}", *parents, "-m", "Backup")


def in_the_way(repository: Repository, changes: dict[str, str]) -> list[str]:
    """What lies where these changes would add a file. No snapshot has it, as git excludes it."""
    found = set()
    for path in (path for path, kind in changes.items() if kind == "A"):
        for part in (*map(str, reversed(PurePosixPath(path).parents[:-1])), path):
            file = repository.directory / part
            if file.is_dir() and not file.is_symlink() and part != path:
                continue
            if os.path.lexists(file) and changes.get(part) != "D":
                found.add(part)
            break
    return sorted(found)


def restore_index(repository: Repository, copy: WorkingCopy) -> None:
    """Set HEAD and the index as a snapshot has them. The files are not touched."""
    repository.run("reset", "--quiet", "--mixed", copy.head)
    if copy.staged != copy.head:
        repository.run("read-tree", "--reset", copy.staged)
    repository.mark_unmerged(copy.unmerged)
