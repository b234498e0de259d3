"""Building work trees, and never losing what is in them."""

import shutil

from support.project import CALC, contents, git, write


def trailers(tree):
    return git(tree, "log", "--reverse", "--format=%(trailers:key=Gpatch-Fix,valueonly)").split()


def test_one_commit_for_each_applied_fix_in_the_order_of_the_series(project):
    said = project.run("apply", "pi").err
    assert "work/v1" in said
    assert "--installed" in said
    project.run("apply", "plus")
    assert trailers(project.work()) == ["plus", "pi"]
    assert git(project.work(), "show", "upstream:pkg/calc.py") == CALC
    assert not git(project.work(), "status", "--porcelain")
    assert project.run("check", "--json", code=1).by_fix()["label"] == "unapplied"
    project.run("revert", "plus")
    assert trailers(project.work()) == ["pi"]


def test_it_outlives_the_cache_and_the_upstream(project, isolated):
    project.run("apply", "pi")
    shutil.rmtree(isolated / "cache")
    shutil.rmtree(project.upstream)
    project.run("apply")
    project.run("refresh")
    git(project.work(), "fsck")
    assert trailers(project.work()) == ["plus", "label", "pi"]


def test_a_dry_run_makes_no_tree(project):
    assert "+    total = a + b" in project.run("apply", "--dry-run").out
    assert not (project.root / "work").exists()


def test_a_clean_tree_is_rebuilt_when_its_patches_change(project):
    project.run("apply")
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    assert project.run("check", "--json", code=1).by_fix()["pi"] == "outdated"
    project.run("apply")
    assert "return 3.14 * squared" in (project.work() / "pkg/calc.py").read_text()
    project.run("check")


def test_unexported_work_stops_a_rebuild_and_reset_keeps_it(project):
    project.run("apply", "plus")
    write(project.work(), {"notes.txt": "mine\n", "README": "Edited.\n"})
    edited = contents(project.work())
    project.run("apply", "plus")
    for command in (["apply"], ["revert"]):
        assert "gpatch refresh" in project.run(*command, code=2).err
    assert contents(project.work()) == edited

    backup = project.run("reset", "--json").json["backup"]
    assert git(project.work(), "show", f"{backup}:notes.txt") == "mine\n"
    assert not (project.work() / "notes.txt").exists()
    assert trailers(project.work()) == ["plus"]
    assert project.run("reset", "--json").json["backup"] is None


def test_it_remembers_an_override_which_rewrites_no_pinned_patch(project):
    write(project.upstream, {"pkg/calc.py": ('"""Sums."""', '"""Sums."""\n# nightly')})
    git(project.upstream, "commit", "-qam", "Nightly")
    project.run("lock")
    before = contents(project.root)
    project.run("apply", "plus", "--at", "lib=line-v1")
    project.run("apply")
    assert "# nightly" in (project.work() / "pkg/calc.py").read_text()
    assert "is pinned" in project.run("refresh", code=64).err
    project.run("lock", "--update", "--at", "lib=line-v1")
    assert contents(project.root, skip=["work"]) == before
    project.run("apply", "--at", "lib=v1")
    assert "# nightly" not in (project.work() / "pkg/calc.py").read_text()


def test_a_pin_holds_when_the_tag_moves_until_it_is_updated(project):
    project.run("lock")
    write(project.upstream, {"README": "Moved.\n"})
    git(project.upstream, "commit", "-qam", "Move the tag")
    git(project.upstream, "tag", "-f", "v1")
    project.run("lock")
    project.run("apply")
    assert (project.work() / "README").read_text() == "A package.\n"
    project.run("lock", "--update")
    project.run("check", code=1)
    project.run("apply")
    assert (project.work() / "README").read_text() == "Moved.\n"
    assert str(project.upstream) not in (project.root / "series.lock").read_text()


def test_an_additional_upstream_is_fetched_only_when_a_patch_needs_it(project):
    other = project.directory / "other-1"
    text = project.toml.read_text().replace('lib = "v1"', 'lib = "v1"\nother = "1"')
    project.toml.write_text(text)
    project.append({"upstream": {"other": {"archive": "../other-{version}", "packages": ["dep"]}}})
    project.run("apply")

    write(other, {"dep/__init__.py": "A = 1\n", "README": "Not this one.\n"})
    project.append({"fix": [{"name": "dep"}]})
    diff = "--- a/dep/__init__.py\n+++ b/dep/__init__.py\n@@ -1 +1 @@\n-A = 1\n+A = 2\n"
    write(project.root, {project.patch("dep"): diff})
    project.run("apply")
    assert (project.work() / "dep/__init__.py").read_text() == "A = 2\n"
    assert (project.work() / "README").read_text() == "A package.\n"

    project.run("apply", "--target", project.stock(), "--target", f"other={other}")
    assert (other / "dep/__init__.py").read_text() == "A = 2\n"


def test_a_directory_in_the_way_is_left_alone(project):
    write(project.work(), {"mine.txt": "mine\n"})
    assert "in the way" in project.run("apply", code=64).err
    assert (project.work() / "mine.txt").exists()


def test_fixes_that_stay_through_a_rebuild_are_not_pulled_in(project):
    project.run("apply")
    project.add_release("v2", {"README": "Newer.\n"})
    done = project.run("apply", "pi", "-r", "v1", "--at", "lib=v2", "--json")
    assert "pulled in" not in done.err
    assert done.by_fix("selected") == {"plus": False, "label": False, "pi": True}
    assert trailers(project.work()) == ["plus", "label", "pi"]
