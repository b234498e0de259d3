"""Making a patched wheel from one of upstream's files: a wheel, or a source distribution."""

from __future__ import annotations

import posixpath
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from gpatch.dependency import pip
from gpatch.dependency.wheel import Wheel
from gpatch.engine.diff.blob import Blob
from gpatch.engine.plan import Plan, PriorState
from gpatch.engine.selection import Reader, Selection
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, InputError
from gpatch.series.model import Upstream
from gpatch.target.files import TargetFiles
from gpatch.target.paths import SOURCE_DIRECTORIES
from gpatch.target.syntax import syntax_error

_EXTENSION = re.compile(r"((?:.*/)?[^/.]+)[^/]*\.(so|pyd)$")
_COMPILED_SUFFIXES = (".py", ".pyx", ".pxd", ".pxi", ".c", ".cc", ".cpp")


class CompiledFile(InputError):
    """A wheel has an extension module that was made from a patched file."""


class WheelBuilder:
    """Builds wheels with one selection of a release's fixes, and one local version label."""

    def __init__(self, upstream: Upstream, stack: Stack, selection: Selection, label: str) -> None:
        self._upstream = upstream
        self._stack = stack
        self._selection = selection
        self._label = label

    def from_wheel(self, file: Path, file_name: str, directory: Path) -> Path:
        """Raises CompiledFile if the fixes can take effect only through a new build."""
        with file.open("rb") as stream:
            wheel = Wheel(stream, file_name)
            self._require_not_compiled(wheel)
            return wheel.repack(self._edits(wheel.read, file_name), self._label, directory)

    def from_sdist(
        self, file: Path, file_name: str, directory: Path, pip_env: Mapping[str, str]
    ) -> Path:
        """This runs upstream's build code, and gives a wheel for this Python and platform."""
        with tempfile.TemporaryDirectory() as scratch:
            top = _unpack(file, file_name, Path(scratch, "source"))
            files = TargetFiles(str(self._package_root(top)))
            for path, blob in self._edits(files.read, file_name).items():
                _write(Path(files.locate(path)), blob)
            built = pip.build_wheel(top, Path(scratch, "built"), pip_env)
            with built.open("rb") as stream:
                return Wheel(stream, built.name).repack({}, self._label, directory)

    def _require_not_compiled(self, wheel: Wheel) -> None:
        modules = {found[1]: path for path in wheel.members if (found := _EXTENSION.match(path))}
        for path in sorted(self._stack.paths_patched_by(self._selection.names)):
            stem, suffix = posixpath.splitext(path)
            if suffix == ".pxi":  # Cython includes it in a module of another name
                directory = posixpath.dirname(path)
                stem = next((each for each in modules if posixpath.dirname(each) == directory), "")
            if suffix in _COMPILED_SUFFIXES and (module := modules.get(stem)):
                raise CompiledFile(
                    f"{wheel.file_name} has {path} compiled, as {posixpath.basename(module)}",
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


def _write(file: Path, blob: Blob | None) -> None:
    file.unlink(missing_ok=True)
    if blob:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(blob.data)
        file.chmod(blob.git_mode & 0o777)
