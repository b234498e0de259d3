"""A release in memory: upstream's files, and on top of them the files that each fix changes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits, TreeState, read_tree


class Layer(NamedTuple):
    """The files that one fix changes, as they are after that fix."""

    fix: str
    edits: Edits


class Layered(Mapping[str, Blob]):
    """A tree with edits over it. Nothing is read from below until it is asked for."""

    def __init__(self, base: Tree, edits: Edits | None = None) -> None:
        self.base = base
        self.edits = edits or {}

    def plus(self, edits: Edits) -> Layered:
        return Layered(self.base, self.edits | edits)

    def __getitem__(self, path: str) -> Blob:
        blob = self.edits[path] if path in self.edits else self.base[path]
        if blob is None:
            raise KeyError(path)
        return blob

    def __contains__(self, path: object) -> bool:
        return self.edits[str(path)] is not None if path in self.edits else path in self.base

    def __iter__(self) -> Iterator[str]:
        yield from (path for path in self.base if path not in self.edits)
        yield from (path for path, blob in self.edits.items() if blob)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def files_of(tree: Tree, paths: Iterable[str]) -> dict[str, Blob | None]:
    """These files of a tree, with git's modes, so that they compare equal from any source."""
    blobs = ((path, tree.get(path)) for path in paths)
    return {path: blob and Blob(blob.data, blob.git_mode) for path, blob in blobs}


def layers_of(stack: Stack, base: Tree, names: Iterable[str] | None = None) -> list[Layer]:
    """The layers of these fixes, or all, in the order given. A fix that `base` has is empty."""
    files = files_of(base, stack.paths)
    tree_state = read_tree(stack, files)
    return layers_in(tree_state, list(stack.names if names is None else names))


def with_layers(base: Tree, layers: Iterable[Layer]) -> Layered:
    return Layered(base, {path: blob for layer in layers for path, blob in layer.edits.items()})


def patched_with(stack: Stack, base: Tree, names: Iterable[str] | None = None) -> Layered:
    """The tree with these fixes, or all."""
    return with_layers(base, layers_of(stack, base, names))


def is_reordered(stack: Stack, order: Iterable[str]) -> bool:
    """Whether two fixes that change one file have changed places."""
    rank = {name: index for index, name in enumerate(order)}
    return any(names != sorted(names, key=rank.__getitem__) for names in stack.fixes_by_file())


def layers_in(tree_state: TreeState, order: list[str]) -> list[Layer]:
    return list(map(Layer, order, tree_state.edits_in_turn(order)))
