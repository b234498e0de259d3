"""Reading a whole patch file: its encoding, its message, and what stands between its diffs."""

from __future__ import annotations

import re

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.cursor import COLOURED, MAKE_AGAIN, Cursor
from gpatch.engine.diff.headers import FileDiffReader
from gpatch.engine.diff.hunks import SEPARATOR
from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.errors import InputError

MAX_PATCH_BYTES = 64 << 20
_MAY_END_A_MESSAGE = b"d-FB\x1b"  # the first bytes of all lines that `_read_changes` heeds there
_BETWEEN_DIFFS = (b"\n", b"#", b"diff ", b"index ", b"Index: ", b"===", b"Only in ", b"Common sub")


def read_patch(
    name: str, text: bytes, origin: str = "", *, strip: int | None = None, prose: bool = False
) -> Patch:
    """Parse a patch. `strip` is patch's -p, and `prose` allows any text between two diffs."""
    patch = Patch(name, [], origin)
    patch.text = text
    if len(text) > MAX_PATCH_BYTES:
        raise too_large(patch.origin)
    text = text.removeprefix(b"\xef\xbb\xbf")
    if text.partition(b"\n")[0].endswith(b"\r") and text.count(b"\r\n") == text.count(b"\n"):
        text, patch.was_crlf = text.replace(b"\r\n", b"\n").removesuffix(b"\r"), True
    if text and not text.endswith(b"\n"):
        text += b"\n"
    cursor = Cursor(split_lines(text), patch.origin)
    if _is_html(text) or (len(cursor.lines) == 1 and b"\r+++ " in text):
        raise _not_a_patch(cursor, text)
    _skip_message(cursor)
    patch.changes = _read_changes(cursor, FileDiffReader(cursor, strip), prose)
    if not patch.changes:
        raise _not_a_patch(cursor, text)
    patch.header = b"".join(cursor.lines[: patch.changes[0].line - 1])
    trailer = re.sub(rb"(?m)^-- ?\n\d+\.\d.*\n", b"", b"".join(cursor.lines[cursor.end_of_diff :]))
    patch.trailer = trailer if trailer.strip() else b""
    return patch


def too_large(origin: str) -> InputError:
    return InputError(
        f"{origin}:1: the patch is larger than the limit of {MAX_PATCH_BYTES >> 20} MiB",
        "Split it into several fixes.",
    )


def _skip_message(cursor: Cursor) -> None:
    """Skip a mail's message, where a diff may be quoted, up to the `---` above its diffstat."""
    at = cursor.at
    while True:
        try:
            at = cursor.lines.index(SEPARATOR, at) + 1
        except ValueError:
            return
        end = at
        while cursor.markers[end : end + 1] == b" ":
            end += 1
        if any(_is_diffstat_total(line) for line in cursor.lines[at:end]):
            if not any(_starts_mail(line) for line in cursor.lines[cursor.at + 1 : at]):
                cursor.at = at
            return


def _is_diffstat_total(line: bytes) -> bool:
    count, _, rest = line[1:].partition(b" ")
    return count.isdigit() and rest.startswith((b"file changed", b"files changed"))


def _starts_mail(line: bytes) -> bool:
    return line.startswith(b"From ") and line.endswith(b" Mon Sep 17 00:00:00 2001\n")


def _read_changes(cursor: Cursor, reader: FileDiffReader, prose: bool) -> list[FileDiff]:
    changes: list[FileDiff] = []
    mail_start = 0  # how many changes came from earlier mails
    stray_text = 0  # the first line of text since this mail's last diff
    while line := cursor.peek():
        if reader.at_change():
            if stray_text and not prose:
                raise cursor.error(
                    "text stands between two diffs, so the first may be only a quotation",
                    "End the message with a line of '---', or remove the text.",
                    stray_text,
                )
            changes.append(reader.read())
            continue
        has_diff = len(changes) > mail_start
        if _starts_mail(line):
            mail_start, stray_text = len(changes), 0
            _skip_message(cursor)
        elif line == SEPARATOR and _diff_follows(cursor):
            del changes[mail_start:]
            stray_text = 0
        elif cause := _lost_change(line, has_diff):
            raise cursor.error(cause)
        elif has_diff and not line.startswith(_BETWEEN_DIFFS):
            stray_text = stray_text or cursor.at + 1
        cursor.at += not reader.at_change()
        if len(changes) == mail_start:
            cursor.skip_to(_MAY_END_A_MESSAGE)
    return changes


def _diff_follows(cursor: Cursor) -> bool:
    rest = (cursor.lines[at] for at in range(cursor.at + 1, len(cursor.lines)))
    return any(line.startswith((b"diff --git ", b"+++ ")) for line in rest)


def _lost_change(line: bytes, has_diff: bool) -> str | None:
    """Why passing over this line would lose part of the patch."""
    if line.startswith((b"diff --cc ", b"diff --combined ")):
        return "this is the combined diff of a merge, which cannot be applied"
    if line.startswith(b"Binary files ") and line.endswith(b" differ\n"):
        return "the patch names a binary file but does not hold its bytes"
    if line.startswith(b"@@ -") and has_diff:
        return "this hunk follows no file's names"
    if line.startswith(b"--- ") and has_diff:
        return "the patch is truncated: no '+++' line follows this one"
    if line.startswith(b"\x1b[") and (b"diff --git " in line or b"@@ -" in line):
        return COLOURED
    return None


def _is_html(text: bytes) -> bool:
    """A page may show a patch, with some of its characters escaped."""
    return text[:1024].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml"))


def _not_a_patch(cursor: Cursor, text: bytes) -> InputError:
    hint = MAKE_AGAIN
    if not text.strip():
        cause = "the patch file is empty"
    elif _is_html(text) or b"<head" in text[:1024].lower():
        cause, hint = "this is an HTML page, not a patch", "Download the raw .patch or .diff."
    elif text.startswith((b"\xff\xfe", b"\xfe\xff")):
        cause, hint = "this is UTF-16, which alters a patch's bytes", "Use 'git diff --output'."
    elif text.startswith(b"\x1f\x8b"):
        cause, hint = "this file is compressed with gzip", "Unpack it first."
    elif b"\r+++ " in text:
        cause, hint = "its lines end in CR alone", "Save it with LF line endings."
    elif b"\n***************" in text:
        cause, hint = "this is a context diff", "Make a unified one, with 'diff -u'."
    else:
        cause = "the file holds no diff"
    return cursor.error(cause, hint, line=1)
