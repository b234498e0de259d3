"""Checking, applying and reverting one release's fixes in files on disk."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Collection
from functools import cache, partial

from gpatch.engine.diff.blob import Blob
from gpatch.engine.diff.model import Patch
from gpatch.engine.plan import APPLIED, Plan, PriorState
from gpatch.engine.scan import Files
from gpatch.engine.selection import Selection, plan_to_revert
from gpatch.engine.solver import Drift
from gpatch.engine.stack import Stack
from gpatch.errors import FileError, InputError
from gpatch.target.base import Result, Target
from gpatch.target.bytecode import extension_modules, has_stale_bytecode, remove_bytecode
from gpatch.target.files import TargetFiles
from gpatch.target.locking import DirectoryLock
from gpatch.target.patch_set import PatchSet, UpstreamPackages
from gpatch.target.paths import PENDING, in_packages, package_of
from gpatch.target.receipt import Receipt

_MAY_NOT_WRITE = (errno.EACCES, errno.EPERM, errno.EROFS)


class Patcher:
    """One run of check, apply or revert on files that have a receipt."""

    def __init__(self, target: TargetFiles, patch_set: PatchSet) -> None:
        self.target = target
        self._patch_set = patch_set
        self._notes: list[str] = []
        self._needs_write = False

    def apply(self, selection: Selection, *, write: bool) -> Result:
        self._require_installed(selection.names)

        def planner(stack: Stack, files: Files, prior: PriorState) -> Plan:
            plan = selection.plan(stack, files, prior, self.target.read)
            self._mark_hidden(plan)
            self._clear_stale_bytecode(plan, write)
            return plan

        return self._run(planner, write, is_apply=True)

    def revert(self, names: Collection[str] | None, *, write: bool) -> Result:
        planner = partial(plan_to_revert, self._patch_set.catalog, names, read=self.target.read)
        return self._run(planner, write, is_apply=False)

    def _run(
        self, planner: Callable[[Stack, Files, PriorState], Plan], write: bool, *, is_apply: bool
    ) -> Result:
        try:
            with DirectoryLock(self.target.roots, exclusive=write):
                self._recover(write)
                receipt = Receipt(self.target, self._patch_set.key)
                stack = self._within_packages(self._patch_set.stack)
                files = self._read(stack)
                foreign = self._forget_foreign_fixes(receipt)
                plan = planner(stack, files, self._prior(receipt, files))
                if foreign and plan.blocked:
                    self._notes.append(
                        f"also applied here: {', '.join(foreign)}; a series with no `name` "
                        "does not revert fixes that it has dropped"
                    )
                for name in plan.untraced:
                    self._notes.append(f"{name} was applied here, and has been overwritten since")
                if write and plan.edits():
                    from gpatch.target.write import write_plan  # `check` never needs it

                    write_plan(self.target, self._patch_set, plan, receipt, is_apply=is_apply)
                return Result(plan, self._notes, self._needs_write)
        except OSError as error:
            raise self._failure(error, write) from error

    def _recover(self, write: bool) -> None:
        directory = self.target.state_directory
        if write and os.path.isdir(directory):
            from gpatch.target.journal import recover  # `check` never needs it

            if recover(self.target):
                self._notes.append("undid the changes of a command that was interrupted")
        elif os.path.lexists(os.path.join(directory, PENDING)):
            self._needs_write = True
            self._notes.append("a command was interrupted here; apply or revert will undo it")

    def _mark_hidden(self, plan: Plan) -> None:
        """A fix cannot take effect in a file that an extension module is imported in place of."""
        modules_in, goal = cache(extension_modules), set(plan.goal)
        for patch in plan.stack.patches:
            if patch.name not in goal:
                continue
            for path in (each for each in patch.paths if each.endswith(".py")):
                directory, name = os.path.split(self.target.locate(path))
                if module := modules_in(directory).get(name):
                    reason = (
                        f"Python imports the compiled module {module} in place of this file. "
                        "Install the package from source, with pip's --no-binary, or delete "
                        "that module"
                    )
                    plan.mark_drifted(patch.name, Drift(path, reason))

    def _clear_stale_bytecode(self, plan: Plan, write: bool) -> None:
        paths = plan.stack.paths_patched_by(n for n in plan.goal if plan.states[n] == APPLIED)
        files = [self.target.locate(path) for path in sorted(paths) if plan.files.get(path)]
        stale = [file for file in files if has_stale_bytecode(file)]
        if stale and write:
            remove_bytecode(stale)
        elif stale:
            self._needs_write = True
            self._notes.append(f"PYTHONPYCACHEPREFIX has old bytecode of {stale[0]}")

    def _read(self, stack: Stack) -> dict[str, Blob | None]:
        return {
            path: self.target.read(path, as_link=any(span.history.is_symlink for span in spans))
            for path, spans in stack.histories.by_path.items()
        }

    def _forget_foreign_fixes(self, receipt: Receipt) -> list[str]:
        """Remove from the receipt, and return, the fixes that may be another series'."""
        if self._patch_set.is_named:
            return []
        foreign = [name for name in receipt.applied if name not in self._patch_set.catalog.fixes]
        receipt.applied = [name for name in receipt.applied if name not in foreign]
        return foreign

    def _prior(self, receipt: Receipt, files: dict[str, Blob | None]) -> PriorState:
        """What the receipt says. It adds to `files` the paths that only older patches have."""
        patch_set = self._patch_set
        is_same = (receipt.release, receipt.version) == (patch_set.release, self.target.version)
        if receipt.applied and not is_same and not self._is_intact(receipt):
            # The package was upgraded. Lines that look like an old fix's are upstream's own.
            receipt.applied, receipt.modes, receipt.record_rows = [], {}, {}
        older = None
        if not receipt.is_current(patch_set.stack.patches) and (kept := receipt.patches()):
            older = self._within_packages(Stack(*kept))
            files.update(self._read(older))
        if receipt.is_damaged:
            self._notes.append(f"ignored a damaged receipt in {self.target.state_directory}")
        return PriorState(receipt.applied, older)

    def _is_intact(self, receipt: Receipt) -> bool:
        blobs = {path: self.target.read(path, as_link=True) for path in receipt.files}
        return receipt.files == {path: blob.hash if blob else "" for path, blob in blobs.items()}

    def _within_packages(self, stack: Stack) -> Stack:
        if not any(self._outside(patch) for patch in stack.patches):
            return stack
        patches = []
        for patch in stack.patches:
            outside = set(self._outside(patch))
            kept = [change for change in patch.changes if not outside.issuperset(change.paths)]
            if crossing := [change for change in kept if outside.intersection(change.paths)]:
                raise InputError(
                    f"{patch.origin}:{crossing[0].line}: {crossing[0].path} is moved into or out "
                    "of the installed packages",
                    "Write that change as a deletion and a new file.",
                )
            if kept:
                patches.append(patch.with_changes(kept))
        return Stack(patches, stack.requires)

    def _require_installed(self, names: Collection[str]) -> None:
        for patch in self._patch_set.stack.patches:
            for package, error in self.target.missing.items():
                if patch.name in names and any(in_packages(p, (package,)) for p in patch.paths):
                    raise error
            outside = self._outside(patch)
            if outside and patch.name in names:
                if len(outside) == len(patch.paths):
                    raise InputError(
                        f"{patch.name} changes no installed file, only {', '.join(outside)}",
                        f"Add --without {patch.name}, or use --target on a checkout.",
                    )
                self._notes.append(
                    f"{patch.name}: skipped, since these are not installed: {', '.join(outside)}"
                )

    def _outside(self, patch: Patch) -> list[str]:
        packages = self.target.packages
        return [] if packages is None else [p for p in patch.paths if not in_packages(p, packages)]

    def _failure(self, error: OSError, write: bool) -> FileError:
        file = error.filename2 or error.filename or self.target.root
        hint = "Fix the error above, then rerun the command."
        if write and self.target.packages is not None and error.errno in _MAY_NOT_WRITE:
            hint = "Run it as a user who can write there, or build a copy with --overlay DIR."
        return FileError(f"{error.strerror or error}: {file}", hint)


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
