"""Git trees: reading their files on demand, and packing one into a bare repository of its own."""

from __future__ import annotations

import atexit
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from gpatch.engine.diff.blob import Blob
from gpatch.errors import FileError
from gpatch.upstream import git
from gpatch.upstream.files import check_fits_in_memory, git_mode, read_chunks

_OPEN_REPOSITORIES = 16
_TREE_REF = "refs/tree"


class GitTree(Mapping[str, Blob]):
    """The files of a git tree, without its submodules.

    `entries` gives each path's mode and object id.
    """

    def __init__(self, directory: Path, treeish: str) -> None:
        self._directory = directory.resolve()
        self.entries: dict[str, tuple[int, str]] = {}
        listing = git.run(directory, "ls-tree", "-rz", "--full-tree", "--end-of-options", treeish)
        for record in os.fsdecode(listing).split("\0")[:-1]:
            header, _, path = record.partition("\t")
            mode, kind, object_id = header.split()
            if kind == "blob":
                self.entries[path] = (int(mode, 8), object_id)

    def __getitem__(self, path: str) -> Blob:
        mode, object_id = self.entries[path]
        return Blob(read_object(self._directory, object_id, path), mode)

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class _Reader:
    """One `git cat-file`, which reads a repository's objects until it is closed."""

    def __init__(self, directory: Path) -> None:
        self._stack = ExitStack()
        self._git = self._stack.enter_context(git.process(directory, "cat-file", "--batch"))

    def read(self, object_id: str, path: str) -> bytes | None:
        assert self._git.stdin and self._git.stdout
        with suppress(BrokenPipeError):
            os.write(self._git.stdin.fileno(), object_id.encode() + b"\n")
        header = self._git.stdout.readline().split()
        if len(header) != 3:
            return None
        size = int(header[2])
        check_fits_in_memory(path, size)
        data = self._git.stdout.read(size)
        return data if self._git.stdout.read(1) else None

    def close(self) -> None:
        self._stack.close()


_readers: dict[Path, _Reader] = {}  # the most recently used comes last
_lock = threading.Lock()


def read_object(directory: Path, object_id: str, path: str) -> bytes:
    """A blob's bytes. `path` is for messages."""
    with _lock:
        # A second try gets a new reader: the repository may have been rebuilt under the old one.
        for _ in range(2):
            reader = _readers.pop(directory, None) or _Reader(directory)
            data = None
            try:
                data = reader.read(object_id, path)
            finally:
                if data is None:
                    reader.close()
            if data is not None:
                _readers[directory] = reader
                if len(_readers) > _OPEN_REPOSITORIES:
                    _readers.pop(next(iter(_readers))).close()
                return data
    raise FileError(
        f"the repository {directory} has lost the contents of {path}",
        "Run 'gpatch reset' if it is a work tree, and otherwise 'gpatch cache clear'.",
    )


@atexit.register
def _close_readers() -> None:
    while _readers:
        _readers.popitem()[1].close()


def init_bare(repository: Path) -> None:
    repository.mkdir(exist_ok=True)
    git.run(repository, "init", "--quiet", "--bare")


def tree_id(repository: Path) -> str:
    return (repository / _TREE_REF).read_text().strip()


def pack_tree(source: Path, treeish: str, into: Path, *, inflate: bool = False) -> None:
    """Copy a tree from another repository. With `inflate` it is larger, but checks out quickly."""
    tree = git.run(source, "rev-parse", "--verify", treeish)
    init_bare(into)
    prefix = str(into / "objects" / "pack" / "pack")
    options = ("--compression=0", "--no-reuse-object") if inflate else ()
    git.run(source, "pack-objects", "--quiet", "--revs", "--window=0", *options, prefix, stdin=tree)
    (into / _TREE_REF).write_bytes(tree)


def pack_directory(directory: Path, paths: Iterable[str], into: Path) -> None:
    """Make a tree of these files, which no ignore rule or attribute can alter."""
    imported = into.with_name("imported")
    init_bare(imported)
    git.run(imported, "config", "pack.compression", "1")
    git.feed(imported, _import_stream(directory, paths), "fast-import", "--quiet", "--depth=0")
    pack_tree(imported, "imported^{tree}", into)


def _import_stream(directory: Path, paths: Iterable[str]) -> Iterator[bytes]:
    yield b"feature done\ncommit refs/heads/imported\ncommitter gpatch <> 0 +0000\ndata 0\n"
    for path in paths:
        status = (directory / path).lstat()
        quoted = re.sub(rb'["\\\n]', lambda found: b"\\%03o" % ord(found[0]), os.fsencode(path))
        yield b'M %o inline "%s"\ndata %d\n' % (git_mode(status.st_mode), quoted, status.st_size)
        yield from read_chunks(directory / path)
    yield b"\ndone\n"
