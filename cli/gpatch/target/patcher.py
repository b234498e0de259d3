"""Checking, applying and reverting one release's fixes in a target."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Collection

from gpatch.engine.diff.blob import Blob
from gpatch.engine.diff.model import Patch
from gpatch.engine.plan import Plan, PriorState, plan_apply, plan_revert
from gpatch.engine.stack import Stack
from gpatch.errors import FileError, InputError
from gpatch.target.files import TargetFiles
from gpatch.target.locking import DirectoryLock
from gpatch.target.patch_set import PatchSet
from gpatch.target.paths import PENDING, in_packages
from gpatch.target.receipt import Receipt

_MAY_NOT_WRITE = (errno.EACCES, errno.EPERM, errno.EROFS)


class Patcher:
    """`notes` gathers what the user should be told on the side."""

    def __init__(self, target: TargetFiles, patch_set: PatchSet) -> None:
        self.target = target
        self.notes: list[str] = []
        self.is_interrupted = False  # an earlier command was, and nothing has undone it yet
        self._patch_set = patch_set

    def apply(self, names: Collection[str], *, write: bool) -> Plan:
        self._check_something_is_left(names)
        return self._run(plan_apply, names, write, is_apply=True)

    def revert(self, names: Collection[str] | None, *, write: bool) -> Plan:
        return self._run(plan_revert, names, write, is_apply=False)

    def _run(
        self, planner: Callable[..., Plan], names: object, write: bool, *, is_apply: bool
    ) -> Plan:
        try:
            with DirectoryLock(self.target.roots, exclusive=write):
                self._recover(write)
                receipt = Receipt(self.target, self._patch_set.key)
                stack = self._within_packages(self._patch_set.stack)
                files = self._read(stack)
                unknown = self._disown(receipt)
                prior = self._prior(receipt, files)
                plan = planner(stack, files, prior, names)
                if unknown and plan.blocked:
                    self.notes.append(
                        f"also applied here: {', '.join(unknown)}; a series with no `name` "
                        "does not take out fixes that it has dropped"
                    )
                for name in plan.untraced:
                    self.notes.append(f"{name}, once applied here, was overwritten: left as it is")
                if write and plan.edits():
                    from gpatch.target.write import write_plan

                    write_plan(self.target, self._patch_set, plan, receipt, is_apply=is_apply)
                return plan
        except OSError as error:
            raise self._failure(error, write) from error

    def _recover(self, write: bool) -> None:
        directory = self.target.state_directory
        if write and os.path.isdir(directory):
            from gpatch.target.journal import recover

            if recover(self.target):
                self.notes.append("undid the changes of a command that was interrupted")
        elif os.path.lexists(os.path.join(directory, PENDING)):
            self.is_interrupted = True
            self.notes.append("a command was interrupted here: apply or revert will mend that")

    def _read(self, stack: Stack) -> dict[str, Blob | None]:
        return {
            path: self.target.read(path, as_link=any(span.history.is_symlink for span in spans))
            for path, spans in stack.histories.by_path.items()
        }

    def _disown(self, receipt: Receipt) -> list[str]:
        """Take from the receipt, and give, the fixes that may be another series'."""
        own = self._patch_set.only_removes
        unknown = [name for name in receipt.placed if own is not None and name not in own]
        receipt.placed = [name for name in receipt.placed if name not in unknown]
        return unknown

    def _prior(self, receipt: Receipt, files: dict[str, Blob | None]) -> PriorState:
        """Also adds to `files` the paths that only the receipt's patches have."""
        patch_set = self._patch_set
        is_same = (receipt.release, receipt.version) == (patch_set.release, self.target.version)
        if receipt.placed and not is_same and not self._is_intact(receipt):
            # The package was upgraded. Lines that look like an old fix's are upstream's own.
            receipt.placed, receipt.modes, receipt.record_rows = [], {}, {}
        older = None
        if not receipt.is_current(patch_set.stack.patches) and (kept := receipt.patches()):
            older = self._within_packages(Stack(*kept))
            files.update(self._read(older))
        if receipt.is_damaged:
            self.notes.append(f"ignored a damaged receipt in {self.target.state_directory}")
        return PriorState(receipt.placed, older)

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

    def _check_something_is_left(self, names: Collection[str]) -> None:
        for patch in self._patch_set.stack.patches:
            outside = self._outside(patch)
            if outside and patch.name in names:
                if len(outside) == len(patch.paths):
                    raise InputError(
                        f"{patch.name} changes no installed file, only {', '.join(outside)}",
                        "Mark it `optional`, name the other fixes, or use --target on a checkout.",
                    )
                self.notes.append(f"{patch.name}: left out, as not installed: {', '.join(outside)}")

    def _outside(self, patch: Patch) -> list[str]:
        packages = self.target.packages
        return [] if packages is None else [p for p in patch.paths if not in_packages(p, packages)]

    def _failure(self, error: OSError, write: bool) -> FileError:
        file = error.filename2 or error.filename or self.target.root
        hint = "Mend that, then run the command again."
        if write and self.target.packages is not None and error.errno in _MAY_NOT_WRITE:
            hint = "Run it as a user who can write there, or build a copy with --overlay DIR."
        return FileError(f"{error.strerror or error}: {file}", hint)
