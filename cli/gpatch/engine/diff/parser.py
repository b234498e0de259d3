"""Parsing a whole patch file: its line endings, its diffs, and the text between them."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Literal

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.cursor import MAKE_AGAIN, Cursor
from gpatch.engine.diff.headers import FileDiffReader
from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.engine.diff.prose import Prose, as_trailer, read_prose
from gpatch.errors import InputError

MAX_PATCH_BYTES = 64 << 20

_Kind = Literal["stored", "recorded", "imported"]


class NoDiffError(InputError):
    """A file holds text, and nothing that looks like a change."""


def read_patch(name: str, text: bytes, origin: str = "") -> Patch:
    """Parse a patch file of a series."""
    return _parse(name, text, origin, "stored")


def read_recorded_patch(name: str, text: bytes, origin: str = "") -> Patch:
    """Parse the copy of a patch in a receipt or a work tree's state.

    It records what was applied, so what format 1 skipped in it is still skipped, not refused.
    """
    with suppress(InputError):
        return read_patch(name, text, origin)
    return _parse(name, text, origin, "recorded", is_mail=True)


def read_imported_patch(
    text: bytes,
    origin: str,
    strip: int | None = None,
    *,
    is_mail: bool = False,
    first_line: int = 1,
) -> Patch:
    """Parse another tool's patch, which may have any text between its diffs.

    `strip` is patch's -p. `is_mail` says that the text is a mail's body, which starts at
    `first_line` of its file.
    """
    return _parse("", text, origin, "imported", strip, is_mail, first_line)


def too_large(origin: str, limit: int = MAX_PATCH_BYTES) -> InputError:
    return InputError(
        f"{origin}:1: the patch is larger than the limit of {limit >> 20} MiB",
        "Split it into several fixes.",
    )


def _parse(
    name: str,
    text: bytes,
    origin: str,
    kind: _Kind,
    strip: int | None = None,
    is_mail: bool = False,
    first_line: int = 1,
) -> Patch:
    patch = Patch(name, [], origin)
    patch.text = text
    if len(text) > MAX_PATCH_BYTES:
        raise too_large(patch.origin)
    text = text.removeprefix(b"\xef\xbb\xbf")
    if text.partition(b"\n")[0].endswith(b"\r") and text.count(b"\r\n") == text.count(b"\n"):
        text, patch.was_crlf = text.replace(b"\r\n", b"\n").removesuffix(b"\r"), True
    if text and not text.endswith(b"\n"):
        text += b"\n"
    cursor = Cursor(split_lines(text), patch.origin, first_line)
    if _is_html(text) or (len(cursor.lines) == 1 and b"\r+++ " in text):
        raise _not_a_patch(cursor, text)
    try:
        diffs = _read_diffs(cursor, kind, strip, is_mail)
    except InputError:
        _refuse_conflict_markers(cursor)
        raise
    if not diffs:
        raise _not_a_patch(cursor, text)
    patch.changes = [change for _, change in diffs]
    patch.header = b"".join(cursor.lines[: patch.changes[0].line - first_line])
    trailer = as_trailer(b"".join(cursor.lines[cursor.end_of_diff :]))
    # The order of files may change when the patch is written again, so notes move to the end.
    notes = b"".join(prose.as_comments() for prose, _ in diffs[1:] if prose.lines)
    patch.trailer = trailer + notes
    return patch


def _read_diffs(
    cursor: Cursor, kind: _Kind, strip: int | None, is_mail: bool
) -> list[tuple[Prose, FileDiff]]:
    """Each file's diff, with the text above it."""
    reader = FileDiffReader(cursor, strip, is_imported=kind == "imported")
    diffs: list[tuple[Prose, FileDiff]] = []
    while True:
        prose = read_prose(cursor, is_mail=is_mail and not diffs, is_checked=kind != "recorded")
        if not cursor.at_diff():
            break
        diffs.append((prose, reader.read()))
    reader.settle_prefixes()
    diffs = _without_quotations(cursor, diffs, kind)
    for prose, _ in diffs[1:]:
        if kind == "stored" and not prose.starts_mail and (line := prose.line_of_text()):
            raise cursor.error(
                "text stands between two diffs, so the first may be only a quotation",
                "If it is one, indent it. Otherwise, start each line of the text with '#'.",
                line,
                "If it is the output of 'git log -p', move it out of the series, and import it.",
            )
    _number_commits(diffs)
    return diffs


