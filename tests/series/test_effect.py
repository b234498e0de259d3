"""Proofs and other releases follow what a patch does, and not how its context reads."""

import sys

import pytest

from support.project import Project, git, write

SOURCE = "pkg/f.py"
MODULE = "def f():\n    a = 1\n    b = 2\n    c = 3\n    d = 4\n    return a\n"
LINE = "    a = 5\n"
TEST = [sys.executable, "-c", "from pkg.f import f; assert f() == 5"]


@pytest.fixture
def two(tmp_path):
    """`early` changes a line in the context of `five`, which is proven in v1 and ported to v2."""
    two = Project(tmp_path, {"pkg/__init__.py": "", SOURCE: MODULE})
    two.add_fix("early", {SOURCE: ("b = 2", "b = 20")})
    two.add_fix("five", {SOURCE: ("    d = 4\n", f"{LINE}    d = 4\n")}, test_command=TEST)
    git(two.upstream, "tag", "v2")
    for command in ("lock", "refresh", "release add v2", "rebase --from v1 --to v2 --no-verify"):
        two.run(*command.split())
    two.run("verify", "-r", "v1", "--python", sys.executable)
    two.run("apply", "-r", "v1")
    return two


def five(two):
    """Its proof in v1, and the releases that it is behind in v2."""
    rows = two.run("status", "--json").json["fixes"]
    v1, v2 = (row for row in rows if row["name"] == "five")
    return v1["standing"], v2["behind"]


def move_below_return(two):
    write(two.work(), {SOURCE: (LINE, "")})
    write(two.work(), {SOURCE: ("return a\n", f"return a\n{LINE}")})


def amend_early(two, old, new):
    write(two.work(), {SOURCE: (old, new)})
    git(two.work(), "commit", "-qa", "--fixup", "HEAD~1")


@pytest.mark.slow
def test_a_moved_line_makes_the_proof_stale_and_is_propagated(two):
    move_below_return(two)
    assert two.run("refresh", "five", "-r", "v1", "--json").by_fix("patch")["five"] == "changed"
    assert five(two) == ("stale", ["v1"])
    two.run("refresh", "--propagate", "-r", "v1")
    assert f"return a\n+{LINE}" in two.patch("five", "v2").read_text()
    assert five(two) == ("stale", [])


def test_a_line_that_is_moved_in_the_patch_file_counts_too(two):
    write(two.root, {two.patch("five"): (f"+{LINE}     d = 4\n", f"     d = 4\n+{LINE}")})
    assert five(two) == ("stale", ["v1"])


@pytest.mark.slow
def test_a_neighbour_that_changes_the_context_leaves_the_proof_and_the_other_release(two):
    before = two.patch("five").read_text()
    for old, new in (("b = 20", "b = 21"), ("b = 21\n", "b = 21\n    e = 1\n    g = 1\n")):
        amend_early(two, old, new)
        assert two.run("refresh", "-r", "v1", "--json").by_fix("patch")["five"] == "restacked"
        assert five(two) == ("proven", [])
    assert two.patch("five").read_text() != before
    two.run("drop", "early")
    assert five(two) == ("proven", [])


def test_wider_context_and_new_line_numbers_change_nothing(two):
    two.toml.write_text(two.toml.read_text().replace('"five"\n', '"five"\ncontext = 1\n'))
    two.run("refresh", "--renumber", "-r", "v1")
    assert five(two) == ("proven", [])


def test_a_line_that_moves_while_a_neighbour_changes_its_context_counts(two):
    amend_early(two, "b = 20", "b = 21")
    move_below_return(two)
    two.run("refresh", "five", "-r", "v1")
    assert five(two) == ("stale", ["v1"])
