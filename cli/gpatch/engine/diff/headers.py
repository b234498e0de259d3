"""Parsing the diff of one file: git's headers or plain names, then the body."""

from __future__ import annotations

import re

from gpatch.engine.diff.blob import EMPTY_HASH, EXECUTABLE, REGULAR, SYMLINK
from gpatch.engine.diff.cursor import Cursor
from gpatch.engine.diff.hunks import read_hunks
from gpatch.engine.diff.model import FileDiff
from gpatch.engine.diff.paths import (
    NO_FILE,
    prefix_depth,
    read_marked_name,
    split_git_names,
    strip_prefix,
    unquote,
)

_GIT_HEADER = re.compile(
    rb"(index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    rb"|(?:dis)?similarity index) (.*)"
)


class FileDiffReader:
    """A parser of file diffs. `strip` is patch's -p. Without it, the names show the prefix."""

    def __init__(self, cursor: Cursor, strip: int | None, *, is_imported: bool) -> None:
        self._cursor = cursor
        self._strip = strip
        self._is_imported = is_imported
        self._last_depth: int | None = None
        self._prefixes: set[str] = set()  # the directories that pairs of names show to be prefixes
        self._one_sided: list[tuple[FileDiff, str]] = []  # plain diffs against /dev/null

    def read(self) -> FileDiff:
        cursor = self._cursor
        change = FileDiff(line=cursor.number_of(cursor.at))
        try:
            if cursor.at_file_names():
                self._read_plain(change)
            else:
                self._read_git(change)
        except ValueError as error:
            raise cursor.error(f"this header is broken: {error}", line=change.line) from None
        if self._last_depth is not None:
            change.strip = self._last_depth
        self._check(change)
        return change

    def settle_prefixes(self) -> None:
        """A name opposite /dev/null shows no prefix, so it takes that of the whole patch."""
        for change, name in self._one_sided:
            top, slash, _ = name.partition("/")
            if top in self._prefixes:
                path = strip_prefix(name, 1)
            elif not (self._is_imported and slash) or self._last_depth is None:
                continue
            elif self._prefixes:
                raise self._cursor.error(
                    f"{name} lacks the prefix that the patch's other names have",
                    "Correct the name, or give -p to strip as many directories from every name.",
                    change.line,
                )
            else:
                path = strip_prefix(name, 0)
            change.old_path, change.new_path = change.old_path and path, change.new_path and path

    def _path(self, old: str, new: str) -> str:
        """One path from the two names of a file that is not renamed."""
        depth = self._strip if self._strip is not None else prefix_depth(old, new)
        if depth == 1 and self._strip is None:
            self._prefixes.update(name.partition("/")[0] for name in (old, new))
        depth = self._last_depth = self._last_depth if depth is None else depth
        if old == NO_FILE or new == NO_FILE:
            return strip_prefix(new if old == NO_FILE else old, depth)
        old, new = strip_prefix(old, depth), strip_prefix(new, depth)
        return old if new.startswith(old) else new  # file against file.new, or file.orig

    def _read_plain(self, change: FileDiff) -> None:
        old, old_absent = read_marked_name(self._cursor.take())
        new, new_absent = read_marked_name(self._cursor.take())
        path = self._path(old, new)
        change.names = old, new
        if self._strip is None and NO_FILE in change.names:
            self._one_sided.append((change, new if old == NO_FILE else old))
        if self._cursor.peek().startswith((b"+", b"-")) and not self._cursor.at_file_names():
            raise self._cursor.error("this line follows no hunk header")
        change.hunks = read_hunks(self._cursor)
        # Reproducible builds date every file 1970, so the hunks must agree.
        creates = old == NO_FILE or (old_absent and _starts_empty(change))
        deletes = new == NO_FILE or (new_absent and _ends_empty(change))
        change.old_path = "" if creates else path
        change.new_path = "" if deletes else path

    def _read_git(self, change: FileDiff) -> None:
        cursor = self._cursor
        names = split_git_names(cursor.take())
        fields = {}
        while field := _GIT_HEADER.match(cursor.peek()):
            fields[field[1].decode()] = field[2]
            cursor.at += 1
        creates, deletes = "new file mode" in fields, "deleted file mode" in fields
        if cursor.at_file_names():
            old, new = read_marked_name(cursor.take())[0], read_marked_name(cursor.take())[0]
            creates, deletes = creates or old == NO_FILE, deletes or new == NO_FILE
            if not (names and (creates or deletes)):
                names = old, new
            if not cursor.peek().startswith(b"@@"):
                raise cursor.error("the patch is truncated: no hunk follows the file's names")
        _read_modes_and_hashes(change, fields)

        change.is_copy = "copy from" in fields
        verb = "copy" if change.is_copy else "rename"
        if f"{verb} from" in fields and f"{verb} to" in fields:
            depth = max((self._strip or 1) - 1, 0)
            change.old_path = strip_prefix(unquote(fields[f"{verb} from"]), depth)
            change.new_path = strip_prefix(unquote(fields[f"{verb} to"]), depth)
            if not (change.old_path and change.new_path):
                raise ValueError("a name is empty")
        elif names and not any(key.startswith(("copy", "rename")) for key in fields):
            path = self._path(*names)
            change.old_path, change.new_path = "" if creates else path, "" if deletes else path
        else:
            raise ValueError("it does not name both files")

        if cursor.peek() == b"GIT binary patch\n":
            cursor.at += 1
            change.binary = self._read_binary(), self._read_binary()
            cursor.end_of_diff = cursor.at
        else:
            change.hunks = read_hunks(cursor)

    def _read_binary(self) -> list[bytes]:
        cursor, start = self._cursor, self._cursor.at
        if not cursor.peek().startswith((b"literal ", b"delta ")):
            raise cursor.error("this binary patch is truncated: it needs both directions")
        while cursor.peek() not in (b"\n", b""):
            cursor.at += 1
        cursor.at += 1
        return cursor.lines[start : cursor.at - 1]

    def _check(self, change: FileDiff) -> None:
        cause = None
        has_body = change.hunks or change.binary
        if not has_body and self._cursor.peek().startswith(b"Binary files "):
            cause = "the patch names a binary file but does not hold its bytes"
        elif not change.path:
            cause = "this header names no file"
        elif change.binary and not (change.old_hash and change.new_hash):
            cause = "a binary patch needs its 'index' line"
        elif not has_body and not change.new_path and change.old_hash != change.new_hash:
            # `git diff -D` writes this. It can be imported, but not reverted.
            if not self._is_imported:
                raise self._cursor.error(
                    f"the patch is truncated: it deletes {change.path} without its lines",
                    "If 'git diff -D' wrote it, move it out of the series, and import it.",
                    change.line,
                )
        elif not has_body and (
            change.old_hash != change.new_hash
            or (change.old_path == change.new_path and not change.changes_mode)
        ):
            cause = f"the patch is truncated: it holds no change for {change.path}"
        elif change.hunks and not change.old_path and not _starts_empty(change):
            cause = f"{change.path} is created, yet its hunks have old lines"
        elif change.hunks and not change.new_path and not _ends_empty(change):
            cause = f"{change.path} is deleted, yet its hunks have new lines"
        if cause:
            raise self._cursor.error(cause, line=change.line)


