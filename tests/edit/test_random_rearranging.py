"""Random splits, squashes and moves of fixes that rename, delete, copy and change modes."""

import os
import random

import pytest

from support.project import Project, contents
from support.random_trees import check_out, history

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("REARRANGE_SEEDS", "3"))


def some_command(chance, names, new):
    fix, other = chance.choice(names), chance.choice(names)
    hunks = chance.sample(range(1, 5), chance.randint(1, 2))
    return chance.choice(
        [
            ["split", fix, "--by-file"],
            ["split", fix, "--into", new, "--hunk", *hunks],
            ["split", fix, "--into", new, "--path", chance.choice(["pkg", "*.py", "z"])],
            ["squash", fix, "--into", other],
            ["move", fix, "--before", other],
        ]
    )


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_patched_tree_stays_the_same(tmp_path, seed):
    chance = random.Random(seed)
    first, *later = history(chance)
    project = Project(tmp_path, {path: blob.data for path, blob in first.items()})
    for number, tree in enumerate(later):
        project.add_fix(f"fix{number}", lambda directory, tree=tree: check_out(directory, tree))
    project.run("refresh")
    wanted = contents(tmp_path / "scratch")
    for step in range(8):
        before = contents(project.root)
        names = [fix["name"] for fix in project.config["fix"]]
        command = some_command(chance, names, f"new{step}")
        result = project.run(*command, code=None)
        assert result.code in (0, 64), (command, result)
        if result.code:
            assert contents(project.root) == before, command
            continue
        target = project.stock(name=f"target{step}")
        project.run("apply", "--target", target)
        assert contents(target) == wanted, command
        project.run("refresh", "--check")
