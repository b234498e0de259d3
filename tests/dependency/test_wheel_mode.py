"""`gpatch patch --wheel`: the project commits patched wheels, and real installers take them."""

import random
import zipfile
from pathlib import Path

import pip
import pytest

from support.index import BUGGY, HERE, App
from support.installs import Environment
from support.project import contents, git, write

pytestmark = pytest.mark.slow

PROJECT = """\
[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = ["lib[more]==1.0", "parent"]
"""
FILES = {
    "uv": {"pyproject.toml": PROJECT + '\n[[tool.uv.index]]\nurl = "URL"\ndefault = true\n'},
    "poetry": {
        "pyproject.toml": PROJECT + "\n[tool.poetry]\npackage-mode = false\n"
        '\n[[tool.poetry.source]]\nname = "local"\nurl = "URL"\n'
    },
    "pdm": {
        "pyproject.toml": PROJECT + "\n[tool.pdm]\ndistribution = false\n"
        '\n[[tool.pdm.source]]\nname = "pypi"\nurl = "URL"\n'
    },
    "pipenv": {
        "Pipfile": '[[source]]\nname = "pypi"\nurl = "URL"\nverify_ssl = false\n\n[packages]\n'
        'lib = { version = "==1.0", extras = ["more"] }\nparent = "*"\n'
    },
    "pip": {"requirements.txt": "-i URL\nlib[more]==1.0\nparent\n"},
    "pip-tools": {"requirements.in": "-i URL\nlib[more]==1.0\nparent\n"},
}
COMPILE = ("pip-compile", "--quiet", "--generate-hashes", "--strip-extras")
LOCK = {"pip-tools": COMPILE} | {tool: (tool, "lock") for tool in ("uv", "poetry", "pdm", "pipenv")}
INSTALL = {
    "uv": ("uv", "sync", "--locked", "--no-build"),
    "poetry": ("poetry", "install"),
    "pdm": ("pdm", "sync"),
    "pipenv": ("pipenv", "install", "--deploy"),
    "pip": ("pip", "install", "--only-binary", ":all:", "-r", "requirements.txt"),
    "pip-tools": ("pip", "install", "--require-hashes", "-r", "requirements.txt"),
}


def project(tmp_path, index, tool):
    """`lib` has an extra, and `parent` needs `kid`."""
    extra = 'Provides-Extra: more\nRequires-Dist: addon; extra == "more"\n'
    for version in ("1.0", "2.0"):
        index.wheel("lib", version, {"lib/__init__.py": BUGGY}, metadata=extra)
    index.wheel("addon", "1", {"addon.py": BUGGY})
    index.wheel("parent", "1", {"parent.py": ""}, metadata="Requires-Dist: kid\n")
    for tag in (HERE, "py3-none-win32")[: 1 if tool == "poetry" else 2]:
        index.wheel("kid", "1", {"kid.py": BUGGY}, tag)
    files = {name: text.replace("URL", index.url) for name, text in FILES[tool].items()}
    app = App(tmp_path / "app", files)
    write(app.root, {".gitignore": ".venv/\n.pdm-python\nwheels/\n*.whl\n"})
    if tool == "pipenv":
        Environment(app.root / ".venv")  # or it makes one, which is slow
    if tool in LOCK:
        app.tool(*LOCK[tool])
    return app


@pytest.mark.parametrize("tool", INSTALL)
def test_each_installer_takes_the_wheels(tmp_path, index, tool):
    app, [manifest] = project(tmp_path, index, tool), FILES[tool]
    original = app.read(manifest)
    app.fix("lib", "lib/__init__.py", "--wheel")
    app.fix("kid==1", "kid.py", "--wheel")
    assert not list(app.root.glob("patched/*/backend"))

    clone = app.clone()
    clone.tool(*INSTALL[tool])
    assert [clone.answer(name) for name in ("lib", "kid", "addon")] == ["fixed", "fixed", "buggy"]
    clone.run("lint")
    clone.run("check", "--installed")
    clone.run("refresh", "--check")

    write(clone.root, {"patched/lib/patches/1.0/fix.patch": ('"fixed"', '"edited"')})
    assert "were not built from its patches" in clone.run("lint", code=1).out
    advice = clone.run("refresh").err
    assert ("pip uninstall" in advice) == (tool == "pipenv")
    if tool == "pipenv":
        clone.tool("pip", "uninstall", "-y", "lib")
    clone.tool(*INSTALL[tool])
    assert clone.answer("lib") == "edited"

    app.run("unpatch", "kid")
    app.run("patch", "lib==2.0")
    clone = app.clone()
    clone.tool(*INSTALL[tool])
    assert clone.version("lib").startswith("2.0+gpatch.")
    assert [clone.answer("lib"), clone.answer("kid")] == ["fixed", "buggy"]

    app.run("unpatch", "lib")
    assert app.read(manifest) == original.replace("==1.0", "==2.0")
    left = [path.name for path in app.root.iterdir() if path.is_file()]
    assert not [name for name in left if "gpatch" in app.read(name) or "patched" in app.read(name)]


