"""Patches whose paths are not those of the release: another layout, or another strip level."""

import re

import pytest

from support.hints import shell, suggested
from support.importing import BOTH, PLUS, diff, imported
from support.index import Index
from support.project import CALC, PACKAGE, Project, contents, gpatch, write

IMAGE = "usr/lib/python3/site-packages/"
TEST = diff("x\n", "y\n", "tests/test_calc.py")
METADATA = "Metadata-Version: 2.1\nName: pkg\nVersion: 1.0\n"
BUILD = diff(METADATA, METADATA + "Summary: Ours\n", "PKG-INFO")


@pytest.fixture
def index(tmp_path, monkeypatch):
    index = Index(tmp_path / "index")
    index.wheel("pkg", "1.0", {"pkg/__init__.py": "A = 1\n", "pkg/calc.py": CALC})
    monkeypatch.setenv("GPATCH_CONFIG", str(index.config))
    (tmp_path / "s").mkdir()
    yield index
    index.close()


def from_pypi(tmp_path, files, *flags, code=0):
    write(tmp_path / "in", files)
    flags = "--pypi", "pkg", "-r", "1.0", *flags
    return gpatch("import", "../in", *flags, cwd=tmp_path / "s", code=code)


def created(path):
    return diff("", "x = 1\n", path).replace(f"a/{path}", "/dev/null")


def paths_in(patch):
    return [line[6:] for line in patch.read_text().splitlines() if line.startswith("+++ b/")]


@pytest.mark.parametrize("top", ["", "src/", "lib/", "libs/core/src/", "libs/pkg/", "pkg/"])
def test_files_that_the_wheel_lacks_are_left_out_in_any_layout(index, tmp_path, top):
    like_the_package = diff("A = 1\n", "A = 2\n", "tests/pkg/__init__.py")
    outside = TEST + like_the_package + created("csrc/pkg/new.c")
    files = {
        "1.patch": created(f"{top}pkg/new.py"),
        "2.patch": diff(CALC, PLUS, f"{top}pkg/calc.py") + outside,
        "3.patch": created("docs/sums.txt"),
    }
    said = from_pypi(tmp_path, files).err
    assert "them: csrc/pkg/new.c, tests/pkg/__init__.py, tests/test_calc.py, docs/sums.txt" in said
    patches = sorted((tmp_path / "s/patches/1.0").iterdir())
    assert list(map(paths_in, patches)) == [["pkg/new.py"], ["pkg/calc.py"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (diff(CALC, PLUS) + diff("x\n", "y\n", "pkg/gone.py"), "there is no file pkg/gone.py"),
        (diff("x\n", "y\n", "plugin/calc.py") + TEST, "there is no file plugin/calc.py"),
        (TEST, "1.0 lacks tests/test_calc.py"),
    ],
)
def test_what_may_not_be_left_out(index, tmp_path, text, cause):
    assert cause in from_pypi(tmp_path, {"x.patch": text}, code=2).err
    assert not contents(tmp_path / "s")


def test_a_repository_has_all_its_files(tmp_path):
    result = imported(Project(tmp_path), {"x.patch": diff(CALC, PLUS) + TEST}, code=2)
    assert "there is no file tests/test_calc.py" in result.err


@pytest.mark.parametrize(
    ("files", "level"),
    [
        ({"x.patch": diff(CALC, PLUS, IMAGE + "pkg/calc.py")}, 5),
        ({"x.patch": diff(CALC, PLUS, "pkg/calc.py", ("/" + IMAGE,) * 2)}, 5),
        ({"x.patch": diff(CALC, PLUS, "calc.py", ("pkg.orig/", "pkg/"))}, 0),
        ({"x": diff(CALC, PLUS, prefixes=("", "")), "series": "x\n"}, 0),
    ],
)
def test_the_only_strip_level_that_fits_is_taken(tmp_path, files, level):
    project = Project(tmp_path)
    assert f"is read with -p{level}," in imported(project, files).err
    assert paths_in(project.patch("x")) == ["pkg/calc.py"]


def test_patches_that_fit_anywhere_or_build_on_others_take_the_level_of_the_rest(tmp_path):
    project = Project(tmp_path)
    files = {
        "1.patch": created(IMAGE + "pkg/new.py"),
        "2.patch": diff(CALC, PLUS, IMAGE + "pkg/calc.py"),
        "3.patch": diff(PLUS, BOTH.replace("a + b", "b + a"), IMAGE + "pkg/calc.py"),
    }
    imported(project, files)
    found = [paths_in(project.patch(name)) for name in "123"]
    assert found == [["pkg/new.py"], ["pkg/calc.py"], ["pkg/calc.py"]]


@pytest.mark.parametrize(
    ("more", "path", "flags", "advice"),
    [
        ({"calc.py": CALC}, IMAGE, (), "-p5 would find pkg/calc.py and -p6 would find calc.py"),
        ({}, IMAGE, ("-p2",), "-p5 would find pkg/calc.py"),
        ({}, "pkg/vendored/", (), "-p3 would find pkg/calc.py"),
    ],
)
def test_a_level_is_only_suggested_if_it_is_in_doubt(tmp_path, more, path, flags, advice):
    project = Project(tmp_path, PACKAGE | more)
    files = {"x.patch": diff(CALC, PLUS, path + "pkg/calc.py")}
    assert advice in imported(project, files, "", *flags, code=2).err


def test_the_source_distribution_is_suggested_if_it_has_the_files(index, tmp_path):
    files = {"x.patch": diff(CALC, PLUS, "src/pkg/calc.py"), "y.patch": BUILD}
    assert "--sdist" not in from_pypi(tmp_path, files, code=2).err
    index.sdist("pkg", "1.0", {"pkg/__init__.py": "", "pkg/calc.py": CALC})
    shell(suggested(from_pypi(tmp_path, files, code=2), "--sdist"), tmp_path / "s")
    assert paths_in(tmp_path / "s/patches/1.0/y.patch") == ["PKG-INFO"]


def test_files_that_were_left_out_are_looked_for_in_the_source_distribution(index, tmp_path):
    index.sdist("pkg", "1.0", {"pkg/calc.py": CALC})
    said = from_pypi(tmp_path, {"x.patch": diff(CALC, PLUS) + BUILD}).err
    assert "The source distribution has PKG-INFO" in said


def test_a_series_keeps_to_the_source_distribution(index, tmp_path):
    def run(*words, code=0):
        return gpatch(*words, cwd=tmp_path / "s", code=code)

    gpatch("--series", "wheel", "init", "--pypi", "pkg", "-r", "1.0", cwd=tmp_path)
    init = "init", "--sdist", "-r", "1.0"
    assert "no source distribution" in run(*init, "--pypi", "pkg", code=69).err
    assert "--sdist needs --pypi" in run(*init, "--archive", tmp_path / "wheel", code=64).err
    index.wheel("pkg", "2.0", {"pkg/__init__.py": ""})
    for version in ("1.0", "2.0"):
        index.sdist("pkg", version, {"pkg/__init__.py": ""})
    run(*init, "--pypi", "pkg")
    run("release", "add", "2.0")
    lock = (tmp_path / "s/series.lock").read_text()
    assert re.findall(r'file = "(.*)"', lock) == ["pkg-1.0.tar.gz", "pkg-2.0.tar.gz"]
