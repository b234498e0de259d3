"""The text around a patch file's diffs: messages, and lines that must not be mistaken for them.

Other tools describe changes in many forms besides unified diffs. None of those is parsed. Each is
recognised just well enough to be refused, so that no change is skipped as if it were a comment.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from gpatch.engine.diff.blob import split_lines
from gpatch.engine.diff.cursor import COLOURED, MAKE_AGAIN, Cursor
from gpatch.engine.diff.hunks import SEPARATOR, SIGNATURE

_ENVELOPE = rb"From \S+ .*\d:\d\d.* \d{4}.*\n[\w-]+:"
_LOG_ENTRY = rb"commit [0-9a-f]{7,64}\b.*\n(?:Merge|Author):"
_TITLE = re.compile(rb"Subject: |[0-9a-f]{7,64} ")
_SIGNATURE = rb"(?m)^-- ?\n\d+\.\d.*\n"
_DIFFSTAT_TOTAL = rb" \d+ files? changed"
_SHORTLOG = rb"(?m)^\S.* \(\d+\):\n  \S"
# What diff, quilt, Subversion, CVS and Bazaar write above a file's names.
_LEAD_INS = (b"diff ", b"index ", b"Index: ", b"===", b"RCS file: ", b"retrieving revision ")
_DIFF_STARTS = (b"diff --git ", b"+++ ")
_NOISE = (b"Only in ", b"Common subdirectories", *_LEAD_INS)
_INDENT = "If the line is only part of the description, indent it."

# Changes in other notations, each with the reason to refuse it.
_OTHER_DIFFS = {
    rb"diff --(?:cc|combined) ": "this is the combined diff of a merge, which cannot be applied",
    rb"Binary files .* differ$|Cannot display: file marked as a binary type|GIT binary patch$": (
        "the patch names a binary file but does not hold its bytes"
    ),
    rb"\x1b\[.*(?:diff --git |@@ -)": COLOURED,
    rb"\d+(?:,\d+)?[acd]\d+(?:,\d+)?\n[<>]": "this is a normal diff, not a unified one",
    rb"(?:\*\*\* .*\n--- .*\n)?\*{15}.*\n\*\*\* \d": "this is a context diff, not a unified one",
    rb"\*\*\* (?:Add|Update|Delete) File: ": "this change is not a unified diff",
    rb"@@+ -\d.*\n(?: .*\n|\n)*[-+]|\+\+\+ .*\n@@": "this hunk follows no file's names",
    rb"Property changes on: ": "this change to Subversion properties cannot be applied",
    rb"<{7} |>{7} ": "this is a conflict marker",
}
# One-line notices of a change that comes with no diff. A description may mention these.
_NOTICES = (
    rb"Only in \S.*: (?!(?:\.git|\.pc|__pycache__|.*(?:~|\.orig|\.rej|\.pyc))$)",
    rb"(?:Files|Symbolic links) .* differ$",
    rb"File .* while file ",
    rb"Binary files? .* (?:has changed|added|removed|deleted)$",
    rb"(?:old|new|new file|deleted file) mode [0-7]{6}$",
    rb"(?:rename|copy) (?:from|to|old|new) \S+$",
    rb"Submodule \S+ (?:[0-9a-f]+\.\.|contains )",
    rb"\* Unmerged path ",
    rb"diff -\S+ \S+ \S",
    rb"Index: \S.*\n={10}",
    rb"=== (?:added|removed|renamed|modified) (?:file|symlink) ",
    rb"={4} //\S+#\d",  # Perforce
    rb"\d+(?:,\d+)?[acd]$|[acd]\d+(?: \d+)?$",  # ed and RCS scripts
)
_NOTICE = b"(?m)^(?:%s)" % b"|".join(_NOTICES)


class Prose(NamedTuple):
    """The text before, between or after diffs."""

    lines: list[bytes]  # without those that lead into the next diff
    first_line: int
    starts_mail: bool
    starts_commit: bool  # as a mail, in a log, or with a description's own fields

    def line_of_text(self) -> int:
        """The first line that is neither blank nor a comment, or 0."""
        for number, line in enumerate(self.lines, self.first_line):
            if line.strip() and not line.startswith((b"#", *_NOISE)):
                return number
        return 0

    def line_of_separator(self) -> int:
        """The line of a `---`, which ends a message, or 0."""
        return self.first_line + self.lines.index(SEPARATOR) if SEPARATOR in self.lines else 0

    def as_comments(self) -> bytes:
        text = _without_signature(b"".join(self.lines))
        lines = (line for line in split_lines(text) if line.strip() and not line.startswith(_NOISE))
        return b"".join(line if line.startswith(b"#") else b"# " + line for line in lines)


def read_prose(cursor: Cursor, *, is_mail: bool, is_checked: bool) -> Prose:
    """Move to the next diff. `is_mail` says that the text starts inside a mail's message."""
    start = section = cursor.at  # a section is the part of this text that belongs to one commit
    is_description = start == 0
    starts_mail = starts_commit = False
    if is_mail:
        section = cursor.at = _end_of_message(cursor, start)
    elif cursor.at_diff():
        return Prose([], cursor.number_of(start), starts_mail, starts_commit)
    while cursor.peek() and not cursor.at_diff():
        at = cursor.at
        cursor.at += 1
        if not _starts_commit(cursor, at):
            starts_commit = starts_commit or bool(_TITLE.match(cursor.lines[at]))
            continue
        if is_checked:
            _refuse_other_diffs(cursor, section, at, is_description=is_description)
            _refuse_notices(cursor, section, at)
        section, is_description, starts_commit = at, True, True
        if cursor.lines[at].startswith(b"From "):
            end = _end_of_cover_letter(cursor, at) or _end_of_message(cursor, at + 1)
            section = cursor.at = end
            starts_mail = True
    end = min(cursor.at, len(cursor.lines))
    lead_in = _start_of_lead_in(cursor, section, end) if cursor.at_diff() else end
    if is_checked:
        _refuse_other_diffs(cursor, section, end, is_description=is_description)
        # Tools write a notice right above the next diff, or with no description before it.
        if is_description and cursor.at_diff() and (is_mail or _starts_with_words(cursor, section)):
            blank = (at for at in range(section, end) if cursor.lines[at] == b"\n")
            section = max(blank, default=section)
        _refuse_notices(cursor, section, lead_in)
    return Prose(cursor.lines[start:lead_in], cursor.number_of(start), starts_mail, starts_commit)


