import pytest

from gpatch.engine.diff.blob import Blob
from gpatch.merge.rerere import learn, resolutions

BASE, FIXED, ONTO = (f"a = 0\nb = {value}\nc = 0\n" for value in (1, 2, 3))


def conflicted(port, *sides):
    return port.file(*sides).files["m.py"].data


def test_a_resolution_is_reused_in_a_later_release(port):
    remembered = resolutions(conflicted(port, BASE, FIXED, ONTO), b"a = 0\nb = 6\nc = 0\n")
    merged = port.file(BASE, FIXED, "z = 0\n" + ONTO, remembered=remembered)
    assert merged.files["m.py"].data == b"z = 0\na = 0\nb = 6\nc = 0\n"
    assert (merged.method, merged.rules) == ("resolved", [("remembered", "m.py", 3)])


@pytest.mark.parametrize("stored", [b"b = 6\n", b"b = 6\r\n", b"b = 6"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_resolution_takes_the_line_endings_of_its_file(port, stored, newline):
    (key,) = resolutions(conflicted(port, BASE, FIXED, ONTO), b"a = 0\nb = 6\nc = 0\n")
    merged = port.file(BASE, FIXED, ONTO.replace("\n", newline), remembered={key: stored})
    assert merged.files["m.py"].data.decode().split(newline) == ["a = 0", "b = 6", "c = 0", ""]


def test_another_conflict_is_not_resolved_by_it(port):
    remembered = resolutions(conflicted(port, BASE, FIXED, ONTO), b"a = 0\nb = 6\nc = 0\n")
    later = ONTO.replace("3", "4")
    assert port.file(BASE, FIXED, later, remembered=remembered).method == "conflict"


def test_a_remembered_resolution_must_pass_the_guards(port):
    remembered = resolutions(conflicted(port, BASE, FIXED, ONTO), b"a = 0\nb = gone\nc = 0\n")
    merged = port.file(BASE, FIXED, ONTO, remembered=remembered)
    assert merged.conflicts[0].reason == "'gone' is undefined"


def test_the_resolution_of_a_guards_conflict_is_reused(port):
    sides = ("old = 1\nk = 0\nb = 1\n", "old = 1\nk = 0\nb = old\n", "new = 1\nk = 0\nb = 1\n")
    resolved = b"new = 1\nk = 0\nb = new\n"
    remembered = resolutions(conflicted(port, *sides), resolved)
    assert port.file(*sides, remembered=remembered).files["m.py"].data == resolved


def test_deleting_the_lines_is_a_resolution(port):
    remembered = resolutions(conflicted(port, BASE, FIXED, ONTO), b"a = 0\nc = 0\n")
    assert list(remembered.values()) == [b""]


@pytest.mark.parametrize(
    ("result", "other", "count"),
    [
        (b"a = 0\nb = 6\nc = 0\nd = 0\n", b"", 1),
        (b"a = 9\nb = 6\nc = 0\nd = 0\n", b"", 0),
        (b"a = 0\nb = 6\nc = 0\nd = 9\n", b"", 0),
        (b"a = 0\nb = 6\nc = 0\nd = 0\n", b"edited\n", 0),
    ],
)
def test_a_resolution_is_remembered_only_if_it_gives_the_whole_result(port, result, other, count):
    marked = conflicted(port, BASE, FIXED, ONTO) + b"d = 0\n"
    before = {"m.py": Blob(marked), "n.py": Blob(b"")}
    assert len(learn(before, {"m.py": Blob(result), "n.py": Blob(other)})) == count
    assert learn(before, before) == {}


def test_a_resolution_stored_by_format_1_is_reused(port):
    remembered = {"e955dee5e6c46ea062cc13461582c814643ab03cacfb6bcecd3f42d142cad841": b"b = 6\n"}
    merged = port.file(BASE, FIXED, ONTO, remembered=remembered)
    assert merged.files["m.py"].data == b"a = 0\nb = 6\nc = 0\n"
