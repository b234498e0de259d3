from pathlib import Path

import pytest

from gpatch.series.editor import SeriesEditor
from gpatch.series.load import parse_series

TEXT = '''\
# Ours.
format = 1

[upstream.lib]
git = "lib"

# The old one.
[release.v0.26.0]
lib = "v0.26.0"

[release.v0.26.0.test]
retries = 1

[release.0.30]
lib = "0.30"  # the new one

# [test]
# timeout = 5

[profile]
both = [
    "a",  # first
    "b",  # second
]
one = "a"

# ---- Sums ----

# About a.
[[fix]]
name = "a"  # short
summary = """
[[fix]]
# not a comment"""
releases = [0.30, "v0.26.0"]

# About b.
[[fix]]
name = "b"
after = "a"  # so it reads well

[fix.not_needed]
v0.26.0 = "Not yet"
'''
FIX_A = TEXT[TEXT.index("# About a.") : TEXT.index("# About b.")]
OLD = TEXT[TEXT.index("# The old one.") : TEXT.index("[release.0.30]")]
NOT_NEEDED = '\n[fix.not_needed]\nv0.26.0 = "Not yet"\n'
EDITS = {
    "rename": (lambda d: d.rename_fix("a", "z"), {'"a"': '"z"'}),
    "remove": (
        lambda d: d.remove_fix("a"),
        {
            FIX_A: "",
            '    "a",  # first\n': "",
            'after = "a"  # so it reads well\n': "",
            '"a"': "[]",
        },
    ),
    "add": (lambda d: d.add_fix("c"), {NOT_NEEDED: NOT_NEEDED + '\n[[fix]]\nname = "c"\n'}),
    "add a release": (
        lambda d: d.add_release("1.0", {"lib": "1"}),
        {"new one\n": 'new one\n\n[release."1.0"]\nlib = "1"\n'},
    ),
    "remove a release": (
        lambda d: d.remove_release("v0.26.0"),
        {OLD: "", ', "v0.26.0"]': "]", NOT_NEEDED: ""},
    ),
    "remove a release that looks like a number": (
        lambda d: d.remove_release("0.30"),
        {'[release.0.30]\nlib = "0.30"  # the new one\n\n': "", "0.30, ": ""},
    ),
    "give another reason": (
        lambda d: d.set_not_needed("b", "v0.26.0", "Never"),
        {'v0.26.0 = "Not yet"': '"v0.26.0" = "Never"'},
    ),
}


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_only_what_it_must(name, bom, newline):
    edit, replacements = EDITS[name]
    expected = TEXT
    for old, new in replacements.items():
        assert old in expected
        expected = expected.replace(old, new)
    document = SeriesEditor((bom + TEXT.replace("\n", newline)).encode())
    edit(document)
    assert document.to_bytes().decode() == bom + expected.replace("\n", newline)
    parse_series(Path("series.toml"), document.to_bytes())


@pytest.mark.parametrize(
    "releases",
    [
        'release = { "1.0" = { lib = "a" }, "1.0.1" = { lib = "b" } }',
        'release."1.0".lib = "a"\nrelease."1.0.1".lib = "b"',
        '[release]\n"1.0" = { lib = "a" }\n"1.0.1" = { lib = "b" }',
        '[release]\n1.0.lib = "a"\n"1.0.1".lib = "b"',
        '[release.1.0]\nlib = "a"\n[release.1.0.1]\nlib = "b"',
    ],
)
def test_releases_are_edited_however_they_are_written(releases):
    document = SeriesEditor(f'{releases}\n[upstream.lib]\ngit = "lib"'.encode())
    document.add_release("2.0", {"lib": "c"})
    document.remove_release("1.0")
    series = parse_series(Path("series.toml"), document.to_bytes())
    assert {r.name: r.revisions["lib"] for r in series.releases.values()} == {
        "1.0.1": "b",
        "2.0": "c",
    }


def test_a_fix_joins_the_profiles_of_another():
    editor = SeriesEditor(b'[profile]\na = ["x", "y"]\nb = "x"\nc = ["y"]\nd = ["new", "x"]\n')
    editor.add_to_profiles("x", "new")
    assert editor.to_bytes() == (
        b'[profile]\na = ["x", "new", "y"]\nb = ["x", "new"]\nc = ["y"]\nd = ["new", "x"]\n'
    )
