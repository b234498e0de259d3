"""The patches of the series at the root, on real vllm-gaudi. These need no torch."""

import re
from itertools import combinations
from pathlib import Path

import pytest
import tomlkit

from gpatch.upstream.locations import user_source
from support.project import git, gpatch, write

ROOT = Path(__file__).parents[2]
SOURCE = user_source("vllm-gaudi")  # read before the user's settings are hidden from each test
REVISIONS = {"v0.26.0": "v0.26.0", "v0.30.0": "091bbadda10bee4fd3f6d0efc1844d2610dd2707"}
BATCH = "vllm_gaudi/v1/worker/hpu_input_batch.py"
RUNNER = "vllm_gaudi/v1/worker/hpu_model_runner.py"
SCHEDULER = "vllm_gaudi/v1/core/sched/hpu_async_scheduler.py"
FIXES = tomlkit.parse((ROOT / "series.toml").read_text()).unwrap()["fix"]
# These edit neighbouring lines of one method.
NEIGHBOURS = ["bad-words-index", "logitsprocs-rows", "seed-padding"]

# Where code later than 091bbadd is known to differ from it, or has not been compared.
CHANGED_LINES = {RUNNER: [15, 60, *range(2883, 3011), 3043, 4769], BATCH: []}
INSERTIONS_AFTER = {RUNNER: [31, 32, 39, 1763, 3025, 4018, 4661, 4774], BATCH: [233, 700]}

pytestmark = pytest.mark.skipif(
    not SOURCE or not Path(SOURCE).is_dir(),
    reason="no local clone of vllm-gaudi is configured: set GPATCH_SOURCE_VLLM_GAUDI",
)


class Target:
    def __init__(self, directory, release):
        self.directory, self.release = directory, release
        for path in (BATCH, RUNNER, SCHEDULER):
            write(directory, {path: git(SOURCE, "show", f"{REVISIONS[release]}:{path}")})

    def run(self, *args, code=0):
        return gpatch(*args, "-r", self.release, "--target", self.directory, cwd=ROOT, code=code)

    @property
    def files(self):
        return {path: (self.directory / path).read_text() for path in (BATCH, RUNNER, SCHEDULER)}

    def applied(self):
        states = self.run("check", "--json", code=None).by_fix()
        return {name for name, state in states.items() if state == "applied"}

    def method(self, name):
        return re.search(rf"(?s)    def {name}\(.*?(?=\n    def )", self.files[BATCH])[0]


@pytest.fixture
def like_the_branch(tmp_path):
    """The base of v0.30.0, changed wherever releases/v0.30.0 is known to differ from it."""
    target = Target(tmp_path, "v0.30.0")
    for path in (BATCH, RUNNER):
        lines = ["", *target.files[path].split("\n")]
        for number in CHANGED_LINES[path]:
            lines[number] += "  # changed"
        for number in INSERTIONS_AFTER[path]:
            lines[number] += "\n        # inserted"
        write(tmp_path, {path: "\n".join(lines[1:])})
    return target


def default_fixes(release):
    return [
        fix for fix in FIXES if not fix.get("optional") and release not in fix.get("not_needed", {})
    ]


@pytest.fixture(params=[*REVISIONS, "like the branch"])
def target(request, tmp_path):
    if request.param in REVISIONS:
        return Target(tmp_path, request.param)
    return request.getfixturevalue("like_the_branch")


def test_a_plain_apply_needs_no_vllm_and_reverts(target):
    unpatched = target.files
    target.run("apply")
    assert target.applied() == {fix["name"] for fix in default_fixes(target.release)}
    target.run("revert")
    assert target.files == unpatched


def test_each_fix_applies_with_only_those_that_it_requires(target):
    for fix in default_fixes(target.release):
        target.run("apply", fix["name"])
        assert target.applied() == {fix["name"], *fix.get("requires", ())}
        target.run("revert")


def test_the_order_of_applying_does_not_matter(target):
    unpatched = target.files
    everything = [fix["name"] for fix in default_fixes(target.release)]
    for names in [*combinations(NEIGHBOURS, 2), everything]:
        target.run("apply", *names)
        at_once = target.files
        target.run("revert")
        assert target.files == unpatched
        for name in reversed(names):
            target.run("apply", name)
        assert target.files == at_once
        target.run("revert")


def test_the_method_that_ends_alike_is_never_patched(like_the_branch):
    twin = like_the_branch.method("_make_sampling_metadata")
    for _ in range(2):
        like_the_branch.run("apply")
        assert like_the_branch.method("_make_sampling_metadata") == twin
    like_the_branch.run("check")


@pytest.mark.parametrize("field", ["bad_words_token_ids", "logitsprocs"])
def test_nor_when_it_is_the_only_match_left(like_the_branch, field):
    real = like_the_branch.method("make_selective_sampling_metadata")
    write(
        like_the_branch.directory,
        {BATCH: (real, real.replace(f"{field}=self.{field}", f"{field}=None"))},
    )
    edited = like_the_branch.files
    for name in NEIGHBOURS[:2]:
        like_the_branch.run("apply", name, code=2)
    assert like_the_branch.files == edited
