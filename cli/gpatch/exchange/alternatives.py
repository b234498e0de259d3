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


class Alternatives(NamedTuple):
    """Two files of which either applies, but neither after the other."""

    first: Path
    second: Path
    needed: list[Path]  # the earlier files that `second` builds on


def find_alternatives(
    files: dict[Path, list[Patch]], failed: set[Path], base: Tree, ignore_whitespace: bool
) -> Iterator[Alternatives]:
    """`files` gives each file's patches, in the order in which they were applied to `base`."""

    def apply(*some: Path) -> bool:
        tree = Layered(base)
        for patch in (patch for file in some for patch in files[file]):
            applied = apply_loosely(patch, tree, ignore_whitespace)
            if applied.rejects:
                return False
            tree = tree.plus(applied.edits)
        return True

    order = list(files)
    paths = {file: {path for patch in files[file] for path in patch.paths} for file in order}
    for second in [file for file in order if file in failed][:_MOST_EXAMINED]:
        earlier = order[: order.index(second)]
        near = [file for file in earlier if file not in failed and paths[file] & paths[second]]
        fitting = (count for count in reversed(range(len(near))) if apply(*near[:count], second))
        count = next(fitting, None)
        if count is not None and not apply(*near[:count], second, near[count]):
            yield Alternatives(near[count], second, [] if apply(second) else near[:count])
