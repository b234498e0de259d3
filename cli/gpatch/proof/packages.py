"""The code under test: where each package is to be imported from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from gpatch.series.model import Series, Upstream
from gpatch.target.files import TargetFiles
from gpatch.target.paths import SOURCE_DIRECTORIES
from gpatch.upstream.release_tree import ReleaseTree

_NEVER_SHIPPED = {"conftest", "docs", "examples", "setup", "test", "tests"}


class PackagePaths(NamedTuple):
    """Where a test finds the packages of the tree under test."""

    directory: Path  # where a test_command runs
    places: dict[str, list[str]]  # by package: its directories or its file; none if it is absent
    roots: list[str]  # directories that are wholly upstream's, for the end of sys.path


def packages_in(
    series: Series, directories: Mapping[str, Path], patched: Iterable[str]
) -> PackagePaths:
    """The packages in each upstream's directory. Commands run in the first directory."""
    places = {}
    for name, directory in directories.items():
        upstream = series.upstreams[name]
        for package in upstream.packages or _likely_packages(upstream, patched):
            found = _places_of(package, directory)
            if found or upstream.packages:
                places[package] = found
    roots = list(dict.fromkeys(map(str, directories.values())))
    return PackagePaths(next(iter(directories.values())), places, roots)


def packages_of(
    series: Series, target: TargetFiles, beneath: TargetFiles, patched: Iterable[str]
) -> PackagePaths:
    """The packages of a target. If it is an overlay, the installed ones are `beneath` it."""
    found = packages_in(series, dict.fromkeys(series.upstreams, Path(target.root)), patched)
    elsewhere = {
        start.removesuffix(".py").replace("/", "."): list(filter(os.path.exists, places))
        for start, places in beneath.places.items()
    }
    if target.packages is None:
        return PackagePaths(found.directory, found.places | elsewhere, target.roots)
    if target is not beneath:
        for name, places in elsewhere.items():
            copy = _places_of(name, found.directory)
            # Of a namespace package, an overlay holds only the parts that are patched.
            is_whole = copy and (
                copy[0].endswith(".py") or os.path.isfile(f"{copy[0]}/__init__.py")
            )
            elsewhere[name] = copy if is_whole else copy + places
    return PackagePaths(found.directory, {name: [] for name in found.places} | elsewhere, [])


def with_additional_upstreams(packages: PackagePaths, upstream: ReleaseTree) -> PackagePaths:
    """Add the packages of additional upstreams that the target lacks, from the cache."""
    places, roots = dict(packages.places), list(packages.roots)
    for each in list(upstream.series.upstreams.values())[1:]:
        if missing := [package for package in each.packages if not places.get(package)]:
            directory = upstream.snapshot(each.name).directory()
            places |= {package: _places_of(package, directory) for package in missing}
            roots.append(str(directory))
    return PackagePaths(packages.directory, places, roots)


def _likely_packages(upstream: Upstream, patched: Iterable[str]) -> set[str]:
    """The packages of an upstream that lists none: its name, and the modules that are patched."""
    names = {canonicalize_name(upstream.name).replace("-", "_")}
    for path in patched:
        if path.endswith(".py"):
            parts = path.removesuffix(".py").split("/")
            names.add(parts[1] if parts[0] in SOURCE_DIRECTORIES and parts[1:] else parts[0])
    return {name for name in names if name.isidentifier()} - _NEVER_SHIPPED


def _places_of(package: str, directory: Path) -> list[str]:
    starts = [
        os.path.join(directory, inner, *package.split(".")) for inner in sorted(SOURCE_DIRECTORIES)
    ]
    regular = [start for start in starts if os.path.isfile(f"{start}/__init__.py")]
    modules = [f"{start}.py" for start in starts if os.path.isfile(f"{start}.py")]
    return [*regular, *modules, *filter(os.path.isdir, starts)][:1]
