"""Writing work trees back to patch files."""

import os

import pytest

from support.project import PACKAGE, Project, contents, git, write


@pytest.fixture
def tree(project):
    project.run("refresh")
    project.run("apply")
    return project.work()


def edit(tree, old, new):
    write(tree, {"pkg/calc.py": (old, new)})


def changed_lines(project, fix, release="v1"):
    lines = project.patch(fix, release).read_text().splitlines()
    return [line[0] + line[1:].strip() for line in lines if line[:2] in ("+ ", "- ")]


def refreshed(project, *args):
    """Refresh, and check what holds of every refresh. Gives the fixes whose revision changed."""
    files = contents(project.work())
    outcomes = project.run("refresh", *args, "--json").by_fix("patch")
    written = contents(project.root, skip=["work"])
    project.run("refresh", "--check")
    project.run("refresh")
    assert contents(project.root, skip=["work"]) == written
    assert not git(project.work(), "status", "--porcelain")
    return files, [name for name, outcome in outcomes.items() if outcome in ("changed", "created")]


def test_with_no_work_tree_patches_get_headers_and_git_still_applies_them(project):
    project.run("refresh", "--check", code=1)
    project.run("refresh")
    assert not project.work().exists()
    text = project.patch("plus").read_text()
    assert text.startswith("Subject: Add, do not subtract\n")
    assert "@@ [in add]\n" in text
    by_git, by_gpatch = project.stock(name="git"), project.stock()
    git(by_git, "apply", *(project.patch(name) for name in ("plus", "label", "pi")))
    project.run("apply", "--target", by_gpatch)
    assert contents(by_git) == contents(by_gpatch)


def test_an_edit_goes_to_the_fix_whose_line_it_touches_from_under_its_neighbour(project, tree):
    edit(tree, "a + b", "b + a")
    project.run("refresh", "--check", code=1)
    files, changed = refreshed(project)
    assert changed == ["plus"]
    assert changed_lines(project, "plus") == ["-total = a - b", "+total = b + a"]
    assert contents(tree) == files


def test_a_line_added_next_to_a_fix_goes_to_it(project, tree):
    edit(tree, "    return math.pi", "    # a circle\n    return math.pi")
    assert refreshed(project)[1] == ["pi"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("import math", "import cmath", "no fix's"),
        ('b\n    label = "total"', "c", "label and plus"),
    ],
)
def test_other_edits_need_a_name(project, tree, old, new, said):
    edit(tree, old, new)
    assert said in project.run("refresh", code=64).err
    files, changed = refreshed(project, "pi")
    assert changed == ["pi"]
    assert contents(tree) == files


def test_an_edit_cannot_go_under_the_fix_whose_line_it_changes(project, tree):
    edit(tree, "math.pi", "3")
    assert "pkg/calc.py:16" in project.run("refresh", "plus", code=2).err


def test_building_on_a_fix_is_written_into_requires(project, tree):
    edit(tree, "a + b", "a + b + 0")
    refreshed(project, "pi")
    assert project.config["fix"][2]["requires"] == ["plus"]


def test_an_unapplied_fix_keeps_its_patch_and_is_restacked(project, tree):
    project.run("revert", "label")
    edit(tree, "a + b", "a + b\n    total += 0")
    assert refreshed(project)[1] == ["plus"]
    assert changed_lines(project, "label") == ['-label = "sum"', '+label = "total"']
    assert '"sum"' in (tree / "pkg/calc.py").read_text()
    project.run("apply")


def test_a_dropped_commit_is_only_unapplied(project, tree):
    git(tree, "reset", "--hard", "HEAD~1")
    assert refreshed(project)[1] == []
    assert changed_lines(project, "pi")


def test_a_fix_is_never_emptied(project, tree):
    edit(tree, "math.pi", "math.e")
    assert "gpatch drop pi" in project.run("refresh", code=64).err
    assert changed_lines(project, "pi")


def test_a_pull_is_not_overwritten_by_an_older_tree(project, tree):
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    refreshed(project)
    assert "+return 3.14 * squared" in changed_lines(project, "pi")
    assert "3.14" in (tree / "pkg/calc.py").read_text()


def test_a_pull_and_an_edit_are_merged(project, tree):
    edit(tree, "a + b", "b + a")
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    refreshed(project)
    assert "+total = b + a" in changed_lines(project, "plus")
    assert "+return 3.14 * squared" in changed_lines(project, "pi")


def test_a_pull_that_conflicts_with_an_edit_stops_and_loses_neither(project, tree):
    edit(tree, "math.pi", "3")
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    before = contents(project.root)
    said = project.run("refresh", code=2).err
    assert "pkg/calc.py:16" in said
    assert "at pi" in said
    assert contents(project.root) == before


def test_a_fix_that_a_pull_dropped_leaves_the_tree_unless_it_was_edited(project, tree):
    project.toml.write_text(project.toml.read_text().replace('[[fix]]\nname = "pi"\n', ""))
    project.patch("pi").unlink()
    edit(tree, "math.pi", "3")
    assert "pi" in project.run("refresh", code=2).err
    git(tree, "checkout", ".")
    refreshed(project)
    assert "math.e" in (tree / "pkg/calc.py").read_text()


@pytest.mark.parametrize("message", [["--no-edit"], ["-m", "A new message"]])
def test_amending(project, tree, message):
    edit(tree, "math.pi", "3")
    git(tree, "commit", "-qa", "--amend", *message)
    assert refreshed(project)[1] == ["pi"]


def test_a_fixup_commit_goes_to_its_fix(project, tree):
    edit(tree, "import math", "import math  # noqa")
    git(tree, "commit", "-qa", "--fixup", "HEAD~2")
    assert refreshed(project)[1] == ["plus"]


