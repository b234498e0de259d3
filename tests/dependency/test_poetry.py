"""Poetry compares no version with a path, and keeps what it has locked. The real one runs here."""

import pytest

from support.index import BUGGY, App
from support.project import write

pytestmark = pytest.mark.slow

SOURCE = '\n[[tool.poetry.source]]\nname = "local"\nurl = "URL"\n'
NO_PACKAGE = "[tool.poetry]\npackage-mode = false\n"
LAYOUTS = {
    "table": NO_PACKAGE + '[tool.poetry.dependencies]\npython = "^3.10"\nbig-lib = "1.0"\n',
    "project": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
    'dependencies = ["big-lib[more]==1.0"]\n' + NO_PACKAGE,
}


@pytest.mark.parametrize("mode", ["--backend", "--wheel"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_raised_pin_fails_until_the_package_is_upgraded(tmp_path, index, layout, mode):
    extra = 'Provides-Extra: more\nRequires-Dist: addon; extra == "more"\n'
    index.wheel("addon", "1", {"addon.py": BUGGY})
    for version in ("1.0", "2.0"):
        index.wheel("Big-Lib", version, {"big.py": BUGGY}, metadata=extra)
    text = LAYOUTS[layout] + SOURCE.replace("URL", index.url)
    app = App(tmp_path / "app", {"pyproject.toml": text})
    app.tool("poetry", "lock")
    app.fix("big-lib", "big.py", mode)
    clone = app.clone()
    clone.tool("poetry", "install", "--only", "main")
    assert clone.answer("big") == "fixed"
    assert (clone.environment.site / "addon.py").exists() == (layout == "project")

    write(app.root, {"pyproject.toml": app.read("pyproject.toml").replace('1.0"', '2.0"', 1)})
    assert "+gpatch" in app.tool("poetry", "lock", succeeds=False)
    assert "gpatch patch big-lib==2.0" in app.run("lint", code=1).out
    app.run("patch", "big-lib==2.0")
    clone = app.clone()
    clone.tool("poetry", "install")
    assert (clone.version("big-lib")[:10], clone.answer("big")) == ("2.0+gpatch", "fixed")

    app.run("unpatch", "big-lib")
    assert app.read("pyproject.toml") == text.replace('1.0"', '2.0"', 1)
    assert "patched" not in app.read("poetry.lock")


def test_a_package_may_need_a_newer_python_than_the_project(tmp_path, index):
    index.wheel("big-lib", "1.0", {"big.py": BUGGY}, metadata="Requires-Python: >=3.10\n")
    text = LAYOUTS["table"].replace("^3.10", "^3.9") + SOURCE.replace("URL", index.url)
    text = text.replace('"1.0"', '{ version = "1.0", python = ">=3.10" }')
    app = App(tmp_path / "app", {"pyproject.toml": text})
    app.tool("poetry", "lock")
    app.fix("big-lib", "big.py")
    clone = app.clone()
    clone.tool("poetry", "install")
    assert clone.answer("big") == "fixed"


def test_unpatch_says_that_poetry_has_moved_to_another_version(tmp_path, index):
    index.wheel("big-lib", "1.0", {"big.py": BUGGY})
    text = LAYOUTS["table"].replace('"1.0"', '"^1.0"') + SOURCE.replace("URL", index.url)
    app = App(tmp_path / "app", {"pyproject.toml": text})
    app.tool("poetry", "lock")
    app.fix("big-lib", "big.py")
    index.wheel("big-lib", "1.1", {"big.py": BUGGY})
    assert "now has big-lib 1.1, and not 1.0" in app.run("unpatch", "big-lib").err
