"""`gpatch patch` and `unpatch`, and the commands that cover every series under patched/."""

import os
import subprocess
import sys

import pytest
import tomlkit

from support.index import BUGGY, HERE, App
from support.installs import Environment
from support.project import contents, git, gpatch, write


def test_patch_says_what_it_did_and_what_comes_next(app):
    done = app.run("patch", "lib", "-m", "Give the right answer")
    assert done.out == (
        "Started give-the-right-answer for lib 1.0\n"
        "  work tree  patched/lib/work/1.0\n"
        "Changed the project\n"
        "  requirements.txt  added ./patched/lib\n"
    )
    assert done.err.endswith(
        "hint: Edit patched/lib/work/1.0, then run 'gpatch refresh' and "
        "'pip install -r requirements.txt'.\n"
    )


def test_a_second_run_adds_a_fix_only_once_the_first_has_a_patch(app):
    for _ in range(2):
        assert app.run("patch", "lib", "--json").json["fixes"][0]["name"] == "fix"
    app.fix("lib", "lib/__init__.py")
    second = gpatch("patch", "lib", "--json", cwd=app.root / "patched/lib/work/1.0/lib").json
    assert (second["fixes"][0]["name"], second["changes"]) == ("fix-2", [])
    assert second["work_tree"] == str(app.root / "patched/lib/work/1.0")


def test_the_lock_has_every_file_and_the_series_names_no_place(app, index):
    files = [index.wheel("lib", "1.0", {"lib.py": ""}, tag) for tag in (HERE, "py3-none-win32")]
    files.append(index.sdist("lib", "1.0", {"lib.py": ""}))
    app.fix("lib", "lib/__init__.py")
    hashes = tomlkit.parse(app.read("patched/lib/series.lock"))["hashes"]["1.0"]["lib"]
    assert set(hashes) == {"lib-1.0-py3-none-any.whl", *(file.name for file in files)}
    committed = [data for data, _ in contents(app.clone().root / "patched").values()]
    assert not any(index.url.encode() in data or bytes(app.root) in data for data in committed)
    assert sum(map(len, committed)) < 400_000


@pytest.mark.parametrize("where", [".venv", "elsewhere"])
def test_the_version_comes_from_the_environment(app, monkeypatch, where):
    write(app.root, {"requirements.txt": ("lib==1.0", "lib")})
    Environment(app.root / where).put({}, "lib", "1.0")
    if where == "elsewhere":
        monkeypatch.setenv("VIRTUAL_ENV", str(app.root / where))
    assert app.run("patch", "lib", "--json").json["release"] == "1.0"


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["patch", "other"], 64, "other is not in the project's lock file or environment"),
        (["patch", "lib>=1"], 64, "is not a package's name"),
        (["patch", "lib==9"], 69, "has no revision '9'"),
        (["patch", "lib", "--name", "a b"], 64, "cannot be the name of a fix"),
        (["unpatch", "lib"], 64, "the project does not patch lib"),
    ],
)
def test_a_refusal_leaves_the_project_as_it_was(app, arguments, code, cause):
    before = contents(app.root)
    assert cause in app.run(*arguments, code=code).err
    assert contents(app.root) == before
    assert not (app.root / "patched").exists()


def test_outside_a_project(tmp_path):
    assert "no pyproject.toml" in gpatch("patch", "lib", cwd=tmp_path, code=64).err


