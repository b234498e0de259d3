"""What a project's files require, read with the standard library, since the backend does it too."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from gpatch.dependency.indexes import read_toml, requirements_files
from gpatch.errors import InputError
from gpatch.series.model import PATCHED, canonical_name, project_of
from gpatch.target.versions import order_key

Keys = tuple[str, ...]
_REQUIREMENT = re.compile(
    r"\s*(?P<name>[A-Za-z0-9][\w.-]*)\s*(?P<extras>\[[^\]]*\])?\s*"
    r"\(?(?P<specifier>[<>=!~@][^;()]*?)?\)?\s*(?:;\s*(?P<marker>.*?)\s*)?",
    re.S,
)


def requirement_parts(text: object, package: str) -> re.Match[str] | None:
    """Its `extras`, `specifier` and `marker`. None unless the text requires this package."""
    found = _REQUIREMENT.fullmatch(text) if isinstance(text, str) else None
    return found if found and canonical_name(found["name"]) == package else None


def value_at(document: Any, keys: Keys) -> Any:
    return reduce(lambda at, key: at.get(key) if isinstance(at, Mapping) else None, keys, document)


def requirement_lists(document: Any) -> Iterator[tuple[Keys, list[Any]]]:
    """Each list of requirements in a pyproject.toml, after its keys."""
    lists: list[Keys] = [("project", "dependencies")]
    for groups in (
        ("project", "optional-dependencies"),
        ("dependency-groups",),
        ("tool", "pdm", "dev-dependencies"),
    ):
        lists += [(*groups, name) for name in value_at(document, groups) or ()]
    lists += [("tool", "uv", f"{kind}-dependencies") for kind in ("dev", "constraint", "override")]
    return ((keys, value_at(document, keys) or []) for keys in lists)


def workspace_patterns(root: Path, key: str = "members") -> list[str]:
    """Those of a uv workspace. It may list its own root, which is left out."""
    patterns = value_at(read_toml(root / "pyproject.toml"), ("tool", "uv", "workspace", key)) or ()
    return [path.as_posix() for path in map(Path, patterns) if path.parts and not path.anchor]


def workspace_members(root: Path) -> list[Path]:
    members, excluded = (
        {found for each in workspace_patterns(root, key) for found in root.glob(each)}
        for key in ("members", "exclude")
    )
    return sorted(
        each
        for each in members - excluded
        if (each / "pyproject.toml").is_file() and not each.is_relative_to(root / PATCHED)
    )


def require_pin_not_raised(series_root: Path, version: str) -> None:
    """uv and Poetry ignore the version that a project asks of a directory, so its build checks."""
    root, package = project_of(series_root), series_root.name
    for file, text in _declared(root, package) if root else ():
        found = requirement_parts(text, package)
        if found and (wanted := _other_version(found["specifier"] or "", version)):
            raise InputError(
                f"{file} requires {text.strip()}, but {PATCHED}/{package} installs {version}",
                f"Rebase the fixes with 'gpatch patch {package}=={wanted}', or stop patching it "
                f"with 'gpatch unpatch {package}'.",
            )


def _declared(root: Path, package: str) -> Iterator[tuple[Path, str]]:
    for file in (each / "pyproject.toml" for each in (root, *workspace_members(root))):
        lists = requirement_lists(read_toml(file))
        yield from ((file, item) for _, items in lists for item in items)
    for file in requirements_files(root):
        lines = file.read_text("utf-8-sig", "replace").splitlines()
        if any(re.match(rf"\./{PATCHED}/{package}(?![\w-])", line) for line in lines):
            yield from ((file, line.partition("#")[0]) for line in lines)


def _other_version(specifier: str, version: str) -> str | None:
    """A pin or a lower bound that rules the version out. `gpatch lint` checks all other clauses."""
    ours = order_key(version)
    for operator, wanted, star in re.findall(r"(==|>=|~=|>)\s*([\w.!+-]*\w)(\.\*)?", specifier):
        theirs = order_key(wanted)
        if ours and theirs and star and ours[:2] < theirs[:2]:
            return str(wanted)
        is_met = {"==": ours == theirs, ">": ours > theirs}.get(operator, ours >= theirs)
        if ours and theirs and not star and not is_met:
            return str(wanted)
    return None
