"""Definitions that the fix adds, and those that upstream moved."""

from textwrap import indent

import pytest


def function(name, result=0, arguments=""):
    return (
        f"def {name}({arguments}):\n    {name}_value = '{name} ' * 3\n"
        f"    print('in {name}', {name}_value)\n    return {result}\n"
    )


def module(*parts):
    return "\n\n".join(parts)


def klass(name, *methods):
    return f"class {name}:\n" + indent("\n".join(methods), "    ")


A, B, C, NEW = map(function, ["a", "b", "c", "new"])


def test_both_sides_add_at_one_place(port):
    port.gives(module(A), module(A, NEW), module(A, B), module(A, B, NEW), "both-added")


def test_the_function_beside_it_is_gone(port):
    port.gives(module(A, B, C), module(A, B, NEW, C), module(A, C), module(A, NEW, C), "neighbours")


@pytest.mark.parametrize(
    ("base", "fixed", "onto"),
    [
        (module(A, B), module(A, NEW, B), module(A, "@staticmethod\n" + B)),
        (module(A), module(A, NEW), module(A + "    print('more')\n")),
        (klass("K", A), klass("K", A, NEW), module(klass("K", A), B)),
        (module(A), module(A, NEW), module(A, function("new", 1))),
    ],
    ids=["a new decorator", "appended lines", "the end of its class", "a namesake"],
)
def test_a_new_function_is_not_guessed_into_upstreams_new_lines(port, base, fixed, onto):
    port.refuses(base, fixed, onto)


def test_a_function_that_moved_in_its_file(port):
    fixed = function("a", 1)
    port.gives(module(A, B, C), module(fixed, B, C), module(B, C, A), module(B, C, fixed), "moved")


def test_a_method_that_moved_to_another_class(port):
    fixed = function("a", 1)
    port.gives(
        module(klass("K", A, B), klass("L", C)),
        module(klass("K", fixed, B), klass("L", C)),
        module(klass("K", B), klass("L", C, A)),
        module(klass("K", B), klass("L", C, fixed)),
        "moved",
    )


def test_a_function_that_moved_and_changed_in_the_same_line_is_marked_where_it_went(port):
    onto = module(B, C, function("a", 2))
    merged = port.refuses(module(A, B, C), module(function("a", 1), B, C), onto)
    assert merged.conflicts[0].lines == (16, 16)


def test_a_function_that_moved_to_another_file_brings_the_import_it_needs(port):
    fixed = function("a", "os.sep")
    merged = port.trees(
        {"m.py": module("import os\n", A, B), "n.py": module("import re\n", C)},
        {"m.py": module("import os\n", fixed, B)},
        {"m.py": module("import os\n", B), "n.py": module("import re\n", C, A)},
    )
    assert {path: blob.data.decode() for path, blob in merged.files.items()} == {
        "n.py": module("import os\nimport re\n", C, fixed)
    }
    assert {rule.name for rule in merged.rules} == {"moved", "needed-import"}
    assert merged.notes == ["followed a: m.py -> n.py"]


def test_a_file_that_upstream_split_up(port):
    merged = port.trees(
        {"m.py": module(A, B, C, NEW)},
        {"m.py": module(function("a", 1), function("b", 1), C, NEW)},
        {"x.py": A, "y.py": B},
    )
    assert {path: blob.data.decode() for path, blob in merged.files.items()} == {
        "x.py": function("a", 1),
        "y.py": function("b", 1),
    }


def test_a_namesake_is_not_taken_for_a_move(port):
    base, changed = {"m.py": module(A, B, C)}, {"m.py": module(function("a", 1), B, C)}
    stayed = {"m.py": module(B, C)}
    unlike = port.trees(base, changed, {**stayed, "n.py": "def a():\n    return 0\n"})
    older = port.trees({**base, "n.py": A}, changed, {**stayed, "n.py": A})
    twice = port.trees(base, changed, {**stayed, "n.py": A, "o.py": A})
    assert [unlike.method, older.method, twice.method] == ["conflict"] * 3
