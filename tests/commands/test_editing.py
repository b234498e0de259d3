"""rename, drop, retire and release."""

import shutil

import pytest

from gpatch.series.find import load_series
from gpatch.series.lock import Proof, read_lock
from support.project import contents, git, write

CALC_PY = "pkg/calc.py"


@pytest.fixture
def tree(project):
    project.run("apply")
    return project.work()


def names(project):
    return [fix["name"] for fix in project.config["fix"]]


def lock_of(project):
    return read_lock(load_series(project.toml))


def record_proofs(project):
    lock = lock_of(project)
    lock.proofs["v1"] = {name: Proof("proven", {"patch": name}, {}) for name in names(project)}
    (project.root / "series.lock").write_bytes(lock.to_toml())


def refused(project, *arguments, code=64):
    before = contents(project.root)
    result = project.run(*arguments, code=code)
    assert contents(project.root) == before
    return result.err


def test_rename_reaches_patches_mentions_proofs_and_commits(project):
    project.add_fix("tau", {CALC_PY: ("math.pi", "math.tau")}, requires=["pi"])
    project.append({"profile": {"round": ["pi"]}})
    project.run("refresh")
    project.run("apply")
    record_proofs(project)
    project.run("rename", "pi", "circle")
    assert project.config["fix"][3]["requires"] == project.config["profile"]["round"] == ["circle"]
    assert project.patch("circle").read_text().startswith("Subject: circle\n")
    assert not project.patch("pi").exists()
    assert lock_of(project).proofs["v1"]["circle"].inputs == {"patch": "pi"}
    assert "Gpatch-Fix: circle" in git(project.work(), "log")
    project.run("refresh", "--check")


@pytest.mark.parametrize("pair", ["pi PLUS", "pi pi", "pi ../x", "pie x", "pi stray"])
def test_rename_refuses_bad_names(project, pair):
    project.patch("stray").write_text("mine")
    refused(project, "rename", *pair.split())


def test_rename_refuses_unexported_work(project, tree):
    write(tree, {"README": "Mine.\n"})
    assert "gpatch refresh" in refused(project, "rename", "pi", "circle", code=2)


def test_drop_restacks_a_neighbour_and_rebuilds_the_tree(project, tree):
    record_proofs(project)
    assert "restacked label in v1" in project.run("drop", "plus").out
    assert names(project) == sorted(lock_of(project).proofs["v1"]) == ["label", "pi"]
    target = project.stock()
    git(target, "apply", project.patch("label"), project.patch("pi"))
    assert "a - b" in (tree / CALC_PY).read_text()
    assert contents(target) == contents(tree)
    project.run("refresh", "--check")


def test_drop_needs_upstream_only_to_restack(project):
    shutil.rmtree(project.upstream)
    refused(project, "drop", "plus", code=69)
    project.run("drop", "pi")
    assert not project.patch("pi").exists()


def test_a_fix_with_a_broken_patch_can_be_dropped(project):
    project.patch("pi").write_text("<html>")
    project.run("drop", "pi")
    project.run("apply")


@pytest.mark.parametrize("keys", [{}, {"requires": ["pi"]}])
@pytest.mark.parametrize("arguments", [("drop", "pi"), ("retire", "pi", "--why", "Gone")])
def test_a_fix_that_another_builds_on_stays(project, keys, arguments):
    project.add_fix("tau", {CALC_PY: ("math.pi", "math.tau")}, **keys)
    assert "by tau" in refused(project, *arguments)


def test_drop_keeps_unexported_work(project, tree):
    write(tree, {CALC_PY: ("math.pi", "math.tau")})
    assert "gpatch refresh" in project.run("drop", "plus").err
    project.run("refresh")
    assert "math.tau" in project.patch("pi").read_text()
    assert "a - b" in (tree / CALC_PY).read_text()


@pytest.mark.parametrize("how", ["fixup", "squash"])
def test_a_fix_that_was_squashed_into_another_is_dropped_as_refresh_says(project, tree, how):
    expected, editor = contents(tree), f"sequence.editor=sed -i.bak 2s/pick/{how}/"
    git(tree, "-c", "core.editor=true", "-c", editor, "rebase", "-i", "upstream")
    assert "gpatch drop label" in project.run("refresh", code=64).err
    project.run("drop", "label")
    project.run("refresh")
    assert names(project) == ["plus", "pi"]
    assert '+    label = "total"' in project.patch("plus").read_text()
    assert contents(tree) == expected


