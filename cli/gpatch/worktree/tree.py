"""A release's work tree: upstream as one commit, and over it one commit for each applied fix."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext

from gpatch.engine.diff.parser import read_recorded_patch
from gpatch.engine.stack import Stack
from gpatch.errors import UsageError
from gpatch.series.model import Series
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree, as_remembered, is_current, split_absent, to_build_on
from gpatch.worktree.directory import WorkDirectory
from gpatch.worktree.large import LargeFiles
from gpatch.worktree.layers import Layer, files_of, layers_of
from gpatch.worktree.origins import NO_PATCH, origin_of, patch_digests
from gpatch.worktree.repository import Commit, Repository
from gpatch.worktree.state import Base, State, Texts, write_state

_SLOW_BYTES = 20 << 20


class WorkTree(WorkDirectory):
    """The work tree of one release, which may not exist yet.

    `upstream` is the release as asked for now, with the overrides that the tree remembers.
    """

    def __init__(self, upstream: ReleaseTree) -> None:
        super().__init__(upstream.series.work_root / upstream.release.name)
        self.upstream = as_remembered(upstream, self.state)
        self._paths: set[str] = set()  # that the next build must have in git

    @property
    def series(self) -> Series:
        return self.upstream.series

    @property
    def base(self) -> Base:
        return self.built.base

    def is_on_upstream(self) -> bool:
        """Whether the tree exists, and its base is the release as asked for now."""
        return self.state is not None and is_current(self.upstream, self.state)

    def include(self, upstreams: Iterable[str] = (), paths: Iterable[str] = ()) -> None:
        """Add these upstreams at the next build, and these paths with their upstreams."""
        self._paths.update(paths)
        self.upstream = self.upstream.including(upstreams, self._paths)

    def include_for(self, stack: Stack, names: Iterable[str]) -> Stack:
        """Add the upstreams that these fixes need. Returns the patches without the others."""
        self.include(paths=stack.paths_patched_by(stack.closure(names)))
        return split_absent(self.series, stack, self.upstream.included)[0]

    def follow(self, series: Series) -> None:
        """Go by the series as a change has left it."""
        self.upstream = self.upstream.with_series(series)

    def base_tree(self, stack: Stack) -> BaseTree:
        return to_build_on(self.upstream, self, stack.paths)

    def built_stack(self) -> Stack:
        """The patches as they were when the tree was last built."""
        return stack_from(self.built.patches)

    def is_built_from(self, stack: Stack) -> bool:
        return self.built.patches == _texts(stack)

    def new_fixes(self) -> list[str]:
        """The default fixes that have joined the release since the tree was built, as by a pull."""
        known = {*self.built.applied, *(name for name, _ in self.built.patches)}
        return [
            name
            for name in self.series.default_fixes(self.release)
            if name not in known and self.series.patch_path(self.release, name).exists()
        ]

    def build(self, stack: Stack, names: Collection[str], *, refetch: bool = False) -> str | None:
        """Make the tree upstream with these fixes. One that has no patch gets an empty commit.

        Returns the backup ref of any unexported changes.
        """
        present = self.include_for(stack, names)
        base = BaseTree.of(self.upstream) if refetch else self.base_tree(present)
        edits = dict(layers_of(present, base.files, [n for n in present.names if n in names]))
        layers = [Layer(name, edits.get(name, {})) for name in self.series.fixes if name in names]
        return self.write_commits(base, layers, stack)

    def write_commits(self, onto: BaseTree, layers: list[Layer], stack: Stack) -> str | None:
        """Like `build`, from layers that have been worked out already."""
        patches = _texts(stack)
        digests = patch_digests(patches)
        summaries = {name: fix.summary for name, fix in self.series.fixes.items()}
        commits = [
            commit_of(layer, summaries.get(layer.fix, ""), digests.get(layer.fix, NO_PATCH))
            for layer in layers
        ]
        repository = self.repository if self.state else self._draft()
        self.include(paths=[path for layer in layers for path in layer.edits])
        base = _commit_base(repository, self.upstream, onto, {*stack.paths, *self._paths})
        head = [base.commit, *repository.commit(base.commit, commits)][-1]
        applied = [layer.fix for layer in layers]
        recorded = self.upstream.lock.bases.get(self.release, {})
        bases = {name: pin.identity for name, pin in recorded.items()}
        state = State(base, head, applied, self.upstream.at, patches, bases=bases)
        if self.state and onto.stored:
            self.restore_large_files()
        with self._progress(repository, base):
            if self.state:
                return self.checkout(state)
            repository.large.make_way_for(base, ())
            repository.switch(head, is_clean=True)
            Repository(repository.directory, base).large.put_in()
        repository.run("update-ref", "refs/tags/upstream", base.commit)
        write_state(repository.directory, state)
        self.move_in(repository.directory)
        return None

    def _progress(self, repository: Repository, base: Base) -> AbstractContextManager[object]:
        """Only a new base of many megabytes takes long to check out."""
        packs = (repository.git_directory / "objects" / "pack").iterdir()
        size = sum(pack.stat().st_size for pack in packs)
        size += sum(file.size for file in LargeFiles(self.directory, base).files.values())
        if size < _SLOW_BYTES or (self.state and self.state.base == base):
            return nullcontext()
        return self.upstream.store.progress(f"Checking out {self.release}")

    def restore_large_files(self) -> None:
        """Put back those that are missing, even if the cache has been cleared."""
        large = self.repository.large
        if not (missing := large.missing()):
            return
        for name in {self.series.upstream_of(path).name for path in missing}:
            self.upstream.snapshot(name).directory()
        large.put_in()
        if lost := large.missing():
            self.warn(
                f"{self.directory} lacks {', '.join(lost)}, which upstream has since changed",
                f"Rebuild it with 'gpatch reset -r {self.release}'.",
            )
        else:
            self.warn(
                f"put back {', '.join(missing)}: git does not track large binary files here",
                "To delete one in a fix, replace it with an empty file and refresh. Then git "
                "tracks it.",
            )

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


def commit_of(layer: Layer, summary: str, digest: str) -> Commit:
    """A fix's commit. `digest` is that of the patches that it is built from."""
    subject = summary.partition("\n")[0].strip() or layer.fix
    return Commit(subject, layer.fix, layer.edits, origin=origin_of(digest, subject))


