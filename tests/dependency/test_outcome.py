"""The check of a project: `patch` refuses what it cannot wire, and `lint` finds what came loose."""

import re
import subprocess
import sys

import pytest

from support.index import BUGGY, App, Index
from support.installs import Environment
from support.project import contents, write

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
DIRECT = PROJECT + 'dependencies = ["lib==1.0"]\n'
WORKSPACE = {
    "pyproject.toml": PROJECT.replace("app", "top")
    + '[tool.uv.workspace]\nmembers = [".", "parts/*"]\n',
    "parts/a/pyproject.toml": DIRECT,
}
PATCH = """\
--- a/src/lib/__init__.py
+++ b/src/lib/__init__.py
@@ -1,2 +1,2 @@
 def answer():
-    return "buggy"
+    return "fixed"
--- a/tests/test_lib.py
+++ b/tests/test_lib.py
@@ -1 +1 @@
-assert answer() == "buggy"
+assert answer() == "fixed"
"""


@pytest.fixture
def make(tmp_path, index, monkeypatch):
    """Makes a project. The index also has `lib` 2.0, and `parent`, which needs `lib`."""
    index.wheel("lib", "2.0", {"lib/__init__.py": BUGGY})
    index.wheel("parent", "1", {"parent.py": ""}, metadata="Requires-Dist: lib\n")
    for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, index.url)

    def make(files, *, lock=False):
        app = App(tmp_path / "app", files)
        if lock:
            app.tool("uv", "lock")
        return app

    return make


def refused(app, *arguments, code):
    before = contents(app.root)
    done = app.run("patch", *arguments, code=code)
    assert contents(app.root) == before
    assert not (app.root / "patched").exists()
    return done.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "name"),
    [({"pyproject.toml": DIRECT}, "pyproject.toml"), (WORKSPACE, "parts/a/pyproject.toml")],
)
def test_a_raised_pin_fails_the_install_until_the_series_is_upgraded(make, files, name):
    app = make(files, lock=True)
    app.fix("lib", "lib/__init__.py")
    clone, sync = app.clone(), ("uv", "sync", "--locked", "--all-packages")
    clone.tool(*sync)
    write(clone.root, {name: ("lib==1.0", "lib>=2.0")})
    assert "gpatch patch lib==2.0" in clone.tool(*sync, succeeds=False)
    assert f"{name} requires lib>=2.0" in clone.run("check", "--installed", code=1).err
    write(clone.root, {name: ("lib>=2.0", "lib==1.0")})
    clone.run("patch", "lib==2.0")
    assert "lib==2.0" in clone.read(name)
    clone.tool(*sync)
    assert (clone.version("lib"), clone.answer("lib")) == ("2.0+gpatch", "fixed")


@pytest.mark.parametrize(
    ("files", "edits", "cause"),
    [
        (
            {"requirements.txt": "lib==1.0\n"},
            {"requirements.txt": "lib==1.0\n"},
            "requirements.txt installs lib unpatched",
        ),
        (
            {"requirements.txt": "lib==1.0\n"},
            {"requirements/ci.txt": "lib\n"},
            "requirements/ci.txt installs",
        ),
        (
            {"requirements.txt": "-c pins.txt\nlib\n", "pins.txt": "lib==1.0\n"},
            {"pins.txt": "lib!=1.0\n"},
            "pins.txt requires lib!=1.0",
        ),
        (
            {"pyproject.toml": DIRECT},
            {"pyproject.toml": DIRECT},
            "lets uv install",
        ),
        ({"pyproject.toml": DIRECT}, {"pdm.lock": ""}, "lets pdm install"),
        (
            {"pyproject.toml": DIRECT},
            {"pylock.toml": '[[packages]]\nname = "lib"\nversion = "1.0"\n'},
            "pylock.toml installs",
        ),
        ({"pyproject.toml": DIRECT}, {"patched/lib/pyproject.toml": None}, "is not installable"),
        (
            WORKSPACE,
            {"parts/a/pyproject.toml": DIRECT + '[tool.uv.sources]\nlib = { index = "a" }\n'},
            "has its own source",
        ),
    ],
)
@pytest.mark.slow
def test_lint_status_and_check_find_an_install_that_is_unpatched(make, files, edits, cause):
    app = make(files)
    app.fix("lib", "lib/__init__.py")
    Environment(app.root / ".venv").put(
        {"lib/__init__.py": BUGGY.replace("buggy", "fixed")}, "lib", "1.0"
    )
    app.run("lint")
    write(app.root, edits)
    assert cause in app.run("lint", code=1).out
    assert cause in app.run("status").err
    assert cause in app.run("check", "--installed", code=1).err


