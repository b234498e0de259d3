"""Merge one text file: three ways, then by rule, then from memory, and past the guards."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from posixpath import dirname
from typing import NamedTuple

from gpatch.engine.diff.lines import diff
from gpatch.rebase.merge.alignment import Version
from gpatch.rebase.merge.blame import blame
from gpatch.rebase.merge.diff3 import Region
from gpatch.rebase.merge.draft import Draft, Remainder
from gpatch.rebase.merge.guards import Failure, check
from gpatch.rebase.merge.import_text import Binding
from gpatch.rebase.merge.markers import Labels, marked
from gpatch.rebase.merge.modules import Releases
from gpatch.rebase.merge.needs import with_imports
from gpatch.rebase.merge.outline import is_python
from gpatch.rebase.merge.rerere import recall
from gpatch.rebase.merge.resolve import by_rules
from gpatch.rebase.merge.result import MergeConflict
from gpatch.rebase.merge.text import lacks_newline, newline_of, whole_lines, with_newline


class Origin(NamedTuple):
    """The fixed file that a moved definition came from."""

    path: str
    data: bytes


@dataclass
class Merged:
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
    releases: Releases
    origin: Origin | None = None

    def run(self) -> Merged:
        self._newline = newline_of(self.onto or self.fixed)
        if self.base and newline_of(self.base) == newline_of(self.fixed) != self._newline:
            self.base = with_newline(self.base, self._newline)
            self.fixed = with_newline(self.fixed, self._newline)
        python = is_python(self.path, self.onto)
        versions = [Version(whole_lines(x), python) for x in (self.onto, self.base, self.fixed)]
        draft = by_rules(Remainder(versions[0], versions[1], versions[2], wary=False))
        self._recall(draft)
        failures = self._guard(draft)
        if any(failure.guard != "undefined-name" for failure in failures):
            # Lines that merged cleanly may have landed badly: let the rules place them too.
            second = by_rules(Remainder(versions[0], versions[1], versions[2], wary=True))
            if not second.conflicts and not self._guard(second):
                draft, failures = second, []
        reasons = self._mark(draft, failures)
        return self._finish(draft, reasons)

    def _recall(self, draft: Draft) -> None:
        for region in list(draft.conflicts):
            if (lines := recall(region.sides, self.remembered)) is not None:
                draft.conflicts.remove(region)
                draft.edits.append(region.edit(lines))
                draft.rules.append("remembered")

    def _guard(self, draft: Draft) -> list[Failure]:
        """What the guards object to, once any imports that the draft lacks are in it."""
        if draft.conflicts:
            return []
        failures = self._check(draft)
        names = {failure.name for failure in failures if failure.guard == "undefined-name"}
        if names:
            result = self._text(draft)
            fixed = self.origin.data if self.origin else self.fixed
            mended = with_imports(result, names, onto=self.onto, fixed=fixed, works=self._works)
            if mended != result:
                draft.edits = diff(draft.left.onto.lines, whole_lines(mended))
                draft.rules.append("needed-import")
                return self._check(draft)
        return failures

    def _works(self, binding: Binding) -> bool:
        # A relative import means something else in another directory.
        afar = self.origin and dirname(self.origin.path) != dirname(self.path)
        if afar and binding.module.startswith("."):
            return False
        return self.releases.can_import(self.path, binding)

    def _check(self, draft: Draft) -> list[Failure]:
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

    def _mark(self, draft: Draft, failures: list[Failure]) -> list[tuple[str, Region]]:
        """Turn the edits that the guards object to into conflicts, unless memory settles them."""
        reasons = [("both changed these lines", region) for region in draft.conflicts]
        if failures:
            reasons = blame(draft, failures)
            if all(recall(x.sides, self.remembered) is not None for x in draft.conflicts):
                self._recall(draft)
                reasons = blame(draft, self._guard(draft))
        return reasons

    def _text(self, draft: Draft) -> bytes:
        return b"".join(draft.lines(lambda sides: marked(sides, self.labels, self._newline)))

    def _finish(self, draft: Draft, reasons: list[tuple[str, Region]]) -> Merged:
        data = self._text(draft)
        fix_decides = lacks_newline(self.base) != lacks_newline(self.fixed)
        if lacks_newline(self.fixed if fix_decides else self.onto) and not reasons:
            data = data[: -2 if data.endswith(b"\r\n") else -1]
        size = len(draft.left.onto.lines)
        conflicts = [MergeConflict(self.path, why, _range(region, size)) for why, region in reasons]
        return Merged(data, draft.rules, draft.notes, draft.partly_upstream, conflicts)


def _range(region: Region, size: int) -> tuple[int, int] | None:
    """An empty region stands for the line after it, which git can give a history."""
    if not size:
        return None
    last = min(max(region.onto_end, region.onto_at + 1), size)
    return min(region.onto_at + 1, last), last
