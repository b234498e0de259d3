import pytest


def lines(text):
    return text.replace("|", "\n") + "\n"


@pytest.mark.parametrize(
    ("base", "fixed", "onto", "result"),
    [
        (
            "from m import b",
            "from m import b, c",
            "from m import a, b, d",
            "from m import a, b, c, d",
        ),
        ("from m import a, b", "from m import a", "from m import a, b, c", "from m import a, c"),
        ("from m import a", "from m import Z, a", "from m import YY, a", "from m import YY, Z, a"),
        (
            "import abc",
            "import abc|import os",
            "import abc|import re",
            "import abc|import os|import re",
        ),
        (
            "import abc",
            "import abc|import re",
            "import abc|import os",
            "import abc|import os|import re",
        ),
        (
            "import os|from m import a",
            "import os|from m import a, b",
            "import os",
            "import os|from m import b",
        ),
        (
            "from m import a|from m import b",
            "from m import a|from m import b|from m import c",
            "from m import a|from m import d",
            "from m import a|from m import c|from m import d",
        ),
        (
            "from m import a",
            "from m import a, b",
            "from m import (|    a,  # why|    c,|)",
            "from m import (|    a,  # why|    b,|    c,|)",
        ),
        (
            "import abc||import m",
            "import abc|import sys||import m",
            "import abc|import os||import k|import m",
            "import abc|import os|import sys||import k|import m",
        ),
    ],
)
def test_imports_merge_as_sets_in_the_files_order(port, base, fixed, onto, result):
    port.gives(*map(lines, (base, fixed, onto, result)), "imports")


def test_an_import_that_upstream_added_elsewhere_is_not_repeated(port):
    base = "import abc|import io|import re||x = 1"
    merged = port.file(
        lines(base),
        lines("import os|" + base[:-1] + "2"),
        lines(base.replace("re", "re|import os")),
    )
    assert merged.files["m.py"].data.decode() == lines(
        "import abc|import io|import re|import os||x = 2"
    )
    assert merged.already_there == ["m.py"]


def test_two_sources_for_one_name_stay_a_conflict(port):
    port.refuses("from a import x\n", "from b import x\n", "from c import x\n")


def test_an_import_that_upstream_dropped_comes_back_for_the_fix(port):
    port.gives(
        lines("import os|import re||a = re||b = 1"),
        lines("import os|import re||a = re||b = os"),
        lines("import re||a = re||b = 1"),
        lines("import os|import re||a = re||b = os"),
        "needed-import",
    )


def test_an_import_that_the_fix_drops_stays_for_upstream(port):
    port.gives(
        lines("import os|import re||a = os||b = 1"),
        lines("import re||a = 0||b = 1"),
        lines("import os|import re||a = os||b = os"),
        lines("import os|import re||a = 0||b = os"),
        "needed-import",
    )


@pytest.mark.parametrize(
    ("use", "helpers", "method"),
    [
        ("b = tool()", "def tool(): ...", "resolved"),
        ("b = tool()", "def other(): ...", "conflict"),
        ("b: tool = 1", "def tool(): ...", "conflict"),
    ],
)
def test_a_projects_own_name_is_imported_only_if_it_is_there_and_runs(port, use, helpers, method):
    base = "import re|from .helpers import tool||a = re||b = 1"
    merged = port.trees(
        {"p/m.py": lines(base), "p/helpers.py": "def tool(): ..."},
        {"p/m.py": lines(base.replace("b = 1", use))},
        {"p/m.py": lines("import re||a = re||b = 1"), "p/helpers.py": helpers},
    )
    assert merged.method == method


def test_the_fixs_order_and_comments_are_never_dropped(port):
    base, onto = lines("from a import x|import b"), lines("from a import w, x|import b, c")
    port.refuses(base, lines("import b|from a import x, y"), onto)
    port.refuses(base, lines("from a import x, y|import b  # slow"), onto)
