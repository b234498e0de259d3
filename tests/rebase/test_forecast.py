"""Looking at upstream revisions that are not releases yet."""

import pytest

from support.history import commit
from support.project import Project, contents, git, write
from support.proving import PYTHON, with_a_tested_fix

CALC_PY = "pkg/calc.py"


def cells(result, field="method"):
    return {(row["revision"], row["name"]): row.get(field) for row in result.json["fixes"]}


def test_newer_releases_are_found_and_nothing_is_written(project, tmp_path):
    upstream = project.upstream
    assert "no release newer" in project.run("forecast").out
    commit(upstream, "Soon", {}, tag="v2rc1")
    commit(upstream, "Pi", {CALC_PY: ("math.e", "math.pi")}, tag="v2")
    commit(upstream, "Multiply", {CALC_PY: ("a - b", "int(a) * int(b)")}, tag="v11rc1")
    git(upstream, "branch", "releases/v2")
    git(upstream, "branch", "releases/v10")
    before = contents(project.root)

    result = project.run("forecast", "--json", "--summary", tmp_path / "out/body.md", code=2)
    labels = [each["revision"] for each in result.json["revisions"]]
    assert labels == ["v2", "releases/v10", "v11rc1"]
    found = cells(result)
    assert (found["v2", "plus"], found["v2", "pi"]) == ("exact", "upstreamed")
    assert found["v11rc1", "plus"] == "conflict"
    body = (tmp_path / "out/body.md").read_text()
    assert "| plus | v1 | exact | conflict | conflict |" in body
    assert "- releases/v10, v11rc1: pkg/calc.py: both changed these lines" in body
    assert contents(project.root) == before
    assert not project.work().parent.exists()
    assert set(project.run("forecast", "pi", "--json").by_fix("method")) == {"pi"}


def test_many_revisions_fit_80_columns_and_a_bad_one_spoils_no_other(project):
    tags = [f"nightly-build-{number}" for number in range(7)]
    for tag in tags:
        git(project.upstream, "tag", tag)
    result = project.run("forecast", *(f"--at=lib={tag}" for tag in ["typo", *tags]), code=69)
    assert max(map(len, result.out.splitlines())) <= 80
    assert all(tag in result.out for tag in tags)
    assert result.out.count("exact") == 3 * len(tags)
    assert "no revision 'typo'" in result.err


def test_each_fix_comes_from_its_newest_release_that_can_be_reached(project):
    project.add_release("v2", {})
    project.write_patch("plus", {CALC_PY: ("a - b", "b + a")}, "v2")
    project.run("retire", "pi", "-r", "v2", "--why", "Cured")
    asked = ("forecast", "--at", "lib=v1", "--json")
    result = project.run(*asked)
    assert result.by_fix("release") == {"plus": "v2", "label": "v1", "pi": "v2"}
    assert result.by_fix("method")["pi"] == "not-needed"
    assert project.run(*asked, "--from", "v1").by_fix("method")["pi"] == "exact"

    write(project.root, {"series.toml": ('lib = "v2"', 'lib = "releases/v2"')})
    result = project.run(*asked)
    assert result.by_fix("release")["plus"] == "v1"
    assert "using older patches instead of those of v2" in result.err

    proof = '[proof.v2.plus]\nverdict = "proven"\nat = { lib = "v2" }\n'
    write(project.root, {"series.lock": f"format = 1\n{proof}"})
    result = project.run(*asked)
    assert result.by_fix("release")["plus"] == "v2"
    assert "v2 is read at lib=v2" in result.err


@pytest.mark.parametrize(
    ("change", "method", "verdict", "code"),
    [
        (("Sums", "Totals"), "exact", "proven", 0),
        (("a - b", "a + b"), "upstreamed", "not-needed", 0),
        (
            ("    return value\n", "    return value\n\n\nadd = lambda *x: [3]\n"),
            "exact",
            "no-effect",
            1,
        ),
        (
            ("    return value\n", "    return value\n\n\nadd = lambda *x: [0]\n"),
            "exact",
            "failing",
            1,
        ),
        (('"""Sums."""', '"""Sums."""\nimport not_installed\n\n'), "exact", "error", 1),
    ],
)
@pytest.mark.slow
def test_verify_adds_verdicts(tmp_path, change, method, verdict, code):
    project = with_a_tested_fix(tmp_path)
    commit(project.upstream, "Next", {CALC_PY: change}, tag="v2")
    result = project.run("forecast", "plus", "--verify", *PYTHON, "--json", code=code)
    assert cells(result) == {("v2", "plus"): method}
    assert cells(result, "verdict") == {("v2", "plus"): verdict}
    assert not (project.root / "series.lock").exists()


def test_an_additional_upstream_follows_the_version_where_it_has_it(project, tmp_path):
    other = tmp_path / "other"
    git(tmp_path, "init", "-q", other)
    for tag in ("1", "2"):
        commit(other, "Release", {"extra/__init__.py": f"V = {tag}\n"}, tag=tag)
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "v1"\nother = "1"')})
    project.append({"upstream": {"other": {"git": str(other), "packages": ["extra"]}}})
    for tag in ("v2", "v3"):
        git(project.upstream, "tag", tag)
    result = project.run("forecast", "--verify", "--json")
    assert [each["at"]["other"] for each in result.json["revisions"]] == ["2", "1"]
    assert "v2 is taken with other=2" in result.err


def test_a_fix_with_no_patch_yet_is_skipped_with_a_warning(tmp_path):
    project = Project(tmp_path)
    project.run("new", "zero")
    commit(project.upstream, "Later", {}, tag="v2")
    result = project.run("forecast")
    assert result.out == "There is no patch to rebase\n"
    assert "zero is skipped" in result.err