def test_a_series_that_is_unpatched_needs_no_wiring(app):
    app.fix("lib", "lib/__init__.py")
    app.run("unpatch", "lib")
    app.run("lint")


@pytest.mark.parametrize(
    ("files", "reason", "allows_backend"),
    [
        (
            {"requirements.txt": "lib==1.0\n", "dev-requirements.in": "-c requirements.txt\n"},
            "is used with -c",
            False,
        ),
        ({"requirements.txt": "lib==1.0\n    # via parent\n"}, "is compiled", True),
        ({"requirements.txt": 'parent\nlib==1.0 ; os_name == "nt"\n'}, "has a marker", True),
        ({"pyproject.toml": DIRECT.replace("3.10", "3.9")}, "supports Python 3.9", True),
        ({"pyproject.toml": DIRECT + "[tool.pdm]\n"}, "pdm installs", False),
        (
            {
                "requirements.txt": "lib==1.0\n",
                "pyproject.toml": "[tool.setuptools.dynamic]\n"
                'dependencies.file = "requirements.txt"\n',
            },
            "reads requirements.txt",
            False,
        ),
    ],
)
@pytest.mark.slow
def test_patch_chooses_wheels_where_the_backend_does_not_serve(make, files, reason, allows_backend):
    app = make(files)
    assert reason in app.run("patch", "lib").err
    assert list(app.root.glob("patched/lib/wheels/*.whl"))
    assert reason in app.run("patch", "lib", "--backend", code=0 if allows_backend else 64).err


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"pyproject.toml": DIRECT}, "'pip install .'"),
        ({"pyproject.toml": DIRECT, "pylock.toml": '[[packages]]\nname = "lib"\n'}, "pylock.toml"),
        ({"requirements.txt": "lib==1.0\n", "environment.yml": ""}, "conda is not wired"),
        (
            {"requirements.txt": "lib==1.0\n", "requirements-docs.txt": "parent\n"},
            "requirements-docs.txt",
        ),
    ],
)
def test_patch_names_the_installs_that_stay_unpatched(make, files, named):
    assert named in make(files).run("patch", "lib==1.0").err


@pytest.mark.parametrize("mode", ["--backend", "--wheel"])
@pytest.mark.slow
def test_a_requirements_file_in_a_subdirectory_is_named_until_it_is_wired(make, mode):
    others = {
        "deploy/web/requirements.txt": "lib==1.0\n",
        "docs/requirements.txt": "-r ../requirements.txt\nlib\n",
        "examples/requirements.txt": "parent\n",
        "examples/old/requirements.txt": "lib @ file:///lib.zip\n",
    }
    app = make({"requirements.txt": "lib==1.0\n"} | others)
    app.fix("lib", "lib/__init__.py", mode)
    report = app.run("lint").out
    assert [name for name in others if name in report] == ["deploy/web/requirements.txt"]
    line = re.search(r"add '(.*)' to it", report)[1]
    write(app.root, {"deploy/web/requirements.txt": f"{line}\nlib==1.0\n"})
    assert "deploy" not in app.run("lint").out
    app = app.clone()
    app.tool("pip", "install", "-r", "deploy/web/requirements.txt")
    app.run("check", "--installed")


def test_another_installer_is_refused_by_name(make):
    app = make({"pyproject.toml": DIRECT + "[tool.pixi]\n"})
    assert "pixi installs this project" in refused(app, "lib", code=64)


def test_a_project_that_no_longer_locks_is_put_back(make, index):
    index.wheel("strict", "1", {"strict.py": ""}, metadata="Requires-Dist: lib>=2\n")
    app = make({"pyproject.toml": PROJECT + 'dependencies = ["strict"]\n'}, lock=True)
    assert "'uv lock' failed" in refused(app, "lib==1.0", code=65)


@pytest.mark.parametrize("has_hashes", [True, False])
def test_another_file_than_the_locked_one_is_refused(make, index, tmp_path, has_hashes):
    private = Index(tmp_path / "private")
    wheel = private.wheel("lib", "1.0", {"lib/__init__.py": BUGGY, "lib/private.py": ""})
    app = make({"pyproject.toml": DIRECT})
    place = ("--default-index", private.url) if has_hashes else ("--no-index", "-f", wheel.parent)
    app.tool("uv", "lock", *place)
    private.close()
    assert ("sha256" in app.read("uv.lock")) == has_hashes
    assert "is not the one in uv.lock" in refused(app, "lib", code=65)


@pytest.mark.slow
def test_a_project_that_no_longer_builds_is_put_back(make, monkeypatch):
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")  # which turns isolation off, as pip reads it
    build = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    app = make({"pyproject.toml": DIRECT + build, "app/__init__.py": ""})
    assert "under [tool.setuptools]" in refused(app, "lib", code=65)


