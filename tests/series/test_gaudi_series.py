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
PATCHED = sorted(
    {
        path
        for patch in ROOT.glob("patches/*/*.patch")
        for path in re.findall(r"(?m)^--- a/(vllm_gaudi/\S+)", patch.read_text())
    }
)
FIXES = tomlkit.parse((ROOT / "series.toml").read_text()).unwrap()["fix"]
# These edit neighbouring lines of one method.
NEIGHBOURS = ["bad-words-index", "logitsprocs-rows", "seed-padding"]

# The lines of 091bbadd that have been compared with later code, and among them those that differ
# and those after which lines are inserted. All other lines, and all other files, are unknown.
COMPARED = {
    "attention/backends/hpu_attn.py": {
        "lines": "263-325 327-355 401-487 509-714 716-835",
        "differ": "281 513-514 523-524 554-556 565 567 569 587-593",
        "inserted after": "262 355 599",
    },
    "extension/features.py": {
        "lines": "81-130",
        "differ": "109-110",
        "inserted after": "111 115 128",
    },
    "extension/ops.py": {
        "lines": "102-389 395-440 443-557",
        "differ": "424-435",
        "inserted after": "393",
    },
    "lora/punica_wrapper/punica_hpu.py": {"lines": "1-121", "inserted after": "71"},
    "ops/hpu_fused_moe.py": {"lines": "440-622", "differ": "506 599"},
    "ops/hpu_lora.py": {"lines": "16-47", "differ": "20 22 25"},
    "platform.py": {
        "lines": "1-553",
        "differ": "90-91",
        "inserted after": "35 101 116 145 282 457",
    },
    "v1/core/sched/hpu_async_scheduler.py": {
        "lines": "153-183",
        "differ": "167",
        "inserted after": "166",
    },
    "v1/worker/hpu_input_batch.py": {
        "lines": "1-234 242-369 371-626 628-700",
        "differ": "272-275",
        "inserted after": "233 700",
    },
    "v1/worker/hpu_model_runner.py": {
        "lines": "1-133 537-714 943-1079 1129-1159 1234-1568 1617-1704 1767-1985 2247-2722"
        " 2724-3050 3074-3626 3645-4010 4012-4022 4024-4300 4302-4789 6513-6974 7134-7206"
        " 7299-7317 7457-7530 7532-7613 7615-7796",
        "differ": "15 60 1157 1387-1392 1395 3043 4769 6600-6884 7558-7559 7604",
        "inserted after": "1283 1763 3025 4018 4661 4774 7531 7554 7594 7610",
    },
}

pytestmark = pytest.mark.skipif(
    not SOURCE or not Path(SOURCE).is_dir(),
    reason="no local clone of vllm-gaudi is configured: set GPATCH_SOURCE_VLLM_GAUDI",
)


class Target:
    def __init__(self, directory, release):
        self.directory, self.release = directory, release
        for path in PATCHED:
            write(directory, {path: git(SOURCE, "show", f"{REVISIONS[release]}:{path}")})

    def run(self, *args, code=0):
        return gpatch(*args, "-r", self.release, "--target", self.directory, cwd=ROOT, code=code)

    @property
    def files(self):
        return {path: (self.directory / path).read_text() for path in PATCHED}

    def applied(self):
        states = self.run("check", "--json", code=None).by_fix()
        return {name for name, state in states.items() if state == "applied"}

    def method(self, name):
        return re.search(rf"(?s)    def {name}\(.*?(?=\n    def )", self.files[BATCH])[0]


def numbers(ranges):
    bounds = [[*map(int, each.split("-"))] for each in ranges.split()]
    return {number for pair in bounds for number in range(pair[0], pair[-1] + 1)}


def changed_like_the_branch(text, compared):
    same = numbers(compared.get("lines", "")) - numbers(compared.get("differ", ""))
    inserted_after = numbers(compared.get("inserted after", ""))
    result = []
    for number, line in enumerate(text.split("\n"), 1):
        # Blank lines part the definitions. Spaces change a line without breaking its syntax.
        result.append(line if number in same or not line else f"{line}  ".replace("\\  ", " \\"))
        if number in inserted_after:
            result.append("        # inserted")
    return "\n".join(result)


@pytest.fixture
def like_the_branch(tmp_path):
    """The base of v0.30.0, changed wherever releases/v0.30.0 is not known to be the same."""
    target = Target(tmp_path, "v0.30.0")
    for path, text in target.files.items():
        compared = COMPARED.get(path.removeprefix("vllm_gaudi/"), {})
        write(tmp_path, {path: changed_like_the_branch(text, compared)})
    return target


def is_optional(fix, release):
    optional = fix.get("optional", [])
    return release in optional if isinstance(optional, list) else optional


def default_fixes(release):
    return [
        fix
        for fix in FIXES
        if not is_optional(fix, release) and release not in fix.get("not_needed", {})
    ]


def with_requirements(name, release):
    [fix] = [fix for fix in FIXES if fix["name"] == name]
    own = set() if release in fix.get("not_needed", {}) else {name}
    return own.union(*(with_requirements(each, release) for each in fix.get("requires", ())))


@pytest.fixture(params=[*REVISIONS, "like the branch"])
def target(request, tmp_path):
    if request.param in REVISIONS:
        return Target(tmp_path, request.param)
    return request.getfixturevalue("like_the_branch")


@pytest.mark.slow
def test_a_plain_apply_needs_no_vllm_and_reverts(target):
    unpatched = target.files
    target.run("apply")
    assert target.applied() == {fix["name"] for fix in default_fixes(target.release)}
    target.run("revert")
    assert target.files == unpatched


@pytest.mark.slow
def test_each_fix_applies_with_only_those_that_it_requires(target):
    for fix in default_fixes(target.release):
        target.run("apply", fix["name"])
        assert target.applied() == with_requirements(fix["name"], target.release)
        target.run("revert")


@pytest.mark.slow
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


def test_a_fix_is_optional_on_the_branch_only_if_its_lines_may_differ_there(like_the_branch):
    for fix in FIXES:
        if fix.get("optional") == ["v0.30.0"]:
            like_the_branch.run("apply", fix["name"], code=2)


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
