"""Rebasing fixes between releases, from the command line."""

import sys

import pytest

from support.project import CALC, Project, contents, git, write

REBASE = ("rebase", "--from", "v1", "--to", "v2", "--no-verify")


def calc(project, release="v2"):
    return (project.work(release) / "pkg/calc.py").read_text()


def methods(project, *args, code=0):
    return project.run(*args, "--json", code=code).by_fix("method")


def resolve(project, line, release="v2"):
    text = calc(project, release)
    start, end = text.index("<<<<<<<"), text.index("\n", text.index(">>>>>>>")) + 1
    write(project.work(release), {"pkg/calc.py": text[:start] + line + text[end:]})


@pytest.fixture
def conflicting(project):
    """In v2, upstream has changed the line that `plus` fixes, and `more` builds on."""
    project.add_fix("more", {"pkg/calc.py": ("a + b", "a + b + 0")})
    project.add_release("v2", {"pkg/calc.py": ("a - b", "int(a) * int(b)")})
    return project


def test_exact_merged_and_upstreamed(project):
    project.add_fix("readme", {"README": "Better.\n"}, releases=["v1"])
    project.add_fix("version", {"pkg/__init__.py": "V = 1\n"}, releases=["v1"])
    write(project.upstream, {"pkg/calc.py": ("Of a circle", "Of a disc")})
    project.add_release("v2", {"README": "Better.\n"})
    before = contents(project.root)
    expected = dict.fromkeys(["plus", "label", "version"], "exact")
    expected |= {"pi": "merged", "readme": "upstreamed"}
    assert methods(project, *REBASE, "--dry-run") == expected
    assert contents(project.root) == before

    assert methods(project, *REBASE) == expected
    readme, version = project.config["fix"][3:]
    assert "v2" in readme["not_needed"]
    assert not project.patch("readme", "v2").exists()
    assert version["releases"] == ["v1", "v2"]
    project.run("apply", "-r", "v2", "--target", project.stock("v2"))
    project.run("refresh", "-r", "v2", "--check")
    assert methods(project, *REBASE) == {}


def test_a_resolved_fix_is_marked_for_review_with_the_difference(project):
    project.add_release("v2", {"pkg/calc.py": ("radius * radius", "radius**2")})
    shown = project.run(*REBASE).out
    assert "pi     resolved  needs review" in shown
    assert "+     squared = radius**2" in shown


@pytest.mark.slow
def test_a_conflict_holds_back_only_the_fixes_that_need_it(conflicting):
    result = conflicting.run(*REBASE, "--json", code=2)
    assert result.by_fix("method") == {
        "plus": "conflict",
        "label": "resolved",
        "pi": "exact",
        "more": "held",
    }
    assert "Release v2" in result.by_fix("conflicts")["plus"][0]["commits"][0]
    assert "gpatch rebase --continue" in result.err
    assert sorted(path.stem for path in conflicting.patch("pi", "v2").parent.iterdir()) == [
        "label",
        "pi",
    ]
    assert "||||||| v1" in calc(conflicting)
    assert "rebase is in progress" in conflicting.run("refresh", "-r", "v2", code=2).err
    assert "pkg/calc.py:7" in conflicting.run("rebase", "--continue", code=2).err

    resolve(conflicting, "    total = a + b\n")
    assert methods(conflicting, "rebase", "--continue") == {"plus": "resolved", "more": "exact"}
    assert 'total = a + b + 0\n    label = "total"' in calc(conflicting)
    conflicting.run("check", "-r", "v2")
    conflicting.run("refresh", "-r", "v2", "--check")
    conflicting.run("rebase", "--continue", code=64)


@pytest.mark.parametrize("line", ["    total = (a +\n", "    total = a + c\n"])
@pytest.mark.slow
def test_a_broken_resolution_is_refused(conflicting, line):
    conflicting.run(*REBASE, code=2)
    resolve(conflicting, line)
    conflicting.run("rebase", "--continue", code=2)
    assert not conflicting.patch("plus", "v2").exists()


@pytest.mark.slow
def test_a_resolution_is_reused_for_the_next_release(conflicting):
    conflicting.run(*REBASE, code=2)
    resolve(conflicting, "    total = a + b\n")
    conflicting.run("rebase", "--continue")
    conflicting.add_release("v3", {"README": "Three.\n"})
    result = conflicting.run("rebase", "--from", "v1", "--to", "v3", "--no-verify", "--json")
    assert result.by_fix("rules")["plus"] == ["remembered"]
    assert calc(conflicting, "v3") == calc(conflicting)


