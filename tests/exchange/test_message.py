import pytest

from gpatch.exchange.message import Message, description_in, read_message

AUTHOR = "Tests <tests@example.invalid>"


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (
            f"Description: Short\n Longer.\n .\n More.\nAuthor: {AUTHOR}\nForwarded: no\n",
            Message("Short", AUTHOR, body="Longer.\n\nMore.\n\nForwarded: no"),
        ),
        (
            f"From 0 Mon Sep 17 00:00:00 2001\nFrom: {AUTHOR}\nSubject: [PATCH v2 1/3] [io] A\n"
            " =?utf-8?q?caf=C3=A9?=\n\nWhy.\n---\n f | 1 +\n 1 file changed, 1 insertion(+)\n\n",
            Message("[io] A café", AUTHOR, body="Why."),
        ),
        (f"# Description: Short\n# Author: {AUTHOR}\n", Message("Short", AUTHOR)),
        ("#! /bin/sh\n## 01_x.dpatch\n##\n## DP: Short\n\n@DPATCH@\n", Message("Short")),
        ("Two\nlines.\n\nWhy.\nIndex: f\n" + "=" * 67 + "\n", Message("Two lines.", body="Why.")),
        ("io: allow\n tabs\nCloses: 1\n", Message("io: allow tabs", body="Closes: 1")),
        ("Forwarded: no\n\nShort\n", Message("Short", body="Forwarded: no")),
        (f"Short\nAuthor: {AUTHOR}\n", Message("Short", AUTHOR, body=f"Author: {AUTHOR}")),
        ("", Message()),
    ],
)
def test_reading(header, message):
    assert read_message(header.encode()) == message
    assert read_message(message.as_header()) == message


def test_a_header_that_is_not_utf8_is_latin1():
    assert read_message(b"Subject: caf\xe9\n").subject == "café"


def test_a_description_keeps_its_own_rules():
    assert description_in(b"A\n---\nB\n---\n") == b"A\n---\nB\n\n"


@pytest.mark.parametrize(
    ("fields", "status", "links"),
    [
        ("Forwarded: no", "not-filed", []),
        ("Forwarded: not-needed", "inappropriate", []),
        ("Forwarded: https://a.invalid/1", "submitted", ["https://a.invalid/1"]),
        ("Origin: backport, https://a.invalid/2", "merged", ["https://a.invalid/2"]),
        ("Bug-Debian: https://a.invalid/3\nSee https://a.invalid/4", None, ["https://a.invalid/3"]),
    ],
)
def test_dep3_facts(fields, status, links):
    message = read_message(f"Subject: Short\n{fields}\n".encode())
    assert (message.upstream_status(), message.links()) == (status, links)
