"""Mailboxes, as `git format-patch` writes them and `git am` reads them."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from email.header import Header
from email.utils import format_datetime, formataddr, parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

from gpatch.engine.diff.model import FileDiff
from gpatch.engine.diff.writer import write_changes
from gpatch.errors import UsageError
from gpatch.exchange.diffstat import format_diffstat
from gpatch.exchange.message import Message, as_text, decoded, description_in, read_message
from gpatch.series.files import write_atomically

DEFAULT_AUTHOR = "gpatch <gpatch@localhost>"
# The standard library's mailbox would also split at a sentence that starts with "From".
_OWN_ENVELOPE = b"From %s Mon Sep 17 00:00:00 2001\n" % (b"0" * 40)
_ENVELOPE = re.compile(rb"^From \S+ .*\d:\d\d.* \d{4}.*\n(?=[\w-]+:)", re.MULTILINE)
_HEADERS = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t]+\S.*\n)*)+")
_IN_BODY = re.compile(r"\n*(From: .*@|Subject: )")
_ENDS_MESSAGE = re.compile(r"^(?=---(\s|$)|diff -|Index: )", re.MULTILINE)
_NEEDS_ENCODING = re.compile(rb"[\0\r]|^From .*\d:\d\d", re.MULTILINE)


class Mail(NamedTuple):
    """One mail of a mailbox."""

    heading: Message  # from its headers, so with no body
    content: bytes  # the message and the diff, decoded from how they were sent
    charset: str | None
    subject: str  # as it was sent, with its [PATCH] tag
    line: int  # at which `content` starts in the mailbox, or 0 if it had to be decoded

    def message(self, above_diff: bytes) -> Message:
        # A description may have `---` lines of its own, so it is the last one that ends it.
        description, separator, _ = (b"\n" + above_diff).rpartition(b"\n---\n")
        text = as_text(description if separator else description_in(above_diff), self.charset)
        if not _IN_BODY.match(text):
            return self.heading._replace(body=text.strip("\n"))
        # Whoever sends another's patch repeats its headers at the top of the body.
        top, _, body = text.lstrip().partition("\n\n")
        fallback = "" if "\nSubject:" in f"\n{top}" else f"Subject: {self.heading.subject}\n"
        own = read_message(f"{fallback}{top}\n\n{body}".encode())
        return own._replace(
            author=own.author or self.heading.author, date=own.date or self.heading.date
        )


def is_mailbox(data: bytes) -> bool:
    """Whether this is mail. A patch with DEP-3 fields has similar headers, but was never sent."""
    headers = _HEADERS.match(data)
    sent = rb"(?im)^(content-type|content-transfer-encoding|message-id|received):"
    return bool(_ENVELOPE.match(data.lstrip()) or (headers and re.search(sent, headers[0])))


def read_mails(data: bytes) -> Iterator[Mail]:
    lines_before = -1  # no envelope precedes the first piece
    for raw in _ENVELOPE.split(data):
        lines_before += 1
        if raw.strip():
            yield from _read_mail(raw, lines_before)
        lines_before += raw.count(b"\n")


def _read_mail(raw: bytes, lines_before: int) -> Iterator[Mail]:
    """A mail, and then any mails that are attached to it."""
    if raw.partition(b"\n")[0].endswith(b"\r"):
        raw = raw.replace(b"\r\n", b"\n")
    mail = message_from_bytes(raw)
    parts = [part for part in mail.walk() if part.get_content_type() != "text/html"]
    payloads = [(part, part.get_payload(decode=True)) for part in parts]
    texts = [(part, text) for part, text in payloads if isinstance(text, bytes) and text]
    attached = [text for _, text in texts if _ENVELOPE.match(text)]
    fields = {
        name.lower(): decoded(as_text(value.encode("ascii", "surrogateescape")))
        for name, value in mail.raw_items()
    }
    heading = Message(*(fields.get(name, "") for name in ("subject", "from", "date")))
    content = b"".join(
        text.removesuffix(b"\n") + b"\n" for _, text in texts if text not in attached
    )
    charset = texts[0][0].get_content_charset() if texts else None
    start = raw.rfind(content.rstrip(b"\n"))
    line = lines_before + raw.count(b"\n", 0, start) + 1 if start >= 0 else 0
    yield Mail(read_message(heading.as_header()), content, charset, heading.subject, line)
    for text in attached:
        yield from (each._replace(line=0) for each in read_mails(text))


def write_mail(message: Message, changes: list[FileDiff], number: int, total: int) -> bytes:
    body = _ENDS_MESSAGE.sub(" ", message.body)
    body = f" {body}" if body.startswith(("From:", "Subject:", "Date:")) else body
    content = (f"{body}\n" if body else "").encode() + b"---\n"
    content += format_diffstat(changes) + b"\n" + write_changes(changes)
    # git am drops a bare CR, and starts a new mail at a line that looks like an envelope.
    is_encoded = bool(_NEEDS_ENCODING.search(content))
    subject = message.subject
    if not subject.isascii() or "=?" in subject:
        subject = Header(subject, "utf-8").encode()
    fields = {
        "From": _mailbox_name(message.author or DEFAULT_AUTHOR),
        "Date": _mail_date(message.date),
        "Subject": f"[PATCH {number}/{total}] {subject}" if total > 1 else f"[PATCH] {subject}",
        "MIME-Version": "1.0",
        "Content-Type": "text/plain; charset=UTF-8",
        "Content-Transfer-Encoding": "base64" if is_encoded else "8bit",
    }
    top = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    content = base64.encodebytes(content) if is_encoded else content
    return _OWN_ENVELOPE + f"{top}\n".encode() + content + b"\n"


def write_mailbox(file: Path, mails: bytes) -> None:
    """Write a mailbox. It may replace only an earlier export or an empty file."""
    if file.exists():
        with file.open("rb") as stream:
            if stream.read(len(_OWN_ENVELOPE)) not in (b"", _OWN_ENVELOPE):
                raise UsageError(
                    f"{file} exists, and gpatch export did not write it",
                    "Export to another file.",
                )
    write_atomically(file, mails)


def _mailbox_name(author: str) -> str:
    """An author as `Name <address>`, which git am needs, however the patch spelled it."""
    found = re.search(r"[!#-'*+\--9=?A-Z^-~\[\]]+@[\w.-]+", author, re.ASCII)
    before, address, after = author.partition(found[0]) if found else (author, "", "")
    name = before.strip(" <") or after.strip(" <>()")
    if name.startswith('"') and name.endswith('"'):
        name = re.sub(r"\\(.)", r"\1", name[1:-1])
    return formataddr((name, address or "unknown@localhost"))


def _mail_date(date: str) -> str:
    with suppress(ValueError, OverflowError):
        return format_datetime(parsedate_to_datetime(date))
    return ""
