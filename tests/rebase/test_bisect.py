"""Finding the revision that broke a patch or fixed its bug."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpatch.rebase.bisect import binary_search
from support.history import commit
from support.installs import wheel
from support.project import CALC, contents, git, write
from support.proving import PYTHON, with_a_tested_fix

CALC_PY = "pkg/calc.py"


def answer(project, *args):
    return project.run("bisect", *args, "--json").json["fixes"][0]


def pad(project, count):
    return [commit(project.upstream, "Nothing", {}) for _ in range(count)]


@given(st.data())
def test_the_turning_point_is_exact_unless_a_neighbour_is_skipped(data):
    count = data.draw(st.integers(2, 60))
    first = data.draw(st.integers(1, count))
    skipped = data.draw(st.sets(st.integers(1, count - 1), max_size=6))
    old, new = binary_search(count, lambda at: None if at in skipped else at >= first)
    assert old == max(set(range(first)) - skipped)
    assert new == min(set(range(first, count + 1)) - skipped)


def test_a_long_run_that_cannot_be_judged_is_not_tried_one_by_one():
    asked = []

    def is_new(at):
        asked.append(at)
        return None if 100 <= at < 900 else at >= 500

    assert binary_search(1000, is_new) == (99, 900)
    assert len(asked) < 40


def test_the_commit_that_broke_a_patch_is_found_from_a_release_branch(project):
    upstream = project.upstream
    git(upstream, "checkout", "-qb", "stable")
    commit(upstream, "Only on the branch", {"README": "Stable.\n"})
    git(upstream, "tag", "-f", "v1")
    git(upstream, "checkout", "-q", "line-v1")
    pad(project, 2)
    git(upstream, "checkout", "-qb", "topic")
    commit(upstream, "Multiply", {CALC_PY: ("a - b", "a * b")})
    git(upstream, "checkout", "-q", "line-v1")
    git(upstream, "merge", "-q", "--no-ff", "-m", "Take the topic", "topic")
    merge = git(upstream, "rev-parse", "HEAD").strip()
    *_, tip = pad(project, 3)
    before = contents(project.root)

    shown = project.run("bisect", "plus").out
    assert f"plus stops applying at {merge[:12]}\n  Take the topic\n  pkg/calc.py: " in shown
    assert project.run("bisect", "pi").out == f"pi still applies at {tip[:12]}\n"
    assert contents(project.root) == before


@pytest.mark.slow
def test_upstreams_fix_is_found_past_revisions_where_the_test_cannot_run(tmp_path):
    project = with_a_tested_fix(tmp_path)
    broken = commit(project.upstream, "Break", {"pkg/__init__.py": "import nowhere\n"})
    cure = commit(project.upstream, "Cure", {"pkg/__init__.py": "", CALC_PY: ("a - b", "b + a")})
    pad(project, 1)
    result = project.run("bisect", "plus", "--cured", *PYTHON, "--json")
    (row,) = result.json["fixes"]
    assert (row["first_bad"], row["unsure"], row["skipped"]) == (cure, [broken], [broken])
    assert f"{broken[:12]}: skipped: its test cannot run" in result.err


def test_versions_go_in_pep_440_order(project, tmp_path, monkeypatch):
    (wheels := tmp_path / "wheels").mkdir()
    mended = CALC.replace("a - b", "a + b")
    for version, text in {"1": CALC, "1.9": CALC, "1.10": mended, "2": mended}.items():
        wheel(wheels, {CALC_PY: text}, version=version)
    monkeypatch.setenv("GPATCH_SOURCE_LIB", str(wheels))
    write(project.root, {"series.toml": (f'git = "{project.upstream}"', 'pypi = "lib"')})
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "1"')})
    row = answer(project, "plus")
    assert (row["last_good"], row["first_bad"]) == ("1.9", "1.10")
    assert row["reason"] == "upstream has this change"


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--good", "HEAD~1"], "cannot be the good end"),
        (["--good", "HEAD", "--bad", "v1"], "is not newer"),
        (["--cured"], "has no test"),
    ],
)
def test_ends_that_make_no_sense_are_refused(project, args, said):
    commit(project.upstream, "Multiply", {CALC_PY: ("a - b", "a * b")})
    pad(project, 1)
    assert said in project.run("bisect", "plus", *args, code=64).err