@pytest.mark.parametrize("tool", ["uv", "poetry", "pdm", "pip"])
def test_a_raised_pin_fails_the_install(tmp_path, index, tool):
    app, [manifest] = project(tmp_path, index, tool), FILES[tool]
    app.fix("lib", "lib/__init__.py", "--wheel")
    write(app.root, {manifest: ("lib[more]==1.0", "lib[more]==2.0")})
    app.clone().tool(*LOCK.get(tool, INSTALL[tool]), succeeds=False)
    assert "gpatch patch lib==2.0" in app.run("lint", code=1).out
    assert "gpatch patch lib==2.0" in app.run("refresh", code=64).err


def test_compiling_again_keeps_the_wheels_and_names_no_path_of_this_machine(tmp_path, index):
    app = project(tmp_path, index, "pip-tools")
    assert "requirements.txt has hashes" in app.run("patch", "kid").err
    app.fix("kid", "kid.py")
    app.tool(*COMPILE)
    assert str(tmp_path) not in app.read("requirements.txt")
    assert app.run("patch", "--rewire", "kid", "--json").json["changes"] == []
    clone = app.clone()
    (clone.environment.site / "pip").symlink_to(Path(pip.__file__).parent)  # pip-sync runs it
    clone.tool("pip-sync", "--python-executable", ".venv/bin/python")
    assert clone.answer("kid") == "fixed"
    app.run("unpatch", "kid")
    assert "patched" not in app.read("requirements.txt")


def test_what_uv_exports_has_the_hash_of_the_wheel(tmp_path, index):
    app = project(tmp_path, index, "uv")
    app.tool("uv", "export", "-o", "requirements.txt")
    app.fix("lib", "lib/__init__.py")
    app.tool("uv", "export", "-o", "requirements.txt")
    app.run("lint")
    clone = app.clone()
    clone.tool("uv", "pip", "install", "--require-hashes", "-r", "requirements.txt")
    assert clone.answer("lib") == "fixed"


@pytest.mark.parametrize("tool", ["uv", "poetry", "pip"])
def test_one_command_moves_a_series_to_the_other_mode_and_back(tmp_path, index, tool):
    app = project(tmp_path, index, tool)
    app.fix("kid==1", "kid.py")

    def committed():
        git(app.root, "add", "-A")
        return git(app.root, "write-tree")

    with_backend = committed()
    assert app.run("patch", "--wheel", "kid", "--json").json["fixes"] == []
    clone = app.clone()
    clone.tool(*INSTALL[tool])
    assert clone.answer("kid") == "fixed"
    app.run("patch", "--backend", "kid")
    assert committed() == with_backend


def test_check_finds_a_wheel_that_has_more_than_the_patches(app):
    app.fix("lib", "lib/__init__.py", "--wheel")
    [wheel] = app.root.glob("patched/lib/wheels/*.whl")
    built = wheel.read_bytes()
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("lib/more.py", "")
    assert "is not upstream's file with the patches" in app.run("refresh", "--check", code=1).err
    app.run("refresh")
    assert wheel.read_bytes() == built


def test_undo_takes_back_the_wheels_of_a_refresh(app):
    started = app.run("patch", "lib", "--wheel", "--json").json
    before = contents(app.root / "patched/lib/wheels")
    write(started["work_tree"], {"lib/__init__.py": ("buggy", "fixed")})
    app.run("refresh")
    assert contents(app.root / "patched/lib/wheels") != before
    app.run("undo")
    assert contents(app.root / "patched/lib/wheels") == before


def test_only_chooses_the_platforms_and_refresh_keeps_to_them(app, index):
    for tag in ("win32", "win_amd64", "macosx_11_0_arm64"):
        index.wheel("fast", "1", {"fast.py": BUGGY}, f"py3-none-{tag}")
    app.fix("fast==1", "fast.py", "--only", "*win32*", "--only", "*macosx*")
    tags = [file.stem.split("-")[-1] for file in app.root.glob("patched/fast/wheels/*.whl")]
    assert sorted(tags) == ["macosx_11_0_arm64", "win32"]


def test_many_wheels_are_reported_on_one_line(app, index):
    for python in ("cp310", "cp311", "cp312", "cp313"):
        index.wheel("fast", "1", {"fast.py": BUGGY}, f"{python}-none-win32")
    report = app.run("patch", "fast==1", "--wheel").out
    assert "now has 4 new wheels" in report
    assert report.count(".whl") == 1


def test_large_wheels_need_a_choice(app, index):
    noise = random.Random(1).randbytes(11_000_000).hex()
    for tag in ("win32", "win_amd64"):
        index.wheel("big", "1", {"big.py": BUGGY, "big.dat": noise}, f"py3-none-{tag}")
    assert "private index" in app.run("patch", "big==1", "--wheel", code=64).err
    assert not (app.root / "patched").exists()
    assert "MB to the repository" in app.run("patch", "big==1", "--only", "*").err


def test_the_command_that_unpatch_gives_for_pdm_replaces_the_patched_copy(tmp_path, index):
    app = project(tmp_path, index, "pdm")
    app.fix("lib", "lib/__init__.py")
    clone = app.clone()
    clone.tool(*INSTALL["pdm"])
    assert clone.answer("lib") == "fixed"
    clone.tool(*clone.run("unpatch", "lib", "--json").json["install"].split())
    assert clone.answer("lib") == "buggy"
