"""Merging one text file: three ways, by rule and by remembered resolutions, then the guards."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from posixpath import dirname
from typing import NamedTuple

from gpatch.engine.diff.lines import Edit, diff, patched
from gpatch.merge.alignment import FileVersion
from gpatch.merge.diff3 import Labels, Region, marked
from gpatch.merge.draft import Draft, MergeInputs, in_order
from gpatch.merge.guards.blame import blame
from gpatch.merge.guards.check import HOLD_FOR_PART, NEED_WHOLE_FIX, GuardFailure, check
from gpatch.merge.guards.names import ReleaseNames
from gpatch.merge.outline import holds_python, outline
from gpatch.merge.rerere import lookup
from gpatch.merge.result import Guess, MergeConflict, Versions
from gpatch.merge.rules.import_text import Binding
from gpatch.merge.rules.imports import with_imports
from gpatch.merge.rules.run import by_rules, three_way
from gpatch.merge.text import lacks_newline, newline_of, whole_lines, with_newline


class MergeOptions(NamedTuple):
    """How to merge. With `strict`, no rule and no remembered resolution is used."""

    labels: Labels  # of the conflict markers: the new release, the old one, the fix
    remembered: Mapping[str, bytes] = {}  # what `rerere.resolutions` gave for earlier conflicts
    strict: bool = False


class MovedFrom(NamedTuple):
    """The fixed file that a moved definition came from."""

    path: str
    data: bytes


@dataclass
class MergedFile:
    data: bytes
    guesses: list[Guess]
    notes: list[str]
    partly_upstream: bool
    conflicts: list[MergeConflict] = field(default_factory=list)


@dataclass
class TextMerge:
    """One file's merge. For a moved definition, `base` and `fixed` are staged in its new file."""

    path: str
    base: bytes
    fixed: bytes
    onto: bytes
    options: MergeOptions
    releases: ReleaseNames
    origin: MovedFrom | None = None

    def run(self) -> MergedFile:
        self._newline = newline_of(self.onto or self.fixed)
        if self.base and newline_of(self.base) == newline_of(self.fixed) != self._newline:
            self.base = with_newline(self.base, self._newline)
            self.fixed = with_newline(self.fixed, self._newline)
        python = holds_python(self.path, self.onto)
        onto, base, fixed = (
            FileVersion(whole_lines(data), python) for data in (self.onto, self.base, self.fixed)
        )
        strict = self.options.strict
        self._remembered = {} if strict else self.options.remembered
        inputs = MergeInputs(onto, base, fixed, all_regions=False)
        draft = three_way(inputs) if strict else by_rules(inputs)
        clashes = [("both changed these lines", region) for region in draft.conflicts]
        clashes += self._guard_beside_conflicts(draft)
        self._reuse_resolutions(draft)
        if draft.conflicts:
            return self._finish(draft, [each for each in clashes if each[1] in draft.conflicts])
        failures = self._guard(draft)
        if not strict and any(failure.guard != "undefined-name" for failure in failures):
            # Lines that merged cleanly may be in the wrong place: let the rules place them too.
            second = by_rules(MergeInputs(onto, base, fixed, all_regions=True))
            if not second.conflicts and not self._guard(second):
                draft, failures = second, []
        return self._finish(draft, self._mark(draft, failures) if failures else [])

    def _reuse_resolutions(self, draft: Draft) -> None:
        for region in list(draft.conflicts):
            if (lines := lookup(region.sides, self._remembered)) is not None:
                draft.conflicts.remove(region)
                draft.edits.append(region.edit(lines))
                draft.rules.append(("remembered", region.onto_at))

    def _guard(self, draft: Draft) -> list[GuardFailure]:
        """What the guards object to, once any imports that the draft lacks are in it."""
        failures = self._check(draft)
        names = {failure.name for failure in failures if failure.guard == "undefined-name"}
        if names and not self.options.strict:
            result = self._text(draft)
            fixed = self.origin.data if self.origin else self.fixed
            completed = with_imports(result, names, onto=self.onto, fixed=fixed, works=self._works)
            if completed != result:
                before = diff(draft.inputs.onto.lines, whole_lines(result))
                draft.edits = diff(draft.inputs.onto.lines, whole_lines(completed))
                changed = [edit for edit in draft.edits if edit not in before]
                changed = changed or [edit for edit in before if edit not in draft.edits]
                draft.rules += [("needed-import", edit.start) for edit in changed]
                return self._check(draft)
        return failures

    def _works(self, binding: Binding) -> bool:
        # A relative import means something else in another directory.
        is_elsewhere = self.origin and dirname(self.origin.path) != dirname(self.path)
        if is_elsewhere and binding.module.startswith("."):
            return False
        return self.releases.can_import(self.path, binding)

    def _check(self, draft: Draft) -> list[GuardFailure]:
        return check(
            self.path,
            Versions(self.base, self.fixed, self.onto, self._text(draft)),
            is_by_hand=any(rule == "remembered" for rule, _ in draft.rules),
            origin=self.origin.data if self.origin else None,
            releases=self.releases,
        )

    def _guard_beside_conflicts(self, draft: Draft) -> list[tuple[str, Region]]:
        """Make conflicts of the misplaced edits too, which a person would take to be right.

        The guards read the file without the hunks in conflict, or with them if it needs them.
        Those that need the whole fix always read it with them.
        """
        if not (draft.conflicts and draft.edits):
            return []
        alone = b"".join(patched(draft.inputs.onto.lines, in_order(draft.edits)))
        needs_them = draft.inputs.onto.python and not outline(alone)
        blamed = self._guard_with(draft, draft.conflicts if needs_them else [], HOLD_FOR_PART)
        return blamed + self._guard_with(draft, draft.conflicts, NEED_WHOLE_FIX)

    def _guard_with(
        self, draft: Draft, conflicts: list[Region], guards: set[str]
    ) -> list[tuple[str, Region]]:
        """Ask these guards about the draft with the fix's side of these conflicts."""
        more = [region.edit(region.sides.fixed) for region in conflicts]
        trial = Draft(draft.inputs)
        trial.edits = [*draft.edits, *more]
        blamed = blame(trial, [each for each in self._check(trial) if each.guard in guards])
        draft.conflicts += [x for x in trial.conflicts if x.edit(x.sides.fixed) not in more]
        draft.edits = [edit for edit in draft.edits if edit in trial.edits]
        return blamed

    def _mark(self, draft: Draft, failures: list[GuardFailure]) -> list[tuple[str, Region]]:
        """Make conflicts of the edits that the guards object to, unless they are remembered."""
        reasons = blame(draft, failures)
        if all(lookup(x.sides, self._remembered) is not None for x in draft.conflicts):
            self._reuse_resolutions(draft)
            reasons = blame(draft, self._guard(draft))
        return reasons

    def _text(self, draft: Draft) -> bytes:
        return b"".join(patched(draft.inputs.onto.lines, self._edits(draft)))

    def _edits(self, draft: Draft) -> list[Edit]:
        """All that changes in the new release's file, with the conflicts between their markers."""
        labels, newline = self.options.labels, self._newline
        conflicts = (x.edit(marked(x.sides, labels, newline)) for x in draft.conflicts)
        return in_order([*draft.edits, *conflicts])

    def _finish(self, draft: Draft, reasons: list[tuple[str, Region]]) -> MergedFile:
        data = self._text(draft)
        fix_decides = lacks_newline(self.base) != lacks_newline(self.fixed)
        if lacks_newline(self.fixed if fix_decides else self.onto) and not reasons:
            data = data[: -2 if data.endswith(b"\r\n") else -1]
        size = len(draft.inputs.onto.lines)
        edits = self._edits(draft)
        conflicts = [
            MergeConflict(self.path, why, _range(region, size), _line_after(edits, region.onto_at))
            for why, region in reasons
        ]
        guesses = [Guess(rule, self.path, _line_after(edits, at)) for rule, at in draft.rules]
        guesses.sort(key=lambda guess: guess.line)
        return MergedFile(data, guesses, draft.notes, draft.partly_upstream, conflicts)


def _line_after(edits: list[Edit], at: int) -> int:
    """The number of the line at this index, once the edits above it are made."""
    above = [edit for edit in edits if edit.start < at and edit.end <= at]
    return 1 + at + sum(len(lines) - (end - start) for start, end, lines in above)


def _range(region: Region, size: int) -> tuple[int, int] | None:
    """An empty region stands for the line after it, which git can give a history."""
    if not size:
        return None
    last = min(max(region.onto_end, region.onto_at + 1), size)
    return min(region.onto_at + 1, last), last
