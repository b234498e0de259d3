"""A work tree's first commit: the release as upstream has it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gpatch.engine.diff.blob import Tree
from gpatch.errors import UnavailableError
from gpatch.series.lock import Pin
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.repository import Repository
from gpatch.worktree.state import Base


def is_base_of(base: Base, upstream: ReleaseTree) -> bool:
    """Whether a work tree's base is still the release's.

    Nothing is fetched, so a tree that follows a branch stays where it is until it is reset.
    """
    for name in {*base.revisions, *upstream.included}:
        revision = upstream.at.get(name) or upstream.release.revisions.get(name)
        if base.revisions.get(name) != revision:
            return False
        pin = None if name in upstream.at else upstream.lock.pin(upstream.release, name)
        if pin and pin.identity != base.identities[name]:
            return False
    return True


class BaseTree(NamedTuple):
    """The unpatched files that a release's patches are applied to."""

    files: Tree
    upstream: ReleaseTree
    stored: Base | None = None  # set if `files` are a work tree's own copy

    @classmethod
    def of(cls, upstream: ReleaseTree) -> BaseTree:
        return cls(upstream, upstream)

    @classmethod
    def recorded(cls, upstream: ReleaseTree, paths: Iterable[str]) -> BaseTree | None:
        """What the patches to these paths were written on, if that is recorded and reachable."""
        on_base = upstream.on_base()
        if on_base is None:
            return None
        on_base.include(paths=paths)
        try:
            for name in on_base.included:
                on_base.snapshot(name)
        except UnavailableError:
            return None
        return cls.of(on_base)

    def identity(self, name: str) -> str:
        """The commit or hash that an upstream's files come from."""
        if self.stored and name in self.stored.identities:
            return self.stored.identities[name]
        return self.upstream.snapshot(name).pin.identity

    def pin(self, name: str) -> Pin:
        """An upstream's entry under [base] in series.lock."""
        upstream = self.upstream
        if upstream.series.upstreams[name].kind == "git":
            return Pin(upstream.release.revisions[name], commit=self.identity(name))
        return Pin(upstream.revision(name), sha256=self.identity(name))


def commit_base(repository: Repository, upstream: ReleaseTree, source: ReleaseTree) -> Base:
    """Commit the unpatched upstreams as the first commit of a work tree.

    The files come from `source`, which is `upstream` or an earlier commit of its branch.
    """
    snapshots = {name: source.snapshot(name) for name in upstream.included}
    trees = {}
    for name, snapshot in snapshots.items():
        cached, trees[name] = snapshot.git_tree()
        repository.copy_packs(cached)
    revisions = {name: upstream.revision(name) for name in snapshots}
    tree = (
        _combined_tree(repository, upstream, trees)
        if len(trees) > 1
        else next(iter(trees.values()))
    )
    subject = ", ".join(f"{name} {revision}" for name, revision in revisions.items())
    identities = {name: snapshot.pin.identity for name, snapshot in snapshots.items()}
    return Base(repository.commit_tree(tree, subject), revisions, identities)


def _combined_tree(repository: Repository, upstream: ReleaseTree, trees: dict[str, str]) -> str:
    entries = [
        f"{mode:o} {object_id}\t{path}\0"
        for name, tree in trees.items()
        for path, (mode, object_id) in GitTree(repository.directory, tree).entries.items()
        if upstream.series.upstream_of(path).name == name
    ]
    index = repository.git_directory / "base-index"
    index.unlink(missing_ok=True)
    env = {"GIT_INDEX_FILE": str(index)}
    listing = "".join(entries).encode(errors="surrogateescape")
    repository.run("update-index", "-z", "--index-info", stdin=listing, env=env)
    tree = repository.run("write-tree", env=env)
    index.unlink()
    return tree
