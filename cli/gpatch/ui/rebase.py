"""Showing what became of the fixes in a rebase or a pick."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from gpatch.engine.selection import Gap
from gpatch.errors import shell_line
from gpatch.merge.result import MergeConflict
from gpatch.rebase.replay import HELD, FixOutcome
from gpatch.rebase.review import RelatedCommits, difference, related_commits
from gpatch.rebase.run import RebaseResult
from gpatch.rebase.sources import FixSource
from gpatch.rebase.state import FromItself, FromRelease
from gpatch.series.gaps import MISSING
from gpatch.ui.terminal import diff_line, hint, note, out, short_path, styled, table, warn
from gpatch.worktree.tree import WorkTree

_MANY_FILES = 4
METHOD_STYLES = {
    "exact": "green",
    "merged": "green",
    "upstreamed": "cyan",
    "unchanged": "cyan",
    "dropped": "yellow",
    "resolved": "yellow",
    "conflict": "red",
    HELD: "dim",
}


def rules_of(outcome: FixOutcome) -> list[str]:
    return list(dict.fromkeys(rule.name for rule in outcome.merged.rules)) if outcome.merged else []


def conflicts_of(outcome: FixOutcome | None) -> list[MergeConflict]:
    return outcome.merged.conflicts if outcome and outcome.merged else []


def details_of(outcome: FixOutcome | None) -> dict[str, object]:
    """For JSON. A fix that is not needed has no outcome."""
    guesses = outcome.guesses if outcome else []
    return {
        "rules": rules_of(outcome) if outcome else [],
        "notes": outcome.merged.notes if outcome and outcome.merged else [],
        "held_by": list(outcome.held_by) if outcome else [],
        "guesses": [{"path": each.path, "line": each.line, "rule": each.name} for each in guesses],
        "files": dict(outcome.files) if outcome else {},
    }


def file_summary(outcome: FixOutcome) -> str:
    """For a big patch: how many of its files each method took."""
    if len(outcome.files) < _MANY_FILES:
        return ""
    counts = Counter(outcome.files.values())
    parts = [
        f"{counts[method]} {'in conflict' if method == 'conflict' else method}"
        for method in METHOD_STYLES
        if counts[method]
    ]
    return f"{len(outcome.files)} files: {', '.join(parts)}"


def why_held(outcome: FixOutcome) -> str:
    others = ", ".join(outcome.held_by)
    return f"its change is already in {others}" if outcome.is_duplicate else f"needs {others}"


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


def show(
    result: RebaseResult, source: FixSource, tree: WorkTree, resumed: str | None = None
) -> None:
    """After the conflict of `resumed`, only what is new is shown, with the next conflict."""
    outcomes, conflict = result.outcomes, result.conflict
    is_brief = resumed is not None and conflict is not None
    if is_brief:
        merged = {each.fix for each in outcomes if not each.is_blocked}
        new = merged if result.is_written else merged & {resumed}
        outcomes = [each for each in outcomes if each is conflict or each.fix in new]
    out(styled(f"{source.label} -> {tree.release}", "bold"))
    rows = [
        (each.fix, styled(each.method, METHOD_STYLES[each.method]), styled(_summary(each), "dim"))
        for each in outcomes
    ]
    table(rows or [("nothing to rebase",)], indent="  ")
    for outcome in outcomes:
        if outcome.merged and (outcome.merged.notes or outcome.guesses or outcome.is_blocked):
            _show_details(outcome, result, source, tree)
    if is_brief:
        out("\n", _totals(result))


def _totals(result: RebaseResult) -> str:
    blocked = {each.fix: each.method for each in result.outcomes if each.is_blocked}
    counts, rebased = Counter(blocked.values()), {*result.state.done, *result.state.moving}
    held = f", {counts[HELD]} held" if counts[HELD] else ""
    return f"{len(rebased - blocked.keys())} rebased, {counts['conflict']} in conflict{held}"


def show_next_step(result: RebaseResult, tree: WorkTree) -> None:
    # A rebase may wait in another release too, now or by the end of this command.
    to = f" --to {tree.release}" if len(tree.series.releases) > 1 else ""
    if not result.is_written and any(each.was_there for each in result.outcomes):
        note(f"no patch is written until the fixes that {tree.release} has apply again")
    hint(
        f"Resolve the conflicts of {result.state.waiting} in {short_path(tree.directory)}, "
        f"then run 'gpatch rebase --continue{to}'. Use --skip to leave that fix out, or "
        "--abort to cancel."
    )


def tell_of_unfinished(tree: WorkTree, backup: str | None) -> None:
    if backup:
        note(f"the unfinished resolution is kept in {short_path(tree.directory)}, as {backup}")


def ask_for_review(result: RebaseResult, unreviewed: Collection[str], release: str) -> None:
    """Each fix is named when it is written, and all of them again when the rebase ends."""
    if result.conflict:
        written = [each.fix for each in result.outcomes if each.fix in result.patches]
    else:
        written = list(dict.fromkeys([*result.state.done, *result.patches]))  # restacked ones too
    if names := [name for name in written if name in unreviewed]:
        accept = f"gpatch rebase --accept {' '.join(names)} --to {release}"
        warn(f"needs review in {release}, where a rule placed hunks: {', '.join(names)}")
        hint(f"Read each hunk that is named, and then run '{accept}'.")


def explain_duplicates(result: RebaseResult, source: FixSource, tree: WorkTree) -> None:
    for outcome in result.outcomes:
        if not outcome.is_duplicate:
            continue
        fix, others = outcome.fix, outcome.held_by
        warn(f"{fix} was not rebased: {tree.release} has its change only from {', '.join(others)}")
        if isinstance(result.state.source, FromRelease | FromItself):
            if not set(others) & {*result.state.done, *result.state.moving}:
                both = shell_line(
                    "gpatch", "rebase", *others, fix, "--from", source.label, "--to", tree.release
                )
                hint(f"If the change has moved between these fixes, run '{both}'.")
            retire = shell_line(
                "gpatch", "retire", fix, "-r", tree.release, "--why", f"Part of {others[0]}"
            )
            hint(f"If {tree.release} does not need it as a fix of its own, run '{retire}'.")


def warn_of_missing_patches(gaps: list[Gap], result: RebaseResult) -> None:
    """Name each fix that has neither a patch in the release nor a reason to have none."""
    for gap in gaps:
        if gap.kind == MISSING and gap.fix not in result.state.moving:
            warn(gap.message)
            for each in gap.hints:
                hint(each)


def _summary(outcome: FixOutcome) -> str:
    rules = ", ".join(rules_of(outcome))
    if outcome.method == HELD:
        return why_held(outcome)
    if outcome.method == "dropped":
        return f"given up, and the release's code was kept: {rules}"
    if outcome.method == "unchanged":
        return "its patch has this edit already"
    if outcome.method == "upstreamed":
        return "the release has this change"
    review = ""
    if outcome.method == "resolved":
        review = f"needs review: {rules}" if outcome.guesses else rules
    return "; ".join(filter(None, [file_summary(outcome), review]))


def _show_details(
    outcome: FixOutcome, result: RebaseResult, source: FixSource, tree: WorkTree
) -> None:
    assert outcome.merged
    out()
    out(styled(outcome.fix, "bold"))
    for each in outcome.merged.notes:
        out(f"  {each}")
    for conflict in outcome.merged.conflicts:
        line = f":{conflict.marker}" if conflict.marker else ""
        out(f"  {conflict.path}{line}: {conflict.reason}")
        related = related_commits(conflict, outcome, source, tree.upstream)
        for verb, commits in zip(("has", "lacks"), related, strict=True):
            for commit in commits:
                out(styled(f"    {tree.release} {verb} {commit}", "dim"))
    for guess in outcome.guesses:
        out(styled(f"  {guess.path}:{guess.line}: placed by the rule {guess.name}", "yellow"))
    old, new = outcome.delta and outcome.delta.patch, result.patches.get(outcome.fix)
    if old and new and outcome.method == "resolved":
        out(styled("  the old patch (-) against the new (+):", "dim"))
        for row in difference(old, new, {guess.path for guess in outcome.guesses}):
            out("    ", diff_line(row))
