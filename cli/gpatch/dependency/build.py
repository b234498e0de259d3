"""Making a patched wheel from one of upstream's files: a wheel, or a source distribution."""

from __future__ import annotations

import posixpath
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpatch.dependency import pip
from gpatch.dependency.indexes import InstallerSettings
from gpatch.dependency.sbom import sbom
from gpatch.dependency.source_build import COMPILED_SUFFIXES, EXTENSION, PatchedSource
from gpatch.dependency.wheel import Wheel, labelled, unlabelled
from gpatch.engine.diff.blob import Blob
from gpatch.engine.plan import Plan, PriorState
from gpatch.engine.selection import Reader, Selection
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, GpatchError, InputError
from gpatch.series.model import Release, Series
from gpatch.target.files import TargetFiles
from gpatch.target.paths import SOURCE_DIRECTORIES
from gpatch.target.syntax import syntax_error


class CompiledFile(InputError):
    """A wheel has an extension module that was made from a patched file."""


class WheelBuilder:
    """Builds wheels with one selection of a release's fixes, and one local version label.

    `hashes` has the sha256 of each of upstream's files, by its name.
    """

    def __init__(
        self,
        series: Series,
        release: Release,
        stack: Stack,
        selection: Selection,
        label: str,
        hashes: Mapping[str, str],
    ) -> None:
        self._upstream = series.first_upstream
        self._stack = stack
        self._selection = selection
        self._label = label
        revisions = {name: stack[name].revision for name in stack.closure(selection.names)}
        self._extensions: dict[str, str] = {}  # by patched source: its module in upstream's wheels
        self._sboms = {
            name: sbom(series, release, revisions, name, digest) for name, digest in hashes.items()
        }

    def from_wheel(self, file: Path, file_name: str, directory: Path) -> Path:
        """Raises CompiledFile if the fixes can take effect only through a new build."""
        with file.open("rb") as stream:
            wheel = Wheel(stream, file_name)
            self._require_not_compiled(wheel)
            edits = self._edits(wheel.read, file_name)
            return wheel.repack(edits, self._label, self._sboms[file_name], directory)

    def from_sdist(
        self,
        file: Path,
        file_name: str,
        directory: Path,
        settings: InstallerSettings,
        config_settings: Mapping[str, Any] = {},
    ) -> Path:
        """This runs upstream's build code, and gives a wheel for this Python and platform."""
        env, given = settings.build_environment(), {**settings.config_settings(), **config_settings}
        with tempfile.TemporaryDirectory() as scratch:
            top = _unpack(file, file_name, Path(scratch, "source"))
            root = self._package_root(top)
            source = PatchedSource(root, self._edits(TargetFiles(str(root)).read, file_name))
            source.write()
            try:
                built = pip.build_wheel(top, Path(scratch, "built"), settings.directory, env, given)
            except InputError as error:
                raise InputError(error.cause, *(source.not_regenerated() or error.hints)) from None
            with built.open("rb") as stream:
                wheel = Wheel(stream, built.name)
                source.require_fixes_in(wheel, self._extensions)
                return wheel.repack({}, self._label, self._sboms[file_name], directory)

    def has_built(self, file: Path) -> bool:
        """Whether a wheel says that it is one of upstream's files with exactly these fixes."""
        with suppress(GpatchError, OSError, zipfile.BadZipFile), file.open("rb") as stream:
            version = file.name.split("-")[1]
            has_label = version == labelled(unlabelled(version), self._label)
            return has_label and Wheel(stream, file.name).sbom() in self._sboms.values()
        return False

    def _require_not_compiled(self, wheel: Wheel) -> None:
        modules = {found[1]: path for path in wheel.members if (found := EXTENSION.match(path))}
        compiled = {}
        for path in sorted(self._stack.paths_patched_by(self._selection.names)):
            stem, suffix = posixpath.splitext(path)
            if suffix in COMPILED_SUFFIXES and stem not in modules:  # it may be part of another
                directory = posixpath.dirname(path)
                stem = next((each for each in modules if posixpath.dirname(each) == directory), "")
            if suffix in (".py", *COMPILED_SUFFIXES) and stem in modules:
                compiled[path] = stem
        self._extensions |= {path: x for path, x in compiled.items() if not path.endswith(".py")}
        if compiled:
            path, stem = next(iter(compiled.items()))
            raise CompiledFile(
                f"{wheel.file_name} has {path} compiled, as {posixpath.basename(modules[stem])}",
                "Patch a version that has a source distribution, or another file.",
            )

    def _package_root(self, top: Path) -> Path:
        """The directory that the patches' paths start from. A wheel has no src/ directory."""
        if self._upstream.subdir:
            return top / self._upstream.subdir

        def patched_files_in(directory: Path) -> int:
            paths = self._stack.paths
            return sum((directory / path).exists() for path in paths) + sum(
                (directory / path).parent.is_dir() for path in paths
            )

        return max((top / name for name in SOURCE_DIRECTORIES), key=patched_files_in)

    def _edits(self, read: Reader, file_name: str) -> Mapping[str, Blob | None]:
        files = {path: read(path) for path in self._stack.paths}
        plan = self._selection.plan(self._stack, files, PriorState(), read)
        while plan.blocked and (converted := _without_crs(plan, files)):
            files |= converted
            plan = self._selection.plan(self._stack, files, PriorState(), read)
        if plan.blocked:
            raise _does_not_apply(plan, file_name)
        for path, blob in plan.edits().items():
            if blob:
                _require_usable(path, files.get(path), blob)
        return plan.edits()


def _without_crs(plan: Plan, files: Mapping[str, Blob | None]) -> dict[str, Blob]:
    """The drifted files that have CRLF, with LF. Wheels for Windows often differ only in that."""
    paths = {drift.path for name in plan.blocked for drift in plan.drifts[name]}
    return {
        path: Blob(blob.data.replace(b"\r\n", b"\n"), blob.git_mode)
        for path in paths
        if (blob := files.get(path)) and 0 < blob.data.count(b"\n") == blob.data.count(b"\r\n")
    }


def _does_not_apply(plan: Plan, file_name: str) -> Conflict:
    lines = [f"{' and '.join(plan.blocked)} cannot be applied to {file_name}"]
    for name in plan.blocked:
        lines += [f"  {name}: {drift.path}: {drift.reason}" for drift in plan.drifts[name]]
    return Conflict(
        "\n".join(lines),
        "Restore the patch from version control, or edit the work tree and run 'gpatch refresh'.",
    )


def _require_usable(path: str, before: Blob | None, after: Blob) -> None:
    if after.is_symlink:
        raise InputError(f"a wheel cannot hold the symlink {path}", "Make it a regular file.")
    if not path.endswith(".py"):
        return
    if (error := syntax_error(after.data)) and not (before and syntax_error(before.data)):
        raise InputError(
            f"{path}:{error}: the patched file does not compile",
            "Correct it in the work tree, then run 'gpatch refresh'.",
        )


def _unpack(file: Path, file_name: str, into: Path) -> Path:
    """Gives the source distribution's top directory."""
    if file_name.endswith(".zip"):
        with zipfile.ZipFile(file) as archive:
            archive.extractall(into)
    else:
        with tarfile.open(file) as tar:
            tar.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.10.12
            tar.extractall(into)
    top, *others = into.iterdir()
    return into if others else top