def test_abort_keeps_what_was_rebased_and_backs_up_the_rest(conflicting):
    conflicting.run(*REBASE, code=2)
    resolve(conflicting, "    total = half_done\n")
    backup = conflicting.run("rebase", "--abort", "--json").json["backup"]
    assert "half_done" in git(conflicting.work("v2"), "show", f"{backup}:pkg/calc.py")
    assert not git(conflicting.work("v2"), "status", "--porcelain")
    assert methods(conflicting, *REBASE, code=2) == {"plus": "conflict", "more": "held"}


def test_a_named_fix_is_replaced_and_later_ones_are_restacked(project):
    project.add_release("v2", {"README": "Two.\n"})
    project.run(*REBASE)
    write(project.work("v2"), {"pkg/calc.py": ("math.pi", "3")})
    assert "gpatch refresh" in project.run(*REBASE, "plus", code=2).err
    project.run("refresh", "-r", "v2")

    project.run("apply", "-r", "v1")
    write(project.work(), {"pkg/calc.py": ("a + b", "b + a")})
    project.run("refresh", "-r", "v1")
    assert methods(project, *REBASE, "plus")["plus"] == "exact"
    assert 'b + a\n    label = "total"' in calc(project)
    assert "return 3 * squared" in calc(project)


@pytest.mark.slow
def test_nothing_is_written_while_a_fix_that_the_release_has_would_break(project):
    project.add_release("v2", {"README": "Two.\n"})
    project.run(*REBASE)
    project.append({"fix": [{"name": "later", "releases": ["v2"]}]})
    project.write_patch("later", {"README": "Two, by hand.\n"}, "v2")
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "math.pi"), "NEWS": "pi\n"})
    project.write_patch("later", {"NEWS": "later\n"}, "v2")
    before = contents(project.root / "patches")
    assert methods(project, *REBASE, "pi", code=2) == {"pi": "exact", "later": "conflict"}
    assert contents(project.root / "patches") == before
    write(project.work("v2"), {"NEWS": "pi\nlater\n"})
    project.run("rebase", "--continue")
    assert (project.work("v2") / "NEWS").read_text() == "pi\nlater\n"
    assert project.config["fix"][-1]["requires"] == ["pi"]


def test_an_override_is_remembered_and_never_pinned(project):
    write(project.upstream, {"README": "Nightly.\n"})
    git(project.upstream, "commit", "-qam", "Nightly")
    project.append({"release": {"v2": {"lib": "not-cut-yet"}}})
    project.run(*REBASE, code=69)
    project.run(*REBASE, "--at", "lib=line-v1")
    project.run("refresh", "-r", "v2", "--check")
    assert "[pin" not in (project.root / "series.lock").read_text()


@pytest.mark.slow
def test_a_release_whose_branch_moved_is_rebased_onto_itself(project):
    project.run("apply")
    write(project.upstream, {"pkg/calc.py": ("a - b", "a * b")})
    git(project.upstream, "commit", "-qam", "Move the tag")
    git(project.upstream, "tag", "-f", "v1")
    onto_itself = ("rebase", "--from", "v1", "--to", "v1", "--no-verify")
    before = contents(project.root)
    project.run(*onto_itself, code=2)
    project.run("rebase", "--abort")
    assert contents(project.root) == before

    project.run(*onto_itself, code=2)
    resolve(project, "    total = a + b\n", "v1")
    project.run("rebase", "--continue")
    project.run("apply", "--target", project.stock())


@pytest.mark.slow
def test_a_conflict_with_no_markers_is_not_resolved_by_leaving_it(project):
    project.add_fix("no-readme", {"README": None})
    project.add_release("v2", {"README": "Two.\n"})
    project.run(*REBASE, code=2)
    assert "still in conflict" in project.run("rebase", "--continue", code=2).err
    write(project.work("v2"), {"README": None})
    assert methods(project, "rebase", "--continue") == {"no-readme": "resolved"}