def is_cover_letter(subject: bytes, body: bytes) -> bool:
    """Whether a mail introduces a series. Its diff, if it has one, is against an older version."""
    if re.search(rb"\[[^\]]*\b0+/\d+\]", subject):
        return True
    text = re.split(rb"(?m)^Interdiff\b.*:$", body)[0]
    return bool(re.search(_SHORTLOG, text)) and not re.search(rb"(?m)^(?:---$|--- |diff -)", text)


def as_trailer(text: bytes) -> bytes:
    """The text after a patch's last diff, in a form that can follow any hunk."""
    text = _without_signature(text)
    if not text.strip():
        return b""
    first = next(filter(bytes.strip, split_lines(text)))
    is_like_a_hunk_line = first[:1] in b" +-" and first not in (SEPARATOR, *SIGNATURE)
    return b"#\n" + text if is_like_a_hunk_line else text


def as_message(header: bytes) -> bytes:
    """A header that is safe above a git diff: whatever looks like a change is indented."""
    lines = split_lines(header.removesuffix(b"\n") + b"\n")
    while lines and lines[-1].startswith(_LEAD_INS):
        lines.pop()
    patterns = (rb"diff --git |--- |\+\+\+ |@@ -|Binary files ", *_OTHER_DIFFS, *_NOTICES)
    message = re.sub(b"(?m)^(?=%s)" % b"|".join(patterns), b" ", b"".join(lines))
    return message if message.strip() else b""


