"""The code under test: where each package is to be imported from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gpatch.series.model import Series, Upstream
from gpatch.target.files import Target
from gpatch.upstream.layout import SOURCE_FOLDERS
from gpatch.upstream.release_tree import ReleaseTree

_NEVER_SHIPPED = {"conftest", "docs", "examples", "setup", "test", "tests"}


class Subject(NamedTuple):
    folder: Path  # where a test_command runs
    places: dict[str, list[str]]  # by package: its folders or its file; none if it is absent
    roots: list[str]  # folders that are wholly upstream's, for the end of sys.path


def subject_in(series: Series, folders: Mapping[str, Path], patched: Iterable[str]) -> Subject:
    """`folders` are by upstream, and the first of them is where commands run."""
    places = {}
    for name, folder in folders.items():
        upstream = series.upstreams[name]
        for package in upstream.packages or _likely_packages(upstream, patched):
            found = _places_of(package, folder)
            if found or upstream.packages:
                places[package] = found
    roots = list(dict.fromkeys(map(str, folders.values())))
    return Subject(next(iter(folders.values())), places, roots)


def subject_of(series: Series, target: Target, beneath: Target, patched: Iterable[str]) -> Subject:
    """A folder, or installed packages which lie `beneath` the target if that is an overlay."""
    found = subject_in(series, dict.fromkeys(series.upstreams, Path(target.root)), patched)
    elsewhere = {
        start.removesuffix(".py").replace("/", "."): list(filter(os.path.exists, places))
        for start, places in beneath.places.items()
    }
    if target.packages is None:
        return Subject(found.folder, found.places | elsewhere, target.roots)
    if target is not beneath:
        for name, places in elsewhere.items():
            copy = _places_of(name, found.folder)
            # Of a namespace package, an overlay holds only the parts that are patched.
            is_whole = copy and (
                copy[0].endswith(".py") or os.path.isfile(f"{copy[0]}/__init__.py")
            )
            elsewhere[name] = copy if is_whole else copy + places
    return Subject(found.folder, {name: [] for name in found.places} | elsewhere, [])


def completed(subject: Subject, upstream: ReleaseTree) -> Subject:
    """With the further upstreams that it lacks, from the cache."""
    places, roots = dict(subject.places), list(subject.roots)
    for each in list(upstream.series.upstreams.values())[1:]:
        if lacking := [package for package in each.packages if not places.get(package)]:
            folder = upstream.snapshot(each.name).folder()
            places |= {package: _places_of(package, folder) for package in lacking}
            roots.append(str(folder))
    return Subject(subject.folder, places, roots)


def _likely_packages(upstream: Upstream, patched: Iterable[str]) -> set[str]:
    """For an upstream that lists none: its own name, and the modules that its patches touch."""
    names = {upstream.name.lower().replace("-", "_")}
    for path in patched:
        if path.endswith(".py"):
            parts = path.removesuffix(".py").split("/")
            names.add(parts[1] if parts[0] in SOURCE_FOLDERS and parts[1:] else parts[0])
    return {name for name in names if name.isidentifier()} - _NEVER_SHIPPED


def _places_of(package: str, folder: Path) -> list[str]:
    starts = [os.path.join(folder, inner, *package.split(".")) for inner in sorted(SOURCE_FOLDERS)]
    regular = [start for start in starts if os.path.isfile(f"{start}/__init__.py")]
    modules = [f"{start}.py" for start in starts if os.path.isfile(f"{start}.py")]
    return [*regular, *modules, *filter(os.path.isdir, starts)][:1]
