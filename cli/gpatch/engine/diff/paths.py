"""File names as diffs spell them."""

from __future__ import annotations

import re

NO_FILE = "/dev/null"
# The epoch in any time zone, as GNU and BSD write it, and Subversion's words.
_ABSENT = (
    rb"1970-01-01 |1969-12-31 |Thu Jan +0?1 .*\b1970\b|Wed Dec 31 .*\b1969\b"
    rb"|\(nonexistent\)|\(revision 0\)"
)
_ESCAPES = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))


def unquote(name: bytes) -> str:
    """Undo git's C-style quoting. Raises ValueError for a broken escape."""
    if name.endswith(b"\r"):
        raise ValueError("it ends in CRLF, but not every line of the patch does")
    if name.startswith(b'"'):
        if len(name) < 2 or not name.endswith(b'"'):
            raise ValueError("a quote is not closed")
        rest, name = name[1:-1], b""
        while b"\\" in rest:
            plain, _, rest = rest.partition(b"\\")
            if rest[:1] and rest[0] in _ESCAPES:
                byte, rest = _ESCAPES[rest[0]], rest[1:]
            else:
                byte, rest = int(rest[:3], 8), rest[3:]
            name += plain + bytes([byte])
        name += rest
    return name.decode(errors="surrogateescape")


def quote(path: str) -> bytes:
    """A path with git's C-style quoting, if it needs any."""
    name = path.encode(errors="surrogateescape")
    if path.isascii() and path.isprintable() and '"' not in path and "\\" not in path:
        return name
    letters = {byte: letter for letter, byte in _ESCAPES.items()}
    escaped = b""
    for byte in name:
        if byte in letters:
            escaped += b"\\%c" % letters[byte]
        elif 32 <= byte < 127:
            escaped += bytes([byte])
        else:
            escaped += b"\\%03o" % byte
    return b'"' + escaped + b'"'


def read_marked_name(line: bytes) -> tuple[str, bool]:
    """The name on a `---` or `+++` line, and whether the line says that there is no such file."""
    name, tab, stamp = line[4:].rstrip(b"\n").partition(b"\t")
    if not tab and b" " in name:
        name, stamp = _split_spaced_stamp(name)
    path = unquote(name)
    return path, path == NO_FILE or bool(stamp and re.match(_ABSENT, stamp))


def _split_spaced_stamp(field: bytes) -> tuple[bytes, bytes]:
    """Editors and web pages turn the tab before a timestamp into spaces."""
    found = re.search(rb" +(\d{4}-\d\d-\d\d \d\d:\d\d.*|\w{3} \w{3} +\d+ \d\d:\d\d:.*)?$", field)
    return (field[: found.start()], found[1] or b"") if found else (field, b"")


def split_git_names(line: bytes) -> tuple[str, str] | None:
    """The two names of a `diff --git` line, unless spaces in them leave that open."""
    both = line[len(b"diff --git ") :].rstrip(b"\n")
    if both.count(b" ") == 1:
        old, new = both.split(b" ")
        return unquote(old), unquote(new)
    middle = len(both) // 2
    cuts = [at for at, byte in enumerate(both) if byte == ord(" ")]
    for cut in sorted(cuts, key=lambda at: abs(at - middle)):
        old, new = both[:cut], both[cut + 1 :]
        if old.partition(b"/")[2] == new.partition(b"/")[2] != b"" or old == new:
            return unquote(old), unquote(new)
    return None


def prefix_depth(old: str, new: str) -> int | None:
    """How many leading directories are not part of the path, if these two names tell."""
    if NO_FILE in (old, new):
        return None
    (old_top, _, old_rest), (new_top, _, new_rest) = old.partition("/"), new.partition("/")
    return int(bool(old_rest and new_rest) and old_top != new_top)


def strip_prefix(name: str, depth: int | None) -> str:
    if depth is None:
        depth = int(name.startswith(("a/", "b/")))
    for _ in range(depth):
        name = name.partition("/")[2].lstrip("/") or name
    while name.startswith("./"):
        name = name[2:]
    return name