def stack_from(patches: Iterable[tuple[str, bytes]]) -> Stack:
    return Stack([read_recorded_patch(name, text) for name, text in patches])


def _texts(stack: Stack) -> Texts:
    return [(patch.name, patch.text) for patch in stack.patches]


def _commit_base(
    repository: Repository, upstream: ReleaseTree, onto: BaseTree, patched: Collection[str]
) -> Base:
    """Commit the upstreams that `upstream` includes, unless the work tree's copy has them all.

    The files come from `onto`, which may be an earlier commit of the release's branch. Large binary
    files are left out, unless they are `patched`.
    """
    stored = onto.stored
    trees = dict.fromkeys(stored.revisions, f"{stored.commit}^{{tree}}") if stored else {}
    large = dict(stored.large) if stored else {}
    added = [name for name in upstream.included if name not in trees]
    if stored and not added and large.keys().isdisjoint(patched):
        return stored
    for name in added:
        snapshot = onto.upstream.snapshot(name)
        cached, trees[name] = snapshot.git_tree()
        repository.copy_packs(cached)
        for path, file in snapshot.large_files().items():
            if upstream.series.upstream_of(path).name == name:
                large[path] = list(file)
    tree, *others = trees.values()
    if others:
        entries = {
            path: entry
            for name, each in trees.items()
            for path, entry in GitTree(repository.directory, each).entries.items()
            if upstream.series.upstream_of(path).name == name
        }
        tree = repository.write_tree(entries)
    if taken := files_of(onto.files, large.keys() & patched):
        without = repository.commit_tree(tree, "Without its large files")
        tree = repository.commit(without, [Commit("", None, taken)])[0] + "^{tree}"
    revisions = {name: upstream.revision(name) for name in upstream.included}
    subject = ", ".join(f"{name} {revision}" for name, revision in revisions.items())
    identities = {name: onto.identity(name) for name in revisions}
    large = {path: file for path, file in large.items() if path not in taken}
    return Base(repository.commit_tree(tree, subject), revisions, identities, large)
