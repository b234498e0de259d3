"""The text around a patch's diffs: what is kept, what is skipped, and what is refused."""

import pytest

from gpatch.engine.diff.parser import read_imported_patch, read_patch, read_recorded_patch
from gpatch.engine.diff.prose import as_message
from gpatch.engine.diff.writer import write_changes
from gpatch.errors import InputError

HUNK = b"@@ -1,2 +1,2 @@\n-a\n+b\n \n"
PLAIN = b"--- a/one\n+++ b/one\n" + HUNK
ONE = b"diff --git a/one b/one\nindex 1234567..89abcde 100644\n" + PLAIN
TWO = ONE.replace(b"one", b"two")
RENAME = b"diff --git a/x b/y\nrename from x\nrename to y\n"
STAT = b"---\n one | 2 +-\n 1 file changed, 1 insertion(+), 1 deletion(-)\n\n"
MAIL = b"From git@z Thu Jan  1 00:00:00 1970\nSubject: [PATCH] Words\n\n"
RULE = b"=" * 67 + b"\n"


def stored(text):
    return read_patch("fix", text)


def imported(text):
    return read_imported_patch(text, "fix")


both_ways = pytest.mark.parametrize("read", [stored, imported])


@pytest.mark.parametrize("diff", [ONE, RENAME])
@pytest.mark.parametrize(
    ("after", "trailer"),
    [
        (b"\nKeep until 2.0.\n", b"\nKeep until 2.0.\n"),
        (b"\n\n", b""),
        (b"-- \n2.43.0\n\n", b""),
        (b"-- \n2.43.0\n\nKeep.\n", b"\nKeep.\n"),
        (b"# Why two changes.\n" + TWO + b"End.\n", b"End.\n# Why two changes.\n"),
        (MAIL + TWO, b"# " + MAIL.replace(b"Subject", b"# Subject")[:-1]),
    ],
)
def test_the_text_after_and_between_diffs_is_kept(diff, after, trailer):
    patch = stored(diff + after)
    assert patch.with_changes([]).trailer == trailer
    assert stored(write_changes(patch.changes) + trailer).trailer == trailer


OTHER_CHANGES = {
    "normal": b"3c3\n< a\n---\n> b\n",
    "context": b"*** a/x\n--- b/x\n***************\n*** 1 ****\n! a\n--- 1 ----\n! b\n",
    "ed": b"3c\nb\n.\n",
    "rcs": b"d3 1\na3 1\nb\n",
    "apply_patch": b"*** Update File: x\n@@\n-a\n+b\n",
    "combined": b"diff --cc x\n",
    "no old name": b"+++ b/x\n" + HUNK,
    "only in": b"Only in b/pkg: new.py\n",
    "binary": b"Binary files a/x and b/x differ\n",
    "brief": b"Files a/x and b/x differ\n",
    "symlink": b"Symbolic links a/x and b/x differ\n",
    "type": b"File a/x is a directory while file b/x is a regular file\n",
    "hg binary": b"Binary file x has changed\n",
    "hg empty": b"diff -r 1234567 -r 89abcde x\n",
    "svn empty": b"Index: x\n" + RULE,
    "svn binary": b"Cannot display: file marked as a binary type.\n",
    "svn mode": b"Property changes on: x\n" + b"_" * 67 + b"\nAdded: svn:executable\n",
    "bzr": b"=== removed file 'x'\n",
    "perforce": b"==== //depot/x#3 (binary) ====\n",
    "mode": b"old mode 100644\nnew mode 100755\n",
    "submodule": b"Submodule lib 1234567..89abcde:\n",
    "unmerged": b"* Unmerged path x\n",
}


@both_ways
@pytest.mark.parametrize("kind", OTHER_CHANGES)
def test_what_looks_like_a_change_is_refused_with_its_line(read, kind):
    other = OTHER_CHANGES[kind]
    following = other + PLAIN if kind in ("hg empty", "svn empty", "bzr", "perforce") else TWO
    for before, after in [(b"", b""), (b"", following), (ONE, b""), (ONE, following)]:
        with pytest.raises(InputError) as caught:
            read(before + other + after)
        assert caught.value.cause.startswith(f"fix:{len(before.splitlines()) + 1}: ")
        assert "no diff" not in caught.value.cause


@both_ways
@pytest.mark.parametrize("kind", OTHER_CHANGES)
def test_a_message_may_quote_any_of_them(read, kind):
    message = b"Subject: Words\n\n" + OTHER_CHANGES[kind] + b"More.\n\n"
    assert read(as_message(message) + ONE).paths == ["one"]
    assert read(MAIL + message + STAT + ONE).paths == ["one"]


