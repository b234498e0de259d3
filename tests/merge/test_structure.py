"""The guards for structure, and the excerpts that spare them most of a file."""

import re

import pytest

from gpatch.merge.guards.check import check
from gpatch.merge.guards.excerpts import excerpts
from gpatch.merge.rerere import resolutions
from gpatch.merge.result import Versions


def guards(base, fixed, onto, result):
    file = Versions(base, fixed, onto, result).map(str.encode)
    return {failure.guard for failure in check("m.py", file)}


def test_a_new_method_stays_a_method():
    base = "class Shop:\n    def buy(self):\n        self.pay()\n"
    onto = base.replace("Shop", "Store")
    method, nested = "    def undo(self): ...\n", "        def undo(self): ...\n"
    assert guards(base, base + method, onto, onto + method) == set()
    assert "changed-parent" in guards(base, base + method, onto, onto + nested)


@pytest.mark.parametrize(
    ("ending", "is_reached"),
    [
        ("if x:\n        return 1\n    else:\n        raise x", False),
        ("with x:\n        return 1", False),
        ("try:\n        return x()\n    except OSError:\n        return 0", False),
        ("while True:\n        x()", False),
        ("while True:\n        break", True),
        ("if x:\n        return 1", True),
        ("try:\n        return x()\n    except OSError:\n        pass", True),
    ],
)
def test_a_new_line_must_be_reachable(ending, is_reached):
    base, line = "def f(x):\n    x.a()\n", "    x.n()\n"
    onto = f"{base}    {ending}\n"
    assert guards(base, base + line, onto, onto + line) == (
        set() if is_reached else {"unreachable"}
    )


@pytest.mark.parametrize(
    ("above", "below", "guard"),
    [
        ("def f(x):\n", '    """Text."""\n', "parted-docstring"),
        ("class K:\n    size = 1\n", '    """In bytes."""\n', "parted-docstring"),
    ],
)
def test_a_docstring_stays_with_its_statement(above, below, guard):
    line, rest = "    new = 1\n", "    last = 2\n"
    sides = above + rest, above + line + rest, above + below + rest
    assert guards(*sides, above + line + below + rest) == {guard}
    assert guards(*sides, above + below + line + rest) == set()


def test_a_comment_stays_with_its_statement(port):
    top, comment, line, last = (
        "def f(x):\n    x.a()\n",
        "    # On b\n",
        "    x.n()\n",
        "    x.b()\n",
    )
    sides = top + last, top + line + last, top + comment + last
    assert guards(*sides, top + comment + line + last) == {"parted-comment"}
    port.gives(*sides, top + line + comment + last, "both-added")
    assert guards(top + last, top + line, top + comment + last, top + comment + line) == set()


def test_a_line_added_to_a_body_does_not_stay_behind_when_that_moves_to_a_helper(port):
    body = "    x.a()\n    x.b()\n    x.c()\n    return x.size\n"
    base = f"def f(x):\n    x.free()\n{body}"
    onto = f"def helper(x):\n{body}\n\ndef f(x):\n    helper(x)\n    x.free()\n    return x.size\n"
    fixed = base.replace("x.c()", "x.c()\n    x.n()")
    stayed = onto.replace("x.free()", "x.free()\n    x.n()")
    assert guards(base, fixed, onto, stayed) == {"left-behind"}
    assert port.file(base, fixed, onto).method == "conflict"


@pytest.mark.parametrize(
    ("old", "new", "method"),
    [
        ("is_fragile = True", "needs_care = True", "conflict"),
        ("is_fragile = True", "is_fragile = False", "merged"),
        ("other = 1", "other = 2", "merged"),
    ],
)
def test_an_attribute_that_is_new_to_the_file_must_still_exist(port, old, new, method):
    post = "def price(parcel):\n    return 5\n"
    merged = port.trees(
        {"post.py": post, "parcel.py": f"class Parcel:\n    {old}\n"},
        {"post.py": post.replace("5", "5 + parcel.is_fragile")},
        {"post.py": post, "parcel.py": f"class Parcel:\n    {new}\n"},
    )
    assert merged.method == method


@pytest.mark.parametrize(
    ("base", "fixed", "onto"),
    [
        ("n = 0\n", "n = 1\n", "n = 2\n"),
        # The file does not parse without the hunk that is in conflict.
        (
            "n = 0\nk = 0\nj = 0\nm = 0\n",
            "n = (1, '''\nk = 0\nj = 0\n''')\n",
            "n = 2\nk = 0\nj = 0\nm = 0\n",
        ),
    ],
)
def test_a_placed_hunk_is_guarded_in_a_file_that_also_has_a_conflict(port, base, fixed, onto):
    post = "\n\ndef price(parcel):\n    parcel.weigh()\n    return 5\n"
    files = (
        {"post.py": base + post, "parcel.py": "class Parcel:\n    is_fragile = True\n"},
        {"post.py": fixed + post.replace("5", "5 + parcel.is_fragile")},
        {"post.py": onto + post.replace("weigh", "measure"), "parcel.py": "class Parcel: ...\n"},
    )
    merged = port.trees(*files)
    assert [each.reason for each in merged.conflicts] == [
        "both changed these lines",
        "nothing in this release has 'is_fragile'",
    ]
    conflicted = merged.files["post.py"].data
    assert conflicted.count(b"<<<<<<<") == 2

    resolved = re.sub(rb"(?s)<<<<<<<.*?=======\n(.*?)>>>>>>> fix\n", rb"\1", conflicted)
    again = port.trees(*files, remembered=resolutions(conflicted, resolved))
    assert (again.method, again.files["post.py"].data) == ("resolved", resolved)


