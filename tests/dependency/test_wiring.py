"""Edits to a project's own files, and their undoing."""

import pytest
import tomlkit
from packaging.specifiers import SpecifierSet

from gpatch.dependency.declared import require_pin_not_raised
from gpatch.dependency.patched import Patched
from gpatch.dependency.project import Project
from gpatch.dependency.wiring import Wiring
from gpatch.errors import GpatchError
from support.project import contents, write

PROJECT = '[project]\nname = "app"\nversion = "1"\n'
LINE = "./patched/my-lib{}  # my-lib, patched by gpatch\n"
PATH = {"path": "patched/my-lib"}
FOR_POETRY = "poetry.group.patched.dependencies.my-lib"
UPSTREAM_HASH, OUR_HASH = "a" * 64, "b" * 64
WHEELS = {"my_lib.whl": OUR_HASH}


def wire(root, version="1.0", former=None, wheels=None):
    wiring = Wiring(Project(root), "my-lib")
    wiring.wire(Patched("my-lib", f"{version}+gpatch", wheels), former)
    undo = {"replaced": wiring.undo.replaced, "added-to": wiring.undo.added_to}
    write(root, {"patched/my-lib/pyproject.toml": tomlkit.dumps({"tool": {"gpatch": undo}})})
    write(root, wiring.edited_files())
    return wiring


def unwire(root):
    wiring = Wiring(Project(root), "my-lib")
    wiring.unwire("1.0", [UPSTREAM_HASH])
    write(root, wiring.edited_files())


def wired(root, name, text, wheels=None):
    """The file once it is wired. Wiring it again must change nothing, and unwiring restore it."""
    write(root, {name: text})
    wire(root, wheels=wheels)
    result = (root / name).read_bytes().decode()
    assert not wire(root, wheels=wheels).changes()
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
        ('dependencies = ["other"]\n', "uv.constraint-dependencies", ["my-lib==1.0+gpatch"]),
        ('\n[dependency-groups]\ndev = ["my-lib"]\n', "uv.sources.my-lib", PATH),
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
        ('\n[tool.poetry.dependencies]\nmy_lib = "^1.0"  # why\n', FOR_POETRY, PATH),
        ('\n[tool.poetry.dependencies]\nother = "*"\n', FOR_POETRY, PATH),
        (
            '\n[tool.poetry.group.dev.dependencies]\nmy-lib = {version = "1.0", extras = ["a"]}\n',
            "poetry.group.dev.dependencies.my-lib",
            {"version": "1.0", "extras": ["a"]},
        ),
        ('dependencies = ["a"]\n\n[tool.poetry]\nx = 1\n', FOR_POETRY, PATH),
    ],
)
def test_a_pyproject_is_wired_and_restored(tmp_path, text, keys, expected):
    found = tomlkit.parse(wired(tmp_path, "pyproject.toml", PROJECT + text)).unwrap()["tool"]
    for key in keys.split("."):
        found = found[key]
    assert found == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My_Lib>=1\n", ["--find-links patched/my-lib/wheels", "-c patched/my-lib/constraints"]),
        ("my-lib==1.0  # via a\n", ["my-lib==1.0+gpatch  # via a"]),
        (
            f"my-lib[a]==1.0 ; os_name == 'nt' \\\n    --hash=sha256:{UPSTREAM_HASH}\n# via a\n",
            [f"==1.0+gpatch ; os_name == 'nt' \\\n    --hash=sha256:{OUR_HASH}\n# via a\n"],
        ),
    ],
)
def test_a_requirements_file_is_wired_to_wheels_and_restored(tmp_path, text, expected):
    result = wired(tmp_path, "requirements.txt", text, WHEELS)
    assert [each for each in expected if each in result] == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("pyproject.toml", '[tool.uv]\nfind-links = ["a"]\n', '["a", "patched/my-lib/wheels/'),
        (
            "pyproject.toml",
            '[tool.uv.sources]\nmy-lib = { index = "a" }\na = {}\n',
            "sources]\na = {}",
        ),
        ("pyproject.toml", '[tool.pdm]\nsource = [{ name = "a" }]\n', 'name = "patched-my-lib"'),
        ("pyproject.toml", '[[tool.pdm.source]]\nname = "a"\n\n# Why\n[b]\n', "include_packages"),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\nmy-lib = { version = "^1", source = "a" }\n',
            'my-lib = { version = "^1" }',
        ),
        (
            "Pipfile",
            '[[source]]\nname = "a"\n\n[dev-packages]\nMy_Lib = "*"\n',
            'My_Lib = { version = "==',
        ),
    ],
)
def test_a_toml_file_is_wired_to_wheels_and_restored(tmp_path, name, text, expected):
    assert expected in wired(tmp_path, name, text, WHEELS)