def test_a_member_of_a_uv_workspace_is_wired_at_its_root(tmp_path, index, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    member = '[project]\nname = "a"\nversion = "1"\ndependencies = ["lib"]\n'
    workspace = '[tool.uv.workspace]\nmembers = ["parts/*"]\n'
    app = App(tmp_path / "app", {"pyproject.toml": workspace, "parts/a/pyproject.toml": member})
    app.tool("uv", "lock")
    gpatch("patch", "lib", cwd=app.root / "parts/a")
    assert 'directory = "patched/lib"' in app.read("uv.lock")


def test_uv_locks_and_syncs_on_a_platform_that_has_no_wheel(tmp_path, index, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    index.wheel("win", "1", {"win.py": BUGGY}, "py3-none-win_amd64", "Requires-Dist: lib\n")
    text = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.10"\n'
    text += """dependencies = ['win; os_name == "nt"']\n"""
    app = App(tmp_path / "app", {"pyproject.toml": text})
    app.tool("uv", "lock")
    app.fix("win", "win.py")
    assert 'version = "1+gpatch"' in app.read("uv.lock")
    assert 'name = "lib"' in app.read("uv.lock")
    app.clone().tool("uv", "sync", "--locked")


def test_the_project_gains_no_test(app, index):
    index.wheel("lib", "1.0", {"lib/__init__.py": BUGGY, "lib/test_own.py": "assert False\n"})
    write(app.root, {"test_app.py": "def test_app():\n    pass\n"})
    app.run("patch", "lib")
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=app.root, capture_output=True)
    assert (done.returncode, b"collected 1 item" in done.stdout) == (0, True)


def test_an_upgrade_says_when_upstream_has_every_fix(app, index):
    app.fix("lib", "lib/__init__.py")
    index.wheel("lib", "2.0", {"lib/__init__.py": BUGGY.replace("buggy", "fixed")})
    done = app.run("patch", "lib==2.0")
    assert "No fix is needed in lib 2.0" in done.out
    assert "gpatch unpatch lib" in done.err


def test_an_upgrade_with_a_conflict_rewires_only_afterwards(app, index):
    app.fix("lib", "lib/__init__.py")
    index.wheel("lib", "2.0", {"lib/__init__.py": BUGGY.replace("buggy", "changed")})
    stopped = app.run("patch", "lib==2.0", "--json", code=2)
    assert "lib==1.0" in app.read("requirements.txt")
    assert 'release = "1.0"' in app.read("patched/lib/pyproject.toml")
    write(stopped.json["work_tree"], {"lib/__init__.py": BUGGY.replace("buggy", "both")})
    app.run("rebase", "--continue")
    assert app.run("patch", "lib==2.0", "--json").json["fixes"] == []
    assert "lib==2.0" in app.read("requirements.txt")
    assert 'release = "2.0"' in app.read("patched/lib/pyproject.toml")
    assert "lib-2.0+gpatch." in app.run("wheel", "-o", "dist").out


def test_a_pin_that_was_raised_by_hand_is_not_lowered(app):
    app.fix("lib", "lib/__init__.py")
    write(app.root, {"requirements.txt": ("lib==1.0", "lib==2.0")})
    assert "gpatch patch lib==2.0" in app.run("patch", "lib", code=64).err
    assert "lib==2.0" in app.read("requirements.txt")


def test_unpatch_keeps_the_fixes_and_patch_wires_them_again(app):
    app.fix("lib", "lib/__init__.py")
    before = contents(app.root)
    app.run("unpatch", "lib")
    assert (app.root / "patched/lib/patches/1.0/fix.patch").exists()
    assert not (app.root / "patched/lib/backend").exists()
    app.run("patch", "lib")
    assert contents(app.root) == before


def test_status_tells_of_an_old_backend_and_rewire_replaces_it(app):
    app.fix("lib", "lib/__init__.py")
    before = contents(app.root)
    assert "--rewire" not in app.run("status").err
    write(app.root, {"patched/lib/backend/gpatch.zip": "from another gpatch"})
    assert "gpatch patch --rewire lib" in app.run("status").err
    app.run("patch", "--rewire", "lib")
    assert contents(app.root) == before


@pytest.mark.parametrize("command", [("patch", "lib==2.0"), ("unpatch", "lib")])
@pytest.mark.slow
def test_undo_restores_the_projects_own_files(tmp_path, index, command):
    index.wheel("lib", "2.0", {"lib/__init__.py": BUGGY})
    text = '[project]\nname = "app"\nversion = "1"\ndependencies = ["lib==1.0"]\n'
    text += f'[[tool.uv.index]]\nurl = "{index.url}"\ndefault = true\n'
    app = App(tmp_path / "app", {"pyproject.toml": text})
    app.tool("uv", "lock")
    app.fix("lib", "lib/__init__.py")
    names = ("pyproject.toml", "uv.lock", "patched/lib/pyproject.toml")
    before = [app.read(name) for name in names]
    app.run(*command)
    assert app.read("pyproject.toml") != before[0] and app.read("uv.lock") != before[1]
    app.run("undo")
    assert [app.read(name) for name in names] == before
    app.run("undo")  # the refresh
    git(app.root / "patched/lib/work/1.0", "checkout", ".")
    app.run("undo")
    assert app.read("pyproject.toml") == text
    assert "patched" not in app.read("uv.lock")


def test_refresh_and_check_give_the_command_that_installs_the_fixes(app):
    advice = "Install the fixes with 'pip install -r requirements.txt'."
    write(app.run("patch", "lib", "--json").json["work_tree"], {"lib/__init__.py": "A = 1\n"})
    assert advice in app.run("refresh").err
    assert advice not in app.run("refresh").err
    Environment(app.root / ".venv").put({"lib/__init__.py": BUGGY}, "lib", "1.0")
    assert advice in app.run("check", "--installed", code=1).err


def test_check_reads_no_other_environment_than_the_projects(app, tmp_path, monkeypatch):
    app.fix("lib", "lib/__init__.py")
    fixed = {"lib/__init__.py": BUGGY.replace("buggy", "fixed")}
    other = Environment(tmp_path / "other").put(fixed, "lib", "1.0")
    monkeypatch.setenv("PATH", str(other.python.parent), prepend=os.pathsep)
    own = Environment(app.root / ".venv")
    assert "error: .venv/bin/python has no package" in app.run("check", "--installed", code=69).err
    own.put({"lib/__init__.py": BUGGY}, "lib", "1.0")
    app.run("--series", "patched/lib", "check", "--installed", code=1)
    monkeypatch.setenv("VIRTUAL_ENV", str(other.directory))
    app.run("check", "--installed")
    write(app.root, {"uv.lock": ""})  # uv installs into .venv, whatever is active
    app.run("check", "--installed", code=1)


@pytest.mark.parametrize(
    ("settings", "warns"), [("", True), ('[tool.setuptools]\npackages = ["app"]\n', False)]
)
@pytest.mark.slow
def test_a_warning_if_setuptools_would_take_patched_for_a_package(app, settings, warns):
    build = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    write(app.root, {"pyproject.toml": build + settings})
    assert ("will take patched/ for one" in app.run("patch", "lib").err) == warns


@pytest.fixture
def two(app, index):
    index.wheel("other", "3", {"other.py": BUGGY})
    app.fix("lib", "lib/__init__.py", "--name", "first")
    app.fix("other==3", "other.py", "--name", "second")
    return app


@pytest.mark.parametrize("command", ["refresh", "status", "verify"])
@pytest.mark.slow
def test_a_command_covers_every_series_and_prints_one_object(two, command):
    report = two.run(command, "--json").json
    rows = [(row["package"], row["name"]) for row in report["fixes"]]
    assert rows == [("lib", "first"), ("other", "second")]
    assert [each["exit_code"] for each in report["packages"]] == [0, 0]


@pytest.mark.slow
def test_check_gives_the_worst_answer_for_the_projects_environment(two):
    environment = Environment(two.root / ".venv")
    environment.put({"lib/__init__.py": BUGGY}, "lib", "1.0")
    environment.put({"other.py": BUGGY.replace("buggy", "fixed")}, "other", "3+gpatch")
    states = two.run("check", "--installed", "--json", code=1).by_fix()
    assert states == {"first": "unapplied", "second": "applied"}
    two.run("check", "--installed", "--without", "first")
    assert "has no fix 'third'" in two.run("check", "--installed", "--without=third", code=64).err
    assert two.run("check", "second", "--installed").out.startswith("patched/other:\n")


def test_a_broken_series_does_not_hide_the_others(two):
    write(two.root, {"patched/lib/series.toml": "broken"})
    report = two.run("status", "--json", code=65).json
    assert [row["name"] for row in report["fixes"]] == ["second"]
    assert "not valid TOML" in report["packages"][0]["error"]


def test_a_project_may_be_named_as_the_series(two, monkeypatch):
    monkeypatch.setenv("GPATCH_SERIES", ".")
    assert [each["name"] for each in two.run("lint", "--json").json["packages"]] == ["lib", "other"]
    two.run("refresh", "--check")


def test_other_commands_ask_which_series(two):
    for arguments in (["lock"], ["verify", "--junit", "report.xml"]):
        assert "--series patched/lib or --series patched/other" in two.run(*arguments, code=64).err
    inside = gpatch("status", "--json", cwd=two.root / "patched/other")
    assert list(inside.by_fix("release")) == ["second"]
