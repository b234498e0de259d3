"""Edits to a project's own files, and their undoing."""

import pytest
import tomlkit

from gpatch.dependency.project import Project
from gpatch.dependency.wiring import Wiring
from gpatch.errors import GpatchError
from support.project import contents, write

PROJECT = '[project]\nname = "app"\nversion = "1"\n'
LINE = "./patched/my-lib{}  # my-lib, patched by gpatch\n"
PATH = {"path": "patched/my-lib"}


def wire(root, version="1.0", former=None):
    wiring = Wiring(Project(root), "my-lib")
    wiring.wire(version, former)
    write(root, {"patched/my-lib/pyproject.toml": b"[tool.gpatch]\n" + wiring.undo_as_toml()})
    write(root, wiring.edited_files())
    return wiring


def unwire(root):
    wiring = Wiring(Project(root), "my-lib")
    wiring.unwire()
    write(root, wiring.edited_files())


def wired(root, name, text):
    """The file once it is wired. Wiring it again must change nothing, and unwiring restore it."""
    write(root, {name: text})
    wire(root)
    result = (root / name).read_bytes().decode()
    assert not wire(root).changes()
    unwire(root)
    assert (root / name).read_bytes().decode() == text
    return result


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("other\n", "other\n" + LINE.format("")),
        ("other", "other\n" + LINE.format("").strip()),
        ("my-lib-tools==2\n# my-lib==3\n", "my-lib-tools==2\n# my-lib==3\n" + LINE.format("")),
        ("My_Lib == 1.0  # why\n", LINE.format("") + "My_Lib == 1.0  # why\n"),
        ("my.lib[a, b]>=1,<2\n", LINE.format("[a,b]") + "my.lib[a, b]>=1,<2\n"),
        ("my-lib \\\n  ==1.0\n", LINE.format("") + "my-lib \\\n  ==1.0\n"),
        (
            'my-lib==1.0; os_name == "posix"\n',
            LINE.format(' ; os_name == "posix"') + 'my-lib==1.0; os_name == "posix"\n',
        ),
        ("\ufeffmy-lib\r\n", "\ufeff" + LINE.format("").replace("\n", "\r\n") + "my-lib\r\n"),
    ],
)
def test_a_requirements_file_gains_one_line(tmp_path, text, expected):
    assert wired(tmp_path, "requirements.txt", text) == expected


def test_other_requirements_files_are_wired_if_they_name_the_package(tmp_path):
    files = {"requirements.txt": "a\n", "requirements-docs.txt": "b\n"}
    files |= {"requirements/test.txt": "my-lib\n", "requirements/constraints.txt": "my-lib\n"}
    write(tmp_path, files)
    changed = [file for file, _ in wire(tmp_path).changes()]
    assert changed == ["requirements.txt", "requirements/test.txt"]


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ('dependencies = ["my-lib"]\n', "uv.sources.my-lib", PATH),
        ('dependencies = ["other"]\n', "uv.constraint-dependencies", ["my-lib"]),
        ('\n[dependency-groups]\ndev = ["my-lib"]\n', "uv", {"sources": {"my-lib": PATH}}),
        (
            "\n[tool.uv]\npackage = false\n\n# Lint\n[tool.ruff]\nfix = true\n",
            "uv.sources.my-lib",
            PATH,
        ),
        ("\n[tool.ruff]\nfix = true\n\n[build-system]\nrequires = []\n", "uv.sources.my-lib", PATH),
        ("\n[tool.a]\nx = 1\n\n[b]\nx = 1\n\n[tool.uv]\nx = 1\n", "uv.sources.my-lib", PATH),
        ('\n[tool.uv]\nsources = { a = { path = "a" } }\n', "uv.sources.my-lib", PATH),
        ('\n[tool.uv.sources]\nMy_Lib = { index = "own" }  # why\n', "uv.sources.My_Lib", PATH),
        ("\n[tool]\nuv = { package = false }\n", "uv.sources.my-lib", PATH),
        ('\n[[tool.uv.index]]\nurl = "u"\n', "uv.sources.my-lib", PATH),
        (
            '\n[tool.poetry.dependencies]\nmy_lib = "^1.0"  # why\n',
            "poetry.dependencies.my_lib",
            PATH,
        ),
        ('\n[tool.poetry.dependencies]\nother = "*"\n', "poetry.dependencies.my-lib", PATH),
        (
            '\n[tool.poetry.group.dev.dependencies]\nmy-lib = {version = "1.0", extras = ["a"]}\n',
            "poetry",
            {"group": {"dev": {"dependencies": {"my-lib": PATH | {"extras": ["a"]}}}}},
        ),
        ('dependencies = ["a"]\n\n[tool.poetry]\nx = 1\n', "poetry.dependencies.my-lib", PATH),
    ],
)
def test_a_pyproject_is_wired_and_restored(tmp_path, text, keys, expected):
    found = tomlkit.parse(wired(tmp_path, "pyproject.toml", PROJECT + text)).unwrap()["tool"]
    for key in keys.split("."):
        found = found[key]
    assert found == expected


def test_an_upgrade_moves_only_the_pins_that_it_does_not_meet(tmp_path):
    text = """dependencies = ['my-lib[a] (<2) ; os_name == "posix"', "my-lib>=1"]\n"""
    poetry = '\n[tool.poetry.group.dev.dependencies]\nmy-lib = "^1.0"\n'
    write(tmp_path, {"pyproject.toml": PROJECT + text + poetry})
    wire(tmp_path)
    wire(tmp_path, "2.1", former="1.0")
    unwire(tmp_path)
    expected = PROJECT + text.replace("<2", "==2.1") + poetry.replace("1.0", "2.1")
    assert (tmp_path / "pyproject.toml").read_text() == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("requirements.txt", "my-lib==1.0 \\\n    --hash=sha256:00\n", "has hashes"),
        ("requirements.txt", "my-lib @ file:///a.whl\n", "from a URL or a path"),
        ("requirements.txt", "my-lib=1.0\n", "not a valid requirement"),
        ("requirements.txt", "my-lib\n".encode("utf-16"), "not UTF-8"),
        ("pyproject.toml", "[project\n", "not valid TOML"),
        ("pyproject.toml", "[tool.ruff]\n", r"no \[project\] table"),
        ("pyproject.toml", '[tool.uv.sources]\nmy-lib = { git = "a" }\n', "from a URL or a path"),
        ("pyproject.toml", "[tool.uv.sources]\nmy-lib = [{}, {}]\n", "several entries"),
    ],
)
def test_what_cannot_be_wired_is_refused(tmp_path, name, text, cause):
    write(tmp_path, {name: text})
    before = contents(tmp_path)
    with pytest.raises(GpatchError, match=cause):
        wire(tmp_path)
    assert contents(tmp_path) == before
