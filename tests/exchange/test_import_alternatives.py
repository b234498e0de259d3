"""Patches that each apply, but not together."""

import pytest

from support.hints import shell, suggested
from support.importing import BOTH, PI, PLUS, diff, imported
from support.project import CALC, Project, gpatch, write

TIMES = PI.replace("a - b", "a * b")


@pytest.mark.slow
def test_the_hints_give_each_alternative_a_series(tmp_path):
    upstream = Project(tmp_path).upstream
    files = {
        "1-pi.patch": diff(CALC, PI),
        "2-plus.patch": diff(PI, BOTH),
        "3 times.patch": diff(PI, TIMES.replace("math.pi", "3")),
        "4-readme.patch": diff("A package.\n", "Ours.\n", "README"),
    }
    write(tmp_path / "in", files)
    (here := tmp_path / "here").mkdir()
    result = gpatch("import", "../in", "--git", upstream, "-r", "v1", cwd=here, code=2)
    assert "3 times.patch and ../in/2-plus.patch exclude each other" in result.err
    for words in ("4-readme", "--series"):
        shell(suggested(result, words), here)
    states = (gpatch("apply", "--json", cwd=each).by_fix() for each in (here, here / "3-times"))
    assert list(map(list, states)) == [["1-pi", "2-plus", "4-readme"], ["1-pi", "3-times"]]


def test_the_first_may_be_in_the_series_already(project):
    result = imported(project, {"times.patch": diff(CALC, CALC.replace("a - b", "a * b"))}, code=2)
    assert "plus.patch exclude each other" in result.err
    shell(suggested(result, "--series"), project.root)
    assert (project.root / "times/patches/v1/times.patch").exists()


def test_a_patch_that_applies_nowhere_is_no_alternative(project):
    result = imported(project, {"x.patch": diff(CALC.replace("a - b", "a / b"), PLUS)}, code=2)
    assert "exclude" not in result.err
