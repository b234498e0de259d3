"""Making sure that a build from source takes the fixes. A build can ignore any file that it has."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from gpatch.dependency.wheel import Wheel
from gpatch.engine.diff.blob import Blob
from gpatch.errors import InputError

EXTENSION = re.compile(r"((?:.*/)?[^/.]+)[^/]*\.(so|pyd)$")
_CYTHON_SUFFIXES = (".pyx", ".pxd", ".pxi")
COMPILED_SUFFIXES = (*_CYTHON_SUFFIXES, ".c", ".cc", ".cpp", ".h", ".hpp", ".rs")


class PatchedSource:
    """An unpacked source distribution, with edits to the files under `root`."""

    def __init__(self, root: Path, edits: Mapping[str, Blob | None]) -> None:
        self._root = root
        self._edits = {PurePosixPath(path): blob for path, blob in edits.items()}
        existing = (path for path in self._edits if (root / path).is_file())
        self._before = {path: (root / path).read_bytes() for path in existing}
        # For a new file, the nearest directory that upstream has.
        self._homes = {
            path: next(each for each in path.parents if (root / each).is_dir())
            for path in self._edits.keys() - self._before.keys()
        }
        self._removed = dict(self._generated())  # each with the patched file that it was made from

    def write(self) -> None:
        """Apply the edits, and remove what was generated from the files as they were."""
        for path, blob in {**dict.fromkeys(self._removed), **self._edits}.items():
            file = self._root / path
            file.unlink(missing_ok=True)
            if blob:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(blob.data)
                file.chmod(blob.git_mode & 0o777)

    def not_regenerated(self, modules: Collection[str] = ()) -> tuple[str, ...]:
        """A cause and a hint, if a removed file is still missing and gave none of these modules."""
        for path, source in self._removed.items():
            if _module(path) not in modules and not (self._root / path).exists():
                return (
                    f"{path} was generated from the unpatched {source}, so gpatch removed it, and "
                    "the build did not generate it again",
                    "Generate it in the work tree, as part of the fix. If it is not there, first "
                    "set `sdist = true` for the upstream, and run 'gpatch lock --update'.",
                )
        return ()

    def require_fixes_in(self, wheel: Wheel, extensions: Mapping[str, str] = {}) -> None:
        """A build may rewrite or leave out a file, so only what is surely wrong is refused.

        `extensions` gives the module that upstream's wheels compile each patched source into.
        """
        # Some builds go on without an extension that they cannot compile. A .py file then runs.
        modules = [_module(path) for path in wheel.members if EXTENSION.match(path)]
        modules += [_module(path) for path, made in self._removed.items() if made.suffix == ".py"]
        if missing := self.not_regenerated(modules):
            raise InputError(*missing)
        for source, module in extensions.items():
            if _module(module) not in modules:
                raise InputError(
                    f"the build went on without {module}, so the patched {source} was not compiled",
                    "Check that a compiler is installed, and that the patched file compiles.",
                )
        for path, blob in self._edits.items():
            built, before = wheel.read(str(path)), self._before.get(path)
            if built and built.data == before and not (blob and blob.data == before):
                fault = f"has {path} as it is without the fixes"
            elif blob and not built and before is None and self._belongs_in(wheel, path):
                fault = f"lacks {path}, which a fix adds"
            else:
                continue
            raise InputError(
                f"the wheel that was built from the patched source {fault}",
                "Patch the build's list of files too, or make the fix in another file.",
            )

    def _belongs_in(self, wheel: Wheel, path: PurePosixPath) -> bool:
        """Whether a new file is part of what is installed, unlike a test or a source of C."""
        if path.suffix in COMPILED_SUFFIXES:
            return False
        if home := self._homes[path].parts:
            return any(each.startswith("/".join([*home, ""])) for each in wheel.members)
        # At the top of the source, it counts if patched code that is installed imports it.
        name = re.escape(path.parts[0].partition(".")[0].encode())
        installed = (blob for each, blob in self._edits.items() if str(each) in wheel.members)
        imported = re.compile(rb"(import|from) +%b\b" % name)
        return any(blob and imported.search(blob.data) for blob in installed)

    def _generated(self) -> Iterator[tuple[PurePosixPath, PurePosixPath]]:
        """Extension modules and Cython's output, unless a fix edits them too."""
        sources = [each for each in self._before if each.suffix in (".py", *COMPILED_SUFFIXES)]
        for file in sorted(self._root.rglob("*")):
            path = PurePosixPath(file.relative_to(self._root).as_posix())
            if path in self._edits or file.suffix not in (".c", ".cpp", ".so", ".pyd"):
                continue
            data = file.read_bytes() if file.suffix in (".c", ".cpp") and file.is_file() else b""
            is_cython = data.startswith(b"/* Generated by Cython")
            for source in sources if is_cython or EXTENSION.match(file.name) else ():
                # Cython's output names each file that it read.
                name = source.name if source.suffix in _CYTHON_SUFFIXES else str(source)
                is_named = re.search(rb'["/]%b"' % re.escape(name.encode()), data)
                is_beside = (source.parent, source.stem) == (path.parent, _module(path))
                is_input = not is_cython or source.suffix in (".py", *_CYTHON_SUFFIXES)
                if is_input and (is_beside or is_named):
                    yield path, source


def _module(path: str | PurePosixPath) -> str:
    return PurePosixPath(path).name.partition(".")[0]
