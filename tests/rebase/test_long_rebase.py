"""A rebase with several conflicts, and what may happen to the series while one of them waits."""

import pytest

from gpatch.rebase import replay
from support.project import Project, git, prune, write

REBASE = ("rebase", "--from", "v1", "--to", "v2", "--no-verify")
NAMES = "abcd"


def module(name, first=0, last=0):
    return f"{name} = {first}\n" + "".join(f"k{n} = 0\n" for n in range(9)) + f"end = {last}\n"


@pytest.fixture
def waiting(tmp_path):
    """`a` to `d` conflict in a file each, `after` needs `c`, and `clean` is written."""
    project = Project(tmp_path, {f"pkg/{name}.py": module(name) for name in NAMES})
    for name in NAMES:
        project.add_fix(name, {f"pkg/{name}.py": module(name, 1)})
    project.add_fix("after", {"pkg/c.py": module("c", 1, 1)}, requires=["c"])
    project.add_fix("clean", {"pkg/e.py": "e = 1\n"})
    project.add_release("v2", {f"pkg/{name}.py": module(name, 2) for name in NAMES})
    project.first_report = project.run(*REBASE, "--json", code=2).json["fixes"]
    return project


@pytest.fixture
def merged(monkeypatch):
    """The fixes that are merged from now on."""
    names, merge_fix = [], replay.merge_fix

    def recording(base, changed, onto, options, **more):
        names.append(options.labels[2])
        return merge_fix(base, changed, onto, options, **more)

    monkeypatch.setattr(replay, "merge_fix", recording)
    return names


def resolve(project, name, *flags, code=2):
    write(project.work("v2"), {f"pkg/{name}.py": module(name, 3)})
    return project.run("rebase", "--continue", *flags, code=code)


def written(project):
    return sorted(path.stem for path in project.patch("any", "v2").parent.iterdir())


@pytest.mark.slow
def test_continue_prints_what_was_resolved_the_next_conflict_and_the_totals(waiting, merged):
    assert resolve(waiting, "a").out.splitlines() == [
        "v1 -> v2",
        "  a  resolved  by-hand",
        "  b  conflict",
        "",
        "b",
        "  pkg/b.py:1: both changed these lines",
        *waiting_commits(waiting),
        "",
        "2 rebased, 3 in conflict, 1 held",
    ]
    assert merged == ["b"]


def waiting_commits(project):
    return [
        f"    v2 {verb} {git(project.upstream, 'log', '-1', '--format=%h %s', tag).strip()}"
        for verb, tag in (("has", "v2"), ("lacks", "v1"))
    ]


@pytest.mark.slow
def test_json_still_has_every_conflict(waiting, merged):
    rows = resolve(waiting, "a", "--json").json["fixes"]
    assert rows[1:] == waiting.first_report[1:5]
    assert merged == ["b"]


@pytest.mark.slow
def test_a_conflict_is_merged_again_when_its_patch_has_changed(waiting):
    waiting.write_patch("d", {"pkg/d.py": module("d", 0, 1)})
    assert resolve(waiting, "a", "--json").by_fix("method")["d"] == "exact"


@pytest.mark.slow
def test_a_conflict_is_merged_again_when_a_resolution_has_changed_its_file(waiting):
    write(waiting.work("v2"), {"pkg/d.py": module("d", 0)})
    assert resolve(waiting, "a", "--json").by_fix("method")["d"] == "exact"


@pytest.mark.slow
def test_a_fix_that_is_edited_while_its_conflict_waits_is_behind(waiting):
    waiting.run("apply", "-r", "v1")
    write(waiting.work(), {"pkg/a.py": module("a", 1, 7)})
    waiting.run("refresh", "a", "-r", "v1")
    assert "so v2 is behind" in resolve(waiting, "a").err
    assert "behind" not in resolve(waiting, "b").err
    waiting.run("rebase", "--abort")
    waiting.run("refresh", "--propagate", "-r", "v1")
    assert (waiting.work("v2") / "pkg/a.py").read_text() == module("a", 3, 7)


@pytest.mark.slow
def test_a_fix_further_on_is_retired_and_the_resolution_is_untouched(waiting):
    write(waiting.work("v2"), {"pkg/a.py": module("a", 3)})
    for name in ("b", "clean", "c"):
        waiting.run("retire", name, "-r", "v2", "--why", f"No {name}")
    methods = waiting.run("rebase", "--continue", "--json", code=2).by_fix("method")
    assert methods == {"a": "resolved", "d": "conflict", "after": "exact"}
    resolve(waiting, "d", code=0)
    assert written(waiting) == ["a", "after", "d"]
    reasons = [fix["not_needed"]["v2"] for fix in waiting.config["fix"] if "not_needed" in fix]
    assert reasons == ["No b", "No c", "No clean"]


