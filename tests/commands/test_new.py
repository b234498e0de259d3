import subprocess
import sys

import pytest

from support.installs import SOURCES, Environment, wheel
from support.project import CALC, PACKAGE, Project, contents, git, write

CALC_PY = "pkg/calc.py"
EDIT = {CALC_PY: ("value < 0", "value <= 0")}


def changed_lines(project, fix):
    lines = project.patch(fix).read_text().splitlines()
    return [line for line in lines if line[:1] in "+-" and line[:3] not in ("", "+++", "---")]


ONLY_THE_EDIT = ["-    if value < 0:", "+    if value <= 0:"]


@pytest.fixture
def tree(project):
    project.run("apply")
    return project.work()


@pytest.fixture
def two_upstreams(project):
    write(project.directory, {"other/dep/__init__.py": "x = 1\n", "other/README": "Dep.\n"})
    write(project.root, {"series.toml": ('lib = "v1"', 'lib = "v1"\ndep = "1"')})
    project.append({"upstream": {"dep": {"archive": "../other", "packages": ["dep"]}}})
    return project


@pytest.mark.slow
def test_a_fix_starts_with_one_release_a_test_notes_and_a_commit(project):
    project.add_release("v2", {})
    project.run("new", "zero", code=64)
    project.run("new", "zero", "-r", "v1", "-m", "Refuse zero")
    assert project.config["fix"][-1] == {
        "name": "zero",
        "summary": "Refuse zero",
        "not_for": ["v2"],
        "test": "tests/test_zero.py",
        "notes": "docs/fixes/zero.md",
    }
    assert git(project.work(), "log", "-1", "--format=%s") == "Refuse zero\n"
    write(project.work(), EDIT)
    project.run("refresh")
    assert changed_lines(project, "zero") == ONLY_THE_EDIT
    template = [sys.executable, "-m", "pytest", "tests/test_zero.py"]
    assert b"1 failed" in subprocess.run(template, cwd=project.root, capture_output=True).stdout


def test_its_files_go_beside_the_others_and_overwrite_nothing(project):
    project.add_fix("readme", {"README": "Hello.\n"}, test="t/a.py::one", notes="pages/a.md")
    write(project.root, {"t/test_a_b.py": "mine"})
    project.run("new", "a.b")
    assert (project.root / "t/test_a_b.py").read_text() == "mine"
    assert (project.root / "pages/a.b.md").exists()


@pytest.mark.parametrize("arguments", ["PI", "a/b", "x --upstream nope", "stray"])
def test_a_refusal_changes_nothing(project, arguments):
    project.patch("stray").write_text("mine")
    before = contents(project.root)
    project.run("new", *arguments.split(), code=64)
    assert contents(project.root) == before


def test_an_upstream_that_is_unreachable_changes_nothing(project):
    before = project.toml.read_bytes()
    project.run("new", "zero", "--source", "lib=nowhere", code=69)
    assert project.toml.read_bytes() == before


@pytest.mark.parametrize("then", [(), ("add", "-A"), ("commit", "-am", "Work in progress")])
@pytest.mark.slow
def test_edits_that_are_there_become_the_new_fix_s(project, tree, then):
    write(tree, EDIT)
    if then:
        git(tree, *then)
    assert "go to zero" in project.run("new", "zero").err
    project.run("refresh")
    assert changed_lines(project, "zero") == ONLY_THE_EDIT
    assert [fix["name"] for fix in project.config["fix"]] == ["plus", "label", "pi", "zero"]


def test_an_amended_commit_stays_its_own_fix_s(project, tree):
    write(tree, {"README": "Pi.\n"})
    git(tree, "commit", "-qa", "--amend", "--no-edit")
    write(tree, EDIT)
    project.run("new", "zero")
    project.run("refresh")
    assert "+Pi." in changed_lines(project, "pi")
    assert changed_lines(project, "zero") == ONLY_THE_EDIT


def test_edits_stay_with_a_fix_that_was_started_for_them(project):
    project.run("new", "zero")
    write(project.work(), EDIT)
    assert "go to zero" in project.run("new", "readme").err
    write(project.work(), {"README": "Hello.\n"})
    project.run("refresh")
    assert changed_lines(project, "zero") == ONLY_THE_EDIT
    assert changed_lines(project, "readme") == ["-A package.", "+Hello."]


