"""The files that make a series' directory installable: pyproject.toml, and gpatch's backend.

They are the same bytes on every machine, and `status` reads them, so this uses no library.
"""

from __future__ import annotations

import json
from io import BytesIO
from pathlib import Path

from gpatch.dependency.wheel import labelled
from gpatch.dependency.zip_writer import ZipWriter
from gpatch.engine.diff.blob import REGULAR
from gpatch.series.model import Series
from gpatch.series.toml import Table

PYPROJECT = "pyproject.toml"
_ARCHIVE = "backend/gpatch.zip"
_PACKAGE = Path(__file__).parent.parent
# All of these use only the standard library, and tomli on Python 3.10.
_SOURCES = (
    "__init__.py",
    "errors.py",
    "engine/**/*.py",
    *(f"series/{n}.py" for n in ("__init__", "find", "load", "lock", "model", "patches", "toml")),
    *(f"target/{n}.py" for n in ("__init__", "files", "patch_set", "paths", "syntax")),
    *(f"dependency/{n}.py" for n in ("__init__", "backend", "backend_files", "build", "indexes")),
    *(f"dependency/{n}.py" for n in ("pip", "wheel", "zip_writer")),
)

_PYPROJECT = """\
# Written by gpatch patch. Installing this directory gives {name} with the fixes in patches/.
[build-system]
requires = ["tomli; python_version < '3.11'"]
build-backend = "gpatch_backend"
backend-path = ["backend"]

[project]
name = "{name}"
version = "{version}"
dynamic = ["dependencies", "optional-dependencies", "requires-python"]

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
# In syntax that a Python too old for the rest can read, so that it can say so.
_HOOKS = b'''\
"""Written by gpatch patch. The build backend's source is in gpatch.zip, beside this file."""

import importlib
import os
import sys

if tuple(sys.version_info) < (3, 10):
    sys.exit("gpatch: error: installing a patched package needs Python 3.10 or newer")

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "gpatch.zip"))
_backend = importlib.import_module("gpatch.dependency.backend")

get_requires_for_build_wheel = _backend.get_requires_for_build_wheel
build_wheel = _backend.build_wheel
build_sdist = _backend.build_sdist
'''
_OTHER_FILES = {
    "backend/gpatch_backend.py": _HOOKS,
    "backend/.gitignore": b"__pycache__/\n!gpatch.zip\n",
    "backend/.gitattributes": b"* -text\ngpatch.zip binary linguist-generated\n",
}
FILE_NAMES = (PYPROJECT, _ARCHIVE, *_OTHER_FILES)


def backend_files(series: Series, release: str) -> dict[str, bytes]:
    """The files by their paths in the series, for installing this release."""
    upstream = series.first_upstream
    pyproject = _PYPROJECT.format(
        name=upstream.name,
        version=labelled(series.releases[release].revisions[upstream.name]),
        release=json.dumps(release),
    )
    return {PYPROJECT: pyproject.encode(), _ARCHIVE: _archive(), **_OTHER_FILES}


def installed_release(root: Path) -> str | None:
    """The release that installing a series' directory gives. None if it cannot be installed."""
    file = root / PYPROJECT
    if not (root / "backend").is_dir() or not file.is_file():
        return None
    table = Table.parse(file, file.read_bytes(), "Restore it from version control.")
    return table.table("tool").table("gpatch").text("release")


def is_out_of_date(series: Series) -> bool:
    """Whether the series has a backend, and it is not the one that this gpatch would write."""
    release = installed_release(series.root)
    if release is None:
        return False
    if release not in series.releases:
        return True
    files = backend_files(series, release)
    del files[PYPROJECT]  # git or a formatter may have changed its bytes
    paths = {series.root / name: data for name, data in files.items()}
    return any(not path.is_file() or path.read_bytes() != data for path, data in paths.items())


def backend_sources() -> dict[str, bytes]:
    files = (path for pattern in _SOURCES for path in _PACKAGE.glob(pattern))
    return {path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes() for path in files}


def _archive() -> bytes:
    """Not compressed: zlib's output differs between machines, and git compresses it anyway."""
    stream = BytesIO()
    writer = ZipWriter(stream)
    for name, source in sorted(backend_sources().items()):
        writer.add(name, source, REGULAR)
    writer.finish()
    return stream.getvalue()