@both_ways
@pytest.mark.parametrize(
    "text",
    [
        b"Subject: Words\n\nOnly in tests: it is slow.\nrename from x\ndiff -u was used.\n\n" + ONE,
        b"Only in b: .git\n" + PLAIN + b"Only in b: one.orig\nCommon subdirectories: a/x and b/x\n",
        b"Index: one\n"
        + RULE
        + b"RCS file: one,v\nretrieving revision 1.1\ndiff -u -r1.1 one\n"
        + PLAIN,
        b"=== modified file 'one'\n" + PLAIN,
        b"Subject: Words\n\nNot this:\n" + PLAIN + b"But this:\n---\n" + ONE,
        ONE + b"---\nA note.\n",
    ],
)
def test_text_that_hides_no_change_is_read(read, text):
    assert [change.path for change in read(text).changes] == ["one"]


@both_ways
@pytest.mark.parametrize("first", [ONE, PLAIN, b"Subject: Words\n\n" + ONE, MAIL + STAT + ONE])
@pytest.mark.parametrize("between", [b"---\n", b"Second:\n---\n", STAT])
def test_a_separator_between_diffs_drops_neither(read, first, between):
    with pytest.raises(InputError, match="'---' line follows a diff"):
        read(first + between + TWO)


@pytest.mark.parametrize(
    ("text", "paths"), [(ONE + b"---\n" + TWO, ["two"]), (ONE + b"Only in b: x\n", ["one"])]
)
def test_a_receipt_is_read_as_it_was_applied(text, paths):
    assert read_recorded_patch("fix", text).paths == paths


@both_ways
def test_mails_are_commits_and_a_cover_letter_is_not(read):
    cover = MAIL.replace(b"PATCH", b"PATCH v2 0/2") + STAT[4:] + b"Interdiff against v1:\n" + TWO
    changes = read(cover + MAIL + STAT + ONE + MAIL + STAT + RENAME).changes
    assert [(change.path, change.commit) for change in changes] == [("one", 0), ("y", 1)]


@both_ways
def test_a_mail_that_lost_its_diff_is_refused(read):
    with pytest.raises(InputError, match="lists changed files, but holds no diff"):
        read(MAIL + STAT + ONE + MAIL + STAT)


@both_ways
@pytest.mark.parametrize("line", range(10))
def test_conflict_markers_are_named_wherever_they_are(read, line):
    lines = (b"Subject: Words\n\n" + ONE).splitlines(True)
    lines[line] = b"<<<<<<< HEAD\n%s=======\n%s>>>>>>> other\n" % (lines[line], lines[line])
    with pytest.raises(InputError, match=f"fix:{line + 1}: .* conflict markers"):
        read(b"".join(lines))


@both_ways
def test_a_hunk_with_a_damaged_header_is_not_a_note(read):
    with pytest.raises(InputError, match="fix:9: this hunk header is damaged"):
        read(ONE + HUNK[1:])


NEW = b"--- /dev/null\n+++ %s\n@@ -0,0 +1 @@\n+a\n"
RELEASED = PLAIN.replace(b"a/", b"lib.orig/").replace(b"b/", b"lib/")


@both_ways
def test_a_new_file_has_the_prefix_of_the_whole_patch(read):
    assert read(NEW % b"lib/new" + RELEASED).paths == ["new", "one"]


def test_a_new_file_without_that_prefix_is_not_imported_by_a_guess():
    with pytest.raises(InputError, match=r"fix:1: pkg/new lacks the prefix"):
        imported(NEW % b"pkg/new" + RELEASED)
    assert stored(NEW % b"pkg/new" + RELEASED).paths == ["pkg/new", "one"]


def test_a_deletion_without_its_lines_is_only_imported():
    text = b"diff --git a/x b/x\ndeleted file mode 100644\nindex 1234567..0000000\n"
    assert imported(text).changes[0].new_path == ""
    with pytest.raises(InputError, match="deletes x without its lines"):
        stored(text)


@pytest.mark.parametrize("gap", [b"\t", b"   "])
@pytest.mark.parametrize(
    ("date", "new_path"),
    [
        (b"1970-01-01 00:00:00.000000000 +0000", ""),
        (b"Thu Jan  1 01:00:00 1970", ""),
        (b"Wed Dec 31 16:00:00 1969", ""),
        (b"Thu Jan  1 00:00:00 2026", "one"),
    ],
)
def test_a_file_that_is_dated_at_the_epoch_is_deleted(gap, date, new_path):
    text = b"--- a/one\n+++ b/one" + gap + date + b"\n@@ -1 +0,0 @@\n-a\n"
    assert [change.new_path for change in imported(text).changes] == [new_path]