@pytest.mark.parametrize(
    "line",
    [
        "my-lib @ file:///home/a/app/patched/my-lib",
        "My_Lib @ file:///a%20b/patched/my-lib/",
        "file:patched/my-lib#egg=my-lib",
        "./patched/my-lib",
    ],
)
def test_its_own_line_is_known_as_freeze_and_the_compilers_spell_it(tmp_path, line):
    write(tmp_path, {"requirements.txt": f"{line}\n"})
    wire(tmp_path)
    assert "file:" not in (tmp_path / "requirements.txt").read_text()
    unwire(tmp_path)
    assert (tmp_path / "requirements.txt").read_text() == "my-lib==1.0\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": "[tool.uv]\n", "apt-requirements.txt": "a\n"}, ["pyproject.toml"]),
        ({"requirements.txt": "-r deps/a.txt\n", "deps/a.txt": "my-lib\n"}, ["deps/a.txt"]),
        ({"requirements/a.txt": "a\n", "requirements/b.txt": "-r a.txt\n"}, ["requirements/a.txt"]),
        (
            {"pyproject.toml": PROJECT + 'dependencies = ["my-lib"]', "requirements-dev.txt": "a"},
            ["pyproject.toml"],
        ),
    ],
)
def test_only_the_files_that_install_the_package_are_edited(tmp_path, files, expected):
    write(tmp_path, files)
    assert list(dict(wire(tmp_path).changes())) == expected


@pytest.mark.parametrize("operator", ["==", ">=", ">", "~=", "<", "!="])
@pytest.mark.parametrize("wanted", ["1.0", "1.1", "1.1.0", "1.2", "1.1.post1", "1.1rc1", "1!0.1"])
def test_the_backend_stops_only_for_a_pin_that_is_not_met(tmp_path, operator, wanted):
    write(tmp_path, {"pyproject.toml": f'project.dependencies = ["my-lib{operator}{wanted}"]'})
    is_met = "1.1" in SpecifierSet(operator + wanted)
    try:
        require_pin_not_raised(tmp_path / "patched/my-lib", "1.1")
    except GpatchError:
        assert not is_met
    else:
        assert is_met or operator in ("<", "!=")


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


def test_a_path_among_poetrys_own_entries_moves_to_the_group(tmp_path):
    own = PROJECT + '\n[tool.poetry.dependencies]\nmy-lib = "^1.0"\n'
    undo = '[tool.gpatch.replaced]\n"tool.poetry.dependencies" = \'"^1.0"\'\n'
    text = own.replace('"^1.0"', '{ path = "patched/my-lib" }')
    write(tmp_path, {"pyproject.toml": text, "patched/my-lib/pyproject.toml": undo})
    wire(tmp_path, former="1.0")
    assert (
        (tmp_path / "pyproject.toml").read_text().startswith(own + "\n[tool.poetry.group.patched]")
    )
    unwire(tmp_path)
    assert (tmp_path / "pyproject.toml").read_text() == own


@pytest.mark.parametrize(
    ("entry", "admits"),
    [
        *((text, True) for text in ('"1.0"', '"^1.0"', '"1.*"', '"*"', '"^0.1 || ^1.0"')),
        *((text, False) for text in ('"2.0"', '"~1.1"', '">=2, <3"', '{ version = "^2" }')),
    ],
)
def test_a_poetry_entry_that_the_version_does_not_meet_is_moved(tmp_path, entry, admits):
    line = f"my-lib = {entry}\n"
    write(tmp_path, {"pyproject.toml": f"{PROJECT}\n[tool.poetry.dependencies]\n{line}"})
    assert all(each.admits("1.0+gpatch") for _, each in wire(tmp_path).requirements())
    assert (line in (tmp_path / "pyproject.toml").read_text()) == admits


def test_the_input_of_a_wired_compiled_file_is_wired(tmp_path):
    files = {
        "requirements/base.in": "parent\n",
        "requirements/base.txt": "my-lib==1.0\nparent==1\n",
    }
    write(tmp_path, files)
    wire(tmp_path, wheels=WHEELS)
    assert "-c ../patched/my-lib/constraints.txt" in (tmp_path / "requirements/base.in").read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [(">=1,<3", ">=1,<3"), ("^1.0", "^2.0"), ("~1.0", "~2.0"), ("~=1.0", "~=2.0"), ("1.0", "2.0")],
)
def test_an_upgrade_moves_only_a_poetry_range_that_it_leaves(tmp_path, old, new):
    entry = f'my-lib = {{ version = "{old}", source = "own" }}\n'
    write(tmp_path, {"pyproject.toml": f"{PROJECT}\n[tool.poetry.dependencies]\n{entry}"})
    wire(tmp_path)
    wire(tmp_path, "2.0", former="1.0")
    unwire(tmp_path)
    tables = tomlkit.parse((tmp_path / "pyproject.toml").read_text())["tool"]["poetry"]
    assert tables == {"dependencies": {"my-lib": {"version": new, "source": "own"}}}


@pytest.mark.parametrize(
    ("name", "text", "pin", "raised"),
    [
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\nmy-lib = { version = "1.0", source = "own" }\n',
            '"1.0"',
            '"2.0"',
        ),
        (
            "Pipfile",
            '[[source]]\nname = "pypi"\n\n[packages]\nmy-lib = "==1.0"\n',
            '"==1.0+gpatch"',
            '"==2.0"',
        ),
    ],
)
def test_unwiring_keeps_a_pin_that_was_raised(tmp_path, name, text, pin, raised):
    write(tmp_path, {name: text})
    wire(tmp_path, wheels=WHEELS)
    write(tmp_path, {name: (pin, raised)})
    unwire(tmp_path)
    assert (tmp_path / name).read_text() == text.replace("1.0", "2.0")
