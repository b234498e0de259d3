"""Which unpatched files a command reads.

A release has up to three versions of upstream: the base that series.lock records, the work tree's
copy, and the pin or the branch's newest commit. Each policy here chooses among them for one
purpose. `paths` are those of the patches, whose upstreams the result lists.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.engine.diff.model import FileDiff
from gpatch.engine.stack import Stack
from gpatch.errors import UnavailableError
from gpatch.series.lock import Pin
from gpatch.series.model import Series
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.worktree.directory import WorkDirectory
from gpatch.worktree.state import Base, State


class BaseTree(NamedTuple):
    """The unpatched files that a release's patches are applied to."""

    files: Tree
    upstream: ReleaseTree
    stored: Base | None = None  # set if `files` start with a work tree's own copy

    @classmethod
    def of(cls, upstream: ReleaseTree, stored: Base | None = None) -> BaseTree:
        return cls(_CopyFirst(upstream, stored) if stored else upstream, upstream, stored)

    def including(self, upstreams: Iterable[str] = (), paths: Iterable[str] = ()) -> BaseTree:
        return BaseTree.of(self.upstream.including(upstreams, paths), self.stored)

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


class _CopyFirst(Mapping[str, Blob]):
    """A work tree's copy of upstream's files, and from the release those that it lacks."""

    def __init__(self, upstream: ReleaseTree, stored: Base) -> None:
        self._upstream = upstream
        self._stored = stored

    @cached_property
    def _copy(self) -> GitTree:
        return GitTree(_directory_of(self._upstream), self._stored.commit)

    def _holder(self, path: str) -> Tree:
        is_copied = self._upstream.series.upstream_of(path).name in self._stored.revisions
        return self._copy if is_copied and path not in self._stored.large else self._upstream

    def __getitem__(self, path: str) -> Blob:
        return self._holder(path)[path]

    def __contains__(self, path: object) -> bool:
        return path in self._stored.large or path in self._holder(str(path))

    def __iter__(self) -> Iterator[str]:
        yield from (path for path in self._copy if self._holder(path) is self._copy)
        yield from self._stored.large
        for name in self._upstream.included:
            if name not in self._stored.revisions:
                yield from self._upstream.paths_of(name)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def to_build_on(upstream: ReleaseTree, work: WorkDirectory, paths: Iterable[str]) -> BaseTree:
    """The work tree's copy, unless the release is now something else."""
    upstream = upstream.including(paths=paths)
    if not work.state:
        return BaseTree.of(upstream)
    if is_current(upstream, work.state):
        return BaseTree.of(upstream, work.state.base)
    pulled = _pulled_bases(upstream, work.state)
    if commits := {name: pin.commit for name, pin in pulled.items() if pin.commit}:
        upstream = upstream.derive(at=upstream.at | commits).including(upstream.included)
    return BaseTree.of(upstream)


def to_refresh_on(
    upstream: ReleaseTree, work: WorkDirectory, paths: Iterable[str]
) -> BaseTree | None:
    """The recorded base of an unpinned release that has no edits, or else None.

    If its patches followed the branch, every clone would rewrite them whenever upstream moves.
    """
    on_base = upstream.on_base()
    if on_base is None or upstream.at or work.has_unexported():
        return None
    on_base = on_base.including(paths=paths)
    bases = upstream.lock.bases[upstream.release.name]
    moved = {name: bases[name] for name in on_base.included if name in on_base.at}
    copied = work.state.base.identities if work.state else {}
    if all(copied.get(name) == base.identity for name, base in moved.items()):
        return None
    if not all(_follows_branch(upstream, name, base) for name, base in moved.items()):
        return None
    return _if_reachable(on_base, moved)


def to_rearrange_on(upstream: ReleaseTree, work: WorkDirectory, paths: list[str]) -> BaseTree:
    """What the patches were written on, so that a branch that has moved changes nothing."""
    if recorded := _recorded(upstream, paths):
        return recorded
    upstream.require_own_revisions()
    return to_build_on(upstream, work, paths)