def _starts_empty(change: FileDiff) -> bool:
    return [(hunk.start, hunk.old_count) for hunk in change.hunks] == [(0, 0)]


def _ends_empty(change: FileDiff) -> bool:
    return [(hunk.start, hunk.new_count) for hunk in change.hunks] == [(0, 0)]


def _read_modes_and_hashes(change: FileDiff, fields: dict[str, bytes]) -> None:
    hashes, _, mode = fields.get("index", b"").partition(b" ")
    change.old_mode = _mode(fields.get("old mode") or fields.get("deleted file mode") or mode)
    change.new_mode = _mode(fields.get("new mode") or fields.get("new file mode") or mode)
    old, _, new = hashes.decode("ascii").partition("..")
    if min(len(old), len(new)) >= 4:
        # Zeros stand for no file, which has the lines of an empty one.
        change.old_hash = old if old.strip("0") else EMPTY_HASH[: len(new)]
        change.new_hash = new if new.strip("0") else EMPTY_HASH[: len(old)]


def _mode(field: bytes) -> int:
    if not field:
        return 0
    mode = int(field, 8)
    if mode == SYMLINK:
        return SYMLINK
    if mode & ~0o7777 != 0o100000:
        raise ValueError(
            f"mode {mode:o} is not a file or a symlink, and submodules are not patched"
        )
    return EXECUTABLE if mode & 0o100 else REGULAR
