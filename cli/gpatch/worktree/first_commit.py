"""A work tree's first commit: the release as upstream has it."""

from __future__ import annotations

from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.repository import Repository
from gpatch.worktree.state import Base


def commit_base(repository: Repository, upstream: ReleaseTree, onto: BaseTree) -> Base:
    """Commit the upstreams that `upstream` includes, unless the work tree's copy has them all.

    The files come from `onto`, which may be an earlier commit of the release's branch.
    """
    stored = onto.stored
    trees = dict.fromkeys(stored.revisions, stored.commit) if stored else {}
    if stored and trees.keys() >= set(upstream.included):
        return stored
    for name in upstream.included:
        if name not in trees:
            cached, trees[name] = onto.upstream.snapshot(name).git_tree()
            repository.copy_packs(cached)
    revisions = {name: upstream.revision(name) for name in upstream.included}
    tree, *others = trees.values()
    if others:
        tree = _combined_tree(repository, upstream, trees)
    subject = ", ".join(f"{name} {revision}" for name, revision in revisions.items())
    identities = {name: onto.identity(name) for name in revisions}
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
