"""The trees that a proof's tests run on: as edits to upstream, and as copies on disk."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, Tree
from gpatch.engine.diff.model import FileDiff, Hunk
from gpatch.engine.plan import Plan, PriorState, plan_apply
from gpatch.engine.stack import Stack
from gpatch.engine.state import DoesNotApply, Edits
from gpatch.proof.outcome import FULL, UNPATCHED, WITH, WITHOUT
from gpatch.series.model import Series
from gpatch.target.files import TargetFiles, remove
from gpatch.worktree.layers import files_of

_Signature = tuple[int, ...]


class HunkRef(NamedTuple):
    """A hunk, or the whole of a change that has no more than one."""

    path: str
    line: int  # of its first change, in the file before the fix; 0 if it has no lines
    definition: str

    def to_json(self) -> dict[str, object]:
        return {"path": self.path, "line": self.line, "definition": self.definition}

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}, in {self.definition}" if self.definition else place


class TreeVariants:
    """A release with different selections of its fixes, each as edits to upstream."""

    def __init__(self, stack: Stack, upstream: Tree) -> None:
        self.stack = stack
        self.files = files_of(upstream, stack.paths)
        self._full: Edits | None = None

    def for_proof(self, name: str) -> dict[str, Edits]:
        if name not in self.stack:
            return {UNPATCHED: {}}
        alone = self.plan_for([name])
        if self._full is None:
            self._full = self.plan_for(self.stack.names).edits()
        without = self.plan_for([each for each in alone.fixes if each != name])
        return {WITHOUT: without.edits(), WITH: alone.edits(), FULL: self._full}

    def changed_by(self, name: str) -> list[str]:
        return list(dict.fromkeys(change.path for change in self.stack[name].changes))

    def changes_only_contents(self, name: str) -> bool:
        """Whether a test has to read a file to notice the fix. A new name or mode needs no read."""
        trees = self.for_proof(name)
        for path in (path for change in self.stack[name].changes for path in change.paths):
            old, new = trees[WITHOUT].get(path, self.files.get(path)), trees[WITH].get(path)
            if not (old and new and new.data) or new.is_symlink or old.git_mode != new.git_mode:
                return False
        return True

    def without_each_hunk(self, name: str) -> Iterator[tuple[HunkRef, Edits]]:
        names = self.plan_for([name]).fixes
        *earlier, patch = self.stack.patches[: self.stack.names.index(name) + 1]
        for change in patch.changes:
            hunks: Sequence[Hunk | None] = change.hunks
            for hunk in hunks or [None]:
                rest = [
                    _without_hunk(each, hunk) if each is change else each for each in patch.changes
                ]
                changes = [each for each in rest if each]
                patches = [*earlier, patch.with_changes(changes)] if changes else earlier
                stack = Stack(patches, self.stack.requires)
                edits = self.plan_for([n for n in names if n in stack], stack).edits()
                yield _hunk_ref(change, hunk), edits

    def plan_for(self, names: Collection[str], stack: Stack | None = None) -> Plan:
        plan = plan_apply(stack or self.stack, self.files, PriorState(), names)
        if plan.blocked:
            name = plan.blocked[0]
            raise DoesNotApply(name, plan.drifts[name][0], plan.stack[name].origin)
        return plan


def _without_hunk(change: FileDiff, hunk: Hunk | None) -> FileDiff | None:
    if len(change.hunks) < 2:
        return None
    rest = change.copy([each for each in change.hunks if each is not hunk])
    rest.new_hash = ""
    return rest


def _hunk_ref(change: FileDiff, hunk: Hunk | None) -> HunkRef:
    if not hunk:
        return HunkRef(change.path, 0, "")
    return HunkRef(change.path, hunk.start + hunk.margins()[0] + 1, hunk.scope)


class ScratchTree:
    """A copy of the upstreams for tests. Only what a patch or a test changed is copied again."""

    def __init__(self, series: Series, originals: Mapping[str, Path], directory: Path) -> None:
        self._series = series
        self._originals = originals
        self.directories = {name: directory / name for name in originals}
        self._copied: dict[str, _Signature] = {}

    def reset_to(self, edits: Edits) -> dict[str, Path]:
        """Make it upstream with these edits. Returns the regular files written, by their paths."""
        written = {}
        for name, directory in self.directories.items():
            self._mirror(str(self._originals[name]), str(directory))
        # Deletions go first, since a directory may take a file's place.
        for path, blob in sorted(edits.items(), key=lambda edit: edit[1] is not None):
            directory = self.directories[self._series.upstream_of(path).name]
            file = Path(TargetFiles(str(directory)).locate(path))
            _put(file, blob, directory)
            if blob and blob.data and not blob.is_symlink:
                written[path] = file
        return written

    def _mirror(self, original: str, copy: str) -> None:
        if os.path.islink(copy) or not os.path.isdir(copy):
            remove(copy)
            os.makedirs(copy)
        os.chmod(copy, 0o755)
        with os.scandir(original) as listing:
            entries = {entry.name: entry for entry in listing if entry.name != "__pycache__"}
        for name in set(os.listdir(copy)) - entries.keys():
            remove(os.path.join(copy, name))
        for name, entry in entries.items():
            path = os.path.join(copy, name)
            if entry.is_dir(follow_symlinks=False):
                self._mirror(entry.path, path)
            elif path not in self._copied or self._copied[path] != _signature(path):
                remove(path)
                # With its old time, so that even a write in the same instant shows.
                shutil.copy2(entry.path, path, follow_symlinks=False)
                self._copied[path] = _signature(path)


def _signature(path: str) -> _Signature:
    try:
        status = os.lstat(path)
    except FileNotFoundError:
        return ()
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _put(file: Path, blob: Blob | None, top: Path) -> None:
    remove(file)
    if blob is None:
        # An empty directory could still be imported, as a namespace package.
        while (file := file.parent) != top and file.is_dir() and not any(file.iterdir()):
            file.rmdir()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if blob.is_symlink:
        file.symlink_to(os.fsdecode(blob.data))
    else:
        file.write_bytes(blob.data)
        file.chmod(stat.S_IMODE(blob.git_mode))
