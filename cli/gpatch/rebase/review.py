"""What a person needs in order to judge a rebased fix, or to resolve a conflict."""

from __future__ import annotations

import difflib
from posixpath import join
from typing import NamedTuple

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.lines import matches
from gpatch.engine.diff.model import Patch
from gpatch.errors import GpatchError
from gpatch.merge.result import MergeConflict
from gpatch.rebase.replay import FixOutcome
from gpatch.rebase.sources import FixSource
from gpatch.series import sync
from gpatch.series.lock import Lock
from gpatch.series.model import Series
from gpatch.upstream import git
from gpatch.upstream.release_tree import ReleaseTree

_MOST_COMMITS = 5


def accept(series: Series, lock: Lock, release: str, fixes: list[str]) -> list[str]:
    """Record that these patches are right as they are. Returns those that were in doubt."""
    behind = sync.behind(series, lock, release)
    in_doubt = {*behind, *lock.reviews.get(release, {}), *lock.partial.get(release, {})}
    accepted = [fix for fix in fixes if fix in in_doubt]
    for fix in accepted:
        lock.clear_review(release, fix)
        lock.partial.get(release, {}).pop(fix, None)
        for other in behind.get(fix, []):
            sync.mark_up_to_date(series, lock, release, fix, other)
    return accepted


def difference(old: Patch, new: Patch, paths: set[str]) -> list[str]:
    """A diff of two patches in these files and any renamed ones, without numbers and hashes."""
    others = (set(old.paths) & set(new.paths)) - paths

    def lines_of(patch: Patch) -> list[str]:
        lines = []
        for change in patch.changes:
            if change.path in others:
                continue
            lines.append(f"## {change.path}")
            for hunk in change.hunks:
                lines.append(f"@@ {hunk.scope}".rstrip())
                lines += [line.decode(errors="surrogateescape").rstrip("\n") for line in hunk.lines]
        return lines

    rows = list(difflib.unified_diff(lines_of(old), lines_of(new), n=2, lineterm=""))[3:]
    return [" ..." if row.startswith("@@") else row for row in rows]


class RelatedCommits(NamedTuple):
    """Upstream's commits that touched a conflict's lines, newest first."""

    added: list[str]  # those that the new release has, and the fix's origin has not
    lacking: list[str]  # the other way round, as when a fix is backported


def related_commits(
    conflict: MergeConflict, outcome: FixOutcome, source: FixSource, onto: ReleaseTree
) -> RelatedCommits:
    upstream, revisions = onto.series.upstream_of(conflict.path), source.revisions_of(outcome.fix)
    if upstream.kind != "git" or upstream.name not in revisions:
        return RelatedCommits([], [])
    path = join(upstream.subdir, conflict.path)
    versions = [
        layer.edits[conflict.path] for layer in outcome.under if conflict.path in layer.edits
    ]
    seen = versions[-1] if versions else onto.get(conflict.path)

    def only_in(tip: str, other: str) -> list[str]:
        unpatched = git.run(repository, "cat-file", "blob", f"{tip}:{path}", allow=(0, 128))
        which = ["--", path]
        if conflict.lines and seen and unpatched:
            first, last = _lines_in(unpatched, seen.data, conflict.lines)
            which = [f"-L{first},{last}:{path}", "--no-patch"]
        listing = git.run(repository, "log", "--format=%x01%h %s", f"{other}..{tip}", *which)
        rows = listing.decode(errors="replace").split("\n")
        return [row[1:] for row in rows if row.startswith("\x01")][:_MOST_COMMITS]

    try:
        own = onto.snapshot(upstream.name).pin.identity
        repository, (old, new) = onto.store.history(upstream.name, revisions[upstream.name], own)
        return RelatedCommits(only_in(new, old), only_in(old, new))
    except GpatchError:
        return RelatedCommits([], [])  # history is a help, and may be unreachable


def _lines_in(unpatched: bytes, seen: bytes, span: tuple[int, int]) -> tuple[int, int]:
    """A conflict's lines count earlier fixes, which upstream's history knows nothing of."""
    lines, (first, last) = split_lines(unpatched), span
    pairs = matches(split_lines(seen), lines)
    start = max((there for here, there in pairs if here < first), default=0)
    stop = min((there for here, there in pairs if here + 1 >= last), default=len(lines) - 1)
    return min(start, stop) + 1, max(start, stop) + 1
