"""A release's work tree: upstream as one commit, and over it one commit for each applied fix."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from gpatch.engine.diff.parser import read_patch
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, UsageError
from gpatch.series.files import locked
from gpatch.series.model import Series
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree, commit_base, is_base_of
from gpatch.worktree.layers import Layer, layers_of
from gpatch.worktree.repository import Commit, Repository
from gpatch.worktree.state import Base, State, read_state, write_state


class WorkTree:
    """The work tree of one release, which may not exist yet.

    `upstream` is the release as asked for now, with the overrides that the tree remembers.
    """

    def __init__(self, upstream: ReleaseTree) -> None:
        self.release = upstream.release.name
        self.directory = upstream.series.work_root / self.release
        self.repository = Repository(self.directory)
        self.state = read_state(self.directory)
        self.upstream = upstream
        if self.state:
            upstream.fall_back_on(self.state.at)
            upstream.include(self.base.revisions.keys() & upstream.series.upstreams)

    @property
    def series(self) -> Series:
        return self.upstream.series

    @property
    def built(self) -> State:
        if not self.state:
            raise UsageError(
                f"{self.release} has no work tree",
                f"Make one with 'gpatch apply -r {self.release}', or name a --target or "
                "--installed.",
            )
        return self.state

    @property
    def base(self) -> Base:
        return self.built.base

    def is_on_upstream(self) -> bool:
        """Whether the tree exists, and its base is the release as asked for now."""
        return self.state is not None and is_base_of(self.base, self.upstream)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other gpatch processes out, and finish what a killed one began."""
        with locked(self.directory.parent):
            ignore = self.directory.parent / ".gitignore"
            if not ignore.exists():
                ignore.write_text("*\n")
            self.state = read_state(self.directory)
            if self.state and self.state.is_switching:
                (self.repository.git_directory / "index.lock").unlink(missing_ok=True)
                self.repository.keep_backup(self.repository.snapshot())
                self._switch(self.state, is_clean=False)
            yield

    def base_tree(self, stack: Stack) -> BaseTree:
        """Upstream's files: the tree's own copy, unless the release is now something else."""
        self.upstream.include(paths=stack.paths)
        if self.is_on_upstream():
            return self.stored_base(self.base)
        return BaseTree.of(self.upstream)

    def stored_base(self, base: Base) -> BaseTree:
        return BaseTree(GitTree(self.directory, base.commit), self.upstream, base)

    def built_stack(self) -> Stack:
        """The patches as they were when the tree was last built."""
        texts = self.built.patches
        return Stack([read_patch(name, text.encode("latin-1")) for name, text in texts])

    def is_built_from(self, stack: Stack) -> bool:
        return self.built.patches == _texts(stack)

    def has_unexported(self) -> bool:
        """Whether it holds edits or commits that the patch files do not."""
        if not self.state:
            return False
        return bool(self.repository.unfinished()) or self.repository.snapshot() != self.state.head

    def require_idle(self) -> None:
        if self.state and self.state.rebase:
            raise Conflict(
                f"a rebase is in progress in {self.directory}",
                "Finish it with 'gpatch rebase --continue', or cancel it with --abort.",
            )
        if self.state and self.repository.unfinished():
            raise Conflict(
                f"a git command is in progress in {self.directory}",
                f"Continue or abort it, as 'git -C {self.directory} status' explains.",
            )

    def require_clean(self) -> None:
        self.require_idle()
        if self.has_unexported():
            raise Conflict(
                f"{self.directory} has unexported changes",
                f"Write them to the patches with 'gpatch refresh -r {self.release}', or discard "
                "them with "
                f"'gpatch reset -r {self.release}'.",
            )

    def build(self, stack: Stack, names: Collection[str], *, refetch: bool = False) -> str | None:
        """Make the tree upstream with these fixes. One that has no patch gets an empty commit.

        Returns the backup ref of any unexported changes.
        """
        base = self.base_tree(stack)
        if refetch:
            base = BaseTree.of(self.upstream)
        edits = dict(layers_of(stack, base.files, [name for name in stack.names if name in names]))
        layers = [Layer(name, edits.get(name, {})) for name in self.series.fixes if name in names]
        return self.write_commits(base, layers, stack)

    def write_commits(self, onto: BaseTree, layers: list[Layer], stack: Stack) -> str | None:
        """Like `build`, from layers that have been worked out already."""
        summaries = {name: fix.summary for name, fix in self.series.fixes.items()}
        commits = [
            Commit(summaries.get(name, "").partition("\n")[0] or name, name, edits)
            for name, edits in layers
        ]
        repository = self.repository if self.state else self._draft()
        base = onto.stored or commit_base(repository, self.upstream)
        head = [base.commit, *repository.commit(base.commit, commits)][-1]
        applied = [layer.fix for layer in layers]
        state = State(base, head, applied, self.upstream.at, _texts(stack))
        if not self.state:
            repository.switch(head, is_clean=True)
            repository.run("update-ref", "refs/tags/upstream", base.commit)
            write_state(repository.directory, state)
            repository.directory.rename(self.directory)
            self.state = state
            return None
        return self.checkout(state)

    def checkout(self, state: State) -> str | None:
        """Check out a state, and return the backup ref of any unexported changes."""
        repository, snapshot = self.repository, self.repository.snapshot()
        is_clean = snapshot in (self.built.head, state.head)
        backup = None if is_clean else repository.keep_backup(snapshot)
        if snapshot != state.head or state != self.state or repository.unfinished():
            self._switch(state, is_clean=is_clean)
        return backup

    def save(self, state: State) -> None:
        write_state(self.directory, state)
        self.state = state

    def _switch(self, state: State, *, is_clean: bool) -> None:
        self.save(state._replace(is_switching=True))
        for mark in self.repository.unfinished():
            if mark.is_dir():  # git's reset clears the others
                shutil.rmtree(mark)
        self.repository.switch(state.head, is_clean=is_clean)
        self.repository.run("update-ref", "refs/tags/upstream", state.base.commit)
        self.save(state._replace(is_switching=False))

    def _draft(self) -> Repository:
        """A new tree is made beside its place, so that a half-made one is never taken for it."""
        if self.directory.exists() and any(self.directory.iterdir()):
            raise UsageError(
                f"{self.directory} is in the way, and gpatch did not make it", "Move it elsewhere."
            )
        draft = Repository(self.directory.with_name(f".{self.release}.new"))
        shutil.rmtree(draft.directory, ignore_errors=True)
        draft.create()
        return draft


def _texts(stack: Stack) -> list[list[str]]:
    return [[patch.name, patch.text.decode("latin-1")] for patch in stack.patches]
