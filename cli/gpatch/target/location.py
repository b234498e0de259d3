"""Finding a target's files and versions, which say which release's patches it needs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from gpatch.errors import UsageError
from gpatch.target.base import Target
from gpatch.target.dist_info import installed_version
from gpatch.target.files import TargetFiles, import_root
from gpatch.target.interpreter import Interpreter
from gpatch.target.patch_set import PatchSet, UpstreamPackages
from gpatch.target.patcher import DirectoryTarget, InPlaceTarget
from gpatch.target.paths import package_of
from gpatch.target.versions import names_version, version_in


class Location:
    """The place that --target names or, with no `directories`, what `python` has installed."""

    def __init__(
        self,
        upstreams: list[UpstreamPackages],
        directories: Sequence[str],
        python: str | None = None,
        overlay: str | None = None,
    ) -> None:
        self._upstreams = upstreams
        self._overlay = overlay
        self._interpreter = None if directories else Interpreter(python, overlay)
        if self._interpreter:
            packages = tuple(package for each in upstreams for package in each.packages)
            self._files = self._interpreter.target(packages, upstreams[0].packages)
        else:
            self._files = _in_directories(upstreams, directories)
        self._files.version = self._version_of(upstreams[0], self._files.root)

    def release_among(
        self, aliases: Mapping[str, Sequence[str]], whose: str, hint: str
    ) -> str | None:
        """The one release that the target's version names. None if it has no version.

        `aliases` gives the names by which each release may be known.
        """
        version = self._files.version
        if not version:
            return None
        matching = [
            release
            for release, names in aliases.items()
            if any(names_version(name, version) for name in names)
        ]
        if len(matching) != 1:
            how_many = "several releases" if matching else "no release"
            found = f"the target has {self._upstreams[0].name} {version}"
            raise UsageError(f"{found}, which matches {how_many} of {whose}", hint)
        return matching[0]

    def version_warnings(self, patch_set: PatchSet) -> list[str]:
        """A warning for each upstream that is at another version than the release names."""
        first, *additional = self._upstreams
        release, version = patch_set.release, self._files.version
        warnings = []
        aliases = (release, patch_set.revisions[first.name])
        if version and not any(names_version(name, version) for name in aliases):
            warnings.append(f"the target has {first.name} {version}, which is not {release}")
        for upstream in additional:
            wanted, version = patch_set.revisions[upstream.name], self._additional_version(upstream)
            if version and version_in(wanted) and not names_version(wanted, version):
                warnings.append(
                    f"the target has {upstream.name} {version}, but {release} is for {wanted}"
                )
        return warnings

    def open(self, patch_set: PatchSet) -> Target:
        files, interpreter = self._files, self._interpreter
        if not interpreter:
            return DirectoryTarget(files, patch_set, self._upstreams[1:])
        for path in patch_set.stack.paths:
            package = package_of(path, files.packages or ())
            if package and not files.start_of(path):
                # Only the fixes that are selected need their packages.
                files.missing[package] = interpreter.lacks(package)
        interpreter.look_into_namespaces(files, patch_set.stack.paths)
        if not self._overlay:
            return InPlaceTarget(files, patch_set)
        from gpatch.target.overlay import OverlayTarget  # a bundle compiles what it imports

        return OverlayTarget(self._overlay, files, patch_set)

    def _additional_version(self, upstream: UpstreamPackages) -> str:
        for start, places in self._files.places.items():
            if start.removesuffix(".py").replace("/", ".") in upstream.packages:
                return self._version_of(upstream, import_root(start, places[0]))
        return self._version_of(upstream, self._files.root, is_own_root=False)

    def _version_of(self, upstream: UpstreamPackages, root: str, is_own_root: bool = True) -> str:
        path = self._interpreter.path if self._interpreter else []
        names = [upstream.name, upstream.project]
        return installed_version(root, names, upstream.packages, path, is_own_root) or ""


def _in_directories(upstreams: list[UpstreamPackages], given: Sequence[str]) -> TargetFiles:
    first, names = upstreams[0], [upstream.name for upstream in upstreams]
    directories = {}
    for each in given:
        name, is_pair, directory = each.partition("=")
        if not is_pair or name not in names:
            name, directory = first.name, each
        if not os.path.isdir(os.path.expanduser(directory)):
            raise UsageError(
                f"the target {directory} is not a directory",
                f"Give --target DIR, or --target UPSTREAM=DIR with one of {', '.join(names)}.",
            )
        if name in directories:
            raise UsageError(f"{name} is given two targets", "Run gpatch once for each.")
        directories[name] = os.path.expanduser(directory)
    if first.name not in directories:
        raise UsageError(f"{first.name} is given no target", "Add a --target DIR for it.")
    files = TargetFiles(_below_subdir(first, directories[first.name]))
    files.label = " and ".join(directories.values())
    for upstream in upstreams[1:]:
        if upstream.name in directories:
            top = os.path.realpath(_below_subdir(upstream, directories[upstream.name]))
            for package in upstream.packages:
                start = package.replace(".", "/")
                if not os.path.isdir(os.path.join(top, start)):
                    start += ".py"
                files.places[start] = [os.path.join(top, start)]
    return files


def _below_subdir(upstream: UpstreamPackages, directory: str) -> str:
    """The directory that patch paths start from: upstream's `subdir`, if it is there."""
    inner = os.path.join(directory, upstream.subdir)
    return inner if os.path.isdir(inner) else directory