@pytest.mark.parametrize(
    ("upstream", "verdict", "code"),
    [
        (("import math", "import math, os"), "proven", 0),
        (("import math", "import math\nmath.e = math.pi"), "no-effect", 1),
    ],
)
@pytest.mark.slow
def test_it_ends_by_verifying_what_it_rebased(project, upstream, verdict, code):
    test = "from pkg.calc import area\n\n\ndef test_area():\n    assert area(1) > 3\n"
    write(project.root, {"test_pi.py": test, "series.toml": ('"pi"', '"pi"\ntest = "test_pi.py"')})
    project.add_release("v2", {"pkg/calc.py": upstream})
    result = project.run(*REBASE[:-1], "--python", sys.executable, "--json", code=code)
    assert result.by_fix("verdict") == {"plus": "untested", "label": "untested", "pi": verdict}


def test_a_fix_that_the_old_release_did_not_need_is_not_skipped_in_silence(project):
    project.add_release("v2", {})
    project.run("retire", "pi", "-r", "v2", "--why", "Cured")
    project.run(*REBASE)
    git(project.upstream, "tag", "v0")
    assert "--from v1 --to v0" in project.run("release", "add", "v0").err
    project.add_release("v3", {})
    said = project.run("rebase", "--from", "v2", "--to", "v3", "--no-verify").err
    assert "pi has no patch for v3" in said
    assert "gpatch rebase pi --from v1 --to v3" in said


def test_an_upstream_that_is_only_looked_into_stays_out_of_the_work_tree(tmp_path):
    other = Project(tmp_path / "other", {"extra/__init__.py": "ONE = 1\n"}).upstream
    project = Project(tmp_path, {"pkg/calc.py": f"from extra import ONE\n{CALC}"})
    project.add_fix("one", {"pkg/calc.py": ("value < 0", "value < ONE")})
    project.add_release("v2", {"pkg/calc.py": CALC})
    project.append({"upstream": {"other": {"git": str(other), "packages": ["extra"]}}})
    project.toml.write_text(project.toml.read_text().replace("\nlib = ", '\nother = "v1"\nlib = '))
    assert project.run(*REBASE, "--json").by_fix("rules") == {"one": ["needed-import"]}
    assert not (project.work("v2") / "extra").exists()


def test_the_release_that_a_rebase_in_progress_reads_cannot_be_dropped(conflicting):
    conflicting.run("rebase", "--from", "1", "--to", "2", "--no-verify", code=2)
    assert "rebase from v1 is in progress" in conflicting.run("release", "drop", "v1", code=2).err
    assert conflicting.patch("plus").exists()


@pytest.mark.parametrize("loss", ["patch", "release"])
@pytest.mark.slow
def test_a_rebase_whose_source_went_meanwhile_can_be_aborted(conflicting, loss):
    conflicting.run(*REBASE, code=2)
    resolve(conflicting, "    total = a + b\n")
    if loss == "patch":
        conflicting.run("retire", "more", "-r", "v1", "--why", "Needless")
    else:
        write(conflicting.root, {"series.toml": ("[release.v1]", "[release.v0]")})
    assert "--abort" in conflicting.run("rebase", "--continue", code=65).err
    conflicting.run("rebase", "--abort")


def test_what_the_old_release_has_not_written_is_skipped_with_a_warning(project):
    project.add_release("v2", {})
    project.run("new", "zero", "-r", "v1")
    write(project.work(), {"README": "Not refreshed.\n"})
    said = project.run(*REBASE).err
    assert "zero is left out" in said
    assert "work/v1 has unexported changes" in said


@pytest.mark.slow
def test_a_fix_dropped_for_upstreams_code_is_not_said_to_be_upstream(project):
    project.add_release("v2", {"pkg/calc.py": ("a - b", "int(a) * int(b)")})
    project.run(*REBASE, code=2)
    resolve(project, "    total = int(a) * int(b)\n")
    assert (
        "dropped  given up, and the release's code was kept: by-hand"
        in project.run("rebase", "--continue").out
    )
    project.add_release("v3", {})
    result = project.run("rebase", "--from", "v1", "--to", "v3", "--no-verify")
    assert "dropped   given up, and the release's code was kept: remembered" in result.out
    reasons = project.config["fix"][0]["not_needed"]
    assert all("keeping upstream's code" in reasons[release] for release in ("v2", "v3"))


def test_reset_says_that_it_ends_a_rebase_in_progress(conflicting):
    conflicting.run(*REBASE, code=2)
    assert "aborted" in conflicting.run("reset", "-r", "v2").err
    conflicting.run("rebase", "--continue", code=64)
