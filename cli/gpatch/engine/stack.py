"""A release's patches in order, and which of them depend on which."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING

from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.engine.graph import DependencyGraph, bits, position
from gpatch.engine.history import FileHistories, FileHistory

if TYPE_CHECKING:
    from gpatch.engine.weave import Weave


class Stack:
    """The patches of one release, in the order of the series.

    `requires` is what series.toml declares. Names that have no patch here are ignored. Inside the
    engine, a set of fixes is a bit mask: `mask` and `names_in` convert.
    """

    def __init__(
        self, patches: list[Patch], requires: Mapping[str, Iterable[str]] | None = None
    ) -> None:
        self.patches = patches
        self.requires = requires or {}
        self.bit = {patch.name: 1 << index for index, patch in enumerate(patches)}
        self.everything = (1 << len(patches)) - 1
        self.histories = FileHistories(patches)
        self._weaves: dict[FileHistory, Weave] = {}
        self._text_needs: DependencyGraph | None = None
        self._needs: DependencyGraph | None = None

    def __contains__(self, name: object) -> bool:
        return name in self.bit

    def __getitem__(self, name: str) -> Patch:
        return self.patches[position(self.bit[name])]

    @property
    def names(self) -> list[str]:
        return list(self.bit)

    def with_changes(self, replacements: Mapping[FileDiff, FileDiff]) -> Stack:
        """This stack with some of its patches' diffs replaced."""
        if not replacements:
            return self
        patches = [
            patch.with_changes([replacements.get(change, change) for change in patch.changes])
            for patch in self.patches
        ]
        return Stack(patches, self.requires)

    def closure(self, names: Iterable[str], *, declared: bool = True) -> list[str]:
        """These fixes and all that they need. Without `declared`, `requires` is not counted."""
        needs = self.needs() if declared else self.text_needs()
        return self.names_in(needs.with_needed(self.mask(names)))

    def dependents(self, names: Iterable[str], *, declared: bool = True) -> list[str]:
        """These fixes and all that need them. Without `declared`, `requires` is not counted."""
        needs = self.needs() if declared else self.text_needs()
        return self.names_in(needs.with_dependents(self.mask(names)))

    @property
    def paths(self) -> list[str]:
        return list(self.histories.by_path)

    def mask(self, names: Iterable[str]) -> int:
        return sum({self.bit[name] for name in names if name in self.bit})

    def names_in(self, mask: int) -> list[str]:
        return [self.patches[position(bit)].name for bit in bits(mask)]

    def weave(self, history: FileHistory) -> Weave:
        # `check` on files with known hashes never needs this, and a bundle compiles each import.
        from gpatch.engine.weave import Weave

        if history not in self._weaves:
            self._weaves[history] = Weave.of(history.steps)
        return self._weaves[history]

    def text_needs(self) -> DependencyGraph:
        """What each fix needs because of the lines and files that it touches."""
        if not self._text_needs:
            found: dict[int, int] = {}
            for history in self.histories.all:
                needs = list(history.file_needs().items())
                if history.fixes.bit_count() > 1 and not history.is_binary:
                    needs += self.weave(history).needs.items()
                for bit, needed in needs:
                    found[bit] = found.get(bit, 0) | needed
            self._text_needs = DependencyGraph([0] * len(self.patches)).plus(found)
        return self._text_needs

    def needs(self) -> DependencyGraph:
        """What each fix needs, whether declared or found in its text."""
        if not self._needs:
            self._needs = self.text_needs().plus(self.declared())
        return self._needs

    def paths_patched_by(self, names: Iterable[str]) -> set[str]:
        """The paths of the files that these fixes change, before and after any rename."""
        fixes = self.mask(names)
        return {
            path_span.path
            for each in self.histories.all
            if each.fixes & fixes
            for path_span in each.path_spans
        }

    def fixes_by_file(self) -> list[list[str]]:
        """For each file, the fixes that change it, in order."""
        return [self.names_in(history.fixes) for history in self.histories.all]

    def touched_by(self, name: str) -> list[str]:
        """The other fixes whose lines this one changes or, failing that, adds lines beside."""
        own = self.bit[name]
        changed = beside = 0
        for history in self.histories.all:
            weave = self.weave(history)
            changed |= weave.needs.get(own, 0)
            for above, below in pairwise(
                segment for segment in weave.segments if not segment.remover
            ):
                if own in (above.adder, below.adder):
                    beside |= above.adder | below.adder
        return self.names_in(changed & ~own or beside & ~own)

    def declared(self) -> dict[int, int]:
        """What each fix `requires`, by the bit of the fix."""
        return {bit: self.mask(self.requires.get(name, ())) for name, bit in self.bit.items()}

    def undeclared(self) -> dict[str, list[str]]:
        """The dependencies that `requires` lacks, without those that follow from the others."""
        in_text = self.text_needs()
        declared = DependencyGraph([0] * len(self.patches)).plus(self.declared())
        both = self.needs()
        lacking = {}
        for index, patch in enumerate(self.patches):
            rest = in_text.direct[index] & ~both.with_needed(declared.direct[index])
            nearest = 0
            while rest:
                nearest |= 1 << position(rest)
                rest &= ~both.with_needed(nearest)
            if nearest:
                lacking[patch.name] = self.names_in(nearest)
        return lacking
