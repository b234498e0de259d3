"""Whole files: adds, deletes, renames, modes, and what is not plain text."""

import pytest

from gpatch.engine.diff.blob import EXECUTABLE, SYMLINK, Blob
from gpatch.merge.file import MergeOptions
from gpatch.merge.result import MergeConflict
from gpatch.merge.tree import merge_fix

TEXT = b"one\ntwo\nthree\nfour\nfive\n"
FIXED = TEXT.replace(b"one", b"ONE")
ONTO = TEXT.replace(b"five", b"FIVE")
BOTH = FIXED.replace(b"five", b"FIVE")


def test_an_exact_result_is_taken_as_it_is(port):
    merged = port.file(TEXT, FIXED, ONTO, "a.txt", exact={"a.txt": BOTH})
    assert (merged.method, merged.files) == ("exact", {"a.txt": Blob(BOTH)})


def test_distant_edits_merge(port):
    assert port.gives(TEXT, FIXED, ONTO, BOTH, path="a.txt").notes == []


def test_a_fix_that_is_all_there_is_upstreamed(port):
    merged = port.file(TEXT, FIXED, BOTH, "a.txt")
    assert (merged.method, merged.files) == ("upstreamed", {})


def test_the_rest_is_kept_when_part_is_upstream(port):
    merged = port.gives(TEXT, BOTH, ONTO, BOTH, path="a.txt")
    assert merged.already_there == ["a.txt"]


def test_a_conflict_has_markers_and_the_new_releases_lines(port):
    merged = port.file(
        TEXT, TEXT.replace(b"four", b"4"), b"0\n" + TEXT.replace(b"four", b"iv"), "a"
    )
    assert merged.conflicts == [MergeConflict("a", "both changed these lines", (5, 5), 5)]
    assert merged.files["a"].data == (
        b"0\none\ntwo\nthree\n<<<<<<< B\niv\n||||||| A\nfour\n=======\n4\n>>>>>>> fix\nfive\n"
    )


def test_files_are_added_and_deleted(port):
    merged = port.trees({"old": TEXT}, {"old": None, "new": b"x\n", "empty": b""}, {"old": TEXT})
    assert merged.files == {"old": None, "new": Blob(b"x\n"), "empty": Blob(b"")}


def test_the_same_add_and_delete_are_upstreamed(port):
    merged = port.trees({"old": TEXT}, {"old": None, "new": b"x\n"}, {"new": b"x\n"})
    assert merged.method == "upstreamed"


@pytest.mark.parametrize(
    ("base", "changed", "onto", "reason"),
    [
        ({}, {"a": b"x\n"}, {"a": b"y\n"}, "both changed these lines"),
        ({"a": TEXT}, {"a": None}, {"a": ONTO}, "the fix deletes this file"),
        ({"a": TEXT}, {"a": FIXED}, {}, "upstream deleted this file"),
        ({"a": TEXT}, {"a": FIXED}, {"b": TEXT, "c": TEXT}, "upstream deleted this file"),
        ({"a": TEXT}, {"a": None, "b": TEXT}, {"c": TEXT}, "upstream renamed it to c"),
        ({"a": TEXT}, {"a": None, "b": TEXT}, {"a": TEXT, "b": b"x"}, "upstream has taken"),
        ({"a": b"\0a"}, {"a": b"\0b"}, {"a": b"\0c"}, "both changed this binary file"),
        ({"a": TEXT}, {"a": FIXED}, {"a": Blob(b"b", SYMLINK)}, "a symlink on one side"),
        (
            {"a": Blob(b"x", SYMLINK)},
            {"a": Blob(b"y", SYMLINK)},
            {"a": Blob(b"z", SYMLINK)},
            "both changed this symlink",
        ),
    ],
)
def test_whole_file_conflicts(port, base, changed, onto, reason):
    merged = port.trees(base, changed, onto)
    assert merged.method == "conflict"
    assert reason in merged.conflicts[0].reason


