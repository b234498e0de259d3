import shutil

import pytest
import tomlkit

from support.project import Project, write

CALC_PY = "pkg/calc.py"


def findings(project, rule, *arguments, code):
    found = project.run("lint", "--json", *arguments, code=code).json["findings"]
    return [each for each in found if each["rule"] == rule]


def test_warnings_exit_0_and_need_no_upstream(project):
    project.add_fix("readme", {"README": "Hello.\n"}, test="test_it.py::case")
    shutil.rmtree(project.upstream)
    out = project.run("lint").out
    for said in ("pi has no test", "v1 is not pinned", "test_it.py, which is missing", "no proof"):
        assert said in out
    assert out.endswith("0 errors, 6 warnings\n")


def test_a_proof_is_quiet_until_it_goes_stale(tmp_path):
    project = Project(tmp_path)
    test = ["grep", "-q", "Hello", "README"]
    project.add_fix("readme", {"README": "Hello.\n"}, test_command=test)
    project.run("lock")
    project.run("verify")
    assert project.run("lint").out == "0 errors, 0 warnings\n"
    project.write_patch("readme", {"README": "Hello!\n"})
    assert "changed: patch" in findings(project, "stale-proof", code=0)[0]["message"]


@pytest.mark.parametrize("path", ["v1/nobody.patch", "v9/pi.patch", "pi.patch", "v1/old.patch"])
def test_a_stray_patch(project, path):
    project.append({"fix": [{"name": "old", "not_needed": {"v1": "Mended"}}]})
    write(project.root / "patches", {path: project.patch("pi").read_bytes()})
    [stray] = findings(project, "stray-patch", code=1)
    assert stray["file"].endswith(path)


def test_missing_and_broken_patches_are_faults_of_their_release_alone(project):
    project.add_release("v2", {})
    write(project.root, {"patches/v2/pi.patch": "<html>\n"})
    assert [f["name"] for f in findings(project, "missing-patch", code=1)] == ["plus", "label"]
    assert [f["name"] for f in findings(project, "broken-patch", code=1)] == ["pi"]
    project.run("lint", "-r", "v1")


def test_an_undeclared_dependency_until_refresh_declares_it(project):
    project.add_fix("tau", {CALC_PY: ("math.pi", "math.tau")})
    [found] = findings(project, "undeclared-dependency", code=1)
    assert "tau builds on pi" in found["message"]
    assert project.toml.read_text().splitlines()[found["line"] - 1] == 'name = "tau"'
    project.run("refresh")
    project.run("lint")


def test_neighbouring_fixes_swapped_by_hand(project):
    assert findings(project, "out-of-order", code=0) == []
    config = project.config
    config["fix"][:2] = config["fix"][1::-1]
    project.toml.write_text(tomlkit.dumps(config))
    [found] = findings(project, "out-of-order", code=1)
    assert "label was written on top of the change that plus makes" in found["message"]
    assert "gpatch move label --before plus" in found["hint"]


def test_a_twin(tmp_path):
    margin = "same\n" * 300
    half = f"{margin}old\n{margin}"
    project = Project(tmp_path, {"data": half + half})
    project.add_fix("first", {"data": half.replace("old", "new") + half})
    project.run("refresh")
    [twin] = findings(project, "twin", code=1)
    assert project.patch("first").read_text().splitlines()[twin["line"] - 1].startswith("@@")


def test_fixes_that_cancel(project):
    project.add_fix("minus", {CALC_PY: ("a + b", "a - b")}, requires=["plus"])
    project.add_fix("tau", {CALC_PY: ("math.pi", "math.tau")}, requires=["pi"])
    project.add_fix("euler", {CALC_PY: ("math.tau", "math.e")}, requires=["tau"])
    project.add_fix("made", {"logo": b"\0\1"})
    project.add_fix("unmade", {"logo": None}, requires=["made"])
    assert [each["message"] for each in findings(project, "cancelling", code=0)] == [
        "in v1, minus undoes plus",
        "in v1, euler undoes pi, tau",
        "in v1, unmade undoes made",
    ]


def test_annotations_for_github(project, monkeypatch):
    write(project.root, {"patches/v1/a,b%.patch": ""})
    assert "::" not in project.run("lint", code=1).err
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.directory))
    result = project.run("lint", "--json", code=1)
    lines = result.err.splitlines()
    assert len(lines) == len(result.json["findings"])
    assert lines[0].startswith("::error file=series/patches/v1/a%2Cb%25.patch,title=")
    assert lines[1].startswith("::warning file=series/series.toml,line=")
