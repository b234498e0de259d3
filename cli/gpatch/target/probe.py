"""Where an interpreter would import packages from, found without importing them.

Another interpreter runs this file's source, so it imports nothing of gpatch's.
"""

from __future__ import annotations

import os
import sys


def search_path(skipped: str) -> list[str]:
    """sys.path, less the directory of the running script, which a server would not have."""
    has_script = not (getattr(sys.flags, "safe_path", False) or sys.flags.isolated)
    entries = [os.path.abspath(entry) for entry in sys.path[has_script:]]
    return [entry for entry in entries if not skipped or os.path.realpath(entry) != skipped]


def find(names: list[str], path: list[str]) -> dict[str, list[str]]:
    """Each name's directories, or its file if it is a lone module. Missing names are left out."""
    found = {}
    for name in names:
        places = path
        parts = name.split(".")
        for depth in range(len(parts)):
            places = _places(".".join(parts[: depth + 1]), places)
        if real := [_source_of(place) for place in places if os.path.exists(place)]:
            found[name] = real
    return found


def _places(name: str, parent: list[str]) -> list[str]:
    parent_name, _, last = name.rpartition(".")
    for finder in sys.meta_path:
        if getattr(finder, "__name__", "") == "PathFinder":
            # With its full name, a namespace package would look for its parent in sys.modules.
            spec = finder.find_spec(last, parent)
        elif "editable" in f"{finder.__module__}{finder!r}".lower():
            spec = finder.find_spec(name, parent if parent_name else None)
        else:
            continue  # other finders may import what they find
        if spec and spec.submodule_search_locations is not None:
            return list(spec.submodule_search_locations)
        if spec and spec.origin:
            return [spec.origin]
    return []


def _source_of(place: str) -> str:
    """Where a package's source is. A strict editable install is a tree of links to it."""
    marker = os.path.join(place, "__init__.py") if os.path.isdir(place) else place
    if "__editable__." not in place or not os.path.islink(marker):
        return place
    real = os.path.realpath(marker)
    return real if marker == place else os.path.dirname(real)


if __name__ == "__main__":
    path = search_path(sys.argv[1])
    print("\n" + ascii((find(sys.argv[2:], path), path, sys.version_info[:2])))
