"""Definitions that the fix adds, and those that upstream moved."""

from textwrap import indent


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
    port.gives(module(A), module(A, NEW), module(A, B), module(A, B, NEW), "definitions")


def test_a_new_function_goes_before_code_that_upstream_runs(port):
    main = "if __name__ == '__main__':\n    a()\n"
    port.gives(module(A), module(A, NEW), module(A, main), module(A, NEW, main), "definitions")


def test_the_function_beside_it_is_gone(port):
    port.gives(
        module(A, B, C), module(A, B, NEW, C), module(A, C), module(A, NEW, C), "definitions"
    )


def test_a_new_function_does_not_take_upstreams_new_decorator(port):
    marked = "@staticmethod\n" + B
    port.gives(
        module(A, B), module(A, NEW, B), module(A, marked), module(A, NEW, marked), "definitions"
    )


def test_a_new_function_does_not_take_lines_that_upstream_appended(port):
    longer = A + "    print('more')\n"
    port.gives(module(A), module(A, NEW), module(longer), module(longer, NEW), "definitions")


def test_a_new_method_stays_in_its_class(port):
    port.gives(
        klass("K", A),
        klass("K", A, NEW),
        module(klass("K", A), B),
        module(klass("K", A, NEW), B),
        "definitions",
    )


def test_a_new_first_method(port):
    port.gives(
        klass("K", A, B), klass("K", NEW, A, B), klass("K", B), klass("K", NEW, B), "definitions"
    )


def test_a_function_that_upstream_has_elsewhere_is_upstreamed(port):
    assert port.file(module(A, B), module(A, B, NEW), module(NEW, A, B)).method == "upstreamed"


def test_two_functions_of_one_name_are_a_conflict(port):
    port.refuses(module(A), module(A, NEW), module(A, function("new", 1)), "defined twice")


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
