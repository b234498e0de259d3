"""What a tree's own modules offer to an import."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from posixpath import dirname, join, normpath

from gpatch.rebase.ladder.import_text import Binding
from gpatch.rebase.ladder.result import Tree
from gpatch.weave.blob import Blob

_ENDINGS = (".py", "/__init__.py", ".pyi", ".pyx")
_OPEN_ENDED = re.compile(rb"import\s+\*|def __getattr__|globals\(\)|locals\(\)|sys\.modules")


class Modules:
    """A tree, with a fix's changes laid over it."""

    def __init__(self, tree: Tree, changes: Mapping[str, Blob | None]) -> None:
        self._tree = tree
        self._changes = changes

    @cached_property
    def _roots(self) -> list[str]:
        """The folders that hold top-level packages."""
        packages = {dirname(path) for path in self._tree if path.endswith("/__init__.py")}
        return sorted({"", *map(dirname, packages)} - packages, key=len)

    def offer(self, importer: str, binding: Binding) -> bool:
        """Whether this import, written in the file `importer`, finds its name in the tree.

        A module that mentions the name, or makes names as it runs, gets the benefit of the doubt.
        """
        if not binding.module:
            return bool(self._find(importer, binding.name))
        dot = "" if binding.module.endswith(".") else "."
        if self._find(importer, binding.module + dot + binding.name):
            return True
        module = self._find(importer, binding.module)
        word = rb"\b" + re.escape(binding.name.encode()) + rb"\b"
        return bool(module and (re.search(word, module.data) or _OPEN_ENDED.search(module.data)))

    def _find(self, importer: str, module: str) -> Blob | None:
        name = module.lstrip(".")
        dots = len(module) - len(name)
        roots = [join(dirname(importer), *[".."] * (dots - 1))] if dots else self._roots
        for root in roots:
            for ending in _ENDINGS:
                path = normpath(join(root, *name.split(".")) + ending).lstrip("/")
                if blob := self._changes[path] if path in self._changes else self._tree.get(path):
                    return blob
        return None