def test_retire_removes_a_fix_from_one_release(project, tree):
    project.add_release("v2", {})
    shutil.copytree(project.patch("pi").parent, project.patch("pi", "v2").parent)
    record_proofs(project)
    project.run("retire", "plus", "-r", "v1", "--why", 'It is "meant"')
    assert project.config["fix"][0]["not_needed"] == {"v1": 'It is "meant"'}
    assert "plus" not in lock_of(project).proofs["v1"]
    assert project.patch("plus", "v2").exists()
    assert project.run("check", "-r", "v1", "--json").by_fix()["plus"] == "not-needed"
    project.run("refresh", "--check")
    project.run("lint")


@pytest.mark.parametrize("theirs", ["a + b", "sum((a, b))"])
def test_fixes_that_upstream_has_fixed_are_retired_one_by_one(project, theirs):
    project.add_release(
        "v2", {CALC_PY: ('a - b\n    label = "sum"', f'{theirs}\n    label = "total"')}
    )
    shutil.copytree(project.patch("pi").parent, project.patch("pi", "v2").parent)
    for name in ("plus", "label"):
        project.run("retire", name, "-r", "v2", "--why", "Upstream has it")
    project.run("apply", "-r", "v2")
    project.run("refresh", "--check")


def test_a_fix_that_upstream_took_is_retired_from_under_one_that_builds_on_it(project):
    project.add_fix("tau", {CALC_PY: ("math.pi", "math.tau")}, requires=["pi"])
    project.add_release("v2", {CALC_PY: ("math.e", "math.pi")})
    shutil.copytree(project.patch("pi").parent, project.patch("pi", "v2").parent)
    project.run("retire", "pi", "-r", "v2", "--why", "Upstream has it")
    project.run("apply", "tau", "-r", "v2")
    assert "math.tau" in (project.work("v2") / CALC_PY).read_text()


def test_release_add_pins_and_says_how_to_go_on(project):
    git(project.upstream, "branch", "releases/v2")
    result = project.run("release", "add", "releases/v2")
    assert "gpatch rebase --from v1 --to v2" in result.err
    assert lock_of(project).pins["v2"]["lib"].revision == "releases/v2"
    project.run("apply", "-r", "v1")
    project.run("refresh")
    assert "has no patch for v2" in project.run("apply", "-r", "v2").err
    project.run("rebase", "--from", "v1", "--to", "v2", "--no-verify")
    project.run("apply", "-r", "v2")


def test_release_add_checks_its_revisions_unless_told_not_to(project):
    assert "already" in refused(project, "release", "add", "1")
    assert "NAME=REV" in refused(project, "release", "add", "v2", "main")
    assert "--no-pin" in refused(project, "release", "add", "v2", code=69)
    project.run("release", "add", "next", "lib=main", "--no-pin")
    assert project.config["release"]["next"] == {"lib": "main"}


@pytest.mark.parametrize(("before", "after"), [("1", "2"), ("7.3", None)])
def test_an_additional_upstream_follows_the_name_only_if_it_did_before(project, before, after):
    write(project.root, {"series.toml": ('lib = "v1"', f'lib = "v1"\ndep = "{before}"')})
    project.append({"upstream": {"dep": {"pypi": "dep", "packages": ["dep"]}}})
    project.run("release", "add", "v2", "--no-pin", code=0 if after else 64)
    assert project.config["release"].get("v2", {}).get("dep") == after


def test_release_drop(project, tree):
    assert "only release" in refused(project, "release", "drop", "v1")
    project.add_fix("old", {"README": "Old.\n"}, releases=["v1"])
    project.add_release("v2", {})
    project.run("lock")
    write(tree, {"README": "Mine.\n"})
    refused(project, "release", "drop", "v1", code=2)
    git(tree, "checkout", "README")
    assert "gpatch drop old" in project.run("release", "drop", "v1").err
    assert list(project.config["release"]) == list(lock_of(project).pins) == ["v2"]
    assert project.config["fix"][-1]["releases"] == []
    assert not tree.exists()
    assert not project.patch("pi").parent.exists()


def test_release_drop_keeps_a_tree_that_has_a_stash(project, tree):
    project.add_release("v2", {})
    write(tree, {"README": "Mine.\n"})
    git(tree, "stash")
    project.run("release", "drop", "v1")
    assert "+Mine." in git(tree, "stash", "show", "-p")
