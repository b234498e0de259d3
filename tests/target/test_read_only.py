"""A root that the user cannot write to. Under root, gpatch runs here as the user nobody."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import pytest
import tomli

import gpatch
from support.installs import Environment
from support.project import CALC, PACKAGE, Project, contents, with_three_fixes, write

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def python_for_nobody():
    for python in (os.path.realpath(sys.executable), "/usr/bin/python3"):
        command = [python, "-c", "import sys, venv; sys.exit(sys.version_info < (3, 10))"]
        try:
            if subprocess.run(command, cwd="/", **NOBODY).returncode == 0:
                return python
        except OSError:
            continue
    return pytest.skip("no Python 3.10 or newer that the user nobody may run")


class Pod:
    def __init__(self, directory):
        self.project = with_three_fixes(directory / "image")
        self.env = Environment(directory / "image/env", python_for_nobody()).put()
        for module in (gpatch, click, tomli):
            shutil.copytree(Path(module.__file__).parent, self.env.site / module.__name__)
        self.project.run("bundle", "-o", "fixes.pyz")
        self.scratch = directory / "scratch"
        self.scratch.mkdir()
        self.scratch.chmod(0o777)

    def seal(self):
        subprocess.run(["chmod", "-R", "a+rX,a-w", self.project.directory], check=True)

    def run(self, *arguments, code=0, **env):
        command = [self.env.python, *arguments]
        options = {"cwd": self.project.root, "env": env, "capture_output": True, "text": True}
        done = subprocess.run(command, **options, **NOBODY)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    def gpatch(self, *arguments, **options):
        return self.run("-m", "gpatch", *arguments, *self.env.flags, **options)


@pytest.fixture
def pod():
    # pytest's own directories are closed to other users.
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield Pod(Path(directory))


def test_check_and_an_idle_apply_need_no_write_access(pod):
    pod.project.run("apply", *pod.env.flags)
    pod.seal()
    pod.gpatch("check")
    pod.gpatch("apply")
    pod.run("fixes.pyz", "--check")
    pod.run("fixes.pyz")
    pod.gpatch("revert", code=74)
    pod.gpatch("check")


def test_an_overlay_does_the_rest(pod):
    pod.seal()
    stock, overlay = contents(pod.env.site), str(pod.scratch / "overlay")
    pod.gpatch("check", code=1)
    assert "--overlay" in pod.gpatch("apply", code=74)
    pod.gpatch("check", "--overlay", overlay, code=1)
    assert f"PYTHONPATH={overlay}" in pod.gpatch("apply", "--overlay", overlay)
    assert pod.env.evaluate("pkg.calc", "add(1, 2)[0]", "-B", PYTHONPATH=overlay) == "3"
    pod.gpatch("check", "--overlay", overlay, PYTHONPATH=overlay)
    pod.gpatch("check", PYTHONPATH=overlay)
    pod.run("fixes.pyz", "--overlay", overlay, "--revert", PYTHONPATH=overlay)
    assert pod.env.evaluate("pkg.calc", "add(1, 2)[0]", "-B", PYTHONPATH=overlay) == "-1"
    assert contents(pod.env.site) == stock


def test_an_overlay_follows_the_installed_packages(project, env):
    overlay = project.directory / "overlay"
    flags = *env.put().flags, "--overlay", overlay
    project.run("apply", *flags)
    write(env.site, {"pkg/calc.py": "# A new image.\n" + CALC})
    project.run("check", *flags, code=1)
    project.run("apply", *flags)
    text = (overlay / "pkg/calc.py").read_text()
    assert text.startswith("# A new image.") and "a + b" in text
    project.run("check", *flags)


def test_an_overlay_swaps_the_older_fixes_of_an_image(project, env):
    project.run("apply", *env.put().flags)
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    project.run("apply", *env.flags, "--overlay", project.directory / "overlay")
    assert "3.14" in (project.directory / "overlay/pkg/calc.py").read_text()


def test_an_overlay_takes_no_directory_that_is_not_its_own(project, env):
    write(project.directory, {"mine/pkg/notes.txt": "Mine.\n"})
    for directory in (project.directory / "mine", env.put().site, env.site / "pkg/inner"):
        project.run("apply", *env.flags, "--overlay", directory, code=64)
    assert (project.directory / "mine/pkg/notes.txt").exists()


@pytest.fixture
def two_packages(tmp_path, env):
    """A series whose optional fix `both` spans two packages, and the flags for an overlay."""
    other = {"other/__init__.py": "VALUE = 1\n"}
    project = Project(tmp_path / "two", PACKAGE | other)
    write(project.root, {"series.toml": ('["pkg"]', '["pkg", "other"]')})
    project.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b")})
    both = {"pkg/calc.py": ("math.e", "math.pi"), "other/__init__.py": "VALUE = 2\n"}
    project.add_fix("both", both, optional=True)
    write(env.put().site, other)
    flags = *env.flags, "--overlay", project.directory / "overlay"
    project.run("apply", "plus", "both", *flags)
    return project, flags


@pytest.mark.parametrize("changed", ["pkg", "other"])
def test_a_new_image_leaves_no_half_of_a_fix_in_an_overlay(two_packages, env, changed):
    project, flags = two_packages
    write(env.site, {f"{changed}/new.py": ""})
    project.run("apply", *flags)
    checked = project.run("check", "plus", "both", "--json", *flags, code=1)
    assert checked.by_fix() == {"plus": "applied", "both": "unapplied"}


def test_a_copy_that_no_patch_needs_any_more_follows_the_image_too(two_packages, env):
    project, flags = two_packages
    project.run("drop", "both")
    project.run("apply", *flags)
    write(env.site, {"other/__init__.py": "VALUE = 100\n"})
    project.run("check", *flags, code=1)
    project.run("apply", *flags)
    assert (project.directory / "overlay/other/__init__.py").read_text() == "VALUE = 100\n"
