"""The guards for what a file takes from other files, and the names that each release defines."""

from __future__ import annotations

import ast
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from posixpath import dirname, join, normpath

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.merge.outline import outline
from gpatch.merge.result import Versions
from gpatch.merge.rules.import_text import Binding, bindings
from gpatch.merge.rules.imports import runs

_ENDINGS = (".py", "/__init__.py", ".pyi", ".pyx")
_IMPORT = re.compile(rb"\n[ \t]*((?:from \S+ )?import (?:\([^)]*\)|(?:.*\\\r?\n)*.*))")
_ATTRIBUTE = re.compile(rb"\.([A-Za-z_]\w*)")
_KEYWORD = re.compile(rb"\b([A-Za-z_]\w*) *=(?!=)")
_WORD_CHARACTER = re.compile(rb"\w")
_OPEN_ENDED = re.compile(rb"import\s+\*|def __getattr__|globals\(\)|locals\(\)|sys\.modules")


def missing_imports(
    path: str, file: Versions[bytes], names: ReleaseNames
) -> Iterator[tuple[str, int, str]]:
    """A reason, a line and a name for each new import of what only the old release has."""
    onto, result = file.onto, file.result
    for statement in sorted(_import_statements(result) - _import_statements(onto)):
        lost = [each for each in _imports(statement) if names.lost_import(path, each)]
        for binding in lost:
            if binding not in _imports(onto) and (line := _imports(result).get(binding)):
                source = f" from {binding.module}" if binding.module else ""
                yield f"this release has no '{binding.name}' to import{source}", line, binding.name


@lru_cache(maxsize=4)  # a fix's result is where the next fix to that file starts
def _import_statements(data: bytes) -> frozenset[bytes]:
    return frozenset(_IMPORT.findall(b"\n" + data))


def _imports(data: bytes) -> dict[Binding, int]:
    file = outline(data)
    nodes = [node for run in runs(file) for node in run.statements] if file else []
    return {binding: node.lineno for node in nodes for binding in bindings(node)}


def missing_members(
    versions: Versions[bytes], names: ReleaseNames
) -> Iterator[tuple[str, int, str]]:
    """Likewise for the attributes and keywords that the added lines use, and upstream removed."""
    base, _, onto, result = versions
    added = b"\n".join(set(result.split(b"\n")).difference(onto.split(b"\n")))
    # A keyword that is new to the file is as likely to be another project's.
    keywords = {word for word in set(_KEYWORD.findall(added)) if mentions(base, word)}
    words = sorted(x for x in keywords.union(_ATTRIBUTE.findall(added)) if not mentions(onto, x))
    lost = {word.decode() for word in words if names.lost_member(word.decode())}
    if not lost or not (file := outline(result)):
        return
    used: dict[str, int] = {}
    for node in ast.walk(file.tree):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Load()) | ast.keyword(arg=str(name)):
                used.setdefault(name, node.lineno)
            case ast.Attribute(attr=name) | ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()):
                lost.discard(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                lost.discard(name)
    for name in sorted(lost & used.keys()):
        yield f"nothing in this release has '{name}'", used[name], name


class UpstreamNames:
    """What the old upstream defines and the new one lacks. All fixes of a rebase share it."""

    def __init__(self, old: Tree, new: Tree) -> None:
        self.old = old
        self._new = new

    def is_lost(self, name: str) -> bool:
        """Whether only the old upstream mentions this attribute or parameter, and defines it."""
        text = name.encode()
        defined = rb"(?:def|class) %s\b|(?:^|[(,]|self\.)\s*%s\s*(?::|=[^=])" % (text, text)
        # Most names are common, so this search ends early. Only a rare one reads the old upstream.
        if any(mentions(data, text) for data in self._new_files):
            return False
        return any(text in data and re.search(defined, data, re.M) for data in self._old_files)

    @cached_property
    def _new_files(self) -> list[bytes]:
        return [self._new[path].data for path in self._new if path.endswith(_ENDINGS)]

    @cached_property
    def _old_files(self) -> list[bytes]:
        return [self.old[path].data for path in self.old if path.endswith(_ENDINGS)]


class ReleaseNames:
    """What the old release, the fixed one and the new release each define."""

    def __init__(
        self, base: Tree, changed: Mapping[str, Blob | None], onto: Tree, upstreams: UpstreamNames
    ) -> None:
        self._upstreams = upstreams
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
        """Whether upstream removed this attribute or parameter, and no earlier fix adds it."""
        pattern = rb"\b%s\b" % re.escape(name.encode())
        return self._upstreams.is_lost(name) and not self._onto.search(name, pattern)


def mentions(data: bytes, word: bytes) -> bool:
    # Without a boundary at its start, the pattern is many times faster.
    found = re.finditer(re.escape(word) + rb"\b", data) if word in data else ()
    return any(not _WORD_CHARACTER.match(data[each.start() - 1 : each.start()]) for each in found)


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
        return mentions(module.data, binding.name.encode()) or bool(_OPEN_ENDED.search(module.data))

    def _find(self, importer: str, module: str) -> Blob | None:
        name = module.lstrip(".")
        dots = len(module) - len(name)
        roots = [join(dirname(importer), *[".."] * (dots - 1))] if dots else self._roots
        paths = (
            normpath(join(".", root, *name.split(".")) + x) for root in roots for x in _ENDINGS
        )
        return next((self.tree[path] for path in paths if path in self.tree), None)
