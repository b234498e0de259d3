"""The pyproject.toml that makes a series' directory installable."""

from __future__ import annotations

import re
from email.parser import BytesHeaderParser

import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpatch.dependency.wheel import METADATA, labelled
from gpatch.series.patches import load_stack
from gpatch.upstream.release_tree import ReleaseTree

_TEMPLATE = """\
# Written by gpatch patch. Installing this directory gives {name} with the fixes in patches/.
[build-system]
requires = ["tomli; python_version < '3.11'"]
build-backend = "gpatch_backend"
backend-path = ["backend"]

{project}
[tool.uv]
cache-keys = [
    {{ file = "pyproject.toml" }},
    {{ file = "series.toml" }},
    {{ file = "series.lock" }},
    {{ file = "patches/**/*.patch" }},
    {{ file = "backend/gpatch.zip" }},
]

[tool.gpatch]
release = {release}
"""
_DYNAMIC = {"dynamic": ["dependencies", "optional-dependencies", "requires-python"]}


def series_pyproject(upstream: ReleaseTree) -> bytes:
    """It ends in the [tool.gpatch] table, so that more keys can follow."""
    name, release = upstream.series.root.name, upstream.release
    version = labelled(release.revisions[upstream.series.first_upstream.name])
    project = {"name": name, "version": version, **_dependencies(upstream)}
    return _TEMPLATE.format(
        name=name,
        project=tomlkit.dumps({"project": project}),
        release=tomlkit.string(release.name).as_string(),
    ).encode()


def _dependencies(upstream: ReleaseTree) -> dict[str, object]:
    """With these written out, uv and Poetry lock with no build, even on a platform with no wheel.

    They are left to the build if upstream has no wheel, or if a fix changes them.
    """
    path = next(filter(METADATA.fullmatch, upstream), None)
    stack = load_stack(upstream.series, upstream.release.name)
    if not path or path in stack.paths:
        return dict(_DYNAMIC)
    headers = BytesHeaderParser().parsebytes(upstream[path].data)
    try:
        requirements = [Requirement(each) for each in headers.get_all("Requires-Dist", ())]
        python = str(SpecifierSet(headers.get("Requires-Python", "")))
    except ValueError:  # an old spelling, which each installer reads in its own way
        return dict(_DYNAMIC)
    required = tomlkit.array().multiline(True)
    extras = {
        str(canonicalize_name(extra)): tomlkit.array().multiline(True)
        for extra in headers.get_all("Provides-Extra", ())
    }
    for requirement in requirements:
        named = re.findall(r'\bextra == "([^"]+)"', str(requirement.marker))
        if not named:
            required.append(str(requirement))
        for extra in extras.keys() & set(map(canonicalize_name, named)):
            extras[extra].append(str(requirement))
    keys = {"requires-python": python, "dependencies": required, "optional-dependencies": extras}
    return {key: value for key, value in keys.items() if value or key == "dependencies"}
