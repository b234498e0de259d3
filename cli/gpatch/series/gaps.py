"""Whether a release is whole: each fix has a whole patch there, a reason to have none, or a gap."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from gpatch.engine.selection import Gap
from gpatch.errors import shell_line
from gpatch.series import sync
from gpatch.series.lock import GIT_MERGE, Lock
from gpatch.series.model import Fix, Series
from gpatch.series.patches import catalog_of, load_stack, revision_of
from gpatch.target.patch_set import PatchSet

# The kinds of gap, named as `lint` names its rules.
MISSING = "missing-patch"
PARTIAL = "partial-patch"
UNPORTED = "unported"
BEHIND = "behind"
NEEDS_REVIEW = "needs-review"
STRAY = "stray-patch"

_WORK_TREE_STATE = ".git/gpatch/state.json"
_NO_STATE = (OSError, ValueError, KeyError, TypeError)  # a damaged one counts as none


def gaps_of(series: Series, lock: Lock, release: str) -> list[Gap]:
    """Everything that keeps a release from being whole, in the order of the series."""
    files = {file.stem for file in series.patch_directory(release).glob("*.patch")}
    behind = sync.behind(series, lock, release)
    gaps: list[Gap] = []
    for name, fix in series.fixes.items():
        if sync.is_tracked(series, release, name):
            gaps += _in_doubt(series, lock, release, name, behind.get(name, []))
        elif release not in fix.not_needed:
            gaps += _without_patch(series, lock, release, fix)
    for name in sorted(files - series.fixes.keys()):
        message = f"patches/{release}/{name}.patch belongs to no fix"
        gaps.append(Gap(name, STRAY, message, [hint_for_stray(lock, name)]))
    # `pick` and `import --base` write nothing of a fix until its conflict is resolved.
    for name in _being_rebased(series, release):
        is_covered = name in series.fixes and series.fixes[name].covers(release)
        if is_covered or any(gap.fix == name for gap in gaps):
            continue
        message = f"{name} has no patch for {release} yet, as a rebase is in progress"
        finish = f"Resolve its conflict, and run 'gpatch rebase --continue --to {release}'."
        gaps.append(Gap(name, UNPORTED, message, [finish]))
    return gaps


def patch_set_of(series: Series, lock: Lock, release: str) -> PatchSet:
    """A release as it is shipped: its patches, and a catalog that knows its gaps."""
    gaps = gaps_of(series, lock, release)
    return PatchSet(
        key=series.name or f"_{series.first_upstream.name}",
        is_named=bool(series.name),
        revisions=series.releases[release].revisions,
        catalog=catalog_of(series, release)._replace(gaps=gaps),
        stack=load_stack(series, release),
    )


def _without_patch(series: Series, lock: Lock, release: str, fix: Fix) -> Iterator[Gap]:
    name, source = fix.name, series.source_for(fix.name, release)
    retire = shell_line("gpatch", "retire", name, "-r", release, "--why", "Fixed upstream")
    port = f"Port {name} with 'gpatch rebase {name} --from {source} --to {release}'."
    hints = [port, f"If {release} does not need it, run '{retire}'."]
    message = f"{name} has no patch for {release}"
    if not fix.has_patch_for(release):
        is_marked = name in lock.reviews.get(release, {})  # as the release that had it was dropped
        if not any(map(fix.covers, series.releases)):
            hints = [f"Restore its patch from version control, or run 'gpatch drop {name}'."]
            yield Gap(name, UNPORTED, f"{name} has no patch for any release", hints)
        elif is_marked or (source and series.is_older(source, release)):
            yield Gap(name, UNPORTED, message, hints if source else hints[1:], source)
    elif source:
        yield Gap(name, MISSING, message, hints, source, blocks=True)
    else:
        write = f"'gpatch refresh {name} -r {release}'"
        hints = [
            f"Restore its patch from version control, or make its edits and run {write}.",
            f"To give it up, run 'gpatch drop {name}'.",
        ]
        is_empty = name not in lock.partial.get(release, {}) and _is_started(series, release, name)
        message += " yet" if is_empty else ""
        yield Gap(name, MISSING, message, hints, blocks=not is_empty)


def _is_started(series: Series, release: str, name: str) -> bool:
    """Whether the release's work tree has the empty commit of a fix that is being written."""
    try:
        state = _work_tree_state(series, release)
        return name in state["applied"] and name not in dict(state["patches"])
    except _NO_STATE:
        return False


def _being_rebased(series: Series, release: str) -> list[str]:
    try:
        return list(_work_tree_state(series, release)["rebase"]["moving"])
    except _NO_STATE:
        return []


def _work_tree_state(series: Series, release: str) -> Any:
    return json.loads((series.work_root / release / _WORK_TREE_STATE).read_bytes())


def _in_doubt(
    series: Series, lock: Lock, release: str, name: str, edited_in: list[str]
) -> Iterator[Gap]:
    accept = f"'gpatch rebase --accept {name} --to {release}'"
    if partial := lock.partial.get(release, {}).get(name):
        cause = GIT_MERGE if partial.imported_in == GIT_MERGE else "import"
        hints = [f"To give them up, run {accept}."]
        if release not in series.fixes[name].not_needed:
            refresh = f"gpatch refresh {name} -r {release}"
            hints.insert(0, f"Make them in the work tree, and run '{refresh}'.")
        elif source := series.source_for(name, release):
            refresh = f"gpatch refresh --propagate -r {source}"
            hints.insert(0, f"Make them in {source}, and run '{refresh}'.")
        yield Gap(
            name,
            PARTIAL,
            f"{name} is incomplete in {release}: {cause} left out hunks of {partial.files}",
            hints,
            blocks=True,
        )
    for source in edited_in:
        hints = [
            f"Merge the edit with 'gpatch refresh --propagate -r {source}'.",
            f"If {release} does not need it, run {accept}.",
        ]
        message = f"{name} was edited in {source}, and {release} is behind"
        yield Gap(name, BEHIND, message, hints, source)
    if guesses := guesses_to_review(series, lock, release, name):
        message = f"in {release}, {name} needs review: {'; '.join(guesses)}"
        yield Gap(name, NEEDS_REVIEW, message, [f"Read its patch, then run {accept}."])


def guesses_to_review(series: Series, lock: Lock, release: str, name: str) -> list[str]:
    """A line for each hunk that a rebase placed by a rule, with its file, line and rule."""
    review = lock.reviews.get(release, {}).get(name)
    if not review:
        return []
    now = revision_of(series, release, name)
    if not now or lock.is_same_revision(release, name, review.revision, now):
        return list(review.guesses)
    return [*review.guesses, "the patch has been edited since, so lines may have moved"]


def hint_for_stray(lock: Lock, name: str) -> str:
    """A merge leaves a patch of no fix if a branch ported one that the other renamed or removed."""
    if new := lock.renamed.get(name):
        return f"The fix is now called {new}. Run 'gpatch refresh' to rename the file."
    return "Delete it, or add a [[fix]] table for it."
