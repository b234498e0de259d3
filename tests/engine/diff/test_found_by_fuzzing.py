import pytest

from gpatch.engine.diff.parser import read_patch
from gpatch.errors import InputError
from gpatch.exchange.mbox import read_mails


@pytest.mark.parametrize("verb", [b"copy", b"rename"])
@pytest.mark.parametrize("names", [(b"f", b'""'), (b'""', b"f"), (b"f", b"./")])
def test_a_copy_or_rename_with_an_empty_name(verb, names):
    text = b"diff --git a/f b/g\n%s from %s\n%s to %s\n" % (verb, names[0], verb, names[1])
    with pytest.raises(InputError, match=r"fix:1: .* a name is empty"):
        read_patch("fix", text)


def test_added_lines_without_a_hunk_header_do_not_make_an_empty_file():
    with pytest.raises(InputError, match="fix:3: this line follows no hunk header"):
        read_patch("fix", b"--- /dev/null\n+++ b/f\n+a\n")


def test_a_list_after_a_rename_can_be_written_after_a_hunk():
    trailer = read_patch(
        "fix", b"diff --git a/f b/g\nrename from f\nrename to g\n\n- Why.\n"
    ).trailer
    assert trailer.endswith(b"\n- Why.\n")
    assert (
        read_patch("fix", b"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n" + trailer).trailer == trailer
    )


def test_a_mail_with_a_null_in_its_charset():
    [mail] = read_mails(b"Content-Type: text/plain; charset=\0\n\nWords.\n")
    assert mail.message(mail.content).body == "Words."
