import pytest

from gpatch.merge.guards.check import check
from gpatch.merge.result import Versions

GAP = "\n\nk = 0\nj = 0\n\n\n"


def failures(path, result, base=None, fixed="", onto=""):
    file = Versions(base or "", fixed, onto, result).map(str.encode)
    return check(path, file, is_by_hand=base is None)


def guards(result, **parents):
    return [failure.guard for failure in failures("m.py", result, **parents)]


@pytest.mark.parametrize(
    ("result", "guard"),
    [
        ("<<<<<<< B\na = 1\n", "markers"),
        ("a = (\n", "syntax"),
        ("return 1\n", "syntax"),
        ("a = b\n", "undefined-name"),
        ("def f(): ...\ndef f(): ...\n", "defined-twice"),
        ("class K:\n    a = 1\n    a = 2\n", "defined-twice"),
        ("from a import x\nfrom b import x\n", "defined-twice"),
        ("a = {1: 1, 1: 2}\n", "defined-twice"),
        ("import enum\nclass K(enum.IntEnum):\n    A = 1\n    B = 1\n", "defined-twice"),
    ],
)
def test_a_fault_counts_unless_a_parent_had_it(result, guard):
    assert set(guards(result)) == {guard}
    assert guards(result, onto=result) == guards(result, fixed=result) == []


@pytest.mark.parametrize(
    "result",
    [
        "from typing import overload\n@overload\ndef f(a: int): ...\n"
        "@overload\ndef f(a: str): ...\ndef f(a): ...\n",
        "class K:\n    @property\n    def p(self): ...\n    @p.setter\n    def p(self, to): ...\n",
        "if id:\n    def f(): ...\nelse:\n    def f(): ...\n",
        "try:\n    import a\nexcept ImportError:\n    a = None\n",
        "def _(): ...\ndef _(): ...\n",
        "a = 1\na = str(a)\n",
        "class K(int):\n    A = 1\n    B = 1\n",
        "def f():\n    a = 1\n    a = 2\n",
        "import a.b\nimport a.c\n",
        "from a import *\nb = c\n",
        '"""\nTitle\n=======\n"""\n',
    ],
)
def test_sound_code_passes(result):
    assert guards(result) == []


def test_a_package_may_export_its_submodules():
    assert failures("p/__init__.py", "__all__ = ['part']\n") == []
    assert guards("__all__ = ['part']\n") == ["undefined-name"]


def test_other_languages_are_checked_for_markers_and_not_compiled():
    assert failures("a.txt", "a = (\n") == []
    assert [failure.line for failure in failures("a.txt", "a\n>>>>>>> fix\n")] == [2]


def test_a_clean_merge_that_does_not_compile(port):
    base = "def f(\n    a,\n    b,\n    c,\n): ...\n"
    port.refuses(base, base.replace("a,", "z, a,"), base.replace("c,", "c, z,"), "does not compile")


def test_a_name_that_upstream_renamed_is_marked_where_the_fix_uses_it(port):
    merged = port.refuses(
        f"old = 1{GAP}b = 1\n",
        f"old = 1{GAP}b = old\n",
        f"new = 1{GAP}b = 1\n",
        "'old' is undefined",
    )
    assert merged.conflicts[0].lines == (7, 7)
    assert b"=======\nb = old\n>>>>>>> fix" in merged.files["m.py"].data


def test_guards_overrule_an_exact_result(port):
    merged = port.file(
        f"old = 1{GAP}b = 1\n",
        f"old = 1{GAP}b = old\n",
        f"new = 1{GAP}b = 1\n",
        exact={"m.py": f"new = 1{GAP}b = old\n"},
    )
    assert merged.method == "conflict"


STEPS = "    x.a()\n    x.b()\n    x.c()\n"
BASE = "def f(x):\n" + STEPS
FIXED = BASE.replace("x.b()", "x.b(1)")


def test_a_change_that_ends_up_in_another_function(port):
    onto = "def f(x):\n    return x\n\n\ndef g(x):\n" + STEPS
    port.refuses(BASE, FIXED, onto, "a change to f ended up in g")