def to_rebase_from(upstream: ReleaseTree, paths: list[str]) -> BaseTree:
    """The recorded base, or else the work tree's copy or the release's own revision.

    If that is unreachable, an override that the release's proofs name will do.
    """
    work = WorkDirectory(_directory_of(upstream))

    def fetched(upstream: ReleaseTree) -> BaseTree:
        base = to_build_on(as_remembered(upstream, work.state), work, paths)
        for name in base.upstream.included:
            base.identity(name)
        return base

    try:
        return _recorded(upstream, paths) or fetched(upstream)
    except UnavailableError:
        proofs = upstream.lock.proofs.get(upstream.release.name, {})
        if at := next((proof.at for proof in proofs.values() if proof.at), None):
            return fetched(upstream.derive(at=at))
        raise


def before_move(upstream: ReleaseTree, former: State | None, paths: list[str]) -> BaseTree | None:
    """What a release was before its branch or its pin moved: its base, or its work tree's copy."""
    if recorded := _recorded(upstream, paths):
        return recorded
    return former and BaseTree.of(upstream.derive().including(paths=paths), former.base)


def as_remembered(upstream: ReleaseTree, state: State | None) -> ReleaseTree:
    """The release with the overrides and the upstreams that its work tree has."""
    return upstream.with_defaults(state.at).including(state.base.revisions) if state else upstream


def is_current(upstream: ReleaseTree, state: State) -> bool:
    """Whether a work tree's copy is still the release's.

    Nothing is fetched, so a tree that follows a branch stays where it is until it is reset.
    """
    base = state.base
    for name in {*base.revisions, upstream.series.first_upstream.name}:
        revision = upstream.at.get(name) or upstream.release.revisions.get(name)
        if base.revisions.get(name) != revision:
            return False
        pin = None if name in upstream.at else upstream.lock.pin(upstream.release, name)
        if pin and pin.identity != base.identities[name]:
            return False
    return not _pulled_bases(upstream, state)


def _pulled_bases(upstream: ReleaseTree, state: State) -> dict[str, Pin]:
    """The bases of unpinned upstreams that series.lock has gained since the tree was built."""
    known, copied = state.bases or {}, state.base.identities
    return {
        name: base
        for name, base in upstream.lock.bases.get(upstream.release.name, {}).items()
        if name in copied
        and base.identity not in (known.get(name), copied[name])
        and _follows_branch(upstream, name, base)
    }


def _follows_branch(upstream: ReleaseTree, name: str, base: Pin) -> bool:
    """Whether the release still asks for the revision of this base, with no pin or override."""
    return (
        base.revision == upstream.release.revisions.get(name)
        and name not in upstream.at
        and not upstream.lock.pin(upstream.release, name)
    )


def _recorded(upstream: ReleaseTree, paths: Iterable[str]) -> BaseTree | None:
    on_base = upstream.on_base()
    if on_base is None:
        return None
    on_base = on_base.including(paths=paths)
    return _if_reachable(on_base, on_base.included)


def _if_reachable(upstream: ReleaseTree, names: Iterable[str]) -> BaseTree | None:
    try:
        for name in names:
            upstream.snapshot(name)
    except UnavailableError:
        return None
    return BaseTree.of(upstream)


def _directory_of(upstream: ReleaseTree) -> Path:
    return upstream.series.work_root / upstream.release.name


def split_absent(
    series: Series, stack: Stack, present: Container[str]
) -> tuple[Stack, dict[str, list[FileDiff]]]:
    """The patches as far as they change the `present` upstreams, and each fix's other changes.

    An additional upstream that no selected fix needs is absent, and is not fetched.
    """
    absent = {path for path in stack.paths if series.upstream_of(path).name not in present}
    if not absent:
        return stack, {}
    patches, aside = [], {}
    for patch in stack.patches:
        if changes := [each for each in patch.changes if absent.intersection(each.paths)]:
            aside[patch.name] = changes
        if rest := [each for each in patch.changes if each not in changes]:
            patches.append(patch.with_changes(rest) if changes else patch)
    return Stack(patches, stack.requires), aside
