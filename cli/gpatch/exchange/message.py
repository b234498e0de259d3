"""The text above a diff: a mail's headers, DEP-3 fields, or free text."""

from __future__ import annotations

import re
from email.policy import default as mail_policy
from textwrap import dedent
from typing import NamedTuple

_FIELD = re.compile(r"^([A-Za-z][\w-]*):(?!//)[ \t]*(.*(?:\n[ \t]+\S.*)*)\n?", re.MULTILINE)
_PREAMBLE = re.compile(r"\A(From \S+ .*\d:\d\d.*\n|#!.*\n)?\s*")
_SUBJECT_PREFIX = re.compile(r"\A(\s*\[[^\]]*\bPATCH(v\d+)?\b[^\]]*\])+\s*")
_DIFFSTAT = re.compile(rb"(?m)^(---\n)?( \S.* \| .*\n)+ \d+ files? changed.*\n( \S.*\n)*\s*\Z")
_LEAD_IN = re.compile(rb"(^(diff .*|Index: .*|={20,}|---|)\n)+\Z", re.MULTILINE)
_METADATA = re.compile(r"(?i)bug:|origin:|forwarded:|to:|cc:|\w+-[\w-]+:")
_URL = re.compile(r"https?://[^\s,<>]+")
_FORWARDED = {"no": "not-filed", "not-needed": "inappropriate"}
_LONGEST_SUBJECT = 200


class Message(NamedTuple):
    """A patch's description, in the parts of a commit message."""

    subject: str = ""
    author: str = ""
    date: str = ""
    body: str = ""

    def as_header(self) -> bytes:
        fields = {"From": self.author, "Date": self.date, "Subject": self.subject}
        top = "\n".join(f"{name}: {value}" for name, value in fields.items() if value)
        return "".join(f"{part}\n\n" for part in (top, self.body) if part).encode()

    def links(self) -> list[str]:
        """The addresses in its DEP-3 fields."""
        wanted = ("bug", "origin", "forwarded", "applied-upstream")
        values = (value for name, value in self._dep3_fields() if name.startswith(wanted))
        return list(dict.fromkeys(url for value in values for url in _URL.findall(value)))

    def upstream_status(self) -> str | None:
        fields = dict(self._dep3_fields())
        is_from_upstream = fields.get("origin", "").startswith(("upstream", "backport"))
        if is_from_upstream or "applied-upstream" in fields:
            return "merged"
        answer = re.match(r"[\w-]+", fields.get("forwarded", "").lower())
        return _FORWARDED.get(answer[0], "submitted") if answer else None

    def _dep3_fields(self) -> list[tuple[str, str]]:
        return [(name.lower(), value) for name, value in _FIELD.findall(self.body)]


def description_in(header: bytes) -> bytes:
    """A header without its diffstat, which would go stale, and the lines that start the diff."""
    text = _LEAD_IN.sub(b"", _DIFFSTAT.sub(b"", _LEAD_IN.sub(b"", header)))
    return text + b"\n" if text.strip() else b""


def read_message(header: bytes) -> Message:
    """Parse a header. Text that is not the subject, author or date stays in the body."""
    text = _PREAMBLE.sub("", _without_comment_marks(as_text(description_in(header))))
    taken: dict[str, str] = {}
    others = []
    while field := _FIELD.match(text):
        name = {"author": "from"}.get(field[1].lower(), field[1].lower())
        if name in ("from", "date", "subject", "description") and name not in taken:
            taken[name] = field[2]
        elif not name.startswith(("mime-", "content-")):
            others.append(field[0].rstrip("\n"))
        text = text[field.end() :]
    first_line, _, more = taken.get("description", "").partition("\n")
    more = re.sub(r"(?m)^\.$", "", dedent(more))
    subject = _SUBJECT_PREFIX.sub("", decoded(taken.get("subject", "")))
    if not (subject or first_line or more) and others and not _METADATA.match(others[0]):
        subject = decoded(others.pop(0))  # a title with a colon, as in "parser: allow tabs"
    prose = _paragraphs(first_line, more, text)
    if not subject:
        subject, prose = _split_off_subject(prose)
    body = _paragraphs(prose, "\n".join(others))
    # DEP-3 allows a second set of fields, below the description.
    late_author = re.search(r"(?m)^Author: *(.+)", body)
    author = taken.get("from") or (late_author[1] if late_author else "")
    return Message(subject, decoded(author), decoded(taken.get("date", "")), body)


def decoded(value: str) -> str:
    """A header's value on one line, with its encoded words decoded."""
    line = " ".join(value.split())
    return " ".join(mail_policy.header_factory("subject", line).split()) if "=?" in line else line


def as_text(data: bytes, charset: str | None = None) -> str:
    """A description as text. Old Debian patches name their authors in undeclared Latin-1."""
    try:
        return data.decode(charset or "utf-8")
    except (ValueError, LookupError):
        return as_text(data) if charset else data.decode("latin-1")


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part.strip("\n").rstrip() for part in parts if part.strip())


def _split_off_subject(prose: str) -> tuple[str, str]:
    paragraph, _, rest = prose.partition("\n\n")
    if len(paragraph) > _LONGEST_SUBJECT or _FIELD.search(paragraph, 1):
        paragraph, _, rest = prose.partition("\n")
    return " ".join(paragraph.split()), rest


def _without_comment_marks(text: str) -> str:
    """DEP-3 lets the whole header be a comment, and dpatch marks its description with DP."""
    if descriptions := re.findall(r"(?m)^## DP: ?(.*\n)", text):
        return "".join(descriptions)
    if all(line.startswith("#") for line in text.split("\n") if line):
        return re.sub(r"(?m)^#+(?!!) ?", "", text)
    return text
