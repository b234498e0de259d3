"""Finding an upstream's Python packages from the names of its files."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from packaging.utils import canonicalize_name

from gpatch.target.paths import SOURCE_DIRECTORIES

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_NOT_INSTALLED = re.compile(
    r"(bench(mark)?|doc|example|script|test|tool)s?|test_.*|.*_tests?|testing|ci|build|"
    r"setup|conftest|noxfile|toxfile|tasks|versioneer|ez_setup|manage|__init__|__main__"
)


class Layout(NamedTuple):
    """The `subdir` and `packages` of an upstream."""

    subdir: str
    packages: list[str]


def find_layout(paths: Collection[str], project: str, *, look_below: bool) -> Layout:
    """Guess the layout. With `look_below`, the packages may be in a directory such as src/."""
    if any(re.fullmatch(r"[^/]+\.dist-info/WHEEL", path) for path in paths):
        return Layout("", _importable(paths))
    own = canonicalize_name(project).replace("-", "_")
    is_built = any(name in paths for name in _BUILD_FILES)
    ranked = []
    for subdir in SOURCE_DIRECTORIES if look_below else ("",):
        prefix = subdir and f"{subdir}/"
        inside = {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}
        # A source tree also holds tests and scripts, which must not be taken for packages.
        names = [n for n in _importable(inside) if _flat(n) == own or not _is_beside_code(n)]
        packages = [n for n in names if _flat(n) == own or f"{n}/__init__.py" in inside]
        others = [n for n in names if is_built and (subdir or "." in n or f"{n}.py" in inside)]
        rank = (own in map(_flat, packages), bool(packages), bool(others))
        ranked.append((rank, Layout(subdir, packages or others)))
    best = max(ranked, key=lambda each: each[0])[1]
    return best if best.packages else Layout("", [])


def _is_beside_code(name: str) -> bool:
    top = name.partition(".")[0]
    return top in SOURCE_DIRECTORIES or bool(_NOT_INSTALLED.fullmatch(top))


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
