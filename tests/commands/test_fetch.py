import shutil
import subprocess
import sys
import sysconfig
from zipfile import ZipFile

import pytest

from support.project import write
from support.proving import TEST_PLUS, row, with_a_tested_fix


def wheel(directory, name, files, scripts=""):
    info = f"{name}-1.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}\n",
        f"{info}/RECORD": "",
    }
    with ZipFile(directory / f"{name}-1-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


@pytest.fixture
def needy(tmp_path, monkeypatch):
    """A series that requires `tool`, and a directory of wheels in place of an index."""
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    wheel(wheels, "tool", {"tool.py": "def main(): import pkg"}, "tool = tool:main")
    wheel(wheels, "pytest", {"real_pytest.pth": sysconfig.get_path("purelib")})
    for name, value in {"CONFIG_FILE": "/dev/null", "NO_INDEX": 1, "FIND_LINKS": wheels}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    project = with_a_tested_fix(tmp_path, "import tool\n" + TEST_PLUS, {"requirements": "a.txt"})
    write(project.root, {"a.txt": "-r more/b.txt\n", "more/b.txt": "tool\n"})
    return project


def python_of(project, *args):
    return project.run("fetch", "--tests", "--json", *args).json["environments"][0]["python"]


def test_fetch_is_enough_for_apply_offline(project):
    project.run("apply", "--offline", code=69)
    assert project.run("fetch").out.startswith("v1  lib  v1  ")
    shutil.rmtree(project.upstream)
    project.run("apply", "--offline")


def test_an_unreachable_release_does_not_stop_the_others(project):
    write(project.root, {"series.toml": ("[release.v1]", '[release.v0]\nlib = "v0"\n[release.v1]')})
    assert project.run("fetch", code=69).out.startswith("v1  lib")


@pytest.mark.slow
def test_a_moved_cache_serves_a_moved_series_offline(needy, isolated, tmp_path, monkeypatch):
    needy.add_fix("script", {"README": "B\n"}, test_command=["tool"])
    needy.run("fetch")
    assert "fetch --tests" in needy.run("verify", "--offline", code=69).err
    needy.run("fetch", "--tests")
    shutil.rmtree(tmp_path / "wheels")
    shutil.rmtree(needy.upstream)
    cache = shutil.move(isolated / "cache", tmp_path / "moved cache")
    monkeypatch.setenv("GPATCH_CACHE_DIR", str(cache))
    for link in cache.glob("environments/*/venv/bin/python*"):
        link.unlink()
        link.symlink_to("/another/machine/python")
    needy.root = shutil.move(needy.root, tmp_path / "moved series")
    result = needy.run("apply", "--test", "--offline", "--json")
    assert result.by_fix("verdict") == {"plus": "passing", "script": "passing"}


@pytest.mark.slow
def test_two_builds_at_once_share_one_environment_until_a_nested_file_changes(needy):
    command = [sys.executable, "-m", "gpatch", "fetch", "--tests"]
    both = [subprocess.Popen(command, cwd=needy.root) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0]
    python = python_of(needy, "--offline")
    write(needy.root, {"more/b.txt": "tool  # a comment\n"})
    assert python_of(needy, "--offline") == python
    write(needy.root, {"more/b.txt": "tool==1\n"})
    needy.run("fetch", "--tests", "--offline", code=69)


def test_a_failed_build_records_nothing_and_is_never_used(needy):
    write(needy.root, {"more/b.txt": "absent\n"})
    result = needy.run("verify", "--json", code=69)
    assert row(result)["verdict"] == "error"
    assert "absent" in result.err
    assert not (needy.root / "series.lock").exists()
    needy.run("verify", "--offline", code=69)
    write(needy.root, {"more/b.txt": None})
    assert "more/b.txt" in needy.run("verify", code=65).err


def test_commands_alone_need_no_pip(tmp_path):
    project = with_a_tested_fix(tmp_path, test_command=["grep", "a + b", "pkg/calc.py"])
    project.run("fetch")
    project.run("verify", "--offline")


@pytest.mark.parametrize("where", ["variables", "pip.conf"])
@pytest.mark.slow
def test_pips_settings_send_the_requirements_nowhere_else(needy, tmp_path, monkeypatch, where):
    mine = tmp_path / "mine"
    settings = {"target": mine, "prefix": mine, "root": mine, "user": 1, "dry-run": 1}
    if where == "variables":
        for key, value in settings.items():
            monkeypatch.setenv(f"PIP_{key.upper().replace('-', '_')}", str(value))
    else:
        lines = "".join(f"{key} = {value}\n" for key, value in settings.items())
        write(tmp_path, {"pip.conf": "[install]\n" + lines})
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    subprocess.run([python_of(needy), "-c", "import tool, pytest"], check=True)
    assert not mine.exists()


@pytest.mark.slow
def test_an_environment_that_was_cached_empty_is_built_again(needy, isolated):
    python_of(needy)
    (packages,) = isolated.glob("cache/environments/*/venv/lib/*/site-packages")
    shutil.rmtree(packages)
    subprocess.run([python_of(needy), "-c", "import tool, pytest"], check=True)


def test_the_defaults_of_git_3_change_nothing(project, tmp_path, monkeypatch):
    # Each has the lowest precedence, as a built-in default has. Git before 2.45 has no reftable.
    wrapper = f"""#!/bin/sh
    export GIT_DEFAULT_HASH=${{GIT_DEFAULT_HASH:-sha256}}
    export GIT_DEFAULT_REF_FORMAT=${{GIT_DEFAULT_REF_FORMAT:-reftable}}
    export GIT_CONFIG_NOSYSTEM=0 GIT_CONFIG_SYSTEM={tmp_path}/system
    exec {shutil.which("git")} "$@"
    """
    write(tmp_path, {"bin/git": wrapper, "system": "[safe]\nbareRepository = explicit\n"})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    project.run("apply")
    project.run("check")
    assert "extensions" not in (project.root / "work/v1/.git/config").read_text()
