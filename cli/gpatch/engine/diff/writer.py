"""Writing changes as a git diff."""

from __future__ import annotations

from gpatch.engine.diff.blob import REGULAR
from gpatch.engine.diff.hunks import header_note
from gpatch.engine.diff.model import FileDiff, Hunk
from gpatch.engine.diff.paths import quote


def write_changes(changes: list[FileDiff], *, keep_headings: bool = False) -> bytes:
    """A hunk's heading is gpatch's note, or with `keep_headings` the one that it was read with."""
    return b"".join(line for change in changes for line in _change_lines(change, keep_headings))


def _change_lines(change: FileDiff, keep_headings: bool) -> list[bytes]:
    old, new = quote("a/" + (change.old_path or change.path)), quote("b/" + change.path)
    lines = [b"diff --git %s %s\n" % (old, new)]
    index_mode = b""
    if not change.old_path:
        lines.append(b"new file mode %o\n" % (change.new_mode or REGULAR))
    elif not change.new_path:
        lines.append(b"deleted file mode %o\n" % (change.old_mode or REGULAR))
    elif change.changes_mode:
        lines.append(b"old mode %o\nnew mode %o\n" % (change.old_mode, change.new_mode))
    elif change.old_mode:
        index_mode = b" %o" % change.old_mode
    if len(change.paths) == 2:
        verb = b"copy" if change.is_copy else b"rename"
        lines.append(b"%s from %s\n" % (verb, quote(change.old_path)))
        lines.append(b"%s to %s\n" % (verb, quote(change.new_path)))
    if change.old_hash and (change.old_hash != change.new_hash or not change.old_path):
        old_hash = change.old_hash if change.old_path else "0" * len(change.old_hash)
        new_hash = change.new_hash if change.new_path else "0" * len(change.new_hash)
        lines.append(f"index {old_hash}..{new_hash}".encode() + index_mode + b"\n")

    if change.binary:
        lines += [b"GIT binary patch\n", *change.binary[0], b"\n", *change.binary[1], b"\n"]
    elif change.hunks:
        lines.append(b"--- " + _marked(old if change.old_path else b"/dev/null"))
        lines.append(b"+++ " + _marked(new if change.new_path else b"/dev/null"))
    growth = 0
    for hunk in change.hunks:
        heading = (b" " + hunk.heading).rstrip() if keep_headings else header_note(hunk)
        lines += _hunk_lines(hunk, growth, heading)
        growth += hunk.new_count - hunk.old_count
    return lines


def _marked(name: bytes) -> bytes:
    # GNU patch needs the tab to see where a name with spaces ends.
    return name + (b"\t\n" if b" " in name else b"\n")


def _hunk_lines(hunk: Hunk, growth: int, heading: bytes) -> list[bytes]:
    old, new = _range(hunk.start, hunk.old_count), _range(hunk.start + growth, hunk.new_count)
    body = [
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in hunk.lines
    ]
    return [b"@@ -%s +%s @@%s\n" % (old, new, heading), *body]


def _range(before: int, count: int) -> bytes:
    first = before + 1 if count else before
    return b"%d" % first if count == 1 else b"%d,%d" % (first, count)
