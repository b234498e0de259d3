"""The patches of the series at the root, on real vllm-gaudi. These need no torch."""

import re
from itertools import combinations
from pathlib import Path

import pytest

from gpatch.upstream.locations import user_source
from support.project import git, gpatch, write

ROOT = Path(__file__).parents[2]
SOURCE = user_source("vllm-gaudi")  # read before the user's settings are hidden from each test
REVISIONS = {"v0.26.0": "v0.26.0", "v0.30.0": "091bbadda10bee4fd3f6d0efc1844d2610dd2707"}
BATCH = "vllm_gaudi/v1/worker/hpu_input_batch.py"
SCHEDULER = "vllm_gaudi/v1/core/sched/hpu_async_scheduler.py"
IN_BATCH = ["bad-words-index", "logitsprocs-rows", "swap-allowed-ids", "swap-sampling-rows"]

pytestmark = pytest.mark.skipif(
    not SOURCE or not Path(SOURCE).is_dir(),
    reason="no local clone of vllm-gaudi is configured: set GPATCH_SOURCE_VLLM_GAUDI",
)


class TargetFiles:
    def __init__(self, folder, release):
        self.folder, self.release = folder, release
        for path in (BATCH, SCHEDULER):
            write(folder, {path: git(SOURCE, "show", f"{REVISIONS[release]}:{path}")})

    def run(self, *args, code=0):
        return gpatch(*args, "-r", self.release, "--target", self.folder, cwd=ROOT, code=code)

    @property
    def text(self):
        return (self.folder / BATCH).read_text()

    def change(self, pattern, replacement):
        text, count = re.subn(pattern, replacement, self.text)
        assert count
        write(self.folder, {BATCH: text})

    def method(self, name):
        return re.search(rf"(?s)    def {name}\(.*?(?=\n    def )", self.text)[0]


@pytest.fixture
def like_the_branch(tmp_path):
    """The stand-in, changed wherever releases/v0.30.0 is known to differ from it."""
    target = TargetFiles(tmp_path, "v0.30.0")
    methods = "".join(
        f"    def {name}(self):\n        pass\n\n"
        for name in ("set_async_sampled_token_ids", "other")
    )
    target.change(r"(?=    def get_pooling_params)", methods)
    target.change(r"(self.prev_req_id_to_index: .*\n)", r"\1        self.one = self.two = None\n")
    target.change(r"(?m)^(.*reempt.*|from typing import .*)$", r"\1  # changed")
    target.change(r"request.num_computed_tokens == 0", "not request.num_computed_tokens")
    return target


def check_every_selection(target):
    stock = target.text
    for size in range(1, len(IN_BATCH) + 1):
        for names in combinations(IN_BATCH, size):
            target.run("apply", *names)
            at_once = target.text
            states = target.run("check", "--json", code=None).by_fix()
            assert [name for name in IN_BATCH if states[name] == "applied"] == list(names)
            for name in names:
                target.run("revert", name)
            assert target.text == stock
            for name in reversed(names):
                target.run("apply", name)
            assert target.text == at_once
            target.run("revert")


@pytest.mark.parametrize("release", REVISIONS)
def test_every_selection_applies_in_either_order_and_reverts(tmp_path, release):
    check_every_selection(TargetFiles(tmp_path, release))


def test_every_selection_fits_what_is_known_of_the_real_branch(like_the_branch):
    check_every_selection(like_the_branch)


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
        like_the_branch.folder,
        {BATCH: (real, real.replace(f"{field}=self.{field}", f"{field}=None"))},
    )
    edited = like_the_branch.text
    for name in IN_BATCH[:2]:
        like_the_branch.run("apply", name, code=2)
    assert like_the_branch.text == edited
