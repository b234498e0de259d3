from pathlib import Path
from xml.etree import ElementTree

import pytest

from gpatch.proof.verify import Settings
from gpatch.proof.verify import verify as verify_in_memory
from gpatch.series.find import find_series
from gpatch.series.lock import Lock
from gpatch.series.patches import load_stack
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.upstream.store import Store
from support.project import contents, write
from support.proving import (
    PLUS,
    PYTHON,
    TEST_PLUS,
    add_pi,
    row,
    standing,
    verify,
    with_a_tested_fix,
)

GREP = ["grep", "-q", "a + b", "pkg/calc.py"]


@pytest.fixture
def tested(tmp_path):
    return with_a_tested_fix(tmp_path)


@pytest.fixture
def grepped(tmp_path):
    return with_a_tested_fix(tmp_path, test_command=GREP)


def was_run(result, name="plus"):
    return {run["tree"] for run in row(result, name)["runs"] if not run["cached"]}


@pytest.mark.slow
def test_it_proves_records_and_runs_equal_trees_once(tested):
    before = contents(tested.root, skip=())
    result = tested.run("verify", *PYTHON)
    assert result.out == "v1\n  plus  proven  1 of 1 fail without it\n"
    assert result.err.endswith("[1/2] v1: plus, without the fix\n[2/2] v1: plus, with the fix\n")
    new = contents(tested.root, skip=()).keys() - before.keys()
    assert {path for path in new if not path.startswith("work/.gpatch/")} == {"series.lock"}
    assert standing(tested) == "proven"
    assert "[pin" not in (tested.root / "series.lock").read_text()


def test_no_record_writes_nothing(grepped):
    verify(grepped, "--no-record")
    assert not (grepped.root / "series.lock").exists()


@pytest.mark.slow
def test_what_has_not_changed_is_not_run_again(tested):
    assert was_run(verify(tested)) == {"without", "with", "full"}
    (tested.root / "series.lock").unlink()
    assert was_run(verify(tested)) == set()
    assert standing(tested) == "proven"
    add_pi(tested)
    assert was_run(verify(tested, "plus")) == {"full"}
    assert was_run(verify(tested, "plus", "--force", "--jobs", 2)) == {"without", "with", "full"}


def test_the_lock_is_never_trusted_in_place_of_a_run(tmp_path):
    project = with_a_tested_fix(tmp_path, test_command=["true"])
    verify(project, code=1)
    write(project.root, {"series.lock": ("no-effect", "proven")})
    assert row(verify(project, code=1))["verdict"] == "no-effect"
    assert standing(project) == "no-effect"


@pytest.mark.slow
def test_data_that_a_test_read_counts_as_its_input(tmp_path):
    test = "from pathlib import Path\n" + TEST_PLUS.replace(
        "== 3", "== sum(int(p.read_text()) for p in Path('data').iterdir())"
    )
    project = with_a_tested_fix(tmp_path, test)
    write(project.root, {"data/a": "3"})
    verify(project)
    write(project.root, {"data/b": "1"})
    assert row(verify(project, code=1))["verdict"] == "failing"
    write(project.root, {"data/b": "0"})
    verify(project)


@pytest.mark.slow
def test_a_directory_elsewhere_is_not_taken_for_the_series_own(tmp_path):
    sweep = "    (tmp_path / 'top/work').mkdir(parents=True); shutil.rmtree(tmp_path / 'top')\n"
    test = "import shutil\n" + TEST_PLUS.replace("():\n", "(tmp_path):\n" + sweep)
    project = with_a_tested_fix(tmp_path, test)
    verify(project)
    project.run("apply")
    assert was_run(verify(project)) == set()


def test_a_test_cannot_damage_the_cache_or_the_next_tree(tmp_path, isolated):
    spoil = "grep -q 'a + b' pkg/calc.py; fixed=$?; echo x >> README; touch pkg/new; rm -r pkg/_*"
    fresh = "test -f pkg/__init__.py -a ! -e pkg/new -a $(wc -l < README) = 1 || exit 127"
    project = with_a_tested_fix(
        tmp_path, test_command=["sh", "-c", f"{fresh}; {spoil}; exit $fixed"]
    )
    verify(project)
    (tree,) = isolated.glob("cache/trees/*/content")
    assert contents(tree, skip=()) == contents(project.stock())


@pytest.mark.slow
def test_a_failure_names_its_log(tmp_path):
    project = with_a_tested_fix(tmp_path, TEST_PLUS.replace("== 3", "== 4"))
    out = project.run("verify", *PYTHON, code=1).out
    assert "with the fix: test_plus.py::test_plus: assert 3 == 4" in out
    assert "1 failed" in Path(out.split("log: ")[1].strip()).read_text()


def test_no_effect_says_where_it_is_proven_and_how_to_retire(grepped):
    grepped.add_release("v2", {"pkg/calc.py": ("import math", "import math  # a + b")})
    grepped.write_patch("plus", PLUS, "v2")
    result = grepped.run("verify", *PYTHON, "--no-record", code=1)
    assert "the test of plus is proven on v1" in result.err
    assert '  gpatch retire plus -r v2 --why "v2 does not have the bug"\n' in result.err
    assert grepped.patch("plus", "v2").exists()


def test_a_fix_that_is_not_needed_must_pass_on_unpatched_upstream(tmp_path):
    reasons = {"v2": "not there yet", "v3": "fixed upstream"}
    project = with_a_tested_fix(tmp_path, test_command=GREP, not_needed=reasons)
    project.add_release("v2", {})
    project.add_release("v3", PLUS)
    rows = verify(project, code=1).json["fixes"]
    assert [each["verdict"] for each in rows] == ["proven", "failing", "not-needed"]


