from gpatch.rebase.merge.rerere import resolutions

BASE, FIXED, ONTO = (f"a = 0\nb = {value}\nc = 0\n" for value in (1, 2, 3))


def conflicted(port, *sides):
    return port.file(*sides).files["m.py"].data


def test_a_resolution_is_reused_in_a_later_release(port):
    remembered = resolutions(conflicted(port, BASE, FIXED, ONTO), b"a = 0\nb = 6\nc = 0\n")
    merged = port.file(BASE, FIXED, "z = 0\n" + ONTO, remembered=remembered)
    assert merged.files["m.py"].data == b"z = 0\na = 0\nb = 6\nc = 0\n"
    assert (merged.method, merged.rules) == ("resolved", [("remembered", "m.py")])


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


def test_nothing_is_remembered_of_an_open_conflict_or_an_edit_that_spills_over(port):
    marked = conflicted(port, BASE, FIXED, ONTO)
    assert resolutions(marked, marked) == {}
    assert resolutions(marked, b"a = 9\nb = 6\nc = 0\n") == {}
