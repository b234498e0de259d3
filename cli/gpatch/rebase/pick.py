"""Upstream commits as the source of a rebase, with their paths as the release has them."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property, partial
from pathlib import Path

from gpatch.engine.diff.blob import Tree
from gpatch.errors import UsageError, plural
from gpatch.merge.file import MergeOptions
from gpatch.merge.tree import merge_fix
from gpatch.rebase import commits
from gpatch.rebase.commits import UpstreamCommit
from gpatch.rebase.replay import apply_exactly
from gpatch.rebase.sources import FixDelta, FixSource
from gpatch.rebase.state import FromPick
from gpatch.series.model import Series, Upstream
from gpatch.series.names import fix_name, require_free, taken_names, title_of
from gpatch.series.patches import load_stack
from gpatch.series.transaction import Transaction
from gpatch.target.paths import SOURCE_DIRECTORIES, in_packages, unsafe_because
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.locations import absolute, without_credentials
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.upstream.store import Store
from gpatch.worktree.layers import Layer, Layered, files_of
from gpatch.worktree.render import render

_COMMIT_FIELD = re.compile(rb"^Picked-from: ([0-9a-f]{40})\r?$", re.MULTILINE)
_SELDOM_SHIPPED = re.compile(r"(.*/)?(tests?|testing|docs?|examples?|benchmarks?)/")


class PickSource(FixSource):
    """Upstream commits as fixes. Each needs the one before it, so that they keep their order."""

    is_dependent = False

    def __init__(self, state: FromPick, onto: ReleaseTree, repository: Path) -> None:
        self.label = commits.short(state.revision)
        self.state = state
        read = partial(commits.net_change, since=state.since) if state.since else commits.read
        self.commits = {fix: read(repository, id_) for fix, id_ in state.commits.items()}
        self._onto = onto
        self._repository = repository
        self._upstream = onto.series.upstream(state.upstream)

    def delta(self, fix: str, absent: Collection[str]) -> FixDelta:
        commit = self.commits[fix]
        before, after, paths, _ = self._mapper.change(commit.parent, commit.id)
        edits = {path: after.get(path) for path in paths}
        (patch,) = render(before, [Layer(fix, edits)], {fix: 3})
        delta = FixDelta(before, edits, patch)
        # Later work may hide a commit that is there. One that still applies has been reverted.
        if self._is_ancestor(commit.id) and not apply_exactly(delta, self._onto):
            return FixDelta(before, {})
        return delta

    def needs(self, fix: str) -> list[str]:
        names = list(self.commits)
        return names[: names.index(fix)][-1:]

    def header(self, fix: str) -> bytes:
        commit = self.commits[fix]
        fields = [f"Picked-from: {commit.id}", *(f"Origin: {url}" for url in self._links(fix)[:1])]
        body = f"{commit.message.body}\n\n".lstrip() + "\n".join(fields)
        return commit.message._replace(body=body).as_header()

    def revisions_of(self, fix: str) -> dict[str, str]:
        parent = self.commits[fix].parent if fix in self.commits else ""
        return {self._upstream.name: parent} if parent and not self.state.repo else {}

    def upstreams(self, series: Series) -> set[str]:
        return {self._upstream.name}

    def add_release(self, change: Transaction, series: Series, fix: str, release: str) -> None:
        if fix in series.fixes:
            super().add_release(change, series, fix, release)
        else:
            summary = self.commits[fix].message.subject
            change.editor.add_fix(
                fix, summary=summary, links=self._links(fix), not_for=series.releases_but(release)
            )

    def mark_not_needed(
        self, change: Transaction, series: Series, fix: str, release: str, reason: str
    ) -> None:
        """A commit that the release has already leaves no trace."""

    @cached_property
    def _mapper(self) -> PathMapper:
        return PathMapper(self._repository, self._upstream, self._onto)

    def _is_ancestor(self, commit: str) -> bool:
        if self._upstream.kind != "git":
            return False
        own = self._onto.snapshot(self._upstream.name).pin.identity
        if not self.state.repo:
            self._onto.store.history(self._upstream.name, own)
        return commits.is_ancestor(self._repository, commit, own)

    def _links(self, fix: str) -> list[str]:
        location = self.state.repo or self._upstream.location
        return commits.links(location, self.commits[fix].id, self.state.revision)


def plan(
    onto: ReleaseTree, upstream: Upstream, repo: str | None, revision: str, name: str | None
) -> tuple[PickSource, list[str]]:
    """The source, and notes on the parts that it leaves out."""
    if not repo and upstream.kind != "git":
        raise UsageError(
            f"{upstream.name} has no commits, since it is not a git upstream",
            "Say where its repository is, with --repo URL or --repo PATH.",
        )
    repo = absolute(repo, Path()) if repo else ""
    store = _store(onto, upstream.name, repo)
    repository, found, merges, net = commits.listed(store, upstream.name, revision)
    for commit in found:
        commits.require_parent(repository, commit)
    mapper, notes, since = PathMapper(repository, upstream, onto), [], ""
    if net and _needs_merges(mapper, found, net, onto):
        notes.append(f"{revision} is taken as one fix, since its merges have edits of their own")
        found, since = [net], net.parent
    elif merges:
        notes.append(f"skipped {plural(merges, 'merge commit')}, with any conflict resolutions")
    chosen, left_out = _shipped(mapper, found, onto.release.name)
    notes += left_out
    if not chosen:
        raise UsageError(
            f"{revision} changes nothing that {onto.release.name} has",
            *notes,
            "Pick a commit that changes its code.",
        )
    names = _names(onto.series, chosen, name)
    for fix in load_stack(onto.series, onto.release.name).names:
        if fix in names:
            notes.append(f"{names.pop(fix)[:12]}: picked before, as {fix}")
    state = FromPick(upstream.name, without_credentials(repo), revision, names, since)
    return PickSource(state, onto, repository), notes


def _shipped(
    mapper: PathMapper, found: list[UpstreamCommit], release: str
) -> tuple[list[UpstreamCommit], list[str]]:
    """The commits that change the release's files, and notes on what is left out."""
    chosen, notes = [], []
    for commit in found:
        *_, kept, left = mapper.change(commit.parent, commit.id)
        if kept:
            chosen.append(commit)
        if left:
            notes.append(f"{commit.id[:12]}: left out what {release} lacks: {', '.join(left)}")
        elif not kept:
            notes.append(f"{commit.id[:12]}: left out, as it changes no file")
    return chosen, notes


