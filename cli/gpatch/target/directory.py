"""Targets that are patched in place: a directory, and installed packages."""

from __future__ import annotations

from collections.abc import Collection

from gpatch.engine.selection import Selection
from gpatch.target.base import Result, Target
from gpatch.target.files import TargetFiles
from gpatch.target.patch_set import PatchSet, UpstreamPackages
from gpatch.target.patcher import Patcher
from gpatch.target.paths import package_of


class InPlaceTarget(Target):
    """Files that are patched where they are, such as the packages that an interpreter imports."""

    def __init__(self, files: TargetFiles, patch_set: PatchSet) -> None:
        self.catalog = patch_set.catalog
        self._files = files
        self._patch_set = patch_set

    def files(self) -> TargetFiles:
        return self._files

    def check(self, selection: Selection) -> Result:
        return self.apply(selection, dry_run=True)

    def apply(self, selection: Selection, *, dry_run: bool = False) -> Result:
        return Patcher(self._files, self._patch_set).apply(selection, write=not dry_run)

    def revert(self, fixes: Collection[str] | None, *, dry_run: bool = False) -> Result:
        return Patcher(self._files, self._patch_set).revert(fixes, write=not dry_run)


class DirectoryTarget(InPlaceTarget):
    """A checkout, an unpacked wheel or any other directory, which may lack an upstream."""

    def __init__(
        self, files: TargetFiles, patch_set: PatchSet, additional: list[UpstreamPackages]
    ) -> None:
        super().__init__(files, patch_set)
        self._additional = additional

    def apply(self, selection: Selection, *, dry_run: bool = False) -> Result:
        result = super().apply(selection, dry_run=dry_run)
        plan = result.plan
        drifted = [drift.path for name in plan.blocked for drift in plan.drifts[name]]
        for upstream in self._additional:
            own = [path for path in drifted if package_of(path, upstream.packages)]
            if own and not any(self._files.start_of(path) or plan.files.get(path) for path in own):
                name = upstream.name
                result.notes.append(f"if {name} is in another directory, add --target {name}=DIR")
        return result
