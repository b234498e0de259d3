"""Patches whose lines are unchanged are not rewritten, and everything works with their numbers."""

import re
import subprocess
import sys

import pytest

from gpatch.engine.order import out_of_order
from gpatch.series.find import find_series
from gpatch.series.patches import load_stack
from support.project import Project, contents, git, write

pytestmark = pytest.mark.slow

FILE = "pkg/m.py"
SOURCE = "".join(
    f'def {name}():\n    x = 1\n    y = 2\n    z = 3\n    return "{name}"\n\n\n' for name in "abcde"
)
LONGER = ('    return "A"', '    one = 1\n    two = 2\n    return "A"')


def with_fixes(directory, *fixes):
    project = Project(directory, {FILE: SOURCE + "END = 0\n", "pkg/logo": b"\0old"})
    for name, files in fixes:
        project.add_fix(name, files)
    project.run("refresh")
    project.run("apply")
    return project


@pytest.fixture
def project(tmp_path):
    """`first` is far from the others. `near` has a line of `second` as its context."""
    return with_fixes(
        tmp_path,
        ("first", {FILE: ('"a"', '"A"')}),
        ("second", {FILE: ('"c"', '"C"')}),
        ("near", {FILE: ('3\n    return "C"', '33\n    return "C"')}),
        ("last", {FILE: ('"e"', '"E"')}),
    )


def edit(project, fix, files):
    write(project.work(), files)
    outcomes = project.run("refresh", fix, "--json").by_fix("patch")
    return {name: outcome for name, outcome in outcomes.items() if outcome != "unchanged"}


def stack(project):
    return load_stack(find_series(str(project.root)), "v1")


def test_only_the_edited_patch_is_rewritten(project):
    target = project.stock()
    project.run("apply", "--target", target)
    assert edit(project, "first", {FILE: LONGER}) == {"first": "changed"}
    project.run("lint")
    project.run("refresh", "--check")

    states = project.run("check", "--target", target, "--json", code=1).by_fix()
    assert states == {"first": "outdated"} | dict.fromkeys(("second", "near", "last"), "applied")
    project.run("apply", "--target", target)
    assert contents(target) == contents(project.work())

    by_git = project.stock(name="by-git")
    unpatched = contents(by_git)
    git(by_git, "apply", *(patch.origin for patch in stack(project).patches))
    assert contents(by_git) == contents(target)
    project.run("revert", "--target", target)
    assert contents(target) == unpatched


def test_a_bundle_applies_a_fix_without_its_neighbour(project, tmp_path):
    edit(project, "first", {FILE: LONGER})
    project.run("bundle", "-o", tmp_path / "fixes.pyz")
    target = project.stock()
    command = [sys.executable, "-I", tmp_path / "fixes.pyz", "--target", target, "near"]
    subprocess.run(command, check=True)
    subprocess.run([*command, "--check"], check=True)
    expected = SOURCE.replace('3\n    return "c"', '33\n    return "c"') + "END = 0\n"
    assert (target / FILE).read_text() == expected


def test_a_patch_is_rewritten_when_its_context_changes(project):
    outcomes = edit(project, "second", {FILE: ('"C"', '"CC"')})
    assert outcomes == {"second": "changed", "near": "restacked"}


