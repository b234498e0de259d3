"""A work tree's directory. Every change to it is made here, after a backup for `gpatch undo`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpatch.errors import Conflict, GpatchError, UsageError, shell_line
from gpatch.series.files import work_lock
from gpatch.series.operations import Operation, current_operation
from gpatch.upstream.git import GitFailure
from gpatch.worktree.origins import keep_build
from gpatch.worktree.repository import OWN_REFS, Repository
from gpatch.worktree.snapshot import (
    WorkingCopy,
    backup_commit,
    has_unexported,
    in_the_way,
    restore_index,
    staged_only,
    take_snapshot,
)
from gpatch.worktree.state import State, read_state, write_state


class WorkDirectory:
    """work/RELEASE, which may not exist yet. It knows nothing of the series or of upstream."""

    def __init__(self, directory: Path) -> None:
        self.release = directory.name
        self.directory = directory
        self.state = read_state(directory)
        self._taken: WorkingCopy | None = None
        self._operation: Operation | None = None  # set from the first change until the lock ends

    @property
    def repository(self) -> Repository:
        return Repository(self.directory, self.state.base if self.state else None)

    @property
    def built(self) -> State:
        if not self.state:
            raise UsageError(
                f"{self.release} has no work tree",
                f"Make one with 'gpatch apply -r {self.release}', or name a --target or "
                "--installed.",
            )
        return self.state

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other gpatch processes out, and finish what a killed one began."""
        with work_lock(self.directory.parent):
            ignore = self.directory.parent / ".gitignore"
            if not ignore.exists():
                ignore.write_text("*\n")
            self.state = read_state(self.directory)
            if self.state and self.state.is_switching:
                (self.repository.git_directory / "index.lock").unlink(missing_ok=True)
                self._overwrite(self.state.head)
                self._finish_switch(self.state, WorkingCopy.at(self.state.head))
            try:
                yield
            finally:
                self._record_result()

    def has_unexported(self) -> bool:
        """Whether it holds edits or commits that the patch files do not."""
        return self.state is not None and has_unexported(self.directory, self.state)

    @property
    def is_rebasing(self) -> bool:
        return bool(self.state and self.state.rebase)

    def require_idle(self) -> None:
        if self.is_rebasing:
            raise Conflict(
                f"a rebase is in progress in {self.directory}",
                "Finish it with 'gpatch rebase --continue', or cancel it with --abort.",
            )
        if self.state and self.repository.unfinished():
            raise Conflict(
                f"a git command is in progress in {self.directory}",
                f"Continue or abort it, as 'git -C {shell_line(self.directory)} status' explains.",
            )

    def require_clean(self) -> None:
        self.require_idle()
        if self.has_unexported():
            raise Conflict(
                f"{self.directory} has unexported changes",
                f"Write them to the patches with 'gpatch refresh -r {self.release}', or discard "
                f"them with 'gpatch reset -r {self.release}'.",
            )

    def take_snapshot(self) -> WorkingCopy:
        """Read the files, for a caller that will export them or name their backup.

        The next checkout replaces them without a warning, and keeps any that are saved meanwhile.
        """
        self._taken = take_snapshot(self.repository)
        return self._taken

    def checkout(self, state: State, goal: WorkingCopy | None = None) -> str | None:
        """Check out a state, or a snapshot of it. Returns the backup ref of unexported changes."""
        repository, taken, self._taken = self.repository, self._taken, None
        goal = goal or WorkingCopy.at(state.head)
        before = taken or take_snapshot(repository)
        if before == goal and state == self.state and not repository.unfinished():
            return None

        changes = repository.changes(before.files, goal.files)
        repository.large.make_way_for(state.base, changes)
        if excluded := in_the_way(repository, changes):
            with_excluded = repository.snapshot(also=excluded)
            if with_excluded != before.files:
                before, taken = before._replace(files=with_excluded), None
        backup = self.back_up(before)
        if backup and not taken and (excluded or not self.built.rebase):
            self._warn_of_backup("unexported changes", backup)
        elif backup and not before.unmerged and (paths := staged_only(repository, before)):
            self._warn_of_backup(f"staged changes to {', '.join(paths)}", f"{backup}^2")

        self._write_state(state._replace(is_switching=True))
        if changes:
            try:
                repository.update_files(before.files, goal.files)
            except GitFailure:  # a file that must change was saved after the snapshot
                self._overwrite(goal.files)
        self._finish_switch(state, goal)
        return backup

    def save(self, state: State) -> None:
        """Record a state, and leave the files and the commits to the caller."""
        if not self._operation:
            self.back_up(take_snapshot(self.repository))
        self._write_state(state)

    def back_up(self, before: WorkingCopy) -> str | None:
        """Record the tree before a change. Returns a ref to its unexported changes, if any."""
        backup = None
        if before != WorkingCopy.at(self.built.head):
            backup = self.repository.keep_backup(backup_commit(self.repository, before))
        self._record({"state": self.built.to_json(), "before": before._asdict(), "backup": backup})
        return backup

    def move_in(self, source: Path) -> None:
        """Make a finished work tree from elsewhere this one."""
        self._record({})
        source.rename(self.directory)
        self.state = read_state(self.directory)

    def remove(self, *, with_edits: bool = False) -> bool:
        """Move the tree to the undo log, unless it has anything that gpatch did not make."""
        repository = self.repository
        own = {*OWN_REFS, repository.run("rev-parse", "--symbolic-full-name", "HEAD")}
        refs = repository.run("for-each-ref", "--format=%(refname)").split()
        has_edits = not with_edits and self.has_unexported()
        if has_edits or not own.issuperset(refs) or repository.has_excluded_files():
            return False
        log = self._record({"removed": True}).start()
        (log / "work").mkdir(exist_ok=True)
        self.directory.rename(log / "work" / self.release)
        self.state = None
        return True

    def _record(self, before: dict[str, object]) -> Operation:
        """Only the first change that a command makes is recorded, since undo goes back to that."""
        operation = self._operation = self._operation or current_operation(self.directory.parent)
        if self.release not in operation.trees:
            operation.trees[self.release] = before
            operation.save()
        return operation

    def _record_result(self) -> None:
        """Record what the command has left, so that undo can tell later edits from it."""
        operation, self._operation, self._taken = self._operation, None, None
        if operation and self.state:
            with suppress(OSError, GpatchError):  # undo also works without it, as after a kill
                operation.trees[self.release]["after"] = take_snapshot(self.repository)._asdict()
                operation.save()

    def _write_state(self, state: State) -> None:
        old = self.built
        if old.patches != state.patches or (old.bases is None and state.bases is not None):
            keep_build(self.directory, old)
        write_state(self.directory, state)
        self.state = state

    def _overwrite(self, commit: str) -> None:
        """Check out a commit over whatever the files now are, after a backup of them."""
        now = take_snapshot(self.repository)
        if now != WorkingCopy.at(now.head) and self.repository.changes(now.files, commit):
            backup = self.repository.keep_backup(backup_commit(self.repository, now))
            self._warn_of_backup("changes that were made while gpatch rebuilt it", backup)
        self.repository.switch(commit, is_clean=False)

    def _finish_switch(self, state: State, goal: WorkingCopy) -> None:
        for mark in self.repository.unfinished():
            if mark.is_dir():  # git's reset clears the others
                shutil.rmtree(mark)
        restore_index(self.repository, goal)
        self.repository.run("update-ref", "refs/tags/upstream", state.base.commit)
        self.repository.large.put_in()
        self._write_state(state._replace(is_switching=False))

    def _warn_of_backup(self, what: str, ref: str) -> None:
        self.warn(
            f"{self.directory} had {what}, which are kept in the backup {ref}",
            f"See them with 'git -C {shell_line(self.directory)} diff HEAD {ref}'.",
        )

    def warn(self, warning: str, hint: str) -> None:
        """It is printed when the command ends."""
        current_operation(self.directory.parent).warnings.append((warning, hint))
