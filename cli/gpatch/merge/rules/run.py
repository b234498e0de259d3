"""Running the rules over one file, from whole definitions down to single lines."""

from __future__ import annotations

from gpatch.engine.diff.lines import Edit, diff
from gpatch.merge.alignment import FileVersion
from gpatch.merge.diff3 import Region, plain
from gpatch.merge.draft import Draft, MergeInputs
from gpatch.merge.rules.imports import merge_imports
from gpatch.merge.rules.lines import ALREADY_THERE, Placed, Placer
from gpatch.merge.rules.moves import moved_within, staged


def three_way(inputs: MergeInputs) -> Draft:
    """The merge with no rule at all."""
    draft = Draft(inputs)
    for region in inputs.regions:
        if not _take_plain(draft, region):
            draft.conflicts.append(region)
    return draft


def by_rules(inputs: MergeInputs, scopes: tuple[str, ...] = ("",)) -> Draft:
    """The merge with every rule. Only moved definitions within `scopes` are followed."""
    draft = Draft(inputs)
    if inputs.conflicting:
        _follow_moves(draft, scopes)
    if draft.inputs.conflicting:
        merge_imports(draft)
    _place_lines(draft)
    return three_way(inputs) if draft.has_overlaps() else draft


def _take_plain(draft: Draft, region: Region) -> bool:
    lines = plain(region.sides)
    if lines == region.sides.onto:
        draft.partly_upstream = True
    elif lines is not None:
        draft.edits.append(region.edit(lines))
    return lines is not None


def _follow_moves(draft: Draft, scopes: tuple[str, ...]) -> None:
    """Merge each moved definition as if the old release had had it in its new place."""
    onto = draft.inputs.onto
    moves = moved_within(draft.inputs, scopes)
    if not moves or not onto.outline:
        return
    base, fixed = (FileVersion(lines, python=True) for lines in staged(onto.outline, moves))
    within = tuple(changed.before.name + "." for changed, _ in moves)
    inner = by_rules(MergeInputs(onto, base, fixed, all_regions=False), within)
    draft.conflicts += inner.conflicts
    draft.rules += inner.rules
    draft.partly_upstream |= inner.partly_upstream
    draft.notes += [f"followed {x.before.name} to line {home.start + 1}" for x, home in moves]
    draft.notes += inner.notes
    places = [edit.start for edit in inner.edits] or [home.start for _, home in moves]
    draft.resolve("moved", places, onto=inner.edits, fixed=[changed.undo for changed, _ in moves])


def _place_lines(draft: Draft) -> None:
    inputs = draft.inputs
    for region in inputs.regions:
        if _take_plain(draft, region):
            continue
        placed = _place_all(Placer(inputs.alignment, inputs.fixed), region)
        if not placed:
            draft.conflicts.append(region)
        for rule, edit in placed:
            draft.partly_upstream |= rule == ALREADY_THERE
            draft.rules.append((rule, edit.start if edit else region.onto_at))
            if edit:
                draft.edits.append(edit)


def _place_all(placer: Placer, region: Region) -> list[Placed]:
    """A place for every edit that the fix makes in a region, or for none."""
    placed = []
    for start, end, lines in diff(region.sides.base, region.sides.fixed):
        found = placer.place(Edit(region.base_at + start, region.base_at + end, lines))
        if found is None:
            return []
        placed.append(found)
    return placed
