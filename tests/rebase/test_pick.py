"""Taking upstream commits as fixes."""

import pytest

from gpatch.rebase.commits import links
from support.history import commit
from support.installs import wheel
from support.project import CALC, PACKAGE, Project, contents, git, gpatch, write

CALC_PY = "pkg/calc.py"


@pytest.fixture
def bare(tmp_path):
    return Project(tmp_path)


def pick(project, *args, code=0):
    return project.run("pick", *args, "--json", code=code).by_fix("method")


def test_a_commit_becomes_a_fix_that_records_its_origin(project):
    subject = "[Bugfix] Allow zero (#12)\n\nIt is not negative."
    id_ = commit(project.upstream, subject, {CALC_PY: ("value < 0", "value < -0.0")})
    earlier = project.patch("plus").read_bytes()
    assert pick(project, id_[:9]) == {"allow-zero": "exact"}
    assert project.patch("plus").read_bytes() == earlier
    assert project.config["fix"][-1] == {
        "name": "allow-zero",
        "summary": "[Bugfix] Allow zero (#12)",
    }
    text = project.patch("allow-zero").read_text()
    assert text.startswith("From: Tests <tests@example.invalid>\nDate: ")
    assert f"It is not negative.\n\nPicked-from: {id_}\n" in text
    assert str(project.upstream) not in text
    assert "value < -0.0" in (project.work() / CALC_PY).read_text()
    project.run("check")

    before = project.toml.read_text()
    assert "picked before, as allow-zero" in project.run("pick", id_).err
    assert project.toml.read_text() == before


def test_a_commit_picked_for_a_second_release_is_the_same_fix(bare):
    bare.add_release("v2", {"README": "Two.\n"})
    id_ = commit(bare.upstream, "Add", {CALC_PY: ("a - b", "a + b")})
    for release in ("v1", "v2"):
        assert pick(bare, id_, "-r", release) == {"add": "exact"}
    assert [fix.get("not_for") for fix in bare.config["fix"]] == [None]
    assert len(list(bare.root.glob("patches/v[12]/*.patch"))) == 2


def test_a_pull_request_gives_the_commits_that_it_adds(bare):
    git(bare.upstream, "checkout", "-qb", "topic")
    commit(bare.upstream, "One", {CALC_PY: ("a - b", "a + b")})
    commit(bare.upstream, "Two", {CALC_PY: ("a + b", "b + a")})
    git(bare.upstream, "checkout", "-q", "line-v1")
    commit(bare.upstream, "Elsewhere", {"README": "More.\n"})
    git(bare.upstream, "checkout", "-q", "topic")
    git(bare.upstream, "merge", "-q", "--no-edit", "line-v1")
    git(bare.upstream, "update-ref", "refs/pull/7/head", "HEAD")
    git(bare.upstream, "checkout", "-q", "line-v1")
    result = bare.run("pick", "pull/7/head", "--name", "sum", "--json")
    assert result.by_fix("method") == {"sum-1": "exact", "sum-2": "exact"}
    assert "skipped 1 merge" in result.err
    assert bare.config["fix"][1]["requires"] == ["sum-1"]


def request_with_a_merge(project, mainline, in_merge):
    """Two commits, and a merge of the default branch, which is the release v2."""
    git(project.upstream, "checkout", "-qb", "topic")
    commit(project.upstream, "Add\n\nIt subtracted.", {CALC_PY: ("a - b", "a + b")})
    commit(project.upstream, "Tell of it", {"README": "It adds.\n"})
    git(project.upstream, "checkout", "-q", "line-v1")
    commit(project.upstream, "Mainline", {CALC_PY: mainline}, tag="v2")
    project.append({"release": {"v2": {"lib": "v2"}}})
    git(project.upstream, "checkout", "-q", "topic")
    git(project.upstream, "merge", "-q", "--no-edit", "-Xtheirs", "line-v1")
    write(project.upstream, {CALC_PY: in_merge})
    git(project.upstream, "commit", "-qa", "--amend", "--no-edit")
    git(project.upstream, "update-ref", "refs/pull/7/head", "HEAD")
    result = (project.upstream / CALC_PY).read_text()
    git(project.upstream, "checkout", "-q", "line-v1")
    return result


