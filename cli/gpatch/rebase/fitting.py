"""Seeing a repository's files as a release has them, which may be as a wheel."""

from __future__ import annotations

import re
from pathlib import Path

from gpatch.errors import BadUsage
from gpatch.series.model import Upstream
from gpatch.target.paths import in_packages, unsafe_because
from gpatch.upstream.git_tree import GitTree
from gpatch.upstream.layout import SOURCE_FOLDERS
from gpatch.upstream.release_tree import ReleaseTree

_SELDOM_SHIPPED = re.compile(r"(.*/)?(tests?|testing|docs?|examples?|benchmarks?)/")


class Fitting:
    def __init__(self, repository: Path, upstream: Upstream, release: ReleaseTree) -> None:
        self._repository = repository
        self._upstream = upstream
        self._series = release.series
        self._shipped = release.snapshot(upstream.name).files()
        self._folders = {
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
        kept = [p for p in changed if p.startswith(prefix) and self._belongs(p[len(prefix) :])]
        for tree in (before, after):
            tree.entries = {
                p[len(prefix) :]: e for p, e in tree.entries.items() if p.startswith(prefix)
            }
        return before, after, [p[len(prefix) :] for p in kept], sorted({*changed} - {*kept})

    def _prefix(self, tree: GitTree) -> str:
        """The folder under which the repository has most of the release's files."""
        own = f"{self._upstream.subdir.strip('/')}/".lstrip("/")
        shared = {
            prefix: sum(prefix + path in tree for path in self._shipped)
            for prefix in (own, "", *(f"{folder}/" for folder in SOURCE_FOLDERS if folder))
        }
        if not any(shared.values()):
            raise BadUsage(
                f"that repository has none of the files of {self._upstream.name}",
                "Check --repo, or say which upstream it is with --upstream NAME.",
            )
        return max(shared, key=shared.__getitem__)

    def _belongs(self, path: str) -> bool:
        upstream = self._upstream
        if unsafe_because(path) or self._series.upstream_of(path).name != upstream.name:
            return False
        if upstream.kind == "git" or path in self._shipped:
            return True
        if (extra := _SELDOM_SHIPPED.match(path)) and extra[0] not in self._folders:
            return False
        return in_packages(path, upstream.packages) or f"{path.split('/')[0]}/" in self._folders
