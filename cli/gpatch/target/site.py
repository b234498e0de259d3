"""A target as the user names it: directories, an interpreter's packages, or an overlay on those."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence

from gpatch.engine.plan import Plan
from gpatch.errors import UsageError
from gpatch.target.dist_info import installed_version, names_version
from gpatch.target.files import TargetFiles
from gpatch.target.interpreter import Interpreter
from gpatch.target.patch_set import PatchSet
from gpatch.target.patcher import Patcher
from gpatch.target.paths import package_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gpatch.target.overlay import Overlay


class UpstreamPackages:
    """What finding an upstream's files takes. `project` is its name on PyPI, if it has one."""

    def __init__(self, name: str, project: str, packages: Sequence[str], subdir: str) -> None:
        self.name = name
        self.project = project
        self.packages = tuple(packages) or ((project or name).lower().replace("-", "_"),)
        self.subdir = subdir


class Site:
    """With no `directories`, it is what `python` has installed. The first supplier is the main one."""

    def __init__(
        self,
        suppliers: list[UpstreamPackages],
        directories: Sequence[str],
        python: str | None = None,
        overlay: str | None = None,
    ) -> None:
        self._suppliers = suppliers
        self._overlay = overlay
        self.interpreter = None if directories else Interpreter(python, overlay)
        if self.interpreter:
            packages = tuple(package for each in suppliers for package in each.packages)
            self.target = self.interpreter.target(packages, suppliers[0].packages)
        else:
            self.target = _in_directories(suppliers, directories)
        self._installed = self.target  # which an overlay may come to stand over
        self.notes: list[str] = []
        self.needs_mending = False  # `apply` would write, whatever the fixes' states
        main, path = suppliers[0], self.interpreter.path if self.interpreter else []
        version = installed_version(self.target, [main.name, main.project], main.packages, path)
        self._version = self.target.version = version or ""

    def release_among(
        self, spellings: Mapping[str, Sequence[str]], whose: str, hint: str
    ) -> str | None:
        """The one release that the target's version names. None if it has no version."""
        if not self._version:
            return None
        matching = [name for name, each in spellings.items() if not self.mismatch(name, each)]
        if len(matching) != 1:
            how_many = "several releases" if matching else "no release"
            raise UsageError(f"{self._has_version()}, which names {how_many} of {whose}", hint)
        return matching[0]

    def mismatch(self, release: str, spellings: Sequence[str]) -> str | None:
        """A warning, if the target's version is not that of the release chosen for it."""
        if not self._version or any(names_version(each, self._version) for each in spellings):
            return None
        return f"{self._has_version()}, which is not {release}; going on"

    def _has_version(self) -> str:
        return f"the target has {self._suppliers[0].name} {self._version}"

    def load(self, patch_set: PatchSet) -> None:
        self._patch_set = patch_set
        if self.interpreter:
            paths = patch_set.stack.paths
            for path in paths:
                package = package_of(path, self.target.packages or ())
                if package and not self.target.start_of(path):
                    raise self.interpreter.lacks(package)
            self.interpreter.look_into_namespaces(self.target, paths)

    def apply(self, names: Collection[str], *, write: bool) -> Plan:
        overlay = self._open_overlay()
        if overlay and not overlay.is_current():
            plan = self._run(Patcher.apply, names, write=False)
            if not write or plan.blocked or not (plan.edits() or overlay.exists):
                if overlay.exists:
                    self.needs_mending = True
                    self.notes.append("the overlay is of other packages than are installed now")
                return plan
            overlay.build()
        self.target = overlay.target() if overlay else self.target
        return self._run(Patcher.apply, names, write=write)

    def revert(self, names: Collection[str] | None, *, write: bool) -> Plan:
        if overlay := self._open_overlay():
            if not overlay.is_current():
                raise UsageError(
                    f"{self._overlay} holds no overlay of the installed packages",
                    "Delete that directory, or build it anew with apply.",
                )
            self.target = overlay.target()
        return self._run(Patcher.revert, names, write=write)

    def _run(self, action: Callable[..., Plan], names: Collection[str] | None, write: bool) -> Plan:
        patcher = Patcher(self.target, self._patch_set)
        plan = action(patcher, names, write=write)
        self.notes, self.needs_mending = patcher.notes, patcher.is_interrupted
        if plan.blocked and not self.interpreter:
            self._note_absent_upstreams(plan)
        return plan

    def _note_absent_upstreams(self, plan: Plan) -> None:
        paths = [drift.path for name in plan.blocked for drift in plan.drifts[name]]
        for supplier in self._suppliers[1:]:
            own = [path for path in paths if package_of(path, supplier.packages)]
            if own and not any(self.target.start_of(path) or plan.files.get(path) for path in own):
                self.notes.append(
                    f"if {supplier.name} lies elsewhere, add --target {supplier.name}=DIR"
                )

    def _open_overlay(self) -> Overlay | None:
        if not self._overlay:
            return None
        from gpatch.target.overlay import Overlay

        return Overlay(self._overlay, self._installed, self._patch_set.stack.paths)


def _in_directories(suppliers: list[UpstreamPackages], given: Sequence[str]) -> TargetFiles:
    by_name = {supplier.name: supplier for supplier in suppliers}
    directories = {}
    for each in given:
        name, is_pair, directory = each.partition("=")
        if not is_pair or name not in by_name:
            name, directory = suppliers[0].name, each
        if not os.path.isdir(os.path.expanduser(directory)):
            raise UsageError(
                f"the target {directory} is not a directory",
                f"Give --target DIR, or --target UPSTREAM=DIR with one of {', '.join(by_name)}.",
            )
        if name in directories:
            raise UsageError(f"{name} is given two targets", "Run gpatch once for each.")
        directories[name] = os.path.expanduser(directory)
    if suppliers[0].name not in directories:
        raise UsageError(f"{suppliers[0].name} is given no target", "Add a --target DIR for it.")
    target = TargetFiles(_below_subdir(suppliers[0], directories[suppliers[0].name]))
    target.label = " and ".join(directories.values())
    for supplier in suppliers[1:]:
        if supplier.name in directories:
            top = os.path.realpath(_below_subdir(supplier, directories[supplier.name]))
            for package in supplier.packages:
                start = package.replace(".", "/")
                start += "" if os.path.isdir(os.path.join(top, start)) else ".py"
                target.places[start] = [os.path.join(top, start)]
    return target


def _below_subdir(supplier: UpstreamPackages, directory: str) -> str:
    """A checkout has upstream's `subdir`. A site-packages, or that subdir itself, has not."""
    inner = os.path.join(directory, supplier.subdir)
    return inner if os.path.isdir(inner) else directory