def test_one_fix_spans_two_upstreams_and_keeps_earlier_edits(two_upstreams):
    project, tree = two_upstreams, two_upstreams.work()
    project.run("apply")
    assert not (tree / "dep").exists()
    write(tree, EDIT | {"pkg/new.py": "y = 1\n"})
    project.run("new", "both", "--upstream", "dep")
    write(tree, {"dep/__init__.py": "x = 2\n"})
    project.run("refresh")
    assert changed_lines(project, "both") == ["-x = 1", "+x = 2", *ONLY_THE_EDIT, "+y = 1"]


def test_commits_are_not_moved_onto_an_additional_upstream(two_upstreams):
    project = two_upstreams
    project.run("apply")
    write(project.work(), EDIT)
    git(project.work(), "commit", "-qam", "Mine")
    before = contents(project.root)
    assert "gpatch refresh" in project.run("new", "both", "--upstream", "dep", code=2).err
    assert contents(project.root) == before


@pytest.mark.parametrize("applied", [(), ("label",), ("plus", "label", "pi")])
@pytest.mark.slow
def test_a_target_s_edits_are_taken_over_whichever_fixes_it_has(project, tree, applied):
    target = project.stock()
    if applied:
        project.run("apply", *applied, "--target", target)
    write(target, EDIT)
    before = contents(target)
    project.run("new", "zero", "--target", target)
    assert changed_lines(project, "zero") == ONLY_THE_EDIT
    assert contents(target) == before
    project.run("check", "zero", *applied, "--target", target)
    project.run("check")
    project.run("refresh", "--check")


@pytest.mark.parametrize("has_receipt", [True, False])
def test_an_edit_beside_a_fix_does_not_take_that_fix_in(project, has_receipt):
    target = project.stock()
    if has_receipt:
        project.run("apply", "pi", "--target", target)
    else:
        write(target, {CALC_PY: ("math.e", "math.pi")})
    write(target, {CALC_PY: ("pi * squared\n", "pi * squared\n    # Unreachable.\n")})
    project.run("new", "remark", "--target", target)
    assert changed_lines(project, "remark") == ["+    # Unreachable."]


def test_an_edit_that_conflicts_with_an_absent_fix_is_refused(project):
    target = project.stock()
    write(target, {CALC_PY: ("math.e", "3")})
    before = contents(project.root)
    assert f"{CALC_PY}:16" in project.run("new", "three", "--target", target, code=2).err
    assert contents(project.root) == before


def test_a_checkout_is_taken_whole_but_for_what_is_built_or_ignored(tmp_path):
    project = Project(tmp_path, PACKAGE | {".gitignore": "/out/\n", "old": "1\n", "run": "go\n"})
    leftovers = [
        "out/a",
        "pkg/a.so",
        "pkg/__pycache__/a.pyc",
        "lib.egg-info/x",
        "build/a",
        "a.orig",
    ]
    write(project.upstream, dict.fromkeys(leftovers, "x") | {"old": None, "docs/new": "2\n"})
    (project.upstream / "run").chmod(0o755)
    result = project.run("new", "all", "--target", project.upstream)
    taken = [line.split()[-1] for line in result.err.splitlines() if "took" in line]
    assert taken == ["docs/new", "old", "run"]


def test_an_install_is_taken_without_what_it_never_had_or_its_build_made(tmp_path):
    shipped = SOURCES | {"pkg/gone.py": "g = 1\n", "pkg/stamp.py": "built = None\n"}
    project = Project(tmp_path, PACKAGE | shipped | {"pkg/tests/t.py": "t\n", "pkg/a.c": "c\n"})
    built = shipped | {"pkg/stamp.py": "built = 1\n", "pkg/generated.py": "n = 1\n"}
    environment = Environment(tmp_path / "venv")
    environment.install("uv", wheel(tmp_path, built))
    write(environment.site, {"unrelated.py": "u\n"})
    assert "no edits" in project.run("new", "night", *environment.flags, code=64).err
    write(environment.site, EDIT | {"pkg/gone.py": None, "pkg/more.py": "m = 2\n"})
    project.run("new", "night", *environment.flags)
    assert changed_lines(project, "night") == [*ONLY_THE_EDIT, "-g = 1", "+m = 2"]
    project.run("check", *environment.flags)