RESOLVED = ("a - b", "int(a) - b"), ("int(a) - b", "int(a) + b")


@pytest.mark.parametrize("edits", [RESOLVED, (("math.e", "math.pi"), ("ValueError", "TypeError"))])
@pytest.mark.slow
def test_a_pull_request_whose_merge_has_edits_is_one_fix(bare, edits):
    expected = request_with_a_merge(bare, *edits)
    assert pick(bare, "pull/7/head", "-r", "v2") == {"add": "exact"}
    assert (bare.work("v2") / CALC_PY).read_text() == expected
    assert "It subtracted.\n\nTell of it\n" in bare.patch("add", "v2").read_text()
    assert "picked before" in bare.run("pick", "pull/7/head", "-r", "v2").err


def test_a_release_from_before_the_merge_takes_the_commits_as_they_were_written(bare):
    request_with_a_merge(bare, *RESOLVED)
    assert pick(bare, "pull/7/head", "-r", "v1") == {"add": "exact", "tell-of-it": "exact"}


@pytest.mark.slow
def test_the_net_change_of_a_pull_request_waits_in_a_conflict(bare):
    request_with_a_merge(bare, *RESOLVED)
    bare.add_release("v3", {CALC_PY: ("int(a) - b", "float(a) - b")})
    git(bare.upstream, "checkout", "-q", "line-v1")
    assert pick(bare, "pull/7/head", "-r", "v3", code=2) == {"add": "conflict"}
    git(bare.work("v3"), "checkout", "--theirs", CALC_PY)
    bare.run("rebase", "--continue")
    assert "Tell of it" in bare.patch("add", "v3").read_text()
    assert (bare.work("v3") / "README").read_text() == "It adds.\n"


def test_a_commit_that_the_release_has_adds_no_fix_unless_it_was_reverted(bare):
    hidden = commit(bare.upstream, "Add", {CALC_PY: ("a - b", "a + b")})
    commit(bare.upstream, "Swap", {CALC_PY: ("a + b", "b + a")})
    reverted = commit(bare.upstream, "Pi", {CALC_PY: ("math.e", "math.pi")})
    commit(bare.upstream, "Undo", {CALC_PY: ("math.pi", "math.e")}, tag="v2")
    bare.append({"release": {"v2": {"lib": "v2"}}})
    assert pick(bare, hidden, "-r", "v2") == {"add": "upstreamed"}
    assert "fix" not in bare.config
    assert pick(bare, reverted, "-r", "v2") == {"pi": "exact"}


@pytest.fixture
def waiting(bare):
    """The second of three commits builds on one that is not picked."""
    commit(bare.upstream, "Multiply", {CALC_PY: ("a - b", "int(a) * int(b)")})
    commit(bare.upstream, "Readme", {"README": "More.\n"})
    commit(bare.upstream, "Add", {CALC_PY: ("int(a) * int(b)", "int(a) + int(b)")})
    commit(bare.upstream, "Pi", {CALC_PY: ("math.e", "math.pi")})
    result = bare.run("pick", "HEAD~3..HEAD", "--json", code=2)
    assert result.by_fix("method") == {"readme": "exact", "add": "conflict", "pi": "held"}
    assert "Multiply" in result.by_fix("conflicts")["add"][0]["lacking_commits"][0]
    return bare


def test_a_conflict_goes_on_with_rebase_continue(waiting):
    write(waiting.work(), {CALC_PY: CALC.replace("a - b", "a + b")})
    result = waiting.run("rebase", "--continue", "--json")
    assert result.by_fix("method") == {"add": "resolved", "pi": "exact"}
    assert [fix["name"] for fix in waiting.config["fix"]] == ["readme", "add", "pi"]
    assert "Picked-from" in waiting.patch("add").read_text()
    waiting.run("check")