def test_an_added_commit_becomes_a_fix(project, tree):
    write(tree, {"pkg/extra.py": "X = 1\n"})
    git(tree, "add", ".")
    git(tree, "commit", "-qm", "Add an extra module!", "-m", "Because it was missing.")
    assert refreshed(project)[1] == ["add-an-extra-module"]
    assert project.config["fix"][-1] == {
        "name": "add-an-extra-module",
        "summary": "Add an extra module!",
    }
    assert (
        project.patch("add-an-extra-module")
        .read_text()
        .startswith(
            "From: Tests <tests@example.invalid>\nSubject: Add an extra module!\n\n"
            "Because it was missing.\n\ndiff --git "
        )
    )


def test_commits_with_one_subject_stay_apart_and_an_empty_one_is_no_fix(project, tree):
    for files in ({"README": "One.\n"}, {}, {"pkg/__init__.py": "TWO = 2\n"}):
        write(tree, files)
        git(tree, "commit", "-qam", "WIP", "--allow-empty")
    assert refreshed(project)[1] == ["wip", "wip-2"]


def test_a_reworded_commit_gives_the_summary_and_adds_to_the_header(project, tree):
    git(tree, "commit", "-q", "--amend", "-m", "Use pi", "-m", "A circle needs it.")
    assert refreshed(project)[1] == []
    assert project.config["fix"][2]["summary"] == "Use pi"
    assert "A circle needs it.\n\ndiff --git" in project.patch("pi").read_text()


def test_reordered_commits_reorder_the_series_in_every_release(project, tree):
    project.add_release("v2", {"README": "Two.\n"})
    project.run("rebase", "--from", "v1", "--to", "v2", "--no-verify")
    project.toml.write_text(
        project.toml.read_text().replace('[[fix]]\nname = "pi"', '# Round.\n[[fix]]\nname = "pi"')
    )
    plus, label, pi = git(tree, "rev-list", "--reverse", "upstream..").split()
    git(tree, "reset", "--hard", "upstream")
    git(tree, "cherry-pick", pi, plus, label)
    assert refreshed(project, "-r", "v1")[1] == []
    assert [fix["name"] for fix in project.config["fix"]] == ["pi", "plus", "label"]
    assert '# Round.\n[[fix]]\nname = "pi"' in project.toml.read_text()
    assert "unchanged" in set(project.run("refresh", "-r", "v2", "--json").by_fix("patch").values())
    project.run("refresh", "--check")


def test_an_order_against_after_is_refused(project, tree):
    project.toml.write_text(project.toml.read_text().replace('"pi"', '"pi"\nafter = "plus"'))
    plus, label, pi = git(tree, "rev-list", "--reverse", "upstream..").split()
    git(tree, "reset", "--hard", "upstream")
    git(tree, "cherry-pick", pi, plus, label)
    before = contents(project.root)
    assert "pi must come after plus" in project.run("refresh", code=65).err
    assert contents(project.root) == before


def test_every_kind_of_change_whatever_upstream_ignores_or_converts(tmp_path):
    files = {".gitignore": "*.gen\n", ".gitattributes": "*.txt eol=crlf\n", "old": "x\n" * 20}
    project = Project(tmp_path, PACKAGE | files)
    project.add_fix("all", {"README": "Better.\n"})
    project.run("apply")
    tree = project.work()
    new = {"a.gen": "made\n", "é b.txt": b"one\r\ntwo\n\xff", "logo": b"\0\1" * 40_000, "none": ""}
    write(tree, new | {"pkg/__init__.py": None, "pkg/__pycache__/calc.pyc": "junk"})
    (tree / "old").rename(tree / "new")
    (tree / "pkg/calc.py").chmod(0o755)
    os.symlink("README", tree / "link")
    files, _ = refreshed(project, "all")
    by_git, by_gpatch = project.stock(name="git"), project.stock()
    project.run("apply", "--target", by_gpatch)
    assert contents(by_gpatch) == contents(tree) == files
    git(by_git, "apply", "--check", project.patch("all"))


def test_on_an_unpinned_release_check_goes_by_revisions(project):
    project.run("refresh")
    write(project.upstream, {"pkg/calc.py": ('"""Sums."""', '"""Sums."""\n# moved')})
    git(project.upstream, "commit", "-qam", "Move the tag")
    git(project.upstream, "tag", "-f", "v1")
    project.run("refresh", "--check")
    project.run("lock")
    project.run("refresh", "--check")
    project.run("refresh", "--check", "--renumber", code=1)


def test_an_edit_is_propagated_at_once_or_as_the_hint_says(project, tree):
    project.add_release("v2", {"README": "Two.\n"})
    project.run("rebase", "--from", "v1", "--to", "v2", "--no-verify")
    project.run("refresh", "--check", "--propagate", code=64)
    edit(tree, "math.pi", "3")
    assert project.run("refresh", "--propagate", "--json").json["propagated"]
    assert "+return 3 * squared" in changed_lines(project, "pi", "v2")
    edit(tree, "a + b", "b + a")
    assert "into v2, run 'gpatch refresh --propagate -r v1'" in project.run("refresh").err
    project.run("refresh", "--propagate", "-r", "v1")
    assert "+total = b + a" in changed_lines(project, "plus", "v2")


def test_only_renumber_rewrites_a_patch_whose_lines_have_just_moved(project, tree):
    before = project.patch("pi").read_bytes()
    edit(tree, "a + b", "a + b\n    total += 0")
    project.run("refresh", "plus")
    assert project.patch("pi").read_bytes() == before
    project.run("refresh", "--renumber", "--check", code=1)
    assert project.run("refresh", "--renumber", "--json").by_fix("patch")["pi"] == "restacked"
    project.run("refresh", "--renumber", "--check")
