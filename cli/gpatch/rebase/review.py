"""What a person needs in order to judge a carried fix, or to settle a conflict."""

from __future__ import annotations

import difflib
from posixpath import join

from gpatch.errors import GpatchError
from gpatch.rebase.carrying import Outcome
from gpatch.rebase.ladder.result import Clash
from gpatch.rebase.origins import Source
from gpatch.upstream import git
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.weave.blob import split_lines
from gpatch.weave.line_diff import matches
from gpatch.weave.patch import Patch

_MOST_COMMITS = 5


def difference(old: Patch, new: Patch) -> list[str]:
    """A diff of two patches, without the line numbers and hashes that are bound to differ."""

    def lines_of(patch: Patch) -> list[str]:
        lines = []
        for change in patch.changes:
            lines.append(f"## {change.path}")
            for hunk in change.hunks:
                lines.append(f"@@ {hunk.scope}".rstrip())
                lines += [line.decode(errors="surrogateescape").rstrip("\n") for line in hunk.lines]
        return lines

    rows = list(difflib.unified_diff(lines_of(old), lines_of(new), n=2, lineterm=""))[3:]
    return [" ..." if row.startswith("@@") else row for row in rows]


def commits_behind(clash: Clash, outcome: Outcome, source: Source, onto: ReleaseTree) -> list[str]:
    """Upstream's commits that touched a conflict's lines since the old release, newest first."""
    upstream = onto.series.upstream_of(clash.path)
    if upstream.kind != "git" or upstream.name not in source.revisions:
        return []
    path = join(upstream.subdir, clash.path)
    try:
        revisions = source.revisions[upstream.name], onto.snapshot(upstream.name).pin.identity
        repository, (old, new) = onto.store.history(upstream.name, *revisions)
        lines = _in_upstream(clash, outcome, onto)
        which = [f"-L{lines[0]},{lines[1]}:{path}", "--no-patch"] if lines else ["--", path]
        listing = git.run(repository, "log", "--format=%x01%h %s", f"{old}..{new}", *which)
    except GpatchError:
        return []  # history is a help, and may be out of reach
    rows = listing.decode(errors="replace").split("\n")
    return [row[1:] for row in rows if row.startswith("\x01")][:_MOST_COMMITS]


def _in_upstream(clash: Clash, outcome: Outcome, onto: ReleaseTree) -> tuple[int, int] | None:
    """A conflict's lines count earlier fixes, which upstream's history knows nothing of."""
    stock = onto.get(clash.path)
    if not clash.lines or not stock or not stock.data:
        return None
    versions = [layer.edits[clash.path] for layer in outcome.under if clash.path in layer.edits]
    lines = split_lines(stock.data)
    pairs = matches(split_lines(versions[-1].data) if versions and versions[-1] else lines, lines)
    first, last = clash.lines
    start = max((theirs for mine, theirs in pairs if mine < first), default=0)
    stop = min((theirs for mine, theirs in pairs if mine + 1 >= last), default=len(lines) - 1)
    return min(start, stop) + 1, max(start, stop) + 1
