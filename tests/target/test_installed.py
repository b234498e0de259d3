import os
import py_compile
import subprocess

import pytest

from support.installs import SOURCES, wheel
from support.project import CALC, PACKAGE, Project, contents, write

BACKENDS = {"setuptools": "setuptools.build_meta", "hatchling": "hatchling.build"}
SUM = "add(1, 2)[0]"


@pytest.mark.parametrize("tool", ["pip", "uv"])
@pytest.mark.slow
def test_a_wheel_from_install_to_uninstall(tmp_path, env, tool):
    files = SOURCES | {"pkg/gone.py": "GONE = 1\n"}
    project = Project(tmp_path, files)
    project.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b")})
    project.add_fix("files", {"pkg/gone.py": None, "pkg/new/a, b.py": "print('added')\n"})
    built = wheel(tmp_path, files)
    env.install(tool, built)
    assert env.evaluate("pkg.calc", SUM) == "-1"
    assert (env.site / "pkg/calc.py").stat().st_nlink == (2 if tool == "uv" else 1)
    stock, cache = contents(env.site), contents(env.uv_cache)

    project.run("check", *env.flags, code=1)
    assert str(env.python) in project.run("apply", *env.flags).out
    project.run("check", *env.flags)
    assert env.evaluate("pkg.calc", SUM) == "3"
    assert env.recorded() & {"pkg/gone.py", "pkg/new/a, b.py"} == {"pkg/new/a, b.py"}
    assert contents(env.uv_cache) == cache

    project.run("revert", *env.flags)
    assert contents(env.site) == stock
    assert not (env.site / ".gpatch").exists()
    assert env.evaluate("pkg.calc", SUM) == "-1"

    project.run("apply", *env.flags)
    env.install(tool, "--force-reinstall", built)
    assert set(project.run("check", *env.flags, "--json", code=1).by_fix().values()) == {
        "unapplied"
    }
    project.run("apply", *env.flags)
    env.uninstall(tool)
    assert not (env.site / "pkg").exists()


@pytest.mark.parametrize(
    ("tool", "backend", "top", "settings"),
    [
        ("pip", "setuptools", "", []),  # an import hook
        ("uv", "setuptools", "src/", []),  # a .pth file
        ("uv", "setuptools", "", ["-Ceditable_mode=strict"]),  # a tree of links
        ("uv", "hatchling", "", []),
    ],
)
@pytest.mark.slow
def test_an_editable_install_is_patched_in_its_source(project, env, tool, backend, top, settings):
    source = project.directory / "source"
    write(source, {top + path: text for path, text in SOURCES.items()})
    pyproject = f"""
        build-system = {{ requires = [], build-backend = "{BACKENDS[backend]}" }}
        project = {{ name = "lib", version = "1" }}
        tool.hatch.build.packages = ["pkg"]
    """
    write(source, {"pyproject.toml": pyproject})
    env.install(tool, *settings, "-e", source)
    project.add_release("v2", {})
    stock, site = contents(source), contents(env.site)

    assert project.run("apply", *env.flags).out.startswith("v1 in ")
    assert "a + b" in (source / top / "pkg/calc.py").read_text()
    assert env.evaluate("pkg.calc", SUM) == "3"
    project.run("check", *env.flags)
    project.run("revert", *env.flags)
    assert (contents(source), contents(env.site)) == (stock, site)


@pytest.mark.parametrize("packages", ['["ns"]', '["ns.one", "ns.two"]'])
def test_a_namespace_package_in_two_places(tmp_path, env, packages):
    one = {"ns/one/__init__.py": "VALUE = 1\n"}
    two = {"ns/two/__init__.py": "VALUE = 2\n"}
    project = Project(tmp_path, one | two)
    write(project.root, {"series.toml": ('["pkg"]', packages)})
    changes = dict.fromkeys(one | two, ("VALUE = ", "VALUE = 1"))
    project.add_fix("both", changes | {"ns/one/added.py": "ADDED = True\n"})
    env.install("uv", wheel(tmp_path, {"ns/a/__init__.py": ""}, "bystander"), wheel(tmp_path, one))
    env.install("uv", "--target", tmp_path / "apart", wheel(tmp_path, two, "two"))
    write(env.site, {"apart.pth": f"{tmp_path / 'apart'}\n"})

    project.run("apply", *env.flags)
    assert [env.evaluate(f"ns.{part}", "VALUE") for part in ("one", "two")] == ["11", "12"]
    assert "ns/one/added.py" in env.recorded() - env.recorded("bystander")
    project.run("revert", *env.flags)
    assert [env.evaluate(f"ns.{part}", "VALUE") for part in ("one", "two")] == ["1", "2"]


def test_a_lone_module(tmp_path, env):
    project = Project(tmp_path, {"pkg.py": CALC})
    project.add_fix("plus", {"pkg.py": ("a - b", "a + b")})
    project.run("apply", *env.put({"pkg.py": CALC}).flags)
    assert env.evaluate("pkg", SUM) == "3"


