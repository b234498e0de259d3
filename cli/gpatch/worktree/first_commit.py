"""A work tree's first commit: the release as upstream has it."""

from __future__ import annotations

from collections.abc import Collection

from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.base import BaseTree
from gpatch.worktree.layers import files_of
from gpatch.worktree.repository import Commit, Repository
from gpatch.worktree.state import Base


def commit_base(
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
        tree = _combined_tree(repository, upstream, trees)
    if taken := files_of(onto.files, large.keys() & patched):
        without = repository.commit_tree(tree, "Without its large files")
        tree = repository.commit(without, [Commit("", None, taken)])[0] + "^{tree}"
    revisions = {name: upstream.revision(name) for name in upstream.included}
    subject = ", ".join(f"{name} {revision}" for name, revision in revisions.items())
    identities = {name: onto.identity(name) for name in revisions}
    large = {path: file for path, file in large.items() if path not in taken}
    return Base(repository.commit_tree(tree, subject), revisions, identities, large)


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
