"""Bare repositories that hold one tree in one pack, for work trees to link or copy."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpatch.upstream import git
from gpatch.upstream.files import git_mode, read_chunks

_TREE_REF = "refs/tree"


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
