"""Merging one text file: three ways, by rule and by remembered resolutions, then the guards."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from posixpath import dirname
from typing import NamedTuple

from gpatch.engine.diff.lines import diff
from gpatch.rebase.merge.alignment import FileVersion
from gpatch.rebase.merge.diff3 import Labels, Region, marked
from gpatch.rebase.merge.draft import Draft, MergeInputs
from gpatch.rebase.merge.guards.blame import blame
from gpatch.rebase.merge.guards.check import GuardFailure, check
from gpatch.rebase.merge.guards.names import ReleaseNames
from gpatch.rebase.merge.outline import is_python
from gpatch.rebase.merge.rerere import lookup
from gpatch.rebase.merge.result import MergeConflict
from gpatch.rebase.merge.rules.import_text import Binding
from gpatch.rebase.merge.rules.imports import with_imports
from gpatch.rebase.merge.rules.run import by_rules
from gpatch.rebase.merge.text import lacks_newline, newline_of, whole_lines, with_newline


class MovedFrom(NamedTuple):
    """The fixed file that a moved definition came from."""

    path: str
    data: bytes


@dataclass
class MergedFile:
    data: bytes
    rules: list[str]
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
    remembered: Mapping[str, bytes]
    labels: Labels
    releases: ReleaseNames
    origin: MovedFrom | None = None

    def run(self) -> MergedFile:
        self._newline = newline_of(self.onto or self.fixed)
        if self.base and newline_of(self.base) == newline_of(self.fixed) != self._newline:
            self.base = with_newline(self.base, self._newline)
            self.fixed = with_newline(self.fixed, self._newline)
        python = is_python(self.path, self.onto)
        versions = [FileVersion(whole_lines(x), python) for x in (self.onto, self.base, self.fixed)]
        draft = by_rules(MergeInputs(versions[0], versions[1], versions[2], all_regions=False))
        self._reuse_resolutions(draft)
        failures = self._guard(draft)
        if any(failure.guard != "undefined-name" for failure in failures):
            # Lines that merged cleanly may be in the wrong place: let the rules place them too.
            second = by_rules(MergeInputs(versions[0], versions[1], versions[2], all_regions=True))
            if not second.conflicts and not self._guard(second):
                draft, failures = second, []
        reasons = self._mark(draft, failures)
        return self._finish(draft, reasons)

    def _reuse_resolutions(self, draft: Draft) -> None:
        for region in list(draft.conflicts):
            if (lines := lookup(region.sides, self.remembered)) is not None:
                draft.conflicts.remove(region)
                draft.edits.append(region.edit(lines))
                draft.rules.append("remembered")

    def _guard(self, draft: Draft) -> list[GuardFailure]:
        """What the guards object to, once any imports that the draft lacks are in it."""
        if draft.conflicts:
            return []
        failures = self._check(draft)
        names = {failure.name for failure in failures if failure.guard == "undefined-name"}
        if names:
            result = self._text(draft)
            fixed = self.origin.data if self.origin else self.fixed
            completed = with_imports(result, names, onto=self.onto, fixed=fixed, works=self._works)
            if completed != result:
                draft.edits = diff(draft.inputs.onto.lines, whole_lines(completed))
                draft.rules.append("needed-import")
                return self._check(draft)
        return failures

    def _works(self, binding: Binding) -> bool:
        # A relative import means something else in another directory.
        is_elsewhere = self.origin and dirname(self.origin.path) != dirname(self.path)
        if is_elsewhere and binding.module.startswith("."):
            return False
        return self.releases.can_import(self.path, binding)

    def _check(self, draft: Draft) -> list[GuardFailure]:
        # A person may move a change to another definition.
        base = None if "remembered" in draft.rules else self.base
        return check(
            self.path,
            self._text(draft),
            onto=self.onto,
            fixed=self.fixed,
            base=base,
            origin=self.origin.data if self.origin else None,
            releases=self.releases,
        )

    def _mark(self, draft: Draft, failures: list[GuardFailure]) -> list[tuple[str, Region]]:
        """Make conflicts of the edits that the guards object to, unless they are remembered."""
        reasons = [("both changed these lines", region) for region in draft.conflicts]
        if failures:
            reasons = blame(draft, failures)
            if all(lookup(x.sides, self.remembered) is not None for x in draft.conflicts):
                self._reuse_resolutions(draft)
                reasons = blame(draft, self._guard(draft))
        return reasons

    def _text(self, draft: Draft) -> bytes:
        return b"".join(draft.lines(lambda sides: marked(sides, self.labels, self._newline)))

    def _finish(self, draft: Draft, reasons: list[tuple[str, Region]]) -> MergedFile:
        data = self._text(draft)
        fix_decides = lacks_newline(self.base) != lacks_newline(self.fixed)
        if lacks_newline(self.fixed if fix_decides else self.onto) and not reasons:
            data = data[: -2 if data.endswith(b"\r\n") else -1]
        size = len(draft.inputs.onto.lines)
        conflicts = [MergeConflict(self.path, why, _range(region, size)) for why, region in reasons]
        return MergedFile(data, draft.rules, draft.notes, draft.partly_upstream, conflicts)


def _range(region: Region, size: int) -> tuple[int, int] | None:
    """An empty region stands for the line after it, which git can give a history."""
    if not size:
        return None
    last = min(max(region.onto_end, region.onto_at + 1), size)
    return min(region.onto_at + 1, last), last