def test_branches_that_edit_different_fixes_merge(project):
    root = project.root
    git(root, "init", "-qb", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Base")
    for branch, fix, change in (("left", "first", LONGER), ("right", "last", ('"E"', '"EE"'))):
        git(root, "checkout", "-qb", branch, "main")
        project.run("reset")
        edit(project, fix, {FILE: change})
        git(root, "commit", "-qam", branch)
    git(root, "merge", "left", "-m", "Merge")
    project.run("reset")
    project.run("refresh", "--check")
    project.run("lint")
    assert LONGER[1] in (project.work() / FILE).read_text()
    assert '"EE"' in (project.work() / FILE).read_text()


def test_a_stale_hash_is_not_taken_for_a_truncated_patch(tmp_path):
    project = with_fixes(
        tmp_path, ("first", {FILE: ('"a"', '"A"')}), ("tail", {FILE: ("= 0\n", "= 0\nMORE = 12\n")})
    )
    edit(project, "first", {FILE: LONGER})
    project.patch("tail").write_bytes(project.patch("tail").read_bytes().removesuffix(b"\n"))
    target = project.stock()
    project.run("apply", "--target", target)
    assert contents(target) == contents(project.work())


def test_a_truncated_patch_is_refused_among_stale_ones(tmp_path):
    project = with_fixes(
        tmp_path, ("tail", {FILE: ("= 0\n", "= 0\nMORE = 12\n")}), ("later", {FILE: ('"a"', '"A"')})
    )
    edit(project, "tail", {FILE: ("12", "123")})
    project.patch("tail").write_bytes(project.patch("tail").read_bytes()[:-2])
    assert "truncated" in project.run("apply", "--target", project.stock(), code=65).err


def test_a_rename_keeps_its_stale_hash(tmp_path):
    renamed = (SOURCE + "END = 1\n").replace('"a"', '"A"')
    project = with_fixes(
        tmp_path,
        ("first", {FILE: ('"a"', '"A"')}),
        ("move", {FILE: None, "pkg/n.py": renamed}),
    )
    stored = project.patch("move").read_bytes()
    project.write_patch("first", {FILE: ('    return "a"', LONGER[1])})
    project.run("refresh")
    assert project.patch("move").read_bytes() == stored
    target = project.stock()
    project.run("apply", "--target", target)
    assert (target / "pkg/n.py").read_text() == renamed.replace(*LONGER)
    assert contents(target) == contents(project.work())


def test_the_text_patches_of_a_file_that_was_binary_are_renumbered(tmp_path):
    project = with_fixes(
        tmp_path,
        ("text", {"pkg/logo": SOURCE}),
        ("first", {"pkg/logo": ('"a"', '"A"')}),
        ("last", {"pkg/logo": ('"e"', '"E"')}),
    )
    assert edit(project, "first", {"pkg/logo": LONGER}) == {"first": "changed", "last": "restacked"}
    target = project.stock()
    project.run("apply", "--target", target)
    assert contents(target) == contents(project.work())


def test_a_twin_is_renumbered_when_its_file_changes(tmp_path):
    half = "same\n" * 300 + "old\n" + "same\n" * 300
    project = Project(tmp_path, {"data": f"top\n{half}{half}"})
    project.add_fix("top", {"data": ("top", "TOP")})
    project.add_fix("twin", {"data": f"TOP\n{half}{half.replace('old', 'new')}"})
    project.run("refresh")
    project.run("apply")
    outcomes = edit(project, "top", {"data": ("TOP", "TOP\nMORE")})
    assert outcomes == {"top": "changed", "twin": "restacked"}
    target = project.stock()
    project.run("apply", "--target", target, "twin")
    assert (target / "data").read_text() == f"top\n{half}{half.replace('old', 'new')}"


def test_refresh_removes_a_twin_mark_that_is_not_needed(project):
    path = project.patch("first")
    text = path.read_text()
    path.write_text(re.sub(r"(?m)^(@@ .* @@).*", r"\1 [twin]", text))
    project.run("lint", code=1)
    project.run("refresh")
    assert path.read_text() == text


def test_refresh_widens_a_stored_twin_as_lint_says(tmp_path):
    half = "same\n" * 300 + "old\n" + "same\n" * 300
    project = Project(tmp_path, {"data": f"top\n{half}{half}"})
    project.add_fix("twin", {"data": f"top\n{half}{half.replace('old', 'new')}"})
    project.run("refresh")
    assert "Run 'gpatch refresh -r v1'" in project.run("lint", code=1).out
    write(project.root, {"series.toml": ('name = "twin"', 'name = "twin"\ncontext = 700')})
    project.run("refresh")
    project.run("lint")


def swap(project, one, other):
    text = project.toml.read_text().replace(f'"{one}"', "SWAP").replace(f'"{other}"', f'"{one}"')
    project.toml.write_text(text.replace("SWAP", f'"{other}"'))


def test_neighbours_that_were_swapped_in_series_toml_are_found(project):
    swap(project, "first", "last")
    assert out_of_order(stack(project)) == []
    swap(project, "second", "near")
    assert out_of_order(stack(project)) == [("near", "second", FILE, True)]
    assert "gpatch move near --before second" in project.run("reset", code=2).err


def test_appenders_that_were_swapped_are_found(tmp_path):
    project = with_fixes(
        tmp_path, ("one", {FILE: ("= 0\n", "= 0\nONE\n")}), ("two", {FILE: ("ONE\n", "ONE\nTWO\n")})
    )
    swap(project, "one", "two")
    assert out_of_order(stack(project)) == [("two", "one", FILE, True)]


@pytest.mark.parametrize(
    "changes",
    [
        (('"c"', '"C"'), ('3\n    return "c"', '33\n    return "c"')),
        (("= 0\n", "= 0\nONE\n"), ("= 0\n", "= 0\nTWO\n")),
    ],
)
def test_refresh_joins_neighbours_that_two_branches_added(tmp_path, changes):
    project, other = (
        with_fixes(tmp_path / name, (name, {FILE: change}))
        for name, change in zip(("one", "two"), changes, strict=True)
    )
    project.append({"fix": [{"name": "two"}]})
    project.patch("two").write_bytes(other.patch("two").read_bytes())
    assert out_of_order(stack(project)) == [("one", "two", FILE, False)]
    project.run("refresh")
    assert out_of_order(stack(project)) == []
    target = project.stock()
    project.run("apply", "--target", target)
    patched = (target / FILE).read_text()
    assert '33\n    return "C"' in patched or patched.endswith("ONE\nTWO\n")
