import json
import shutil
import subprocess
import sys

import pytest

from support.project import git, gpatch, write
from support.proving import PI, PLUS, add_pi, row, standing, verify, with_a_tested_fix

GREP = ["sh", "{series}/tests/plus.sh"]


@pytest.fixture
def proven(tmp_path):
    project = with_a_tested_fix(tmp_path, settings={"requirements": "needs.txt"}, test_command=GREP)
    write(
        project.root,
        {"series.toml": ("[[fix]]", '[[fix]]\nname = "base"\n[[fix]]\nrequires = ["base"]')},
    )
    project.write_patch("base", PI)
    project.write_patch("plus", PLUS)
    files = {
        "tests/plus.sh": "grep 'a + b' pkg/calc.py\n",
        "tests/helper.py": "",
        "conftest.py": "",
    }
    write(project.root, files | {"needs.txt": "-r more.txt\n", "more.txt": "pytest\n"})
    project.run("lock")
    verify(project)
    return project


def test_the_table_needs_no_upstream_and_no_cache(project, isolated):
    shutil.rmtree(project.upstream)
    project.patch("label").unlink()
    project.patch("pi").write_text("diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ nonsense\n")
    out = project.run("status").out
    assert out.startswith("#  fix    v1\n1  plus   unproven\n2  label  missing\n3  pi     broken\n")
    assert "v1 is unpinned" in out
    assert "Correct patches/v1/pi.patch:4" in out
    assert not (isolated / "cache").exists()


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ({"patches/v1/plus.patch": ("a + b", "b + a")}, "patch"),
        ({"patches/v1/base.patch": ("math.pi", "3.14159")}, "requires"),
        ({"tests/plus.sh": "true\n"}, "test"),
        ({"tests/helper.py": "x = 1\n"}, "test"),
        ({"conftest.py": "x = 1\n"}, "test"),
        ({"more.txt": "pytest<9\n"}, "requirements"),
        ({"series.toml": ('AUTOLOAD = "1"', 'AUTOLOAD = "2"')}, "env"),
        ({"series.toml": ('lib = "v1"', 'lib = "main"')}, "lib"),
        ({"series.lock": ('commit = "', 'commit = "0')}, "lib"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.slow
def test_a_proof_goes_stale(proven, edit, changed):
    assert standing(proven) == "proven"
    write(proven.root, edit)
    found = row(proven.run("status", "--json"))
    assert (found["standing"], found["reason"]) == ("stale", f"changed: {changed}")
    assert f"as this has changed: {changed}\n    gpatch verify -r v1\n" in proven.run("status").out


def test_a_proof_outlasts_what_it_does_not_depend_on(proven, tmp_path):
    proven.add_fix("other", {"README": "B\n"}, test="tests/check_other.py")
    write(proven.root, {"tests/check_other.py": "", "tests/test_more.py": "", "tests/a.pyc": ""})
    write(proven.root, {"tests/plus.sh": ("\n", "\r\n")})
    write(proven.root, {"patches/v1/plus.patch": ("@@ -4,7 +4,7", "@@ -5,7 +5,7")})
    proven.root = shutil.move(proven.root, tmp_path / "elsewhere")
    assert standing(proven) == "proven"


def test_files_above_a_pytest_ini_are_no_part_of_a_proof(tmp_path):
    project = with_a_tested_fix(tmp_path)
    write(project.root, {"tests/pytest.ini": "[pytest]\n", "conftest.py": "raise SystemExit\n"})
    verify(project)
    write(project.root, {"conftest.py": None})
    assert standing(project) == "proven"


def test_work_trees_and_a_target(project):
    project.run("apply", "plus")
    assert "  work/v1: 1 of 3 applied\n" in project.run("status").out
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    assert "older than the patch files" in project.run("status").out
    target = project.stock()
    write(target, PLUS)
    write(target, {"pkg/calc.py": ("math.e", "2")})
    states = project.run("status", "--target", target, "--json").by_fix()
    assert states == {"plus": "applied", "label": "unapplied", "pi": "drifted"}
    assert project.run("status", "--target", target).out.endswith("  pi     drifted\n")


@pytest.mark.parametrize("how", ["edited", "staged", "committed", "untracked"])
@pytest.mark.slow
def test_unexported_changes(project, how):
    def unexported():
        [tree] = project.run("status", "--json").json["work_trees"]
        return tree["unexported"]

    project.run("apply")
    assert not unexported()
    write(project.work(), {"NEWS" if how == "untracked" else "README": "Sums.\n"})
    if how == "staged":
        git(project.work(), "add", "README")
    if how == "committed":
        git(project.work(), "commit", "-qam", "Describe the package")
    assert unexported()
    assert "has unexported changes" in project.run("status").out
    project.run("refresh", *([] if how == "committed" else ["pi"]))
    assert not unexported()


def test_a_damaged_lock_is_only_a_warning(project):
    write(project.root, {"series.lock": "<<<<<<< ours\n"})
    assert "series.lock" in project.run("status").err


def test_many_releases_go_into_further_tables(tmp_path):
    project = with_a_tested_fix(tmp_path, releases=["v1"])
    add_pi(project, releases=["v1"], requires=["plus"])
    names = [f"release-{number}" for number in range(12)]
    project.append({"release": {name: {"lib": name} for name in names}})
    out = project.run("status").out
    assert max(map(len, out.splitlines())) <= 80
    assert out.count("#  fix") == 3
    assert "pi requires plus" in out
    assert json.loads(project.run("status", "--matrix").out) == {"release": ["v1", *names]}


@pytest.mark.parametrize("name", ["vllm-gaudi", "sglang"])
def test_the_builtin_series_fit_80_columns(name, tmp_path):
    out = gpatch("--series", f"builtin:{name}", "status", cwd=tmp_path).out
    assert out.count("#  fix") == 1
    assert max(map(len, out.splitlines())) <= 80


def test_it_imports_nothing_slow(proven):
    script = (
        "import sys, click; by_click = set(sys.modules); from gpatch.app.main import run; "
        "run(['status']); print(*set(sys.modules) - by_click)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=proven.root, capture_output=True)
    modules = set(done.stdout.decode().splitlines()[-1].split())
    assert "gpatch.series.proof_status" in modules
    assert not modules & {"rich", "git", "subprocess", "tomlkit", "gpatch.upstream", "gpatch.proof"}
