"""Patched copies of installed packages, for a root that cannot be written to."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection

from gpatch.engine.diff.blob import Blob, blob_hash
from gpatch.engine.selection import Selection
from gpatch.errors import UsageError, shell_line
from gpatch.target.base import Result, Target
from gpatch.target.files import TargetFiles, is_within, read_file, remove
from gpatch.target.locking import DirectoryLock
from gpatch.target.patch_set import PatchSet
from gpatch.target.patcher import Patcher
from gpatch.target.paths import OVERLAY_STAMP
from gpatch.target.receipt import ENDINGS
from gpatch.target.staging import write_like


class OverlayTarget(Target):
    """Patched copies of installed packages. They are made when a fix first needs them."""

    def __init__(self, directory: str, installed: TargetFiles, patch_set: PatchSet) -> None:
        self.catalog = patch_set.catalog
        self._directory = directory
        self._installed = installed
        self._patch_set = patch_set
        self._overlay = Overlay(directory, installed, patch_set.stack.paths)
        self._is_current = self._overlay.is_current()
        installed.follows_links = True

    @property
    def applied_note(self) -> str:
        return f"run with PYTHONPATH={shell_line(self._directory)} to use the patched packages"

    def files(self) -> TargetFiles:
        return self._overlay.target() if self._is_current else self._installed

    def check(self, selection: Selection) -> Result:
        return self.apply(selection, dry_run=True)

    def apply(self, selection: Selection, *, dry_run: bool = False) -> Result:
        if not self._is_current:
            result = Patcher(self._installed, self._patch_set).apply(selection, write=False)
            is_stale = self._overlay.exists
            if dry_run or result.plan.blocked or not (result.plan.edits() or is_stale):
                if is_stale:
                    result.notes.append("the overlay is a copy of packages that have changed since")
                return result._replace(needs_write=result.needs_write or is_stale)
            self._overlay.build()
            self._is_current = True
        return Patcher(self.files(), self._patch_set).apply(selection, write=not dry_run)

    def revert(self, fixes: Collection[str] | None, *, dry_run: bool = False) -> Result:
        if not self._is_current:
            raise self._not_current()
        return Patcher(self.files(), self._patch_set).revert(fixes, write=not dry_run)

    def fixes_to_test(self) -> dict[str, str]:
        if not self._is_current and self._overlay.exists:
            raise self._not_current()
        return super().fixes_to_test()

    def _not_current(self) -> UsageError:
        where = shell_line("--python", self._installed.interpreter, "--overlay", self._directory)
        return UsageError(
            f"{self._directory} holds no overlay of the installed packages",
            f"Build it with 'gpatch apply --installed {where}'.",
        )


class Overlay:
    """A directory for PYTHONPATH. Each copy has a stamp that says what it was copied from."""

    def __init__(self, directory: str, installed: TargetFiles, paths: list[str]) -> None:
        self.directory = os.path.realpath(directory)
        self._installed = installed
        # A namespace package is copied by its parts, and stays open to the rest.
        starts = {installed.start_of(path) for path in paths}
        # A copy that no patch needs any more still hides the installed package.
        starts.update(filter(self._is_stamped, installed.places))
        self._sources = {start: installed.places[start] for start in sorted(starts) if start}
        for places in self._sources.values():
            for place in map(os.path.realpath, places):
                if is_within(self.directory, place) or is_within(place, self.directory):
                    raise UsageError(
                        f"the overlay {directory} overlaps the installed {place}",
                        "Give --overlay a directory of its own.",
                    )

    @property
    def exists(self) -> bool:
        return any(os.path.lexists(self._copy(start)) for start in self._sources)

    def is_current(self) -> bool:
        return all(self._is_current(start) for start in self._sources)

    def target(self) -> TargetFiles:
        target = TargetFiles(self.directory)
        target.label = f"the overlay {self.directory}, over {self._installed.label}"
        target.packages, target.python = self._installed.packages, self._installed.python
        target.version, target.missing = self._installed.version, self._installed.missing
        target.interpreter, target.beneath = self._installed.interpreter, self._installed
        return target

    def build(self) -> None:
        """Copy what is missing. If one copy is stale all are made anew, as a fix may span them."""
        os.makedirs(self.directory, exist_ok=True)
        with DirectoryLock([self.directory], exclusive=True):
            self._build()

    def _build(self) -> None:
        stamped = list(filter(self._is_stamped, self._sources))
        if not all(map(self._is_current, stamped)):
            for start in stamped:
                write_like(self._stamp(start), Blob(b""), self.directory)
        if not any(map(self._is_current, self._sources)):
            self._copy_receipts()
        for start, places in self._sources.items():
            copy, stamp = self._copy(start), self._stamp(start)
            if self._is_current(start):
                continue
            if os.path.lexists(copy) and not os.path.lexists(stamp):
                raise UsageError(
                    f"{copy} was not made by gpatch", "Give --overlay a directory of its own."
                )
            draft, fingerprint = (
                os.path.join(self.directory, OVERLAY_STAMP + ".new"),
                _fingerprint(places),
            )
            write_like(stamp, Blob(b""), self.directory)
            remove(draft)
            for place in reversed(places):
                _copy(place, draft)
            remove(copy)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            os.rename(draft, copy)
            write_like(draft, Blob(fingerprint), self.directory)
            os.rename(draft, stamp)

    def _copy_receipts(self) -> None:
        """Copy the installed packages' receipts, since the copies have the same fixes."""
        source, directory = self._installed.state_directory, self.target().state_directory
        for name in os.listdir(source) if os.path.isdir(source) else ():
            if name.endswith(ENDINGS) and (blob := read_file(os.path.join(source, name))):
                os.makedirs(directory, exist_ok=True)
                write_like(os.path.join(directory, name), Blob(blob.data), directory)

    def _is_stamped(self, start: str) -> bool:
        return os.path.lexists(self._stamp(start))

    def _is_current(self, start: str) -> bool:
        stamp = read_file(self._stamp(start))
        if not stamp or not os.path.lexists(self._copy(start)):
            return False
        return stamp.data == _fingerprint(self._sources[start])

    def _copy(self, start: str) -> str:
        return TargetFiles(self.directory).locate(start)

    def _stamp(self, start: str) -> str:
        return os.path.join(self.directory, f"{OVERLAY_STAMP}-{start.replace('/', '.')}")


def _fingerprint(places: list[str]) -> bytes:
    files = [place for place in places if not os.path.isdir(place)]
    for place in places:
        for directory, directories, names in os.walk(place):
            directories[:] = [name for name in directories if name != "__pycache__"]
            files += [os.path.join(directory, name) for name in names]
    facts = [(file, (s := _status(file)).st_size, s.st_mtime_ns) for file in sorted(files)]
    return blob_hash(ascii(facts).encode()).encode()


def _status(file: str) -> os.stat_result:
    """The status of what will be copied, which for a link into an installer's store is its file."""
    return os.stat(file, follow_symlinks=os.path.exists(file))


def _copy(place: str, copy: str) -> None:
    if not os.path.isdir(place):
        shutil.copy2(place, copy)
        return
    without_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(
        place, copy, ignore=without_bytecode, ignore_dangling_symlinks=True, dirs_exist_ok=True
    )
    for directory, _, _ in os.walk(copy):
        os.chmod(directory, os.stat(directory).st_mode | 0o700)
