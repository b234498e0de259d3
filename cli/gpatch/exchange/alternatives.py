"""Finding the patches that fail to import only because they are alternatives to earlier ones."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import Patch
from gpatch.exchange.patching import apply_loosely
from gpatch.worktree.layers import Layered

_MOST_EXAMINED = 5  # patches for another revision fail by the hundred, and each test is slow


class PatchFile(NamedTuple):
    """A file with one patch, or a mailbox with several."""

    path: Path
    patches: list[Patch]
    has_failed: bool = False

    def plus(self, patch: Patch, has_failed: bool) -> PatchFile:
        return PatchFile(self.path, [*self.patches, patch], self.has_failed or has_failed)

    def touches(self) -> set[str]:
        return {path for patch in self.patches for path in patch.paths}


class Alternatives(NamedTuple):
    """Two files of which either applies, but neither after the other."""

    first: Path
    second: Path
    needed: list[Path]  # the earlier files that `second` builds on


def find_alternatives(
    files: list[PatchFile], base: Tree, ignore_whitespace: bool
) -> Iterator[Alternatives]:
    """`files` are in the order in which they were applied to `base`."""

    def apply(*some: PatchFile) -> bool:
        tree = Layered(base)
        for patch in (patch for file in some for patch in file.patches):
            applied = apply_loosely(patch, tree, ignore_whitespace)
            if applied.rejects:
                return False
            tree = tree.plus(applied.edits)
        return True

    failed = [at for at, file in enumerate(files) if file.has_failed]
    for at in failed[:_MOST_EXAMINED]:
        second = files[at]
        near = [f for f in files[:at] if not f.has_failed and f.touches() & second.touches()]
        fitting = (count for count in reversed(range(len(near))) if apply(*near[:count], second))
        count = next(fitting, None)
        if count is not None and not apply(*near[:count], second, near[count]):
            needed = [] if apply(second) else [file.path for file in near[:count]]
            yield Alternatives(near[count].path, second.path, needed)
