"""What format 1 stored must open in every later version. Never regenerate tests/format1/."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import contents, git, gpatch, write

SOURCE = "greeting/__init__.py"


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "stored"))


def run(stored, *args, code=0):
    return gpatch(*args, cwd=stored / "series", code=code)


def test_the_series_applies_on_its_pin_and_its_proof_holds(stored):
    run(stored, "apply", "--profile", "polite")
    assert '"Hello"' in (stored / "series/work/1.0" / SOURCE).read_text()
    status = run(stored, "status", "--json")
    assert status.by_fix("standing") == {"spelling": "proven", "ending": "unproven"}
    assert status.json["releases"] == [{"name": "1.0", "pinned": True}]
    run(stored, "refresh", "--check")


def test_the_receipt_tells_what_is_outdated_and_orphaned(stored):
    run(stored, "check", "--target", "../target")
    text = (stored / "series/series.toml").read_text()
    write(stored / "series", {"series.toml": text[: text.rindex("[[fix]]")]})
    write(stored / "series", {"patches/1.0/spelling.patch": ('"Hello"', '"Hi"')})
    states = run(stored, "check", "--target", "../target", "--json", code=1).by_fix()
    assert states == {"spelling": "outdated", "ending": "orphaned"}
    run(stored, "revert", "--target", "../target")
    assert contents(stored / "target", skip=()) == contents(stored / "upstream-1.0")


def test_the_work_tree_refreshes(stored):
    subprocess.run(
        ["tar", "xzf", "../work.tar.gz", "--no-same-owner"], cwd=stored / "series", check=True
    )
    run(stored, "check")
    write(stored / "series/work/1.0", {SOURCE: ('"!"', '"?"')})
    outcomes = run(stored, "refresh", "--json").by_fix("patch")
    assert outcomes == {"spelling": "unchanged", "ending": "changed"}
    assert not git(stored / "series/work/1.0", "status", "--porcelain")


def test_the_bundle_runs_and_shares_its_receipt(stored):
    def bundle(*args):
        command = [sys.executable, "-I", "fixes.pyz", "--target", "target", *args]
        return subprocess.run(command, cwd=stored, capture_output=True).returncode

    assert bundle("--check") == 0
    run(stored, "revert", "ending", "--target", "../target")
    assert [bundle("--check"), bundle(), bundle("--check")] == [1, 0, 0]
    run(stored, "revert", "--target", "../target")
    assert contents(stored / "target", skip=()) == contents(stored / "upstream-1.0")


def in_progress(stored, name):
    """A series whose rebase or pick stopped at a conflict in greeting.py."""
    subprocess.run(["tar", "xzf", "in-progress.tar.gz", "--no-same-owner"], cwd=stored, check=True)
    return stored / name


@pytest.mark.parametrize(
    ("name", "release", "fix"),
    [
        ("rebase", "v2", "spelling"),
        ("pick", "v1", "capitalise-the-name"),
        ("onto-itself", "v1", "spelling"),
    ],
)
def test_a_rebase_in_progress_continues(stored, name, release, fix):
    series = in_progress(stored, name)
    resolved = 'def greet(name):\n    return "Hello, " + name.title()\n'
    write(series / "work" / release, {"greeting.py": resolved})
    result = gpatch("rebase", "--continue", "--json", cwd=series)
    assert result.by_fix("method") == {fix: "resolved"}
    assert "name.title()" in (series / f"patches/{release}/{fix}.patch").read_text()
    gpatch("check", cwd=series)


@pytest.mark.parametrize(
    ("name", "release"), [("rebase", "v2"), ("pick", "v1"), ("onto-itself", "v1")]
)
def test_a_rebase_in_progress_aborts(stored, name, release):
    series = in_progress(stored, name)
    assert gpatch("status", "--json", cwd=series).json["work_trees"][0]["rebasing"]
    gpatch("rebase", "--abort", cwd=series)
    assert "<<<<<<<" not in (series / "work" / release / "greeting.py").read_text()
    assert not gpatch("status", "--json", cwd=series).json["work_trees"][0]["rebasing"]