def test_packages_are_not_imported_nor_taken_from_the_current_directory(project, env):
    env.put(SOURCES | {"pkg/__init__.py": "raise SystemExit('imported')\n"})
    write(project.root, SOURCES)
    project.run("apply", *env.flags)
    assert "a + b" in (env.site / "pkg/calc.py").read_text()
    assert (project.root / "pkg/calc.py").read_text() == CALC


def test_the_default_interpreter_is_python3_on_the_path_and_git_is_not_needed(
    project, env, monkeypatch
):
    env.put()
    monkeypatch.setenv("PATH", str(env.python.parent))
    assert f"{env.python}3" in project.run("apply", "--installed").out


def test_what_is_missing_is_named(project, env):
    assert "no package 'pkg'" in project.run("check", *env.flags, code=69).err
    for python in ("no-such-python", "/bin/false", project.toml):
        project.run("check", "--installed", "--python", python, code=69)


def test_mode_and_owner_are_kept(project, env):
    file = env.put().site / "pkg/calc.py"
    file.chmod(0o440)
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    before = file.stat()
    for command in ("apply", "revert"):
        inode = file.stat().st_ino
        project.run(command, *env.flags)
        now = file.stat()
        assert (now.st_mode, now.st_uid, now.st_gid) == (0o100440, before.st_uid, before.st_gid)
        assert now.st_ino != inode


def test_stale_bytecode_of_every_kind_goes(project, env):
    source = env.put().site / "pkg/calc.py"
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    for level in range(3):
        py_compile.compile(source, optimize=level, invalidation_mode=unchecked)
    others = ["calc.cpython-39.pyc", "calc.pypy310.opt-1.pyc", "calc2.cpython-39.pyc"]
    write(source.parent / "__pycache__", dict.fromkeys(others, ""))
    project.run("apply", "plus", *env.flags)
    assert os.listdir(source.parent / "__pycache__") == ["calc2.cpython-39.pyc"]
    assert {env.evaluate("pkg.calc", SUM, flag) for flag in ("-B", "-O", "-OO")} == {"3"}


def test_bytecode_kept_elsewhere_goes_stale_though_the_size_and_second_are_the_same(project, env):
    prefix = {"PYTHONPYCACHEPREFIX": str(project.directory / "bytecode")}
    assert env.put().evaluate("pkg.calc", SUM, **prefix) == "-1"
    for command, expected in (("apply", "3"), ("revert", "-1")):
        project.run(command, "plus", *env.flags)
        assert env.evaluate("pkg.calc", SUM, **prefix) == expected


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"pkg/calc.py": ("return value", "return value(")}, "pkg/calc.py:23"),
        ({"pkg/calc.py": ("import math", "return")}, "pkg/calc.py:3"),
        ({"pkg/new.py": "def broken(:\n"}, "pkg/new.py:1"),
    ],
)
def test_nothing_is_written_if_a_file_would_not_compile(project, env, change, place):
    project.add_fix("broken", change)
    stock = contents(env.put().site, skip=())
    assert place in project.run("apply", *env.flags, code=65).err
    assert contents(env.site, skip=()) == stock


def test_a_file_that_never_compiled_is_patched(tmp_path, env):
    files = SOURCES | {"pkg/template.py": "print 'one'\n"}
    project = Project(tmp_path, files)
    project.add_fix("two", {"pkg/template.py": ("one", "two")})
    project.run("apply", *env.put(files).flags)
    assert (env.site / "pkg/template.py").read_text() == "print 'two'\n"


def test_parts_outside_the_packages_are_left_out_aloud(tmp_path, env):
    project = Project(tmp_path, PACKAGE)
    project.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b"), "README": "It adds.\n"})
    assert "not installed: README" in project.run("apply", *env.put().flags).err
    assert not (env.site / "README").exists()
    project.add_fix("words", {"NEWS": "News.\n"})
    assert "words changes no installed file" in project.run("apply", *env.flags, code=65).err


@pytest.mark.parametrize("version", ["0.30.0", "0.30", "0.30.0+gaudi.1"])
def test_the_version_names_the_release(project, env, version):
    project.add_release("v0.30.0", {})
    subprocess.run(["cp", "-r", "v1", "v0.30.0"], cwd=project.root / "patches", check=True)
    assert project.run("apply", *env.put(version=version).flags).out.startswith("v0.30.0 in")


@pytest.mark.parametrize("version", ["0.27.0rc1.dev51", "0.0.0", "1.1", "10", "1rc1"])
def test_any_other_version_asks_for_a_release(project, env, version):
    error = project.run("apply", *env.put(version=version).flags, code=64).err
    assert version in error and "-r" in error
    assert "warning" in project.run("apply", "-r", "1", *env.flags).err
