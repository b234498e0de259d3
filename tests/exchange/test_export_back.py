"""Exporting to the directory that the patches were imported from."""

import gzip
import os
from pathlib import Path

import pytest

from support.importing import BOTH, PLUS, diff, imported
from support.project import CALC, PACKAGE, Project, contents, git, write

ORDER = "# Sums\n10_plus.diff -p0\n\n# Circles\nmore/20-pi.patch.gz # not e\nblank\n#off.patch\n"
QUILT = {
    "series": ORDER,
    "10_plus.diff": "Description: Add\n\n" + diff("\n" + CALC, "\n" + PLUS, prefixes=("", "")),
    "more/20-pi.patch.gz": gzip.compress(diff(PLUS, BOTH).encode()),
    "blank": "Nothing yet.\n",
}
NUMBERED = {
    "0001-zeta.patch": diff(CALC, PLUS),
    "0002-alpha.patch": diff(PLUS, PLUS.replace("a + b", "b + a")),
}


@pytest.fixture
def empty(tmp_path):
    return Project(tmp_path)


def edit(project, fix, files):
    project.run("apply")
    write(project.work(), files)
    project.run("refresh", fix)


def exported_back(project, *flags, code=0):
    """The names of the files that changed, and the result."""
    before = contents(project.directory / "in")
    result = project.run("export", "--quilt", "../in", *flags, code=code)
    after = contents(project.directory / "in")
    return sorted({name for name, _ in before.items() ^ after.items()}), result


@pytest.mark.parametrize("files", [QUILT, NUMBERED])
def test_nothing_is_written_if_nothing_changed(empty, files):
    imported(empty, files)
    assert exported_back(empty)[0] == []


def test_only_edited_patches_are_rewritten_and_the_former_ones_are_kept(empty):
    imported(empty, QUILT)
    empty.run("rename", "20-pi", "circle")
    edit(empty, "circle", {"pkg/calc.py": ("math.pi", "math.tau / 2")})
    changed, result = exported_back(empty)
    assert changed == ["more/20-pi.patch.gz"]
    assert b"math.tau" in gzip.decompress((empty.directory / "in" / changed[0]).read_bytes())
    backup = Path(empty.root, result.err.split()[-1])
    assert (backup / changed[0]).read_bytes() == QUILT[changed[0]]

    write(empty.root, {"series.toml": ('"Add"', '"Add up"')})
    assert exported_back(empty)[0] == ["10_plus.diff", "series"]
    assert (empty.directory / "in/series").read_text() == ORDER.replace(" -p0", "")
    assert exported_back(empty)[0] == []


def test_the_order_follows_the_series_and_comments_follow_their_patches(empty):
    imported(empty, QUILT)
    empty.run("move", "20-pi", "--before", "10_plus")
    imported(
        empty, {"../readme.patch": diff("A package.\n", "Ours.\n", "README")}, "../readme.patch"
    )
    assert exported_back(empty)[0] == ["11-readme.patch", "series"]
    assert (empty.directory / "in/series").read_text() == (
        "\n# Circles\nmore/20-pi.patch.gz # not e\n# Sums\n10_plus.diff -p0\n11-readme.patch\n"
        "blank\n#off.patch\n"
    )
    assert exported_back(empty)[0] == []
    empty.run("retire", "readme", "-r", "v1", "--why", "Upstream has it")
    changed, result = exported_back(empty)
    assert changed == ["11-readme.patch", "series"]
    assert "removed 11-readme.patch" in " ".join(result.out.split())


def test_a_patch_that_is_no_fix_stops_it(empty):
    imported(empty, NUMBERED)
    write(empty.directory / "in", {"0003-theirs.patch": diff("A package.\n", "No.\n", "README")})
    changed, result = exported_back(empty, "zeta", code=64)
    assert not changed
    assert "0003-theirs.patch is not the patch of one of the fixes" in result.err


def test_a_patch_is_not_rewritten_without_the_files_that_the_import_left_out(empty):
    whole = diff(CALC, PLUS, "src/pkg/calc.py") + diff("x\n", "y\n", "tests/test_calc.py")
    imported(empty, {"plus.patch": whole})
    assert exported_back(empty)[0] == []
    edit(empty, "plus", {"pkg/calc.py": ("a + b", "b + a")})
    changed, result = exported_back(empty, code=64)
    assert not changed
    assert "a rewrite would lose" in result.err


def test_a_new_directory_applies_in_the_order_of_its_names(empty, tmp_path):
    imported(empty, NUMBERED)
    for _ in range(2):
        empty.run("export", "--quilt", tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == [*NUMBERED, "series"]
    for name in NUMBERED:
        git(empty.upstream, "apply", tmp_path / "out" / name)
    assert "b + a" in (empty.upstream / "pkg/calc.py").read_text()


def test_a_series_file_is_added_once_the_names_give_another_order(empty):
    imported(empty, {"1-plus.patch": diff(CALC, PLUS), "2-pi.patch": diff(PLUS, BOTH)})
    empty.run("move", "2-pi", "--before", "1-plus")
    assert exported_back(empty)[0] == ["series"]
    assert (empty.directory / "in/series").read_text() == "2-pi.patch\n1-plus.patch\n"


def test_the_patch_files_of_the_series_are_not_taken_for_the_originals(project):
    before = contents(project.root / "patches/v1")
    project.run("export", "--quilt", "patches", "pi")
    assert contents(project.root / "patches/v1") == before
    assert (project.root / "patches/pi.patch").exists()


@pytest.mark.parametrize("name", ["my fix.patch", "#fix.patch", "../fix.patch"])
def test_a_name_that_a_new_series_cannot_have_gives_way_to_that_of_the_fix(empty, name):
    empty.add_fix("plus", {"pkg/calc.py": PLUS}, file_name=name)
    empty.run("export", "--quilt", "../out")
    assert (empty.directory / "out/series").read_text().splitlines()[1:] == ["plus.patch"]
    assert (empty.directory / "out/plus.patch").exists()


def test_a_series_file_is_not_added_if_it_cannot_list_a_patch(empty):
    imported(empty, {"a sum.patch": diff(CALC, PLUS), "pi.patch": diff(PLUS, BOTH)})
    assert exported_back(empty)[0] == []
    empty.run("move", "pi", "--before", "a-sum")
    changed, result = exported_back(empty, code=64)
    assert changed == []
    assert "cannot list 'a sum.patch'" in result.err


def test_a_renamed_fix_keeps_a_file_that_had_its_name(empty):
    imported(empty, {"plus.patch": diff(CALC, PLUS)})
    empty.run("rename", "plus", "add")
    edit(empty, "add", {"pkg/calc.py": ("a + b", "b + a")})
    assert exported_back(empty)[0] == ["plus.patch"]


def test_a_patch_that_import_left_out_of_a_wheel_stays_as_it_is(tmp_path):
    wheel = Project(tmp_path, PACKAGE | {"pkg-1.dist-info/WHEEL": "Wheel-Version: 1.0\n"})
    tests = diff("x\n", "y\n", "tests/test_calc.py")
    imported(wheel, {"1-plus.patch": diff(CALC, PLUS), "2-tests.patch": tests})
    assert exported_back(wheel)[0] == []
