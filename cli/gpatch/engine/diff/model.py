"""A patch, its changes to files, and their hunks."""

from __future__ import annotations

from gpatch.engine.diff.blob import SYMLINK, hex_digest

KEPT, ADDED, REMOVED = b" +-"


class Hunk:
    """One hunk of a diff. Each line starts with its marker, and ends as it does in the file."""

    __slots__ = ("heading", "line", "lines", "new_count", "old_count", "scope", "start", "twin")

    def __init__(
        self, start: int, lines: list[bytes], old_count: int, new_count: int, line: int = 0
    ) -> None:
        self.start = start  # how many lines of the old file come before it
        self.lines = lines
        self.old_count = old_count
        self.new_count = new_count
        self.line = line  # of its header, in the patch file
        self.heading = b""  # what follows its second `@@`, usually a definition's first line
        self.scope = ""  # the qualified name of the definition that it must apply in
        self.twin = False  # its lines match twice there, so only the file's hash can place it

    def old_lines(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] != ADDED]

    def new_lines(self) -> list[bytes]:
        return [line[1:] for line in self.lines if line[0] != REMOVED]

    def margins(self) -> tuple[int, int]:
        """How many lines of context come before the first change, and after the last."""
        markers = bytes([line[0] for line in self.lines])
        return len(markers) - len(markers.lstrip(b" ")), len(markers) - len(markers.rstrip(b" "))

    def copy(self, *, start: int | None = None, lines: list[bytes] | None = None) -> Hunk:
        start = self.start if start is None else start
        hunk = Hunk(start, lines or self.lines, self.old_count, self.new_count, self.line)
        hunk.heading, hunk.scope, hunk.twin = self.heading, self.scope, self.twin
        return hunk


class FileDiff:
    """The diff of one file. An empty path, mode or hash is one that it does not give."""

    __slots__ = (
        "binary",
        "commit",
        "hunks",
        "is_copy",
        "line",
        "names",
        "new_hash",
        "new_mode",
        "new_path",
        "old_hash",
        "old_mode",
        "old_path",
        "strip",
    )

    def __init__(self, old_path: str = "", new_path: str = "", line: int = 0) -> None:
        self.old_path = old_path  # empty for a file that the patch creates
        self.new_path = new_path  # empty for a file that the patch deletes
        self.line = line
        self.old_mode = self.new_mode = 0
        self.old_hash = self.new_hash = ""  # as in the `index` line, so perhaps abbreviated
        self.is_copy = False
        self.names: tuple[str, str] | None = None  # as a plain diff spells them, with prefixes
        self.strip = 1  # how many leading directories its names lost
        self.commit = 0  # which of its patch file's commits it belongs to; they apply in order
        self.hunks: list[Hunk] = []
        self.binary: tuple[list[bytes], list[bytes]] | None = None  # forward and reverse

    @property
    def path(self) -> str:
        return self.new_path or self.old_path

    @property
    def paths(self) -> list[str]:
        return [path for path in dict.fromkeys((self.old_path, self.new_path)) if path]

    @property
    def changes_mode(self) -> bool:
        return bool(self.old_mode and self.new_mode) and self.old_mode != self.new_mode

    @property
    def is_symlink(self) -> bool:
        return SYMLINK in (self.old_mode, self.new_mode)

    def copy(self, hunks: list[Hunk] | None = None) -> FileDiff:
        change = FileDiff()
        for field in self.__slots__:
            setattr(change, field, getattr(self, field))
        if hunks is not None:
            change.hunks = hunks
        return change


class Patch:
    """One fix's changes for one release."""

    __slots__ = ("changes", "header", "name", "origin", "text", "trailer", "was_crlf")

    def __init__(self, name: str, changes: list[FileDiff], origin: str = "") -> None:
        self.name = name
        self.changes = changes
        self.origin = origin or name  # the file to name in messages
        self.text = b""  # as it was read
        self.header = b""  # the text above the diff
        self.trailer = b""  # the text after the diff, and then any notes between its files
        self.was_crlf = False  # converted as a whole, which hides the endings of its own lines

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for change in self.changes for path in change.paths))

    @property
    def is_open_ended(self) -> bool:
        """Whether its text stops without a newline, and so may have been cut off."""
        return bool(self.changes) and self.text[-1:] not in b"\r\n"

    @property
    def revision(self) -> str:
        """`changes_digest`, then a dot and a digest of the context that places those changes."""
        parts = []
        for change in sorted(self.changes, key=lambda change: change.path):
            for hunk in change.hunks:
                parts += [b"@%d\n" % (hunk.start if hunk.twin else 0), *hunk.lines]
        return f"{self.changes_digest}.{hex_digest('sha256', b''.join(parts))[:8]}"

    @property
    def changes_digest(self) -> str:
        """A digest of the paths, definitions and changed lines, and of no offset or context."""
        parts = []
        for change in sorted(self.changes, key=lambda change: change.path):
            mode = change.new_mode if change.changes_mode or not change.old_path else 0
            binary = change.new_hash if change.binary else ""
            facts = f"\0{change.old_path}\0{change.new_path}\0{mode:o}\0{binary}\0"
            parts.append(facts.encode(errors="surrogateescape"))
            scope = ""
            for hunk in change.hunks:
                if hunk.scope != scope:
                    scope = hunk.scope
                    parts.append(f"\0{scope}\0".encode())
                parts.append(b"".join([line for line in hunk.lines if line[0] != KEPT]))
        return hex_digest("sha256", *parts)[:16]

    def with_changes(self, changes: list[FileDiff]) -> Patch:
        patch = Patch(self.name, changes, self.origin)
        patch.text, patch.header, patch.was_crlf = self.text, self.header, self.was_crlf
        patch.trailer = self.trailer
        return patch