@pytest.mark.parametrize("new", [Blob(b"\0new"), Blob(b"there", SYMLINK)])
def test_a_binary_or_symlink_is_replaced_if_upstream_left_it(port, new):
    old = Blob(b"\0old", new.mode)
    assert port.file(old, new, old, "a").files == {"a": new}


def test_a_file_that_upstream_renamed_is_followed(port):
    merged = port.trees({"a.txt": TEXT}, {"a.txt": FIXED}, {"d/b.txt": ONTO, "c.txt": b"x\n"})
    assert merged.files == {"d/b.txt": Blob(BOTH)}
    assert (merged.method, merged.notes) == ("merged", ["followed rename a.txt -> d/b.txt"])


def test_a_file_that_the_fix_renames_keeps_upstreams_change(port):
    merged = port.trees({"a": TEXT}, {"a": None, "b": FIXED}, {"a": ONTO})
    assert merged.files == {"a": None, "b": Blob(BOTH)}


def test_a_new_file_follows_its_directory(port):
    merged = port.trees({"old/a": TEXT}, {"old/b": b"x\n"}, {"new/a": TEXT})
    assert merged.files == {"new/b": Blob(b"x\n")}


def test_either_side_may_change_the_mode(port):
    both = {"a": Blob(BOTH, EXECUTABLE)}
    assert port.file(TEXT, Blob(FIXED, EXECUTABLE), ONTO, "a").files == both
    assert port.file(TEXT, FIXED, Blob(ONTO, EXECUTABLE), "a").files == both


def crlf(data):
    return data.replace(b"\n", b"\r\n")


def test_the_result_has_the_new_releases_line_endings(port):
    port.gives(crlf(TEXT), crlf(FIXED), crlf(ONTO), crlf(BOTH), path="a")
    port.gives(TEXT, FIXED, crlf(ONTO), crlf(BOTH), path="a")
    port.gives(crlf(TEXT), crlf(FIXED), ONTO, BOTH, path="a")


def test_markers_have_the_files_line_endings(port):
    data = port.refuses(b"a\r\n", b"b\r\n", b"c\r\n", path="a").files["a"].data
    assert data.count(b"\n") == data.count(b"\r\n") == 7


def test_a_missing_final_newline_merges_like_any_change(port):
    port.gives(TEXT[:-1], FIXED[:-1], ONTO[:-1], BOTH[:-1], path="a")
    port.gives(TEXT, FIXED, ONTO[:-1], BOTH[:-1], path="a")
    port.gives(TEXT[:-1], FIXED, ONTO[:-1], BOTH, path="a")


def test_latin_1_python_is_resolved(port):
    top = b"# coding: latin-1\n"
    port.gives(
        top + b"a = '\xe9'\nb = 1\n",
        top + b"a = '\xe8'\nb = 1\n",
        top + b"a = '\xe9'\nb = 2\n",
        top + b"a = '\xe8'\nb = 2\n",
        "neighbours",
    )


def test_python_that_cannot_be_parsed_merges_by_lines_and_says_so(port):
    merged = port.gives(
        "print 1\nprint 2\n",
        "print 3\nprint 2\n",
        "print 1\nprint 4\n",
        "print 3\nprint 4\n",
        "neighbours",
    )
    assert merged.notes == ["m.py was not checked, since this Python cannot parse it"]


def test_other_files_are_not_read_for_an_ordinary_merge():
    class Watched(dict):
        def __getitem__(self, path):
            assert path == "m.py"
            return super().__getitem__(path)

    base = Watched({"m.py": Blob(b"a = 1\nb = 1\n"), "n.py": Blob(b"")})
    onto = Watched({"m.py": Blob(b"a = 1\nb = 2\n"), "o.py": Blob(b"")})
    merged = merge_fix(base, {"m.py": Blob(b"a = 2\nb = 1\n")}, onto, MergeOptions(("", "", "")))
    assert merged.files == {"m.py": Blob(b"a = 2\nb = 2\n")}
