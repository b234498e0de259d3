"""The pyproject.toml that makes a series' directory installable."""

from __future__ import annotations

import re
from collections.abc import Sequence
from email.parser import BytesHeaderParser

import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpatch.dependency.backend_files import PYPROJECT, hooks_module, read_pyproject
from gpatch.dependency.declared import workspace_patterns
from gpatch.dependency.patched import WHEELS
from gpatch.dependency.project import Project
from gpatch.dependency.toml_file import inline
from gpatch.dependency.wheel import METADATA, labelled
from gpatch.dependency.wiring import Wiring
from gpatch.series.model import Release, Series
from gpatch.series.patches import load_stack
from gpatch.upstream.release_tree import ReleaseTree

_FOR_WHEELS = "# Written by gpatch patch. The project installs {name} from wheels/.\n"
_FOR_BACKEND = """\
# Written by gpatch patch. Installing this directory gives {name} with the fixes in patches/.
[build-system]
requires = ["tomli; python_version < '3.11'"]
build-backend = "{module}"
backend-path = ["backend"]

{project}
[tool.uv]
cache-keys = [
{keys}]
"""
_INPUTS = (PYPROJECT, "series.toml", "series.lock", "patches/**/*.patch", "backend/gpatch.zip")
_DYNAMIC = {"dynamic": ["dependencies", "optional-dependencies", "requires-python"]}


def series_pyproject(upstream: ReleaseTree, wiring: Wiring, patterns: Sequence[str]) -> bytes:
    """`patterns` choose the wheels to commit. With none, the backend builds the directory."""
    undo, name = wiring.undo, wiring.package
    keys = {
        "release": upstream.release.name,
        WHEELS: patterns,
        "added-to": sorted({*undo.added_to}),
    }
    text = _FOR_WHEELS.format(name=name) if patterns else _for_backend(upstream, wiring)
    text += "\n[tool.gpatch]\n" + tomlkit.dumps({key: each for key, each in keys.items() if each})
    if undo.replaced:
        text += "\n# What gpatch unpatch puts back in the project's files.\n"
        text += "[tool.gpatch.replaced]\n" + tomlkit.dumps(undo.replaced, sort_keys=True)
    return text.encode()


def is_left_to_the_build(series: Series, release: Release) -> bool:
    """Whether the package's dependencies may change with its fixes."""
    is_dynamic = read_pyproject(series.root).table("project").texts("dynamic")
    return bool(is_dynamic) or any(map(METADATA.fullmatch, load_stack(series, release.name).paths))


def narrower_pythons(upstream: ReleaseTree, project: Project) -> str:
    """The package's Requires-Python, if it rules out a Python that the project supports."""
    wanted = str(_dependencies(upstream).get("requires-python", ""))
    supported = filter(project.supports_python, (f"3.{minor}" for minor in range(7, 20)))
    return wanted if any(f"{each}.99" not in SpecifierSet(wanted) for each in supported) else ""


def _for_backend(upstream: ReleaseTree, wiring: Wiring) -> str:
    version = labelled(upstream.release.revisions[upstream.series.first_upstream.name])
    project = {"name": wiring.package, "version": version, **_dependencies(upstream)}
    # With the project's own files among them, uv runs the backend again after a pin has changed.
    members = [f"../../{each}" for each in workspace_patterns(wiring.project.root)]
    files = [*_INPUTS, *(f"{each}/{PYPROJECT}" for each in ("../..", *members))]
    return _FOR_BACKEND.format(
        name=wiring.package,
        module=hooks_module(upstream.series.root),
        project=tomlkit.dumps({"project": project}),
        keys="".join(f"    {inline({'file': each}).as_string()},\n" for each in files),
    )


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