def test_without_a_record_only_a_module_counts_as_deleted(tmp_path):
    absent = {"pkg/gone.py": "g = 1\n", "pkg/tests/t.py": "t\n", "pkg/a.c": "c\n"}
    project = Project(tmp_path, PACKAGE | absent)
    write(tmp_path / "site", SOURCES | {"other-1.dist-info/RECORD": "other.py,,\n"})
    project.run("new", "night", "--target", tmp_path / "site")
    assert changed_lines(project, "night") == ["-g = 1"]


def test_a_checkout_has_not_deleted_an_additional_upstream(two_upstreams):
    project, target = two_upstreams, two_upstreams.stock()
    write(target, EDIT)
    project.run("new", "zero", "--target", target, "--upstream", "dep")
    assert changed_lines(project, "zero") == ONLY_THE_EDIT


def test_a_site_packages_is_never_taken_for_a_checkout(project):
    site = project.stock()
    write(site, EDIT | {"other-1.dist-info/RECORD": "", "other.py": "o = 1\n"})
    project.run("new", "zero", "--target", site)
    assert changed_lines(project, "zero") == ONLY_THE_EDIT


def test_an_additional_upstream_is_looked_at_when_asked_for(two_upstreams, tmp_path):
    project, site = two_upstreams, tmp_path / "site"
    write(site, {"pkg/__init__.py": "", CALC_PY: CALC, "dep/__init__.py": "x = 2\n"})
    assert "--upstream dep" in project.run("new", "two", "--target", site, code=64).err
    project.run("new", "two", "--target", site, "--upstream", "dep")
    assert changed_lines(project, "two") == ["-x = 1", "+x = 2"]


def test_a_new_fix_takes_neither_another_fixs_files_nor_the_index(project):
    project.run("new", "zero")
    project.run("rename", "zero", "naught")
    for name in ("zero", "readme"):
        project.run("new", name)
    assert [(fix["test"], fix["notes"]) for fix in project.config["fix"][-3:]] == [
        ("tests/test_zero.py", "docs/fixes/zero.md"),
        ("tests/test_zero_2.py", "docs/fixes/zero-2.md"),
        ("tests/test_readme.py", "docs/fixes/readme-2.md"),
    ]


def test_a_fix_with_no_patch_anywhere_is_sent_to_refresh_and_not_to_rebase(project):
    project.run("new", "zero")
    for said in (project.run("status").out, project.run("apply").err):
        assert "gpatch refresh zero" in said
        assert "rebase" not in said
    project.add_release("v2", {})
    assert (
        "lacks plus, label, pi\n    gpatch rebase --from v1 --to v2\n" in project.run("status").out
    )
    assert "--from v1 --to v2" in project.run("bundle", "-r", "v2", "-o", "b", code=65).err


@pytest.mark.parametrize("from_target", [False, True])
def test_an_optional_fix_with_no_test(project, from_target):
    target = project.stock()
    write(target, EDIT)
    flags = ["--target", target] if from_target else []
    result = project.run("new", "zero", "--optional", "--no-test", "--json", *flags)
    assert result.by_fix("test") == {"zero": None}
    assert project.config["fix"][-1] == {
        "name": "zero",
        "optional": True,
        "notes": "docs/fixes/zero.md",
    }
    assert not (project.root / "tests").exists()


@pytest.mark.parametrize("is_linked", [False, True])
def test_an_edit_to_a_hard_link_gets_a_warning(project, tmp_path, is_linked):
    target = project.stock()
    if is_linked:
        (tmp_path / "cached.py").hardlink_to(target / CALC_PY)
    write(target, EDIT)
    said = project.run("new", "zero", "--target", target).err
    assert (f"{CALC_PY} is a hard link" in said) == is_linked
