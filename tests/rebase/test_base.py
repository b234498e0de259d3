"""The base: the upstream commit that series.lock says a release's patches were written on."""

import shlex
import shutil

import pytest

from support.history import commit
from support.project import Project, contents, git, write
from support.proving import PLUS, PYTHON, SETTINGS, TEST_PLUS

BRANCH = "releases/v1.2"
REBASE = ("rebase", "--from", "v1", "--to", "v1", "--no-verify")


@pytest.fixture
def cloned(tmp_path):
    """A series on an unpinned branch, as a fresh clone has it: with no work tree and no cache."""
    project = Project(tmp_path)
    git(project.upstream, "checkout", "-qb", BRANCH)
    project.base = commit(project.upstream, "Branch", {"README": "Branched.\n"})
    write(project.root, {"series.toml": ('lib = "v1"', f'lib = "{BRANCH}"')})
    project.append(SETTINGS)
    project.run("new", "plus")
    write(project.work(), PLUS)
    write(project.root, {"tests/test_plus.py": TEST_PLUS})
    project.run("refresh")
    forget_local_state(project)
    return project


def forget_local_state(project):
    shutil.rmtree(project.root / "work", ignore_errors=True)
    project.run("cache", "clear")


def tracked(project):
    return contents(project.root, skip=("work",))


def move(project, old, new):
    return commit(project.upstream, "Move on", {"pkg/calc.py": (old, new)})


def lose_branch(project):
    git(project.upstream, "branch", "-m", BRANCH, "releases/v1.1")


def recorded(project):
    (base,) = project.run("status", "--json").json["bases"]
    return base["commit"]


def test_a_missing_branch_is_replaced_by_the_base(cloned):
    lose_branch(cloned)
    before = tracked(cloned)
    for command in ("refresh", "apply"):
        notes = [line for line in cloned.run(command).err.splitlines() if line.startswith("note")]
        assert sum(cloned.base[:12] in line for line in notes) == 1
    assert cloned.base[:12] in cloned.run("status").out
    cloned.run("check")
    cloned.run("refresh", "--check")
    assert tracked(cloned) == before


@pytest.mark.slow
def test_a_proof_on_the_base_says_so(cloned):
    lose_branch(cloned)
    assert cloned.run("verify", *PYTHON, "--json").by_fix("at") == {"plus": {"lib": cloned.base}}


def test_the_base_is_never_pinned_nor_used_for_another_revision(cloned):
    lose_branch(cloned)
    error = cloned.run("lock", code=69).err
    assert "Did you mean" not in error
    cloned.run("apply", "--at", f"lib={BRANCH}", code=69)
    write(cloned.root, {"series.toml": (BRANCH, "releases/v9")})
    cloned.run("apply", code=69)


def test_a_tree_on_the_base_moves_to_the_branch_once_that_is_there(cloned):
    lose_branch(cloned)
    cloned.run("apply")
    git(cloned.upstream, "checkout", "-qb", BRANCH)
    move(cloned, "math.e", "math.pi")
    cloned.run("reset")
    assert "math.pi" in (cloned.work() / "pkg/calc.py").read_text()


def test_a_branch_that_moved_changes_no_file_until_a_fix_is_edited(cloned):
    head = move(cloned, '"""Sums."""', '"""Sums.\n\nAnd areas.\n"""')
    before = tracked(cloned)
    for command in ("refresh", "apply", "refresh", "status"):
        cloned.run(command)
    assert tracked(cloned) == before
    assert "And areas" in (cloned.work() / "pkg/calc.py").read_text()

    write(cloned.work(), {"pkg/calc.py": ("a + b", "b + a")})
    cloned.run("refresh")
    assert recorded(cloned) == head


@pytest.mark.parametrize("is_pinned", [False, True])
@pytest.mark.slow
def test_the_command_that_apply_prints_rebases_a_fresh_clone(cloned, is_pinned):
    if is_pinned:
        cloned.run("lock")
    head = move(cloned, "return total, label", "return label, total")
    if is_pinned:
        cloned.run("lock", "--update")
    forget_local_state(cloned)
    error = cloned.run("--series", cloned.root, "apply", code=2, cwd=cloned.directory).err
    _, *words = shlex.split(error.split("'")[-2])
    assert words[2:] == list(REBASE[:-1])
    cloned.run(*words, "--no-verify", cwd=cloned.directory)
    assert recorded(cloned) == head
    forget_local_state(cloned)
    cloned.run("apply")


@pytest.mark.slow
def test_a_conflict_in_a_fresh_clone_can_be_aborted_or_resolved(cloned):
    head, before = move(cloned, "a - b", "a * b"), tracked(cloned)
    cloned.run(*REBASE, code=2)
    cloned.run("rebase", "--abort")
    assert tracked(cloned) == before

    cloned.run(*REBASE, code=2)
    git(cloned.work(), "checkout", "HEAD", "--", "pkg/calc.py")
    write(cloned.work(), {"pkg/calc.py": ("a * b", "a + b")})
    cloned.run("rebase", "--continue")
    assert "-    total = a * b" in cloned.patch("plus").read_text()
    assert recorded(cloned) == head


def test_another_release_is_rebased_from_the_base(cloned):
    move(cloned, "a - b", "a * b")
    cloned.add_release("v2", {"pkg/calc.py": ("a * b", "a - b")})
    result = cloned.run("rebase", "--from", "v1", "--to", "v2", "--no-verify", "--json")
    assert result.by_fix("method") == {"plus": "exact"}


def test_the_cache_serves_the_base_offline(cloned):
    lose_branch(cloned)
    cloned.run("fetch")
    cloned.run("apply", "--offline")


def test_a_series_with_no_base_needs_its_branch(cloned):
    (cloned.root / "series.lock").unlink()
    cloned.run(*REBASE, code=64)
    lose_branch(cloned)
    cloned.run("apply", code=69)


def test_an_unreachable_upstream_asks_for_a_local_clone(cloned):
    shutil.rmtree(cloned.upstream)
    assert "a local clone or a mirror, add --source lib=PATH" in cloned.run("apply", code=69).err


def test_a_base_that_upstream_has_lost_gives_way_to_the_branch(cloned):
    write(cloned.root, {"series.lock": (cloned.base, "1" * 40)})
    cloned.add_release("v2", {"README": "Two.\n"})
    cloned.run("refresh", "-r", "v1")
    result = cloned.run("rebase", "--from", "v1", "--to", "v2", "--no-verify", "--json")
    assert result.by_fix("method") == {"plus": "exact"}