def test_an_untested_fix_fails_only_if_strict(project):
    assert project.run("verify", "--json", "--offline").by_fix("verdict")["pi"] == "untested"
    project.run("verify", "--strict", code=1)


def test_an_override_is_named_and_replaces_no_proof_on_the_release(grepped):
    grepped.run("lock")
    pins = (grepped.root / "series.lock").read_text()
    grepped.add_release("next", {"README": "Newer.\n"})
    assert row(verify(grepped, "-r", "v1", "--at", "lib=next"))["at"] == {"lib": "next"}
    assert "proven*" in grepped.run("status").out
    assert (grepped.root / "series.lock").read_text().count("commit") == pins.count("commit")
    verify(grepped, "-r", "v1")
    verify(grepped, "-r", "v1", "--at", "lib=next")
    assert "proven*" not in grepped.run("status").out


def test_a_missing_patch_fails_only_its_release(grepped):
    grepped.add_release("v2", {})
    rows = verify(grepped, code=65).json["fixes"]
    assert [each["verdict"] for each in rows] == ["proven", "error"]
    assert "v2" not in (grepped.root / "series.lock").read_text()


def test_a_patch_that_does_not_apply_is_never_proven(grepped):
    grepped.add_release("v2", {"pkg/calc.py": ("a - b", "sum((a, b))  # a + b")})
    write(grepped.root, {"patches/v2/plus.patch": grepped.patch("plus").read_bytes()})
    assert "does not apply" in verify(grepped, "-r", "v2", code=2).err


def test_hunks_lists_those_that_the_test_passes_without(tmp_path):
    project = with_a_tested_fix(tmp_path, test_command=GREP)
    project.toml.write_text(
        project.toml.read_text().replace("[[fix]]", '[[fix]]\nname = "label"\n[[fix]]')
    )
    project.write_patch("label", {"pkg/calc.py": ('"sum"', '"total"\n    pass')})

    def edit(directory):
        write(directory, PLUS | {"NEWS": "Sums add up.\n"})
        write(directory, {"pkg/calc.py": ("value < 0", "value <= 0")})

    project.write_patch("plus", edit)
    hunks = row(verify(project, "--hunks"))["unmissed_hunks"]
    assert [(each["path"], each["line"]) for each in hunks] == [("NEWS", 1), ("pkg/calc.py", 22)]


def test_subsets_finds_a_selection_that_does_not_compile(project):
    assert "all 8 selections apply and compile" in project.run("verify", "--subsets").out
    project.add_fix("open", {"pkg/calc.py": ("    check(radius)", "    (check(radius)")})
    project.add_fix(
        "close", {"pkg/calc.py": ("squared = radius * radius", "); squared = 1")}, requires=["open"]
    )
    (found,) = project.run("verify", "--subsets", "--json", code=1).json["subsets"]
    assert (found["tried"], len(found["failed"])) == (24, 8)
    assert found["failed"][0]["fixes"] == ["open"]


def test_reports_for_ci(grepped, tmp_path, monkeypatch):
    grepped.add_fix("idle", {"README": "B\n"}, test_command=["true"])
    grepped.add_fix("bare", {"NEWS": "C\n"})
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    junit, summary = tmp_path / "out/junit.xml", tmp_path / "summary.md"
    summary.write_text("Earlier.\n")
    result = verify(grepped, "--junit", junit, "--summary", summary, code=1)
    assert "::error file=patches/v1/idle.patch,title=idle on v1%3A no-effect::" in result.err
    assert "::warning file=patches/v1/bare.patch" in result.err
    totals = {"name": "v1", "tests": "3", "failures": "1", "errors": "0", "skipped": "1"}
    assert ElementTree.parse(junit).find("testsuite").attrib == totals
    assert summary.read_text().startswith("Earlier.\n")
    assert "| v1 | plus | proven |" in summary.read_text()


def test_patches_in_memory_and_unpatched_upstream_alone(grepped):
    grepped.add_release("v2", PLUS)
    series = find_series(str(grepped.root))
    stack = load_stack(series, "v1")
    grepped.patch("plus").unlink()

    def verdict(at, **how):
        upstream = ReleaseTree(series, series.releases["v1"], Store(series), Lock(), at)
        return verify_in_memory(upstream, stack, ["plus"], Settings(PYTHON[1]), **how)[0].verdict

    assert verdict({}) == "proven"
    assert verdict({"lib": "v2"}) == "no-effect"
    assert verdict({}, unpatched=True) == "failing"
    assert verdict({"lib": "v2"}, unpatched=True) == "not-needed"


def test_a_proof_clears_a_review_and_the_summary_shows_the_others(grepped, tmp_path):
    grepped.add_fix("bare", {"NEWS": "C\n"})
    review = 'revision = "0"\nguesses = ["NEWS:1: by its context"]\n'
    lock = f"format = 1\n[review.v1.plus]\n{review}[review.v1.bare]\n{review}"
    write(grepped.root, {"series.lock": lock})
    verify(grepped, "--summary", tmp_path / "summary.md")
    summary = (tmp_path / "summary.md").read_text()
    assert "| plus | proven |" in summary
    assert "| bare | untested, needs review | it has no test; NEWS:1: by its context" in summary
    assert "review.v1.plus" not in (grepped.root / "series.lock").read_text()
