"""A dependency's release that lacks a fix is neither installed nor built."""

import os
import subprocess
import sys

import pytest

from support.index import BUGGY
from support.project import write

pytestmark = pytest.mark.slow

HALF = """\
--- a/lib/__init__.py
+++ b/lib/__init__.py
@@ -1,2 +1,2 @@
 def answer():
-    return "buggy"
+    return "fixed"
--- a/lib/other.py
+++ b/lib/other.py
@@ -1 +1 @@
-not there
+nor this
"""


def backend_error(app):
    """Call the hook that the series' pyproject.toml names, as an installer would."""
    root = app.root / "patched/lib"
    [hooks] = root.glob("backend/*.py")
    call = f"import {hooks.stem} as hooks; hooks.build_wheel('.')"
    done = subprocess.run(
        [sys.executable, "-c", call],
        cwd=root,
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": "backend"},
    )
    assert done.returncode == 1
    return done.stderr


def start_and_leave_empty(app):
    app.run("patch", "lib")


def delete_the_patch(app):
    app.fix("lib", "lib/__init__.py")
    write(app.root, {"patched/lib/patches/1.0/fix.patch": None})


def import_half(app):
    app.run("patch", "--rewire", "lib")
    write(app.root, {"fix.patch": HALF})
    app.run("import", "fix.patch", "--reject", code=2)


@pytest.mark.parametrize(
    ("make_gap", "cause"),
    [
        (start_and_leave_empty, "fix has no patch"),
        (delete_the_patch, "fix has no patch"),
        (import_half, "fix is incomplete"),
    ],
)
def test_a_clone_with_a_gap_builds_nothing(app, index, make_gap, cause):
    index.wheel("lib", "1.0", {"lib/__init__.py": BUGGY, "lib/other.py": "A = 1\n"})
    make_gap(app)
    clone = app.clone()
    assert cause in backend_error(clone)
    assert cause in clone.run("wheel", "-o", "dist", code=65).err
    assert cause in clone.run("patch", "--wheel", "lib", code=65).err
    assert not list(clone.root.rglob("*.whl"))


def test_the_backend_refuses_a_series_that_a_command_left_half_changed(app):
    app.fix("lib", "lib/__init__.py")
    write(app.root, {"patched/lib/.gpatch/journal.json": "{}"})
    assert "a command was stopped" in backend_error(app)


def test_the_version_of_a_wheel_changes_when_a_line_moves(app):
    module = app.run("patch", "lib", "--json").json["work_tree"] + "/lib"
    names = []
    for text in (f"A = 1\n{BUGGY}", f"{BUGGY}A = 1\n"):
        write(module, {"__init__.py": text})
        app.run("refresh")
        names += app.run("wheel", "-o", "dist", "--json").json["wheels"]
    assert len(set(names)) == 2


def test_lint_fails_if_the_installed_release_is_behind(app, index):
    index.wheel("lib", "2.0", {"lib/__init__.py": BUGGY})
    old_tree = app.fix("lib", "lib/__init__.py")["work_tree"]
    app.run("patch", "lib==2.0")
    app.run("lint")
    write(old_tree, {"lib/__init__.py": ("fixed", "edited")})
    app.run("refresh", "-r", "1.0")
    assert "2.0 is behind" in app.run("lint", code=1).out


def test_a_clone_gets_no_wheel_before_the_first_fix_has_a_patch(app):
    started = app.run("patch", "lib", "--wheel", "--json").json
    app.clone().tool("pip", "install", "-r", "requirements.txt", succeeds=False)
    write(started["work_tree"], {"lib/__init__.py": ("buggy", "fixed")})
    app.run("refresh")
    clone = app.clone()
    clone.tool("pip", "install", "-r", "requirements.txt")
    assert clone.answer("lib") == "fixed"
