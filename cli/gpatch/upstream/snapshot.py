"""One revision of an upstream, in the forms that its users need. Each is built on demand."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from hashlib import sha256
from pathlib import Path, PurePosixPath

from gpatch.engine.diff.blob import Blob
from gpatch.errors import InputError
from gpatch.series.lock import Pin
from gpatch.series.model import Upstream
from gpatch.upstream import git
from gpatch.upstream.cache import CachedFile, CacheEntry
from gpatch.upstream.files import DirectoryFiles
from gpatch.upstream.git_tree import GitTree, pack_directory, pack_tree, tree_id
from gpatch.upstream.unpack import Member, unpack, write_tree

Progress = Callable[[str], AbstractContextManager[object]]
DOWNLOADED_FILE = "archive"
_LARGE_BYTES = 1 << 20


def original(upstream: Upstream, pin: Pin) -> CacheEntry:
    """What was fetched: a commit's tree, or a file. It is cached by its hash alone."""
    kind = "repositories" if upstream.kind == "git" else "downloads"
    return CacheEntry(kind, pin.identity, f"{upstream.name} {pin.revision}")


class Snapshot(ABC):
    """A revision's `subdir`, read-only, as a directory, a git tree or a mapping."""

    def __init__(self, upstream: Upstream, pin: Pin, progress: Progress) -> None:
        self.upstream = upstream
        self.pin = pin
        self._progress = progress
        self._name = f"{upstream.name} {pin.revision}"
        self._subdir = "/".join(PurePosixPath(upstream.subdir).parts)
        self._original = original(upstream, pin).content
        self._tree = CacheEntry("trees", pin.identity, self._name)

    def directory(self) -> Path:
        """The unpacked files."""
        return self._directory

    def git_tree(self) -> tuple[Path, str]:
        """A bare repository that holds just this tree, in pack files, and the tree's id."""
        return self._repository, tree_id(self._repository)

    def large_files(self) -> dict[str, CachedFile]:
        """The large binary files that `git_tree` leaves out, by path."""
        return {}

    @abstractmethod
    def files(self) -> Mapping[str, Blob]:
        """The files by path, each read when it is asked for."""

    @abstractmethod
    def _unpack(self, into: Path) -> None: ...

    @abstractmethod
    def _pack(self, into: Path) -> None: ...

    @cached_property
    def _directory(self) -> Path:
        top = self._ensure(self._tree, "Unpacking", self._unpack).resolve()
        directory = top / self._subdir
        if not directory.is_dir() or directory.resolve() != directory:
            raise self._missing_subdir()
        return directory

    @cached_property
    def _repository(self) -> Path:
        suffix = "-" + sha256(self._subdir.encode()).hexdigest()[:12] if self._subdir else ""
        suffix += f"-under-{_LARGE_BYTES}" if self.large_files() else ""
        entry = CacheEntry("repositories", self.pin.identity + suffix, self._name)
        return self._ensure(entry, "Indexing", self._pack)

    def _ensure(self, entry: CacheEntry, doing: str, build: Callable[[Path], None]) -> Path:
        if entry.is_valid():
            return entry.content
        with self._progress(f"{doing} {self._name}"):
            return entry.ensure(build)

    def _missing_subdir(self) -> InputError:
        return InputError(
            f"{self._name} has no directory '{self._subdir}'",
            f"Correct `subdir` under [upstream.{self.upstream.name}] in series.toml, "
            "or --subdir for a new series.",
        )


class GitSnapshot(Snapshot):
    """A commit."""

    def files(self) -> Mapping[str, Blob]:
        return self._files

    @cached_property
    def _files(self) -> GitTree:
        return GitTree(*self.git_tree())

    def _unpack(self, into: Path) -> None:
        files = GitTree(self._original, tree_id(self._original)).items()
        members = (Member(path, blob.git_mode, len(blob.data), [blob.data]) for path, blob in files)
        write_tree(members, into, self._name)

    def _pack(self, into: Path) -> None:
        subtree = f"{tree_id(self._original)}:{self._subdir}"
        if git.run(self._original, "cat-file", "-t", subtree, allow=(0, 128)) != b"tree\n":
            raise self._missing_subdir()
        pack_tree(self._original, subtree, into)


class ArchiveSnapshot(Snapshot):
    """A wheel, an sdist, or any other archive."""

    def files(self) -> Mapping[str, Blob]:
        return self._files

    def large_files(self) -> dict[str, CachedFile]:
        return {
            path: file
            for path, file in self._listing.items()
            # git's list of excluded files cannot name a path that has a line break.
            if file.size >= _LARGE_BYTES and path.isprintable() and _is_binary(file.path)
        }

    @cached_property
    def _files(self) -> DirectoryFiles:
        return DirectoryFiles(self.directory(), self._listing)

    @cached_property
    def _listing(self) -> dict[str, CachedFile]:
        self.directory()
        prefix = self._subdir + "/" if self._subdir else ""
        files = self._tree.files().items()
        return {path.removeprefix(prefix): file for path, file in files if path.startswith(prefix)}

    def _unpack(self, into: Path) -> None:
        unpack(self._original / DOWNLOADED_FILE, into, self._name)

    def _pack(self, into: Path) -> None:
        large = self.large_files()
        pack_directory(self.directory(), (p for p in self._listing if p not in large), into)


def _is_binary(file: Path) -> bool:
    """As git judges it."""
    with file.open("rb") as stream:
        return b"\0" in stream.read(8000)
