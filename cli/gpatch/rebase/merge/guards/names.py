"""The names that each release defines: modules, their members, attributes and parameters."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property
from posixpath import dirname, join, normpath

from gpatch.engine.diff.blob import Blob
from gpatch.rebase.merge.result import Tree
from gpatch.rebase.merge.rules.import_text import Binding

_ENDINGS = (".py", "/__init__.py", ".pyi", ".pyx")
_OPEN_ENDED = re.compile(rb"import\s+\*|def __getattr__|globals\(\)|locals\(\)|sys\.modules")


class ReleaseNames:
    """What the old release, the fixed one and the new release each define."""

    def __init__(self, base: Tree, changed: Mapping[str, Blob | None], onto: Tree) -> None:
        written = {path: blob for path, blob in changed.items() if blob}
        self._base = _Modules(base)
        self._fixed = _Modules(ChainMap(written, base))  # type: ignore[arg-type]  # Only read.
        self._onto = _Modules(onto)

    def can_import(self, importer: str, binding: Binding) -> bool:
        """Whether this import is sure to work in the new release, once the fix is there."""
        if self._onto.provides(importer, binding):
            return True
        if self._fixed.provides(importer, binding):
            return not self._base.provides(importer, binding)
        # Another project's package is at hand if the new release imports it somewhere.
        package = binding.package
        pattern = rb"^(?:from|import) %s\b" % re.escape(package.encode())
        return bool(package) and self._onto.search(package, pattern)

    def lost_import(self, importer: str, binding: Binding) -> bool:
        """Whether the old release has what this import asks for, and the new one does not."""
        return self._base.provides(importer, binding) and not self._onto.provides(importer, binding)

    def lost_member(self, name: str) -> bool:
        """Whether the old release defines this attribute or parameter, and the new never names it.

        This may read every Python file.
        """
        word = re.escape(name.encode())
        defined = rb"(?:def|class) %s\b|(?:^|[(,]|self\.)\s*%s\s*(?::|=[^=])" % (word, word)
        return not self._onto.search(name, rb"\b%s\b" % word) and self._base.search(name, defined)


class _Modules:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    @cached_property
    def _roots(self) -> list[str]:
        """The directories that hold top-level packages."""
        packages = {dirname(path) for path in self.tree if path.endswith("/__init__.py")}
        return sorted({"", *map(dirname, packages)} - packages)

    def search(self, name: str, pattern: bytes) -> bool:
        texts = (self.tree[path].data for path in self.tree if path.endswith(_ENDINGS))
        return any(name.encode() in text and re.search(pattern, text, re.M) for text in texts)

    def provides(self, importer: str, binding: Binding) -> bool:
        """A module that mentions the name, or makes names as it runs, is taken to have it."""
        if not binding.module:
            return bool(self._find(importer, binding.name))
        dot = "" if binding.module.endswith(".") else "."
        if self._find(importer, binding.module + dot + binding.name):
            return True
        module = self._find(importer, binding.module)
        if not module or binding.name == "*":
            return bool(module)
        word = rb"\b%s\b" % re.escape(binding.name.encode())
        return bool(re.search(word, module.data) or _OPEN_ENDED.search(module.data))

    def _find(self, importer: str, module: str) -> Blob | None:
        name = module.lstrip(".")
        dots = len(module) - len(name)
        roots = [join(dirname(importer), *[".."] * (dots - 1))] if dots else self._roots
        paths = (
            normpath(join(".", root, *name.split(".")) + x) for root in roots for x in _ENDINGS
        )
        return next((self.tree[path] for path in paths if path in self.tree), None)