def _without_quotations(
    cursor: Cursor, diffs: list[tuple[Prose, FileDiff]], kind: _Kind
) -> list[tuple[Prose, FileDiff]]:
    """A `---` after a diff may end a message that quotes the diff, or only separate two diffs."""
    kept: list[tuple[Prose, FileDiff]] = []
    start = 0  # of the current commit's diffs, among those kept
    for index, (prose, change) in enumerate(diffs):
        if prose.starts_mail or (prose.starts_commit and kind == "imported"):
            start = len(kept)
        elif kept and (line := prose.line_of_separator()):
            if kind != "recorded" and not _is_quotation(kept[start:], diffs[index:]):
                raise cursor.error(
                    "a '---' line follows a diff, so that diff may be only a quotation",
                    "If it is one, indent it. If it is part of the patch, delete this line.",
                    line,
                )
            prose = kept[start][0]
            del kept[start:]
        kept.append((prose, change))
    return kept


def _is_quotation(
    before: list[tuple[Prose, FileDiff]], after: list[tuple[Prose, FileDiff]]
) -> bool:
    """Whether a message shows diffs without hashes, and then git's diffs of the same files."""
    has_message = len(list(filter(bytes.strip, after[0][0].lines))) > 1
    from_git = {change.path for _, change in after if change.old_hash}
    return has_message and all(not each.old_hash and each.path in from_git for _, each in before)


def _number_commits(diffs: list[tuple[Prose, FileDiff]]) -> None:
    """Text starts a commit. So does a rename or copy that builds on the diffs before it."""
    commit = 0
    earlier: dict[str, FileDiff] = {}  # the diffs of this commit, by their old or only path
    for prose, change in diffs:
        builds_on_earlier = False
        if len(change.paths) == 2 and (last := earlier.get(change.old_path)):
            has_its_result = bool(change.old_hash) and change.old_hash == last.new_hash
            builds_on_earlier = has_its_result or not (change.is_copy or last.is_copy)
        if earlier and (builds_on_earlier or prose.line_of_text()):
            commit, earlier = commit + 1, {}
        change.commit = commit
        earlier[change.old_path or change.path] = change


def _refuse_conflict_markers(cursor: Cursor) -> None:
    """Markers break a patch in many ways, and are then the cause to name."""
    for at, line in enumerate(cursor.lines):
        if line.startswith((b"<<<<<<< ", b">>>>>>> ")):
            raise cursor.error(
                "the patch file holds conflict markers, from a merge that is not resolved",
                "Edit the file to keep one side of each conflict, and delete the markers.",
                cursor.number_of(at),
            ) from None


def _is_html(text: bytes) -> bool:
    """A page may show a patch, with some of its characters escaped."""
    return text[:1024].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml"))


def _not_a_patch(cursor: Cursor, text: bytes) -> InputError:
    line, hint = cursor.number_of(0), MAKE_AGAIN
    if _is_html(text) or b"<head" in text[:1024].lower():
        cause, hint = "this is an HTML page, not a patch", "Download the raw .patch or .diff."
    elif text.startswith((b"\xff\xfe", b"\xfe\xff")):
        cause, hint = "this is UTF-16, which alters a patch's bytes", "Use 'git diff --output'."
    elif text.startswith(b"\x1f\x8b"):
        cause, hint = "this file is compressed with gzip", "Unpack it first."
    elif b"\0" in text:
        cause = "this is a binary file, not a patch"
    elif b"\r+++ " in text:
        cause, hint = "its lines end in CR alone", "Save it with LF line endings."
    elif found := re.search(rb"(?m)^[ \t|*]*(?:@@ -\d|\+\+\+ |diff --git )", text):
        line += text.count(b"\n", 0, found.start())
        cause, hint = "this diff is indented or incomplete", "Get the patch as a plain file."
    elif found := re.search(rb"(?m)^:[0-7]{6} [0-7]{6} ", text):
        line += text.count(b"\n", 0, found.start())
        cause = "the patch lists changed files, but holds no diff"
    else:
        cause = "the file holds no diff" if text.strip() else "the patch file is empty"
        return NoDiffError(f"{cursor.origin}:{line}: {cause}", hint)
    return cursor.error(cause, hint, line)
