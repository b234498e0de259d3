from random import Random

from hypothesis import given
from hypothesis import strategies as st

from gpatch.engine.diff.lines import Edit, diff, likeness, patched

lines = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\n", b"\n", b"  d\n", b")\n"]), max_size=14)


@given(lines, lines)
def test_a_diff_turns_the_old_lines_into_the_new(old, new):
    assert patched(old, diff(old, new)) == new


def test_an_added_function_keeps_its_own_decorator():
    old = b"x = 1\n\n@mark\ndef b():\n    pass\n".splitlines(True)
    added = b"@mark\ndef a():\n    pass\n\n".splitlines(True)
    assert diff(old, old[:2] + added + old[2:]) == [Edit(2, 2, added)]


def test_scattered_edits_in_a_long_file_stay_apart():
    old = [b"line %d\n" % number for number in range(20_000)]
    new = [b"other\n" if number % 1000 == 5 else line for number, line in enumerate(old)]
    assert [edit.start for edit in diff(old, new)] == list(range(5, 20_000, 1000))


def test_likeness_ignores_order_and_indentation():
    assert likeness([b"a\n", b"b\n"], [b"  b\n", b"a\n"]) == 1
    assert likeness([b"a\n"], [b"b\n"]) == 0


def test_a_long_file_without_one_unique_line():
    old = [b"%d\n" % digit for digit in Random(1).choices(range(3), k=5000)]
    new = [*old[:10], b"x\n", *old[10:4990], b"y\n", *old[4990:]]
    assert diff(old, new) == [Edit(10, 10, [b"x\n"]), Edit(4990, 4990, [b"y\n"])]
