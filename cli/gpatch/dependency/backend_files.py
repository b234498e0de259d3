"""The copy of the build backend that is committed with a series.

It is the same bytes on every machine, and `status` reads it, so this uses no library.
"""

from __future__ import annotations

from io import BytesIO
from pathlib import Path

from gpatch.dependency.zip_writer import ZipWriter
from gpatch.engine.diff.blob import REGULAR
from gpatch.series.model import Series
from gpatch.series.toml import Table
from gpatch.target.files import read_limited

PYPROJECT = "pyproject.toml"
_ARCHIVE = "backend/gpatch.zip"
_PACKAGE = Path(__file__).parent.parent
# All of these use only the standard library, and tomli on Python 3.10.
_SOURCES = (
    "__init__.py",
    "errors.py",
    "engine/**/*.py",
    *(f"series/{n}.py" for n in ("__init__", "find", "load", "lock", "model", "patches")),
    *(f"series/{n}.py" for n in ("gaps", "sync", "toml")),
    *(f"target/{n}.py" for n in ("__init__", "files", "patch_set", "paths", "record")),
    *(f"target/{n}.py" for n in ("syntax", "versions")),
    *(f"upstream/{n}.py" for n in ("__init__", "pip_helper")),
    *(f"dependency/{n}.py" for n in ("__init__", "backend", "backend_files", "build", "indexes")),
    *(f"dependency/{n}.py" for n in ("pip", "sbom", "source_build", "upstream_files")),
    *(f"dependency/{n}.py" for n in ("declared", "wheel", "zip_writer")),
)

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
    "backend/.gitignore": b"__pycache__/\n!gpatch.zip\n",
    "backend/.gitattributes": b"* -text\ngpatch.zip binary linguist-generated\n",
}
_FORMER_MODULE = "gpatch_backend"  # a series keeps this name until its pyproject.toml is rewritten


def hooks_module(root: Path) -> str:
    """It is named after the package, since mypy refuses two modules of one name."""
    return f"{_FORMER_MODULE}_{root.name.replace('-', '_')}"


def file_names(root: Path) -> list[str]:
    hooks = (f"backend/{module}.py" for module in (hooks_module(root), _FORMER_MODULE))
    return [PYPROJECT, _ARCHIVE, *hooks, *_OTHER_FILES]


def backend_files(module: str) -> dict[str, bytes]:
    """The files under backend/, by their paths in a series."""
    return {_ARCHIVE: _archive(), f"backend/{module}.py": _HOOKS, **_OTHER_FILES}


def updated_backend_files(root: Path) -> dict[str, bytes]:
    """The same, for the pyproject.toml that the series has now."""
    is_former = read_pyproject(root).table("build-system").text("build-backend") == _FORMER_MODULE
    return backend_files(_FORMER_MODULE if is_former else hooks_module(root))


def read_pyproject(root: Path) -> Table:
    file = root / PYPROJECT
    return Table.parse(file, read_limited(file), "Restore it from version control.")


def installed_release(root: Path) -> str | None:
    """The release that installing a series' directory gives. None if it cannot be installed."""
    if not (root / PYPROJECT).is_file():
        return None
    return read_pyproject(root).table("tool").table("gpatch").text("release")


def is_out_of_date(series: Series) -> bool:
    """Whether the series has a backend, and it is not the one that this gpatch would write."""
    release = installed_release(series.root)
    if release is None or read_pyproject(series.root).table("tool").table("gpatch").texts("wheels"):
        return False
    files = {series.root / name: data for name, data in updated_backend_files(series.root).items()}
    return release not in series.releases or any(
        not path.is_file() or path.read_bytes() != data for path, data in files.items()
    )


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
