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
