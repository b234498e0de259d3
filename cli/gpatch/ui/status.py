"""What `status` shows to a person."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from gpatch.series.lock import Lock
from gpatch.series.model import Fix, Series
from gpatch.series.patches import releases_with
from gpatch.series.proof_status import BROKEN, MISSING, NOT_NEEDED, ProofStatus
from gpatch.ui.states import styled_state
from gpatch.ui.terminal import out, short_path, styled, table, terminal_width, wrapped
from gpatch.ui.verdicts import format_overrides, style_of
from gpatch.worktree.state import State

Cells = Mapping[str, Mapping[str, ProofStatus]]  # by release, and then by fix
_GAP = 2  # between the columns of a table
_ON_A_STAND_IN = " on an override"


class TargetStates:
    def __init__(self, release: str, place: str, states: dict[str, str]) -> None:
        self.release = release
        self.place = place
        self.states = states


def show_fixes(series: Series, cells: Cells) -> None:
    """Releases that do not fit beside the others go into a further table."""
    if not series.fixes:
        out("The series has no fixes yet. Start one with 'gpatch new NAME'.")
        return
    digits = len(str(len(series.fixes)))
    names = [
        styled(f"{'#':>{digits}}  fix", "bold"),
        *(f"{number:>{digits}}  {name}" for number, name in enumerate(series.fixes, 1)),
    ]
    room = terminal_width() - max(map(len, names))
    for mark in (_ON_A_STAND_IN, "*"):
        columns = [
            [styled(release, "bold"), *(_cell(column.get(name), mark) for name in series.fixes)]
            for release, column in cells.items()
        ]
        if len(blocks := list(_blocks(columns, room))) == 1:
            break
    for number, block in enumerate(blocks):
        if number:
            out()
        table(zip(names, *block, strict=True))
    every = [cell for column in cells.values() for cell in column.values()]
    keys = ["* on an override"] * (mark == "*" and any(cell.at for cell in every))
    keys += ["? no test has confirmed it"] * any(map(_is_unconfirmed, every))
    if keys:
        out(styled("   ".join(keys), "dim"))


def show_notes(series: Series, lock: Lock, cells: Cells) -> None:
    order = [f"{fix.name} {bonds}" for fix in series.fixes.values() if (bonds := _bonds(fix))]
    _section("Order", order)
    _section("Releases", list(_of_releases(series, lock, cells)))
    _section("To do", [n for release in cells for n in _to_do(series, release, cells[release])])


def show_work_trees(series: Series, trees: Mapping[str, State]) -> None:
    lines = []
    for release, state in trees.items():
        total = sum(fix.has_patch_for(release) for fix in series.fixes.values())
        facts = [f"{len(state.applied)} of {max(total, len(state.applied))} applied"]
        facts += [f"at {format_overrides(state.at)}"] * bool(state.at)
        if state.rebase:
            facts.append("waiting for 'gpatch rebase --continue'")
        elif state.is_switching or not _is_built_from_the_patches(series, release, state):
            facts.append("behind the patch files")
        lines.append(f"{short_path(series.work_root / release)}: {', '.join(facts)}")
    _section("Work trees", lines or ["none yet: 'gpatch apply' makes one"])


def show_target(target: TargetStates) -> None:
    out()
    out(styled(target.release, "bold"), f" in {target.place}")
    table(((name, styled_state(state)) for name, state in target.states.items()), indent="  ")


def _cell(cell: ProofStatus | None, mark: str) -> str:
    if not cell:
        return styled("-", "dim")
    word = "not needed" if cell.word == NOT_NEEDED else cell.word
    return styled(word + mark * bool(cell.at) + "?" * _is_unconfirmed(cell), style_of(cell.word))


def _is_unconfirmed(cell: ProofStatus) -> bool:
    return cell.word == NOT_NEEDED and not cell.proof


def _blocks(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    block: list[list[str]] = []
    used = 0
    for column in columns:
        width = _GAP + max(map(len, column))
        if block and used + width > room:
            yield block
            block, used = [], 0
        block.append(column)
        used += width
    yield block


def _bonds(fix: Fix) -> str:
    bonds = [f"requires {', '.join(fix.requires)}"] * bool(fix.requires)
    bonds += [f"comes after {', '.join(fix.after)}"] * bool(fix.after)
    bonds += [f"recommends {', '.join(fix.recommends)}"] * bool(fix.recommends)
    return " and ".join(bonds + ["is optional"] * fix.optional)


def _of_releases(series: Series, lock: Lock, cells: Cells) -> Iterator[str]:
    if unpinned := [name for name in cells if not lock.is_pinned(series.releases[name])]:
        yield f"{', '.join(unpinned)} {'are' if unpinned[1:] else 'is'} unpinned"
    for name in unpinned:
        for upstream, base in lock.bases.get(name, {}).items():
            if base.commit and not lock.pin(series.releases[name], upstream):
                yield (
                    f"{name} has the base {upstream}={base.commit[:12]}, which is used if the "
                    f"source lacks {base.revision}"
                )
    for name, column in cells.items():
        for used in sorted({format_overrides(cell.at) for cell in column.values() if cell.at}):
            yield f"{name} was tested on the override {used}"


def _to_do(series: Series, release: str, column: Mapping[str, ProofStatus]) -> Iterator[str]:
    if changed := sorted({each for cell in column.values() for each in cell.changed}):
        yield f"gpatch verify -r {release}, as this has changed: {', '.join(changed)}"
    by_source: dict[str, list[str]] = {}
    for name in (name for name, cell in column.items() if cell.word == MISSING):
        if having := releases_with(series, name, series.releases):
            by_source.setdefault(having[-1], []).append(name)
        else:
            yield f"gpatch refresh {name}, once its edits are in the work tree of {release}"
    for source, names in by_source.items():
        yield f"gpatch rebase --from {source} --to {release}, which lacks {', '.join(names)}"
    for cell in column.values():
        if cell.word == BROKEN:
            yield f"mend {short_path(cell.reason)}"


def _is_built_from_the_patches(series: Series, release: str, state: State) -> bool:
    texts = []
    for name, fix in series.fixes.items():
        file = series.patch_path(release, name)
        if fix.has_patch_for(release) and file.is_file():
            texts.append([name, file.read_bytes().decode("latin-1")])
    return texts == state.patches


def _section(title: str, paragraphs: list[str]) -> None:
    if paragraphs:
        out()
        out(styled(title, "bold"))
        for line in (line for each in paragraphs for line in wrapped(each, "  ", "    ")):
            out(line)
