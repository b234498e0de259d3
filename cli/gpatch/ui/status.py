"""What `status` prints."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.selection import Gap
from gpatch.errors import shell_line
from gpatch.series import gaps
from gpatch.series.lock import Pin
from gpatch.series.model import Fix, Series
from gpatch.series.proof_status import BROKEN, NOT_NEEDED, ProofStatus
from gpatch.ui.hints import runnable
from gpatch.ui.states import styled_state
from gpatch.ui.terminal import out, out_json, short_path, styled, table, terminal_width, wrapped
from gpatch.ui.verdicts import format_overrides, style_of
from gpatch.worktree.state import State

_SPACING = 2  # between the columns of a table
_GAP_WORDS = {gaps.PARTIAL: "incomplete", gaps.NEEDS_REVIEW: "needs review", gaps.BEHIND: "behind"}


class WorkTreeStatus(NamedTuple):
    directory: Path
    state: State
    is_current: bool  # it was built from the patch files as they are now
    has_unexported: bool
    conflicts: dict[str, list[int]]  # the lines of the conflict markers, by path


class ReleaseStatus(NamedTuple):
    name: str
    is_pinned: bool
    bases: dict[str, Pin]  # by upstream
    proofs: dict[str, ProofStatus]  # by fix
    gaps: list[Gap]
    work_tree: WorkTreeStatus | None

    def gaps_of(self, kind: str, fix: str | None = None) -> list[Gap]:
        return [gap for gap in self.gaps if gap.kind == kind and fix in (None, gap.fix)]


class TargetStatus(NamedTuple):
    release: str
    label: str
    states: dict[str, str]


class SeriesStatus(NamedTuple):
    series: Series
    releases: list[ReleaseStatus]
    target: TargetStatus | None


def show_status(status: SeriesStatus) -> None:
    series, releases, target = status
    _show_table(series, releases)
    _section(
        "Order", [f"{fix.name} {text}" for fix in series.fixes.values() if (text := _order(fix))]
    )
    _section("Releases", list(_about_releases(releases)))
    _show_to_do(status)
    trees = [line for release in releases for line in _about_work_tree(series, release)]
    _section("Work trees", trees)
    if not trees:  # never wrapped, so that it can be pasted
        apply = runnable(shell_line("gpatch", "apply", "-r", releases[-1].name))
        out("\n", styled("Work trees", "bold"), f"\n  none yet: '{apply}' makes one")
    if target:
        out()
        out(styled(target.release, "bold"), f" in {target.label}")
        table(((name, styled_state(state)) for name, state in target.states.items()), indent="  ")


def show_json(status: SeriesStatus) -> None:
    series, releases, target = status
    rows: dict[tuple[str, str], dict[str, object]] = {
        (name, release.name): {
            "name": name,
            "release": release.name,
            "standing": proof.status,
            "verdict": proof.proof.verdict if proof.proof else None,
            "at": proof.at,
            "reason": proof.reason,
            "behind": [gap.source for gap in release.gaps_of(gaps.BEHIND, name)],
            "needs_review": bool(release.gaps_of(gaps.NEEDS_REVIEW, name)),
            "series_changed": proof.series_changed,
        }
        for name in series.fixes
        for release in releases
        if (proof := release.proofs.get(name))
    }
    more: dict[str, object] = {
        "releases": [{"name": each.name, "pinned": each.is_pinned} for each in releases],
        "gaps": [
            {"name": gap.fix, "release": release.name, "rule": gap.kind, "message": gap.message}
            for release in releases
            for gap in release.gaps
        ],
        "bases": [
            {"release": release.name, "upstream": upstream, **base.to_json()}
            for release in releases
            for upstream, base in release.bases.items()
        ],
        "work_trees": [
            {
                "release": release.name,
                "path": str(tree.directory),
                "applied": tree.state.applied,
                "at": tree.state.at,
                "rebasing": bool(tree.state.rebase),
                "unexported": tree.has_unexported,
                "conflicts": [{"path": p, "lines": lines} for p, lines in tree.conflicts.items()],
            }
            for release in releases
            if (tree := release.work_tree)
        ],
    }
    if target:
        more["target"] = {"release": target.release, "place": target.label}
        for name, state in target.states.items():
            row = rows.setdefault((name, target.release), {"name": name, "release": target.release})
            row["state"] = state
    out_json(rows.values(), **more)


def _show_table(series: Series, releases: list[ReleaseStatus]) -> None:
    """Releases that do not fit beside the others go into another table below."""
    if not series.fixes:
        out(runnable("The series has no fixes yet. Start one with 'gpatch new NAME'."))
        return
    digits = len(str(len(series.fixes)))
    names = [
        styled(f"{'#':>{digits}}  fix", "bold"),
        *(f"{number:>{digits}}  {name}" for number, name in enumerate(series.fixes, 1)),
    ]
    columns = [
        [styled(release.name, "bold"), *(_cell(release, name) for name in series.fixes)]
        for release in releases
    ]
    for number, block in enumerate(_blocks(columns, terminal_width() - max(map(len, names)))):
        if number:
            out()
        table(zip(names, *block, strict=True))
    proofs = [proof for release in releases for proof in release.proofs.values()]
    legend = []
    if any(proof.at for proof in proofs):
        legend.append("* tested on another revision, named below")
    if any(map(_is_unconfirmed, proofs)):
        legend.append("? no test has confirmed it")
    if legend:
        out(styled("   ".join(legend), "dim"))


def _cell(release: ReleaseStatus, fix: str) -> str:
    proof = release.proofs.get(fix)
    if not proof:
        is_unported = release.gaps_of(gaps.UNPORTED, fix)
        return styled("not ported", "yellow") if is_unported else styled("-", "dim")
    words = ["not needed" if proof.status == NOT_NEEDED else proof.status]
    if proof.at:
        words[0] += "*"
    if _is_unconfirmed(proof):
        words[0] += "?"
    words += [word for kind, word in _GAP_WORDS.items() if release.gaps_of(kind, fix)]
    style = style_of(proof.status)
    return styled(", ".join(words), "yellow" if len(words) > 1 and style != "red" else style)


def _is_unconfirmed(proof: ProofStatus) -> bool:
    return proof.status == NOT_NEEDED and not proof.proof


def _blocks(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    block: list[list[str]] = []
    used = 0
    for column in columns:
        width = _SPACING + max(map(len, column))
        if block and used + width > room:
            yield block
            block, used = [], 0
        block.append(column)
        used += width
    yield block


def _order(fix: Fix) -> str:
    links = {"requires": fix.requires, "comes after": fix.after, "recommends": fix.recommends}
    facts = [f"{verb} {', '.join(names)}" for verb, names in links.items() if names]
    if fix.optional:
        facts.append("is optional")
    if fix.optional_in:
        facts.append(f"is optional in {', '.join(fix.optional_in)}")
    return " and ".join(facts)


def _about_releases(releases: list[ReleaseStatus]) -> Iterator[str]:
    if unpinned := [release.name for release in releases if not release.is_pinned]:
        yield f"{', '.join(unpinned)} {'are' if unpinned[1:] else 'is'} unpinned"
    for release in releases:
        for upstream, base in release.bases.items():
            if base.commit and not release.is_pinned:
                yield (
                    f"{release.name} has the base {upstream}={base.commit[:12]}, which is used if "
                    f"the source lacks {base.revision}"
                )
        for used in sorted(
            {format_overrides(each.at) for each in release.proofs.values() if each.at}
        ):
            yield f"{release.name} was tested on {used}"


def _to_do(series: Series, release: ReleaseStatus) -> Iterator[tuple[str, list[str]]]:
    """Each thing that needs doing, with the arguments of the command that does it."""
    name, proofs, tree = release.name, release.proofs, release.work_tree
    is_rebasing = bool(tree and tree.state.rebase)
    if tree and is_rebasing:
        task = f"Resolve the conflicts in {short_path(tree.directory)}, and continue the rebase"
        task = task if tree.conflicts else f"Continue the rebase in {short_path(tree.directory)}"
        yield task, ["rebase", "--continue", "--to", name]
    if tree and tree.has_unexported:
        yield f"Write your changes in {short_path(tree.directory)}", ["refresh", "-r", name]
    if changed := sorted({each for proof in proofs.values() for each in proof.changed}):
        yield f"Verify {name}, as this has changed: {', '.join(changed)}", ["verify", "-r", name]
    elif any(proof.series_changed for proof in proofs.values()):
        task = f"Verify {name}, as the series has changed since it was last verified as a whole"
        yield task, ["verify", "-r", name]
    for proof in proofs.values():
        if proof.status == BROKEN:
            yield f"Correct {short_path(proof.reason)}", []
    if not is_rebasing:
        yield from _to_port(series, release)
    yield from _to_finish(series, release)


def _to_port(series: Series, release: ReleaseStatus) -> Iterator[tuple[str, list[str]]]:
    name = release.name
    lacking = [*release.gaps_of(gaps.MISSING), *release.gaps_of(gaps.UNPORTED)]
    for source in series.releases:
        if fixes := [gap.fix for gap in lacking if gap.source == source]:
            task = f"Rebase onto {name}, which lacks {', '.join(fixes)}"
            yield task, ["rebase", "--from", source, "--to", name]
    for gap in (gap for gap in lacking if not gap.source):
        if gap.kind == gaps.UNPORTED:
            yield f"{gap.message}. {gap.hints[0]}", []
        else:
            task = f"Make the edits of {gap.fix} in the work tree, and write its patch"
            yield task, ["refresh", gap.fix, "-r", name]


def _to_finish(series: Series, release: ReleaseStatus) -> Iterator[tuple[str, list[str]]]:
    name, behind = release.name, release.gaps_of(gaps.BEHIND)
    for gap in release.gaps_of(gaps.PARTIAL):
        if name in series.fixes[gap.fix].not_needed:
            yield f"{gap.message}. {gap.hints[0]}", []
        else:
            task = f"Finish the patch in the work tree, as {gap.message}"
            yield task, ["refresh", gap.fix, "-r", name]
    for source in dict.fromkeys(str(gap.source) for gap in behind):
        fixes = ", ".join(gap.fix for gap in behind if gap.source == source)
        task = f"Merge the edits from {source}, as {name} is behind on {fixes}"
        yield task, ["refresh", "--propagate", "-r", source]
    for gap in release.gaps_of(gaps.NEEDS_REVIEW):
        task = f"Review {gap.fix} in {name} ({gap.message.partition(': ')[2]}), and accept it"
        yield task, ["rebase", "--accept", gap.fix, "--to", name]
    for gap in release.gaps_of(gaps.STRAY):
        yield f"{gap.message}. {gap.hints[0]}", []


def _show_to_do(status: SeriesStatus) -> None:
    tasks = [task for release in status.releases for task in _to_do(status.series, release)]
    if tasks:
        out()
        out(styled("To do", "bold"))
    for task, arguments in tasks:
        for line in [f"  {runnable(task)}"] if "'gpatch " in task else wrapped(task, "  ", "  "):
            out(line)
        if arguments:  # never wrapped, so that it can be pasted
            out("    ", styled(runnable(shell_line("gpatch", *arguments)), "bold"))


def _about_work_tree(series: Series, release: ReleaseStatus) -> Iterator[str]:
    tree = release.work_tree
    if not tree:
        return
    place, applied = short_path(tree.directory), len(tree.state.applied)
    total = sum(fix.has_patch_for(release.name) for fix in series.fixes.values())
    facts = [f"{applied} of {max(total, applied)} applied"]
    if tree.state.at:
        facts.append(f"at {format_overrides(tree.state.at)}")
    if tree.state.rebase:
        facts.append("has a rebase in progress")
    elif not tree.is_current:
        facts.append("older than the patch files")
    if tree.has_unexported:
        facts.append("has unexported changes")
    yield f"{place}: {', '.join(facts)}"
    for path, lines in tree.conflicts.items():
        for position in [f"{path}:{line}" for line in lines] or [path]:
            yield f"conflict in {place}/{position}"


def _section(title: str, paragraphs: list[str]) -> None:
    if paragraphs:
        out()
        out(styled(title, "bold"))
        for line in (line for each in paragraphs for line in wrapped(each, "  ", "    ")):
            out(line)