def _needs_merges(
    mapper: PathMapper, plain: list[UpstreamCommit], net: UpstreamCommit, onto: Tree
) -> bool:
    """Whether a pull request's commits do not add up to its net change, which is then taken.

    A release from before the author's merges may take the commits, and not the net change.
    """
    before, after, paths, _ = mapper.change(net.parent, net.id)
    replayed = _replayed(mapper, plain, before)
    if replayed is not None:
        touched = {*paths, *replayed.edits}
        if files_of(replayed, touched) == files_of(after, touched):
            return False
    return _replayed(mapper, [net], onto) is not None or _replayed(mapper, plain, onto) is None


def _replayed(mapper: PathMapper, picked: list[UpstreamCommit], onto: Tree) -> Layered | None:
    """The tree with these commits, unless one conflicts."""
    tree = Layered(onto)
    for commit in picked:
        before, after, paths, _ = mapper.change(commit.parent, commit.id)
        options = MergeOptions(("", "", ""), strict=True)
        merged = merge_fix(before, files_of(after, paths), tree, options)
        if merged.conflicts:
            return None
        tree = tree.plus(merged.files)
    return tree


def reopen(onto: ReleaseTree, state: FromPick) -> PickSource:
    store = _store(onto, state.upstream, state.repo)
    return PickSource(state, onto, store.history(state.upstream, *state.commits.values())[0])


def _store(onto: ReleaseTree, upstream: str, repo: str) -> Store:
    return onto.store.with_repository(upstream, repo) if repo else onto.store


def _names(series: Series, chosen: list[UpstreamCommit], name: str | None) -> dict[str, str]:
    """A commit that was picked before, for any release, stays the same fix."""
    known = {
        commit.decode(): patch.name
        for release in series.releases
        for patch in load_stack(series, release).patches
        for commit in _COMMIT_FIELD.findall(patch.header)[-1:]
    }
    taken, names = taken_names(series), {}
    for number, commit in enumerate(chosen, 1):
        if commit.id in known:
            fix = known[commit.id]
        elif name is not None:
            fix = f"{name}-{number}" if len(chosen) > 1 else name
            require_free("fix", fix, taken)
        else:
            fix = fix_name(title_of(commit.message.subject), taken)
        taken.add(fix.lower())
        names[fix] = commit.id
    return names


class PathMapper:
    """The paths of a repository as a release has them, which may be a wheel or a subdirectory."""

    def __init__(self, repository: Path, upstream: Upstream, release: ReleaseTree) -> None:
        self._repository = repository
        self._upstream = upstream
        self._series = release.series
        self._shipped = release.snapshot(upstream.name).files()
        self._directories = {
            path[: slash.end()] for path in self._shipped for slash in re.finditer("/", path)
        }

    def change(self, parent: str, commit: str) -> tuple[GitTree, GitTree, list[str], list[str]]:
        """The trees before and after, the paths that differ, and those that are left out."""
        after = GitTree(self._repository, commit)
        before = GitTree(self._repository, parent or commit)
        if not parent:
            before.entries = {}
        prefix = self._prefix(after)
        changed = sorted({path for path, _ in before.entries.items() ^ after.entries.items()})
        kept = [p for p in changed if p.startswith(prefix) and self._is_shipped(p[len(prefix) :])]
        for tree in (before, after):
            tree.entries = {
                p[len(prefix) :]: e for p, e in tree.entries.items() if p.startswith(prefix)
            }
        return before, after, [p[len(prefix) :] for p in kept], sorted({*changed} - {*kept})

    def _prefix(self, tree: GitTree) -> str:
        """The directory under which the repository has most of the release's files."""
        own = f"{self._upstream.subdir.strip('/')}/".lstrip("/")
        shared = {
            prefix: sum(prefix + path in tree for path in self._shipped)
            for prefix in (
                own,
                "",
                *(f"{directory}/" for directory in SOURCE_DIRECTORIES if directory),
            )
        }
        if not any(shared.values()):
            raise UsageError(
                f"that repository has none of the files of {self._upstream.name}",
                "Check --repo, or say which upstream it is with --upstream NAME.",
            )
        return max(shared, key=shared.__getitem__)

    def _is_shipped(self, path: str) -> bool:
        upstream = self._upstream
        if unsafe_because(path) or self._series.upstream_of(path).name != upstream.name:
            return False
        if upstream.kind == "git" or path in self._shipped:
            return True
        if (extra := _SELDOM_SHIPPED.match(path)) and extra[0] not in self._directories:
            return False
        return in_packages(path, upstream.packages) or f"{path.split('/')[0]}/" in self._directories