@pytest.mark.slow
def test_uv_pip_fails_rather_than_install_an_indirect_dependency_unpatched(make):
    app = make({"pyproject.toml": PROJECT + 'dependencies = ["parent"]\n'}, lock=True)
    app.fix("lib", "lib/__init__.py")
    install = ("uv", "pip", "install", "-r", "pyproject.toml")
    assert "lib==2.0+gpatch" in app.clone().tool(*install, succeeds=False)
    app.run("patch", "--wheel", "lib")
    clone = app.clone()
    clone.tool(*install)
    assert clone.answer("lib") == "fixed"


@pytest.mark.slow
def test_two_commands_at_once_take_turns(make):
    app = make({"requirements.txt": "lib==1.0\nparent==1\n"})
    command = [sys.executable, "-m", "gpatch", "patch", "--rewire"]
    running = [subprocess.Popen([*command, name], cwd=app.root) for name in ("lib", "parent")]
    assert [each.wait() for each in running] == [0, 0]
    assert app.read("requirements.txt").count("./patched/") == 2


@pytest.mark.parametrize("mode", ["--backend", "--wheel"])
@pytest.mark.slow
def test_a_backport_takes_one_step(app, mode):
    write(app.root, {"123.diff": PATCH})
    done = app.run("patch", "lib", mode, "--from", "123.diff", "-m", "Answer rightly")
    assert done.out.startswith("Imported answer-rightly for lib 1.0\n")
    assert 'summary = "Answer rightly"' in app.read("patched/lib/series.toml")
    clone = app.clone()
    clone.tool("uv", "pip", "install", "-r", "requirements.txt")
    assert clone.answer("lib") == "fixed"


def test_a_backport_that_does_not_apply_leaves_nothing(app):
    write(app.root, {"123.diff": PATCH.replace("buggy", "other")})
    assert "--reject" in refused(app, "lib", "--from", "123.diff", code=2)


def test_in_a_fresh_clone_patch_reopens_the_series(app):
    app.fix("lib", "lib/__init__.py")
    clone = app.clone()
    opened = clone.run("patch", "lib", "--json").json
    assert (opened["fixes"], opened["changes"]) == ([], [])
    write(opened["work_tree"], {"lib/__init__.py": ("fixed", "edited")})
    assert clone.run("refresh", "--json").by_fix("patch") == {"fix": "changed"}


def test_the_pins_for_a_scanner_are_no_install(make):
    app = make({"requirements.txt": "lib==1.0\n"})
    app.fix("lib", "lib/__init__.py")
    app.run("export", "--requirements", "audit-requirements.txt")
    assert "audit" not in app.run("lint").out


def test_a_clone_is_whole_whatever_git_ignores_or_converts(make):
    app = make({"requirements.txt": "lib==1.0\n"})
    write(app.root, {".gitignore": "*.patch\n*.lock\n", ".gitattributes": "* text=auto eol=crlf\n"})
    app.fix("lib", "lib/__init__.py", "--wheel")
    clone = app.clone()
    assert "\r\n" in clone.read("patched/lib/constraints.txt")
    clone.run("lint")
    clone.run("refresh", "--check")
    write(clone.root, {"patched/lib/wheels/lib/index.html": "Edited."})
    assert "index.html is out of date" in clone.run("refresh", "--check", code=1).err


def test_a_command_that_leaves_the_wheels_behind_says_so(make):
    app = make({"requirements.txt": "lib==1.0\n"})
    app.fix("lib", "lib/__init__.py", "--wheel")
    assert "were not built from its patches" in app.run("drop", "fix").err
    assert "gpatch unpatch lib" in app.run("refresh").err


def test_a_gap_in_the_wheels_gets_no_flag_that_refresh_lacks(make):
    app = make({"requirements.txt": "lib==1.0\n"})
    app.fix("lib", "lib/__init__.py", "--wheel")
    clone = app.clone()
    (clone.root / "patched/lib/patches/1.0/fix.patch").unlink()
    assert "--without" not in clone.run("refresh", code=65).err
    assert "--without fix" in clone.run("wheel", "-o", "dist", code=65).err


def test_a_path_among_poetrys_own_entries_is_named_until_it_is_rewired(make):
    own = '[tool.poetry.dependencies]\nlib = "1.0"\n'
    app = make({"pyproject.toml": own})
    app.fix("lib==1.0", "lib/__init__.py")
    write(app.root, {"pyproject.toml": own.replace('"1.0"', '{ path = "patched/lib" }')})
    assert "'poetry build'" in app.run("lint").out
    app.run("patch", "--rewire", "lib")
    assert "'poetry build'" not in app.run("lint").out
