"""Telling from an upstream's file names where its Python packages are."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

_SOURCE_FOLDERS = ("src", "python", "lib")
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_NOT_INSTALLED = re.compile(
    r"(bench(mark)?|doc|example|script|test|tool)s?|test_.*|.*_tests?|testing|ci|build|"
    r"setup|conftest|noxfile|toxfile|tasks|versioneer|ez_setup|manage|__init__|__main__"
)


class Layout(NamedTuple):
    subdir: str
    packages: list[str]


def find_layout(paths: Collection[str], project: str, *, look_below: bool) -> Layout:
    """With `look_below`, the packages may lie in a folder such as src/."""
    if any(re.fullmatch(r"[^/]+\.dist-info/WHEEL", path) for path in paths):
        return Layout("", _importable(paths))
    own = re.sub(r"[-.]", "_", project.lower())
    layouts = []
    for subdir in ("", *(_SOURCE_FOLDERS if look_below else ())):
        prefix = subdir and f"{subdir}/"
        inside = {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}
        is_built = any(name in paths or name in inside for name in _BUILD_FILES)
        layouts.append(Layout(subdir, _in_source(inside, own, is_built=is_built)))
    named = (each for each in layouts if own in map(_flat, each.packages))
    return next(named, None) or next((each for each in layouts if each.packages), layouts[0])


def _in_source(paths: set[str], own: str, *, is_built: bool) -> list[str]:
    """A source tree also holds tests and scripts, which must not be taken for packages."""
    names = _importable(paths)
    if not is_built:
        names = [n for n in names if _flat(n) == own or f"{n}/__init__.py" in paths]
    names = [
        name
        for name in names
        if _flat(name) == own
        or not ((top := name.partition(".")[0]) in _SOURCE_FOLDERS or _NOT_INSTALLED.fullmatch(top))
    ]
    packages = [name for name in names if _flat(name) == own or f"{name}/__init__.py" in paths]
    return packages or names


def _importable(paths: Iterable[str]) -> list[str]:
    """Top-level packages and modules. A namespace is shared, so its parts are named instead."""
    modules = {path.removesuffix(".py") for path in paths if path.endswith(".py")}
    found = set()
    for module in modules:
        parts = module.split("/")
        depths = range(1, len(parts))
        regular = (n for n in depths if "/".join([*parts[:n], "__init__"]) in modules)
        name = parts[: next(regular, max(len(parts) - 1, 1))]
        if all(map(str.isidentifier, name)):
            found.add(".".join(name))
    return sorted(n for n in found if not any(n.startswith(f"{other}.") for other in found))


def _flat(package: str) -> str:
    return package.lower().replace(".", "_")
