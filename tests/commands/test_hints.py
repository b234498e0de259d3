"""The commands that gpatch suggests run as printed, in a shell, from where the user is."""

import pytest

from gpatch.errors import shell_line
from support.hints import shell, suggested
from support.project import Project, gpatch, write

PLUS = {"pkg/calc.py": ("a - b", "a + b")}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "my $HOME")
    project.add_fix("plus", PLUS)
    return project


def outside(project, *arguments, code=0):
    series = project.root.relative_to(project.directory.parent)
    return gpatch("--series", series, *arguments, cwd=project.directory.parent, code=code)


@pytest.mark.parametrize(
    "word", ["plain", "two words", "it's", 'a "b"', "$HOME", "`a`", "*", "a!b\\", ""]
)
def test_a_shell_reads_a_word_back_as_it_was(word, tmp_path):
    assert shell(shell_line("printf", "[%s]", word), tmp_path) == f"[{word}]"


def test_the_hint_of_an_error_keeps_the_series(project, tmp_path):
    outside(project, "apply")
    write(project.work(), {"pkg/calc.py": ("a + b", "b + a")})
    shell(suggested(outside(project, "apply", code=None), "refresh"), tmp_path)
    assert "b + a" in project.patch("plus").read_text()


def test_a_git_command_quotes_its_path(project, tmp_path):
    outside(project, "apply")
    write(project.work(), {"pkg/calc.py": ("a + b", "b + a")})
    result = outside(project, "reset")
    assert "b + a" in shell(suggested(result, " diff "), tmp_path)
    shell(suggested(result, "undo"), tmp_path)
    assert "b + a" in (project.work() / "pkg/calc.py").read_text()


def test_the_commands_of_status_keep_the_source(project, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    project.add_release("v2", {"pkg/new.py": "x = 1\n"})
    mirror = project.upstream.rename(tmp_path / "a mirror")
    result = outside(project, "status", "--source", f"lib={mirror}")
    shell(suggested(result, "rebase"), tmp_path)
    shell(suggested(result, "apply"), tmp_path)
    assert "a + b" in (project.work("v2") / "pkg/calc.py").read_text()


def test_the_hint_of_a_lint_finding_keeps_the_series(project, tmp_path):
    project.add_release("v2", {"pkg/new.py": "x = 1\n"})
    shell(suggested(outside(project, "lint", code=1), "rebase"), tmp_path)
    assert project.patch("plus", "v2").exists()


def test_a_series_that_is_found_anyway_is_not_named(project):
    assert suggested(project.run("--series", ".", "status"), "apply") == "gpatch apply -r v1"


def test_a_login_in_a_source_is_not_printed(project):
    result = project.run("status", "--offline", "--source", "lib=https://me:secret@127.0.0.1/lib")
    assert suggested(result, "apply") == "gpatch --source lib=URL apply -r v1"


def test_a_hint_about_a_target_names_that_target(project, tmp_path):
    target = project.stock()
    outside(project, "apply", "--target", target)
    project.write_patch("plus", {"pkg/calc.py": ("a - b", "b + a")})
    shell(suggested(outside(project, "new", "more", "--target", target, code=2), "apply"), tmp_path)
    assert "b + a" in (target / "pkg/calc.py").read_text()
