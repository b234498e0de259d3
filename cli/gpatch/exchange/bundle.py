"""A bundle: the engine and one release's patches, as a zip file that Python runs."""

from __future__ import annotations

import marshal
import sys
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent.parent
_STEADY = 2  # later versions of marshal write a value by its reference count
_CARRIED = (
    "__init__.py",
    "errors.py",
    "weave/**/*.py",
    "target/*.py",
    *(
        f"commands/{name}.py"
        for name in ("__init__", "failure", "output", "selection", "standalone", "states")
    ),
)

# In syntax that a Python too old for the rest can read, so that it can say so.
_MAIN = b"""\
import gc, marshal, sys


def stop(code, cause):
    sys.stderr.write("error: this bundle %s\\n" % cause)
    sys.exit(code)


class Importer:
    def find_spec(self, name, path=None, target=None):
        if name in modules:
            return type(__spec__)(name, self, is_package=modules[name][0].endswith("__init__.py"))

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        file, code = modules[module.__name__]
        if tag == sys.implementation.cache_tag:
            exec(marshal.loads(code), vars(module))
        else:
            exec(compile(__loader__.get_data(file), file, "exec"), vars(module))

    def get_source(self, name):
        return __loader__.get_data(modules[name][0]).decode()


if sys.version_info < (3, 10):
    stop(69, "needs Python 3.10 or newer")
gc.disable()
try:
    tag, modules = marshal.loads(__loader__.get_data("bytecode"))
    sys.meta_path.insert(0, Importer())
    from gpatch.app.bundle_main import run

    code = run(marshal.loads(__loader__.get_data("series")), sys.argv[1:])
except KeyboardInterrupt:
    code = 130
except Exception as error:  # Python would exit 1, which means not applied
    stop(65, "is damaged, so copy it again: %r" % error)
gc.freeze()
sys.exit(code)
"""


def build_bundle(series: Any) -> bytes:
    """The same bytes each time, for one version of gpatch and of Python.

    Nothing caches bytecode for a zip file, so this Python's goes in with the sources. Another
    version of Python passes over it, and compiles them.
    """
    members = {"__main__.py": _MAIN, "series": marshal.dumps(series, _STEADY)}
    modules = {}
    for path in sorted(path for pattern in _CARRIED for path in _PACKAGE.glob(pattern)):
        file = path.relative_to(_PACKAGE.parent).as_posix()
        members[file] = path.read_bytes()
        code = compile(members[file], file, "exec", dont_inherit=True, optimize=0)
        name = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        modules[name] = file, marshal.dumps(code, _STEADY)
    members["bytecode"] = marshal.dumps((sys.implementation.cache_tag, modules), _STEADY)
    stream = BytesIO()
    stream.write(b"#!/usr/bin/env python3\n")
    # Not compressed, since zlib's output differs between builds and a bare Python may lack it.
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted(members):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, members[name])
    return stream.getvalue()
