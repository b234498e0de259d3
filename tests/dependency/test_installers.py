"""Real uv, pip and Poetry install patched packages in a fresh clone, with no gpatch and no git."""

import subprocess
import sys

import pytest

from support.index import BUGGY, HERE, App
from support.project import write

pytestmark = pytest.mark.slow

PYPROJECT = """\
[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = [
    "lib[more]==1.0",  # pinned on purpose
    "parent",
]
"""
UV = '\n[[tool.uv.index]]\nurl = "URL"\ndefault = true\n'
POETRY = """
[tool.poetry]
package-mode = false

[[tool.poetry.source]]
name = "local"
url = "URL"
"""
INSTALL = {
    "uv": ("sync", "--locked"),
    "pip": ("install", "-r", "requirements.txt"),
    "poetry": ("install",),
}


def project(tmp_path, index, tool):
    """`lib` has an extra. `parent` needs `Py-Child`, which has platform wheels and is `kid`."""
    extra = 'Provides-Extra: more\nRequires-Dist: addon; extra == "more"\n'
    for version in ("1.0", "2.0"):
        files = {"lib/__init__.py": f"# Version {version}\n\n\n\n\n{BUGGY}"}
        index.wheel("lib", version, files, metadata=extra)
    index.wheel("addon", "1", {"addon.py": BUGGY})
    index.wheel("parent", "1", {"parent.py": ""}, metadata="Requires-Dist: Py-Child>=1\n")
    for tag in ("py3-none-manylinux1_x86_64", HERE, "py3-none-win32"):
        index.wheel(
            "py-child", "1", {"kid/__init__.py": BUGGY, "kid/built.py": f"TAG={tag!r}"}, tag
        )
    if tool == "pip":
        lines = [f"-i {index.url}", "lib[more]==1.0  # pinned on purpose", "parent"]
        return App(tmp_path / "app", {"requirements.txt": "\n".join(lines) + "\n"})
    text = PYPROJECT + (UV if tool == "uv" else POETRY).replace("URL", index.url)
    app = App(tmp_path / "app", {"pyproject.toml": text})
    app.tool(tool, "lock")
    return app


@pytest.mark.parametrize("tool", INSTALL)
def test_patch_edit_upgrade_and_unpatch(tmp_path, index, tool, monkeypatch):
    monkeypatch.setenv("GPATCH_CONFIG", str(tmp_path / "none"))  # gpatch must find the index too
    app = project(tmp_path, index, tool)
    wired = "requirements.txt" if tool == "pip" else "pyproject.toml"
    original = app.read(wired)
    app.fix("lib", "lib/__init__.py", "--name", "answer")
    app.fix("py-child==1" if tool == "pip" else "Py_Child", "kid/__init__.py")
    assert "# pinned on purpose" in app.read(wired)

    clone = app.clone()
    clone.tool(tool, *INSTALL[tool])
    assert [clone.answer(name) for name in ("lib", "kid", "addon")] == ["fixed", "fixed", "buggy"]
    assert (clone.version("lib"), clone.version("py-child")) == ("1.0+gpatch", "1+gpatch")
    assert "linux" in clone.environment.evaluate("kid.built", "TAG", "-B")
    assert "lib/__init__.py" in clone.environment.recorded("lib")
    assert set(clone.run("check", "--installed", "--json").by_fix().values()) == {"applied"}
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=clone.root)

    write(clone.root, {"patched/lib/patches/1.0/answer.patch": ('"fixed"', '"edited"')})
    if tool == "poetry":  # it does not install a directory again by itself
        clone.environment.uninstall("uv")
    clone.tool(tool, *INSTALL[tool])
    assert clone.answer("lib") == "edited"

    write(clone.root, {"patched/lib/patches/1.0/answer.patch": ('"buggy"', '"other"')})
    clone.environment.uninstall("uv")
    output = clone.tool(tool, *INSTALL[tool], succeeds=False)
    assert "gpatch: error: answer cannot be applied to lib-1.0-py3-none-any.whl" in output
    assert not (clone.environment.site / "lib/__init__.py").exists()

    app.run("unpatch", "py-child")
    upgraded = app.run("patch", "lib==2.0", "--json")
    assert [row["name"] for row in upgraded.json["fixes"]] == ["answer"]
    clone = app.clone()
    clone.tool(tool, *INSTALL[tool])
    assert (clone.version("lib"), clone.answer("lib")) == ("2.0+gpatch", "fixed")
    assert (clone.version("py-child"), clone.answer("kid")) == ("1", "buggy")

    app.run("unpatch", "lib")
    assert app.read(wired) == original.replace("==1.0", "==2.0")
    assert "patched" not in app.read(wired if tool == "pip" else f"{tool}.lock")


