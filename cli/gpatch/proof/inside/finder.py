"""Importing the target's copy of each package, and never from stale bytecode."""

from __future__ import annotations

import marshal
import os
import sys
from contextlib import suppress
from hashlib import sha256
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER, spec_from_file_location
from types import CodeType


def is_below(path: str, places: list[str]) -> bool:
    return any((path + "/").startswith(place + "/") for place in places)


class TargetFinder:
    """Finds packages in their `places`, whatever comes before those on sys.path."""

    def __init__(self, places: dict[str, list[str]]) -> None:
        self.places = places
        self.served: set[str] = set()

    def move_to_front(self) -> None:
        sys.meta_path[:] = [self, *(each for each in sys.meta_path if each is not self)]

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.places:
            return None
        places = self.places[name]
        if not places:
            raise ModuleNotFoundError(f"the target has no package '{name}'", name=name)
        self.served.add(name)
        for file in (places[0], os.path.join(places[0], "__init__.py")):
            if os.path.isfile(file):
                return spec_from_file_location(name, file)
        namespace = ModuleSpec(name, None)
        namespace.submodule_search_locations = list(places)
        return namespace

    def foreign_modules(self) -> list[str]:
        """The modules of those packages that were imported from somewhere else anyway."""
        found = []
        for name, module in list(sys.modules.items()):
            owners = [each for each in self.places if (name + ".").startswith(each + ".")]
            if not owners or module is None:
                continue
            attributes = getattr(module, "__dict__", {})
            file, places = attributes.get("__file__"), [p for o in owners for p in self.places[o]]
            if not isinstance(file, str):
                if name in self.places and name not in self.served:
                    found.append(f"a mock of {name}")
            elif name in self.places or attributes.get("__name__") == name:  # else it is an alias
                real = [os.path.realpath(place) for place in places]
                if not is_below(file, places) and not is_below(os.path.realpath(file), real):
                    found.append(f"{name} from {file}")
        return found


def share_bytecode(sources: list[str], store: str) -> None:
    """Cache the bytecode of files below `sources` in `store`, under a hash of their text.

    Python's own cache goes by path and time. It is lost between scratch trees, and confuses two
    versions of one size that were written in the same second.
    """
    usual = SourceFileLoader.get_code
    compiler = MAGIC_NUMBER + f"{sys.version} {sys.flags.optimize}".encode()

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        path = self.get_filename(fullname)
        if not is_below(os.path.abspath(path), sources):
            return usual(self, fullname)
        source = self.get_data(path)
        if type(self) is not SourceFileLoader:  # it may compile in a way of its own
            return self.source_to_code(source, path)
        key = sha256(compiler + source).hexdigest()
        file = os.path.join(store, key[:2], key[2:])
        with suppress(OSError, EOFError, ValueError, TypeError), open(file, "rb") as stream:
            code: CodeType = marshal.loads(stream.read())
            return code if code.co_filename == path else _with_filename(code, path)
        code = self.source_to_code(source, path)
        _store(code, file)
        return code

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]


def _with_filename(code: CodeType, path: str) -> CodeType:
    constants = tuple(
        _with_filename(each, path) if isinstance(each, CodeType) else each
        for each in code.co_consts
    )
    return code.replace(co_filename=path, co_consts=constants)


def _store(code: CodeType, file: str) -> None:
    temporary = f"{file}.{os.urandom(4).hex()}"
    with suppress(OSError):
        os.makedirs(os.path.dirname(file), exist_ok=True)
        with open(temporary, "wb") as stream:
            marshal.dump(code, stream)
        os.replace(temporary, file)
