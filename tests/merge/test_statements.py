"""Statements that both sides changed: layout, entries, and comments on code that is gone."""

import pytest


def test_upstream_only_reformatted(port):
    port.gives(
        "a = max(1, 'b')\n",
        "a = min(1, 'b')\n",
        'a = max(\n    1,\n    "b",\n)\n',
        "a = min(1, 'b')\n",
        "reformatted",
    )


def test_a_statement_that_the_fix_leaves_keeps_upstreams_layout(port):
    port.gives(
        "a = [1]\nb = [1]\n",
        "a = [2]\nb = [1]\n",
        "a = [ 1 ]\nb = [ 1 ]\n",
        "a = [2]\nb = [ 1 ]\n",
        "reformatted",
    )


def test_upstreams_new_comment_is_not_thrown_away(port):
    port.refuses("a = 1\n", "a = 2\n", "a = 1  # must stay odd\n")


def test_a_rewritten_comment_does_not_hold_back_a_deletion(port):
    port.gives("a = 1  # x\nb = 1\n", "b = 1\n", "a = 1  # y\nb = 1\n", "b = 1\n", "reformatted")


@pytest.mark.parametrize(
    ("base", "fixed", "onto", "result"),
    [
        ("a = ['x']", "a = ['x', 'y']", "a = ['x', 'z']", "a = ['x', 'z', 'y']"),
        ("dict(a=1, b=1)", "dict(a=2, b=1)", "dict(a=1, b=2)", "dict(a=2, b=2)"),
        ("max(1, 2)", "max(1, 2, 3)", "max(0, 2)", "max(0, 2, 3)"),
        ("def f(a): ...", "def f(a, b): ...", "def f(a: int): ...", "def f(a: int, b): ..."),
        (
            "class C(int, str): ...",
            "class C(set, int, str): ...",
            "class C(str): ...",
            "class C(set, str): ...",
        ),
    ],
)
def test_different_entries_of_one_statement(port, base, fixed, onto, result):
    port.gives(base, fixed, onto, result, "entries")


@pytest.mark.parametrize(
    ("base", "fixed", "onto"),
    [
        ("dict(a=1)", "dict(a=2)", "dict(a=3)"),
        ("dict(a=1)", "dict(a=1, b=2)", "dict(b=3, a=1)"),
        ("max(1)", "max(1, 2)", "max(1, 3)"),
        ("def f(a): ...", "def f(a, b=1): ...", "def f(a, c=1): ..."),
        ("a = (1, 2, 3)", "a = (1, 2)", "a = (2, 3)"),
        ("a = max(1 + 2)", "a = max(3 + 2)", "a = max(1 + 4)"),
        ("a = max(1, 2)", "a = max(1, 3)", "a = min(1, 2)"),
    ],
)
def test_entries_that_stay_a_conflict(port, base, fixed, onto):
    port.refuses(base, fixed, onto)


GONE = 'a = 1\nb = 1\n\n\ndef gone():\n    """Teh end."""\n    return 7\n'


def test_a_comment_on_code_that_is_gone_is_left_out(port):
    fixed = GONE.replace("Teh", "The").replace("a = 1", "a = 2")
    merged = port.gives(GONE, fixed, "a = 1\nb = 1\n", "a = 2\nb = 1\n", "lost-remark")
    assert "left out a comment" in merged.notes[0]


def test_a_change_to_code_that_is_gone_is_a_conflict(port):
    port.refuses(GONE, GONE.replace("7", "8").replace("a = 1", "a = 2"), "a = 1\nb = 1\n")


def test_a_fix_of_lost_comments_alone_is_not_called_upstreamed(port):
    assert port.file(GONE, GONE.replace("Teh", "The"), "a = 1\nb = 1\n").method == "conflict"