@pytest.mark.parametrize("tool", INSTALL)
def test_a_source_distribution_is_patched_before_its_build_runs(tmp_path, index, tool):
    fails_unpatched = 'assert "fixed" in open("src/old/__init__.py").read()'
    index.sdist("old", "1", {"old/__init__.py": BUGGY}, build_runs=fails_unpatched)
    if tool == "pip":
        app = App(tmp_path / "app", {"requirements.txt": f"-i {index.url}\nold==1\n"})
    else:
        text = PYPROJECT.partition("dependencies")[0] + 'dependencies = ["old==1"]\n'
        text += (UV if tool == "uv" else POETRY).replace("URL", index.url)
        app = App(tmp_path / "app", {"pyproject.toml": text})
    app.fix("old", "old/__init__.py")
    if tool != "pip":
        app.tool(tool, "lock")
    clone = app.clone()
    clone.tool(tool, *INSTALL[tool])
    assert (clone.version("old"), clone.answer("old")) == ("1+gpatch", "fixed")


@pytest.mark.parametrize("line", ["", "--extra-index-url URL/empty\n"])
def test_the_index_may_be_in_the_install_section_of_pip_conf(tmp_path, index, monkeypatch, line):
    settings = f"index-url = {index.url}/empty\nextra-index-url = {index.url}\n"
    write(tmp_path, {"pip.conf": f"[install]\n{settings}"})
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("GPATCH_CONFIG", str(tmp_path / "none"))
    app = App(tmp_path / "app", {"requirements.txt": f"{line}lib==1.0\n".replace("URL", index.url)})
    app.fix("lib", "lib/__init__.py")
    clone = app.clone()
    clone.tool("pip", *INSTALL["pip"])
    assert clone.answer("lib") == "fixed"


def test_uv_builds_the_source_if_the_wheel_has_a_patched_file_compiled(tmp_path, index):
    index.wheel("fast", "1", {"fast/__init__.py": BUGGY, "fast/__init__.abi3.so": "code"}, HERE)
    index.sdist("fast", "1", {"fast/__init__.py": BUGGY})
    app = App(tmp_path / "app", {"requirements.txt": f"-i {index.url}\nfast==1\n"})
    app.fix("fast", "fast/__init__.py")
    clone = app.clone()
    clone.tool("uv", "pip", "install", "-r", "requirements.txt")
    assert clone.answer("fast") == "fixed"
    assert not list(clone.environment.site.glob("fast/*.so"))


def test_a_changed_upstream_file_fails_the_install(app, index):
    app.fix("lib", "lib/__init__.py")
    index.wheel("lib", "1.0", {"lib/__init__.py": BUGGY, "lib/extra.py": ""})
    output = app.clone().tool("uv", "pip", "install", "-r", "requirements.txt", succeeds=False)
    assert "gpatch: error: lib-1.0-py3-none-any.whl does not have the sha256" in output


def test_a_patch_that_was_not_committed_fails_the_install(app):
    app.fix("lib", "lib/__init__.py")
    write(app.root, {"patched/lib/patches/1.0/fix.patch": None})
    output = app.clone().tool("uv", "pip", "install", "-r", "requirements.txt", succeeds=False)
    assert "fix has no patch for 1.0" in output


def test_a_second_install_needs_no_index_unless_the_cache_is_damaged(app, index, tmp_path):
    app.fix("lib", "lib/__init__.py")
    install = ["uv", "pip", "install", "--no-cache", "./patched/lib"]
    if sys.version_info >= (3, 11):  # before that, the build requires tomli
        install.append("--no-index")
    app.clone().tool(*install)
    (index.directory / "lib").rename(index.directory / "gone")
    clone = app.clone()
    clone.tool(*install)
    assert clone.answer("lib") == "fixed"
    [cached] = tmp_path.glob("cache/gpatch/backend/*/*.whl")
    cached.write_bytes(b"damaged")
    assert "gpatch: error: cannot download lib==1.0" in app.clone().tool(*install, succeeds=False)


def test_a_fix_to_the_dependencies_takes_effect_at_refresh(app, index):
    index.wheel("strict", "1", {"strict.py": ""}, metadata="Requires-Dist: lib<1\n")
    app.fix("strict==1", "strict-1.dist-info/METADATA", edit=("lib<1", "lib<2"))
    install = ("uv", "pip", "install", "-r", "requirements.txt")
    clone = app.clone()
    clone.tool(*install)
    assert (clone.version("strict"), clone.version("lib")) == ("1+gpatch", "1.0")


def test_a_changed_source_distribution_fails_the_install(app, index):
    index.sdist("old", "1", {"old/__init__.py": BUGGY})
    app.fix("old==1", "old/__init__.py")
    index.sdist("old", "1", {"old/__init__.py": BUGGY, "old/extra.py": ""})
    output = app.clone().tool("uv", "pip", "install", "./patched/old", succeeds=False)
    assert "gpatch: error: old-1.tar.gz does not have the sha256 that series.lock gives" in output
