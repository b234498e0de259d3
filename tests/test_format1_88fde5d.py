"""What the release 88fde5d was the first to store must open in every later version.

Never regenerate tests/format1-88fde5d/. Its upstream, `shop`, has the releases 1 and 2.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.index import App
from support.installs import Environment
from support.project import contents, gpatch, write

STORED = Path(__file__).with_name("format1-88fde5d") / "stored.tar.xz"
SOURCE = "shop/price.py"


@pytest.fixture
def stored(tmp_path):
    subprocess.run(["tar", "xf", STORED, "--no-same-owner"], cwd=tmp_path, check=True)
    return tmp_path


def status(series, release):
    return gpatch("status", "--json", "-r", release, cwd=series)


def test_the_lock_keeps_its_bases_proofs_reviews_and_edits(stored):
    found = status(stored / "series", "2")
    assert [base["revision"] for base in found.json["bases"]] == ["2"]
    proofs = found.by_fix("standing")
    assert (proofs["floor"], proofs["tax"]) == ("proven", "proven")
    assert not any(found.by_fix("series_changed").values())
    assert found.by_fix("behind") == {"floor": [], "tax-rate": [], "tax": [], "euro": ["1"]}
    assert [name for name, needs in found.by_fix("needs_review").items() if needs] == ["tax-rate"]


def test_the_edit_that_a_release_lacks_is_propagated(stored):
    gpatch("refresh", "--propagate", "-r", "1", cwd=stored / "series")
    assert '"GBP"' in (stored / "series/patches/2/euro.patch").read_text()
    assert not any(status(stored / "series", "2").by_fix("behind").values())


def test_the_undo_entries_are_taken_back(stored):
    series = stored / "series"
    gpatch("undo", cwd=series)
    assert "rate" in status(series, "1").by_fix("standing")
    gpatch("undo", cwd=series)
    assert '"EUR"' in (series / "patches/1/euro.patch").read_text()
    assert '"GBP"' in (series / "work/1" / SOURCE).read_text()


def test_the_work_trees_refresh(stored):
    gpatch("check", cwd=stored / "series")
    write(stored / "series/work/2", {SOURCE: ("tax + 1", "tax + 2")})
    outcomes = gpatch("refresh", "tax", "-r", "2", "--json", cwd=stored / "series").by_fix("patch")
    assert [name for name, outcome in outcomes.items() if outcome == "changed"] == ["tax"]


def test_the_receipt_and_the_bundle_open(stored):
    bundle = [sys.executable, "-I", "fixes.pyz", "--target", "target", "--check"]
    assert subprocess.run(bundle, cwd=stored, capture_output=True).returncode == 0
    gpatch("revert", "-r", "1", "--target", "../target", cwd=stored / "series")
    assert contents(stored / "target", skip=()) == contents(stored / "upstream/1")


@pytest.mark.parametrize(("name", "fix"), [("propagate", "label"), ("import-base", "bang")])
def test_a_waiting_rebase_continues(stored, name, fix):
    series = stored / name
    text = (series / "work/2" / SOURCE).read_text()
    write(series / "work/2", {SOURCE: text[: text.index("<<<<<<<")] + '    return text + "Two"\n'})
    result = gpatch("rebase", "--continue", "--json", cwd=series)
    assert result.by_fix("method") == {fix: "resolved"}
    assert '+    return text + "Two"' in (series / f"patches/2/{fix}.patch").read_text()
    assert status(series, "2").by_fix("behind") == {fix: []}
    gpatch("check", cwd=series)


@pytest.mark.parametrize("name", ["propagate", "import-base"])
def test_a_waiting_rebase_aborts(stored, name):
    gpatch("rebase", "--abort", cwd=stored / name)
    assert "<<<<<<<" not in (stored / name / "work/2" / SOURCE).read_text()
    assert not status(stored / name, "2").json["work_trees"][0]["rebasing"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "install"), [("pip", ("install", "-r", "requirements.txt")), ("uv", ("sync",))]
)
def test_a_project_installs_before_and_after_a_new_fix(stored, tool, install, monkeypatch):
    if sys.version_info < (3, 11):
        pytest.skip("the stored wheels do not include tomli, which the backend needs on 3.10")
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("XDG_CACHE_HOME", str(stored / "cache"))
    app = App(stored / f"{tool}-project")
    app.environment = Environment(app.root / ".venv")
    app.tool(tool, *install)
    assert app.answer("lib") == "fixed"
    app.run("lint")

    release = {"pip": "2.0", "uv": "1.0"}[tool]
    app.run("new", "better", "--no-test", "-r", release)
    write(app.root / "patched/lib/work" / release, {"lib/__init__.py": ("fixed", "better")})
    app.run("refresh")
    app.tool(tool, *install)
    assert app.answer("lib") == "better"


def test_a_line_that_moves_counts_against_the_revisions_in_the_lock(stored):
    series, line = stored / "series", "    price = max(price, 1)\n"
    write(series / "work/2", {SOURCE: (f"{line}    return price\n", f"    return price\n{line}")})
    gpatch("refresh", "floor", "-r", "2", cwd=series)
    proofs = status(series, "2").by_fix("standing")
    assert (proofs["floor"], proofs["tax"]) == ("stale", "stale")  # tax requires floor
    assert status(series, "1").by_fix("behind")["floor"] == ["2"]
    gpatch("refresh", "--propagate", "-r", "2", cwd=series)
    assert f"return price\n+{line}" in (series / "patches/1/floor.patch").read_text()