def test_a_function_that_upstream_renamed_is_the_same_function(port):
    port.gives(BASE, FIXED, BASE.replace("f(", "g("), FIXED.replace("f(", "g("))


def test_the_fix_may_rename_a_function_that_upstream_changed(port):
    port.gives(BASE, BASE.replace("f(", "g("), FIXED, FIXED.replace("f(", "g("))


def test_lines_that_upstream_added_nearby_are_not_added_again(port):
    fixed = BASE.replace("x.a()", "x.a()\n    x.release()")
    port.refuses(BASE, fixed, BASE + "    x.release()\n", "upstream already added")


@pytest.mark.parametrize(("helpers", "method"), [("tool = 2", "merged"), ("aid = 2", "conflict")])
def test_an_import_of_what_the_new_release_lacks(port, helpers, method):
    package = {"src/p/__init__.py": ""}
    merged = port.trees(
        {**package, "src/p/helpers.py": "tool = 1"},
        {"src/p/m.py": "from p.helpers import tool\n"},
        {**package, "src/p/helpers.py": helpers},
    )
    assert merged.method == method


@pytest.mark.parametrize(("others", "method"), [("x.size = 1", "merged"), ("", "conflict")])
def test_an_attribute_that_the_new_release_lacks(port, others, method):
    base = f"def f(self):\n    self.size = 1{GAP}def g(self):\n    return 1\n"
    merged = port.trees(
        {"m.py": base},
        {"m.py": base.replace("return 1", "return self.size")},
        {"m.py": base.replace("size", "length"), "n.py": others},
    )
    assert merged.method == method


def test_a_line_that_the_fix_removes_and_upstream_moved(port):
    onto = "def f(x):\n    x.b()\n    x.c()\n    x.a()\n"
    merged = port.refuses(BASE, BASE.replace("    x.a()\n", ""), onto, "removes is still in f")
    assert merged.conflicts[0].lines == (4, 4)


def test_a_line_that_the_fix_removes_and_upstream_put_in_a_new_function(port):
    fixed = BASE.replace("    x.a()\n", "")
    port.refuses(BASE, fixed, fixed + "\n\ndef g(x):\n    x.a()\n", "removes is still in g")


@pytest.mark.parametrize("onto", ["bcdef", "bcdefa"])
def test_a_line_that_the_fix_moves_and_upstream_removed_or_moved(port, onto):
    texts = (
        "def f(x):\n" + "".join(f"    x.{name}()\n" for name in order)
        for order in ("abcdef", "bcdaef", onto)
    )
    port.refuses(*texts, "a line that the fix moves")


def test_a_line_that_would_follow_a_return(port):
    onto = BASE.replace("x.c()", "return x.c()")
    port.refuses(BASE, BASE + "    x.n()\n", onto, "can no longer be reached")


def test_a_method_that_the_fix_renames_and_upstream_starts_to_call(port):
    base = "class K:\n    def a(self): ...\n    k = 0\n    def b(self): ...\n"
    onto = base.replace("b(self): ...", "b(self): self.a()")
    port.refuses(base, base.replace("def a", "def z"), onto, "upstream uses 'a'")


@pytest.mark.parametrize(
    ("path", "own", "other"),
    [("m.py", "if id:", "if len:"), ("a.yaml", "live:", "test:"), ("a.c", "f()\n{", "g()\n{")],
)
def test_an_exact_match_in_a_copy_of_the_block_does_not_count(port, path, own, other):
    def block(header, value):
        return f"{header}\n  a = 1\n  b = {value}\n  c = 1\n"

    def merged(onto, exact):
        return port.file(block(own, 1), block(own, 2), onto, path, exact={path: exact})

    changed = block(own, 3)
    assert merged(changed + block(other, 1), changed + block(other, 2)).method == "conflict"
    copy = block(other, 3)
    assert merged(copy + block(own, 1), copy + block(own, 2)).method == "exact"
    assert merged(block(other, 1), block(other, 2)).method == "exact"
