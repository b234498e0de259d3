"""Showing what became of the fixes in a rebase or a pick."""

from __future__ import annotations

from gpatch.rebase.merge.result import MergeConflict
from gpatch.rebase.replay import BY_HAND, HELD, FixOutcome
from gpatch.rebase.review import RelatedCommits, difference, related_commits
from gpatch.rebase.revisions import nearest_first
from gpatch.rebase.run import RebaseResult
from gpatch.rebase.sources import FixSource
from gpatch.series.model import Series
from gpatch.series.patches import releases_with
from gpatch.ui.terminal import hint, note, out, short_path, styled, table, warn
from gpatch.worktree.tree import WorkTree

METHOD_STYLES = {
    "exact": "green",
    "merged": "green",
    "upstreamed": "cyan",
    "resolved": "yellow",
    "conflict": "red",
    HELD: "dim",
}


def rules_of(outcome: FixOutcome) -> list[str]:
    return list(dict.fromkeys(rule.name for rule in outcome.merged.rules)) if outcome.merged else []


def conflicts_of(outcome: FixOutcome | None) -> list[MergeConflict]:
    return outcome.merged.conflicts if outcome and outcome.merged else []


def details_of(outcome: FixOutcome | None) -> dict[str, list[str]]:
    """For JSON. A fix that is not needed has no outcome."""
    return {
        "rules": rules_of(outcome) if outcome else [],
        "notes": outcome.merged.notes if outcome and outcome.merged else [],
        "held_by": list(outcome.held_by) if outcome else [],
    }


def as_json(result: RebaseResult, source: FixSource, tree: WorkTree) -> list[dict[str, object]]:
    return [
        {
            "name": outcome.fix,
            "release": tree.release,
            "method": outcome.method,
            **details_of(outcome),
            "conflicts": [
                _conflict_as_json(
                    conflict, related_commits(conflict, outcome, source, tree.upstream)
                )
                for conflict in conflicts_of(outcome)
            ],
        }
        for outcome in result.outcomes
    ]


def _conflict_as_json(conflict: MergeConflict, related: RelatedCommits) -> dict[str, object]:
    commits = {"commits": related.added, "lacking_commits": related.lacking}
    return {"path": conflict.path, "reason": conflict.reason, **commits}


def show(result: RebaseResult, source: FixSource, tree: WorkTree) -> None:
    out(styled(f"{source.label} -> {tree.release}", "bold"))
    rows = [
        (each.fix, styled(each.method, METHOD_STYLES[each.method]), styled(_summary(each), "dim"))
        for each in result.outcomes
    ]
    table(rows or [("nothing to carry",)], indent="  ")
    for outcome in result.outcomes:
        if rules_of(outcome) == [BY_HAND]:
            continue
        if outcome.merged and (outcome.merged.notes or outcome.method in ("resolved", "conflict")):
            _show_details(outcome, result, source, tree)


def show_next_step(result: RebaseResult, tree: WorkTree) -> None:
    if not result.is_written and any(each.was_there for each in result.outcomes):
        note(f"no patch is written until the fixes that {tree.release} has fit again")
    hint(
        f"Settle {result.state.waiting} in {short_path(tree.directory)}, then run "
        "'gpatch rebase --continue'. To give it up, run 'gpatch rebase --abort'."
    )


def warn_of_missing_patches(series: Series, release: str) -> None:
    """A fix that the old release did not need is still owed a patch, or a reason to have none."""
    for name, fix in series.fixes.items():
        if fix.has_patch_for(release) and not series.patch_path(release, name).exists():
            warn(f"{release} still has no patch for {name}")
            for source in releases_with(series, name, nearest_first(series, release))[:1]:
                hint(f"Carry it with 'gpatch rebase {name} --from {source} --to {release}'.")
            hint(f"If it is not needed, run 'gpatch retire {name} -r {release} --why TEXT'.")


def _summary(outcome: FixOutcome) -> str:
    if outcome.method == HELD:
        return f"waits for {', '.join(outcome.held_by)}"
    if outcome.keeps_upstream:
        return f"upstream's code was kept: {', '.join(rules_of(outcome))}"
    if outcome.method == "upstreamed":
        return "the release has this change"
    if outcome.method == "resolved" and rules_of(outcome) != [BY_HAND]:
        return f"review it: {', '.join(rules_of(outcome))}"
    return ", ".join(rules_of(outcome)) if outcome.method == "resolved" else ""


def _show_details(
    outcome: FixOutcome, result: RebaseResult, source: FixSource, tree: WorkTree
) -> None:
    assert outcome.merged
    out()
    out(styled(outcome.fix, "bold"))
    for each in outcome.merged.notes:
        out(f"  {each}")
    for conflict in outcome.merged.conflicts:
        out(
            f"  {conflict.path}",
            f":{conflict.lines[0]}" if conflict.lines else "",
            f": {conflict.reason}",
        )
        related = related_commits(conflict, outcome, source, tree.upstream)
        for verb, commits in zip(("has", "lacks"), related, strict=True):
            for commit in commits:
                out(styled(f"    {tree.release} {verb} {commit}", "dim"))
    if outcome.method != "resolved":
        return
    for rule in outcome.merged.rules:
        out(f"  {rule.path}: {rule.name}")
    old, new = outcome.delta and outcome.delta.patch, result.patches.get(outcome.fix)
    if old and new:
        out(styled("  the old patch (-) against the new (+):", "dim"))
        for row in difference(old, new):
            out(styled(f"    {row}", {"-": "red", "+": "green"}.get(row[:1], "")))