def test_a_misplaced_line_is_marked_beside_a_conflict(port):
    base = "n = 0\n\n\ndef f(x):\n    x.a()\n    x.b()\n    x.c()\n"
    fixed = base.replace("n = 0", "n = 1") + "    x.n()\n"
    onto = base.replace("n = 0", "n = 2").replace("x.c()", "return x.c()")
    assert len(port.file(base, fixed, onto).conflicts) == 2
    onto = base.replace("n = 0", "n = 2").replace("x.a()", "return x.a()")
    assert "can no longer be reached" in port.file(base, fixed, onto).conflicts[1].reason
    assert len(port.file(base, fixed, base.replace("n = 0", "n = 2")).conflicts) == 1


@pytest.mark.parametrize(
    ("by_fix", "by_upstream", "reason"),
    [
        (("import os\n", "import os\nfrom tools import saw\n"), ("k = 0", "k = 0"), "no 'saw'"),
        (("def a", "def z"), ("b(self): ...", "b(self): self.a()"), "upstream uses 'a'"),
        (
            ("    x.p()\n", ""),
            ("p()\n    x.q()\n    x.r()", "q()\n    x.r()\n    x.p()"),
            "still in f",
        ),
    ],
)
def test_the_whole_fix_is_guarded_beside_a_conflict(port, by_fix, by_upstream, reason):
    base = (
        "import os\n\n\nclass K:\n    def a(self): ...\n    k = 0\n    def b(self): ...\n\n\n"
        "def f(x):\n    x.p()\n    x.q()\n    x.r()\n\n\n"
        "def g(x):\n    x.n = 0\n    x.s()\n    x.t()\n    x.m = 0\n"
    )
    fixed = base.replace("n = 0", "n = 1").replace("m = 0", "m = 1").replace(*by_fix)
    onto = base.replace("n = 0", "n = 2")
    files = {"m.py": base, "tools.py": "saw = 1\n"}
    assert len(port.trees(files, {"m.py": fixed}, files | {"m.py": onto}).conflicts) == 1
    changed = {"m.py": onto.replace(*by_upstream), "tools.py": "axe = 1\n"}
    _, second = port.trees(files, {"m.py": fixed}, changed).conflicts
    assert reason in second.reason


def test_each_guess_has_its_line_in_the_merged_file(port):
    base = "a = 1\nb = 1\nk = 0\nj = 0\nc = 1\nd = 1\n"
    fixed = base.replace("a = 1", "a = 2\nz = 2").replace("d = 1", "d = 2")
    onto = "top = 0\nk0 = 0\n" + base.replace("b = 1", "b = 3").replace("c = 1", "c = 3")
    merged = port.file(base, fixed, onto)
    lines = merged.files["m.py"].data.splitlines()
    assert {lines[guess.line - 1] for guess in merged.rules} >= {b"a = 2", b"d = 2"}
    assert port.file(base, fixed, onto, strict=True).rules == []


METHODS = "".join(f"    @id\n    def m{n}(self):\n        return {n}\n\n" for n in range(9))
LONG = f'import os\nTEXT = """\ndef not_code():\n"""\n\n\nclass K:\n{METHODS}END = 1\n'


def test_an_excerpt_has_what_differs_with_its_neighbours_and_its_class():
    old, new = excerpts(LONG.encode(), LONG.replace("return 5", "return os").encode())
    assert [n for n in range(9) if b"def m%d" % n in old] == [0, 4, 5, 6]
    assert new == old.replace(b"return 5", b"return os")
    compile(new, "excerpt", "exec")


def test_a_flaw_is_found_at_its_line_in_the_whole_file():
    fixed = LONG.replace("return 5", "return os")
    onto, result = (text.replace("import os", "import re") for text in (LONG, fixed))
    (failure,) = check("m.py", Versions(LONG, fixed, onto, result).map(str.encode))
    assert result.splitlines()[failure.line - 1] == "        return os"


def test_an_excerpt_of_a_long_file_has_each_change_and_no_part_of_a_string():
    def functions(numbers):
        return "".join(f"@id\ndef f{n}():\n    return {n}\n" for n in numbers)

    text = f'TEXT = """\n{functions(range(1000, 1300))}"""\n'
    base = functions(range(1000)) + text + functions(range(1300, 3000))
    fixed = base.replace("return 500\n", "return os\n").replace("return 2000\n", "return re\n")
    moved = base.replace(functions([2500]), "") + functions([2500])
    old, new, other = excerpts(base.encode(), fixed.encode(), moved.encode())
    around = [499, 500, 501, 1999, 2000, 2001, 2499, 2500, 2501, 2999]
    assert old.decode() == functions(around)
    assert new == old.replace(b"return 500", b"return os").replace(b"return 2000", b"return re")
    assert other.decode() == functions([n for n in around if n != 2500] + [2500])