def test_abort_keeps_the_commits_before_the_conflict(waiting):
    waiting.run("rebase", "--abort")
    assert [fix["name"] for fix in waiting.config["fix"]] == ["readme"]
    waiting.run("check")


@pytest.mark.parametrize(("directory", "flag"), [("src/", "--repo="), ("python/", "--source=lib=")])
def test_a_repositorys_commit_is_mapped_to_its_wheel(tmp_path, monkeypatch, directory, flag):
    code = {path: text for path, text in PACKAGE.items() if path.startswith("pkg/")}
    repo = Project(
        tmp_path / "repo", {directory + path: text for path, text in code.items()}
    ).upstream
    extras = {"tests/test_a.py": "", f"{directory}pkg/tests/test_b.py": ""}
    files = {directory + CALC_PY: ("a - b", "a + b"), f"{directory}pkg/new.py": "X = 1\n"}
    mixed = commit(repo, "Add", files | extras)
    monkeypatch.setenv("GPATCH_SOURCE_LIB", str(wheel(tmp_path, code)))
    root = tmp_path / "series"
    toml = 'format = 1\n[upstream.lib]\npypi = "lib"\npackages = ["pkg"]\n[release.1]\nlib = "1"\n'
    write(root, {"series.toml": toml})

    assert "--repo" in gpatch("pick", mixed, cwd=root, code=64).err
    result = gpatch("pick", mixed, f"{flag}{repo}", cwd=root)
    assert all(path in result.err for path in extras)
    patch = (root / "patches/1/add.patch").read_text()
    changed = [line.split()[-1] for line in patch.splitlines() if line.startswith("diff ")]
    assert changed == ["b/pkg/calc.py", "b/pkg/new.py"]
    assert str(repo) not in patch + (root / "series.toml").read_text()

    only_docs = commit(repo, "Docs", {"docs/a.md": "A\n"})
    assert "changes nothing" in gpatch("pick", only_docs, f"{flag}{repo}", cwd=root, code=64).err


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["v1..v1"], 64, "no commit to pick"),
        (["v1.."], 64, "not a range"),
        (["v1~9"], 64, "no commit v1~9"),
        (["nowhere"], 69, "no revision 'nowhere'"),
        (["HEAD", "--name", "PLUS"], 64, "already"),
    ],
)
@pytest.mark.slow
def test_bad_requests_change_nothing(project, args, code, said):
    commit(project.upstream, "Readme", {"README": "More.\n"})
    before = contents(project.root, skip=["work"])
    assert said in project.run("pick", *args, code=code).err
    assert contents(project.root, skip=["work"]) == before


def test_links_are_made_only_of_web_addresses_and_hold_no_credentials():
    assert links("https://me:secret@example.invalid/a/b.git?token=x", "c0", "pull/7/head") == [
        "https://example.invalid/a/b/commit/c0",
        "https://example.invalid/a/b/pull/7",
    ]
    for location in ("/srv/b", "file:///srv/b", "git@example.invalid:a/b.git"):
        assert links(location, "c0", "c0") == []


def test_a_pick_from_a_fork_goes_on_without_the_fork(project, tmp_path):
    git(tmp_path, "clone", "-q", project.upstream, fork := tmp_path / "fork")
    commit(fork, "Sum", {CALC_PY: ("a - b", "sum((a, b))")})
    assert pick(project, "HEAD", "--repo", fork, code=2) == {"sum": "conflict"}
    fork.rename(tmp_path / "gone")
    git(project.work(), "checkout", "--ours", CALC_PY)
    write(project.work(), {CALC_PY: ("a + b", "sum((a, b))")})
    assert project.run("rebase", "--continue", "--json").by_fix("method") == {"sum": "resolved"}
    assert project.config["fix"][-1]["requires"] == ["plus"]


@pytest.mark.parametrize("asked", [["nowhere"], ["v1", "--repo", "missing"]])
def test_a_commit_that_is_not_found_gets_a_hint_that_suits_a_pick(bare, asked):
    assert "Check the revision" in bare.run("pick", *asked, code=69).err.splitlines()[-1]
