"""A bundle: the engine and one release's patches, as a zip file that Python runs."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# All of these use only the standard library.
_SOURCES = (
    "__init__.py",
    "errors.py",
    "engine/**/*.py",
    "target/*.py",
    *(f"app/{name}.py" for name in ("__init__", "actions", "bundle_main")),
    *(f"ui/{name}.py" for name in ("__init__", "errors", "hints", "states", "terminal")),
)
_SHEBANG = b"#!/usr/bin/env python3\n"

# In syntax that a Python too old for the rest can read, so that it can say so.
_MAIN = b"""\
import json
import sys


def stop(code, cause):
    sys.stderr.write("error: this bundle %s\\n" % cause)
    sys.exit(code)


if sys.version_info < (3, 10):
    stop(69, "needs Python 3.10 or newer")
if sys.platform == "win32":
    stop(69, "does not run on Windows itself, so run it in WSL")
try:
    from gpatch.app.bundle_main import run

    series = json.loads(__loader__.get_data("series.json"))
except KeyboardInterrupt:
    sys.exit(130)
except Exception as error:  # Python would exit 1, which means not applied
    stop(65, "is damaged, so copy it again: %r" % error)
sys.exit(run(series, sys.argv[1:]))
"""


def build_bundle(series: Mapping[str, object]) -> bytes:
    members = {"__main__.py": _MAIN, "series.json": json.dumps(series).encode()}
    return _SHEBANG + zip_of(members | bundled_sources())


def bundled_sources() -> dict[str, bytes]:
    """The modules that check, apply and revert need, by their paths in a zip file."""
    files = (path for pattern in _SOURCES for path in _PACKAGE.glob(pattern))
    return {path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes() for path in files}


def zip_of(members: Mapping[str, bytes]) -> bytes:
    """A zip file that is the same bytes each time, for one build of zlib."""
    stream = BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted(members):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, members[name], zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def members_of(bundle: bytes | Path) -> dict[str, bytes] | None:
    """The files in a bundle of any version of gpatch. None if it is not one."""
    try:
        with zipfile.ZipFile(BytesIO(bundle) if isinstance(bundle, bytes) else bundle) as archive:
            names = archive.namelist()
            if {"__main__.py", "gpatch/errors.py"} <= set(names):
                return {name: archive.read(name) for name in names}
    except (zipfile.BadZipFile, zlib.error):
        pass
    return None