def _without_signature(text: bytes) -> bytes:
    """Without the `-- ` and version number that `git format-patch` adds."""
    return re.sub(_SIGNATURE, b"", text)


def _starts_mail(cursor: Cursor, at: int) -> bool:
    return bool(re.match(_ENVELOPE, b"".join(cursor.lines[at : at + 2])))


def _starts_commit(cursor: Cursor, at: int) -> bool:
    if cursor.lines[at].startswith(b"commit "):
        return bool(re.match(_LOG_ENTRY, b"".join(cursor.lines[at : at + 2])))
    return cursor.lines[at].startswith(b"From ") and _starts_mail(cursor, at)


def _end_of_cover_letter(cursor: Cursor, start: int) -> int:
    """Where the next mail starts, if this one is its cover letter, or else 0."""
    for at in cursor.starting_with(b"From ", start + 1):
        if _starts_mail(cursor, at):
            fields, _, body = b"".join(cursor.lines[start:at]).partition(b"\n\n")
            subject = fields.partition(b"\nSubject:")[2].partition(b"\n")[0]
            return at if is_cover_letter(subject, body) else 0
    return 0


def _end_of_message(cursor: Cursor, start: int) -> int:
    """The line after the `---` above a mail's diffstat, or else `start`.

    Only there is a diff known to be a quotation, since the diffstat shows where the patch begins.
    """
    end = start
    for at in range(start, len(cursor.lines)):
        line = cursor.lines[at]
        if line == SEPARATOR:
            end = at + 1
        elif line.startswith(b" ") and re.match(_DIFFSTAT_TOTAL, line):
            return end
        elif _starts_commit(cursor, at) or (end > start and line.startswith(_DIFF_STARTS)):
            break
    return start


def _start_of_lead_in(cursor: Cursor, start: int, end: int) -> int:
    """Where the lines that announce the diff at `end` begin. A repeated one is another file's."""
    seen = {b"diff"} if cursor.peek().startswith(b"diff ") else set()
    first = end
    for at in reversed(range(start, end)):
        line = cursor.lines[at]
        if line.isspace() and first == end:
            continue
        if not line.startswith(_LEAD_INS) or line[:4] in seen - {b"retr"}:
            break
        seen.add(line[:4])
        first = at
    return first


def _refuse_other_diffs(cursor: Cursor, start: int, end: int, *, is_description: bool) -> None:
    text = b"".join(cursor.lines[start:end])
    if not text.strip():
        return
    reasons = dict(_OTHER_DIFFS)
    if not is_description:
        reasons[rb"--- "] = "the patch is truncated: no '+++' line follows this one"
        reasons[rb"@@ -"] = "this hunk follows no file's names"
        reasons[rb"(?![#>\s]).*-\d+(?:,\d+)? \+\d+(?:,\d+)? @"] = "this hunk header is damaged"
    elif not cursor.at_diff():
        reasons[_DIFFSTAT_TOTAL] = "this commit lists changed files, but holds no diff"
    if found := re.search(b"(?m)^(?:%s)" % b"|".join(b"(%s)" % each for each in reasons), text):
        assert found.lastindex
        line = cursor.number_of(start + text.count(b"\n", 0, found.start()))
        raise cursor.error(list(reasons.values())[found.lastindex - 1], MAKE_AGAIN, line, _INDENT)


def _starts_with_words(cursor: Cursor, start: int) -> bool:
    return not re.match(_NOTICE, b"".join(cursor.lines[start : start + 2]).lstrip(b"\n"))


def _refuse_notices(cursor: Cursor, start: int, end: int) -> None:
    text = b"".join(cursor.lines[start:end])
    if text and (found := re.search(_NOTICE, text)):
        at = start + text.count(b"\n", 0, found.start())
        shown = cursor.lines[at].decode(errors="replace").strip()[:200]
        raise cursor.error(
            f"this line names a change that the patch does not hold: {shown}",
            "Make the patch again, with 'git diff --binary' or 'diff -ruN'.",
            cursor.number_of(at),
            "If that change is not wanted, delete the line.",
        )