@pytest.mark.parametrize("flag", ["--continue", "--skip"])
@pytest.mark.slow
def test_the_fix_in_conflict_is_retired_and_the_edits_to_it_are_kept(waiting, flag):
    write(waiting.work("v2"), {"pkg/a.py": "half_done = 1\n"})
    assert "rebase --continue" in waiting.run("retire", "a", "-r", "v2", "--why", "Gone").err
    status = waiting.run("status").out
    assert "Continue the rebase in work/v2" in status and "conflict" not in status
    result = waiting.run("rebase", flag, code=2)
    assert "1 rebased, 3 in conflict, 1 held" in result.out
    (backup,) = (word for word in result.err.split() if word.startswith("refs/"))
    assert git(waiting.work("v2"), "show", f"{backup}:pkg/a.py") == "half_done = 1\n"
    assert (waiting.work("v2") / "pkg/a.py").read_text() == module("a", 2)


@pytest.fixture
def moved(tmp_path):
    """A rebase of a release onto itself, which waits for `one`. `two` is in the same file."""
    project = Project(tmp_path, {"pkg/a.py": module("a")})
    project.add_fix("one", {"pkg/a.py": module("a", 1)})
    project.add_fix("two", {"pkg/a.py": ("k1 = 0", "k1 = 1")})
    project.run("apply")
    project.run("refresh")
    write(project.upstream, {"pkg/a.py": module("a", 2)})
    git(project.upstream, "commit", "-qam", "Move the tag")
    git(project.upstream, "tag", "-f", "v1")
    project.run("rebase", "--from", "v1", "--to", "v1", "--no-verify", code=2)
    return project


@pytest.mark.slow
def test_a_fix_is_retired_from_a_release_that_is_rebased_onto_itself(moved):
    moved.run("retire", "one", "--why", "Upstream chose another value")
    moved.run("rebase", "--continue")
    assert (moved.work() / "pkg/a.py").read_text() == module("a", 2).replace("k1 = 0", "k1 = 1")
    moved.run("refresh", "--check")


def test_a_resolution_does_not_overwrite_a_patch_that_was_pulled_meanwhile(moved):
    write(moved.root, {moved.patch("one"): ("+a = 1", "+a = 9")})
    write(moved.work(), {"pkg/a.py": module("a", 3)})
    assert "edited since its conflict" in moved.run("rebase", "--continue", code=2).err
    assert "+a = 9" in moved.patch("one").read_text()


@pytest.mark.slow
def test_a_rebase_onto_itself_merges_a_clean_fix_once(tmp_path, merged):
    project = Project(tmp_path, {f"pkg/{name}.py": module(name) for name in "abc"})
    project.add_fix("before", {"pkg/c.py": ("k1 = 0", "k1 = 1")})
    for name in "ab":
        project.add_fix(name, {f"pkg/{name}.py": module(name, 1)})
    project.add_fix("beside", {"pkg/b.py": ("k5 = 0", "k5 = 1")})
    project.add_fix("after", {"pkg/c.py": ("k8 = 0", "k8 = 1")})
    project.run("apply")
    project.run("refresh")
    write(project.upstream, {f"pkg/{name}.py": module(name, 2, 2) for name in "abc"})
    git(project.upstream, "commit", "-qam", "Move the tag")
    git(project.upstream, "tag", "-f", "v1")
    project.run("rebase", "--from", "v1", "--to", "v1", "--no-verify", code=2)
    merged.clear()
    for name, code in (("a", 2), ("b", 0)):
        prune(project.work())
        write(project.work(), {f"pkg/{name}.py": module(name, 3, 2)})
        result = project.run("rebase", "--continue", code=code)
    assert merged == ["b", "beside"]
    assert "placed by the rule neighbours" in result.out
    texts = [(project.work() / f"pkg/{name}.py").read_text() for name in "bc"]
    assert texts == [
        module("b", 3, 2).replace("k5 = 0", "k5 = 1"),
        module("c", 2, 2).replace("k1 = 0", "k1 = 1").replace("k8 = 0", "k8 = 1"),
    ]


@pytest.mark.slow
def test_other_commands_leave_a_waiting_rebase_as_it_is(waiting):
    assert "rebase is in progress" in waiting.run("rename", "b", "z", code=2).err
    git(waiting.work("v2"), "checkout", "HEAD", "--", ".")
    target = waiting.stock("v2")
    write(target, {"pkg/hot.py": "hot = 1\n"})
    waiting.run("new", "hot", "--target", target, "-r", "v2", "--no-test")
    assert "2 rebased, 3 in conflict" in resolve(waiting, "a").out


@pytest.mark.slow
def test_reset_gives_the_work_tree_the_fixes_that_were_written_after_the_conflict(waiting):
    assert waiting.run("reset", "-r", "v2", "--json").by_fix("state") == {"clean": "applied"}


@pytest.mark.slow
def test_a_rebase_leaves_nothing_that_keeps_its_work_tree_from_being_removed(waiting):
    git(waiting.work("v2"), "reset", "-q", "--hard")
    waiting.run("rebase", "--abort")
    waiting.run("release", "drop", "v2")
    assert not waiting.work("v2").exists()
