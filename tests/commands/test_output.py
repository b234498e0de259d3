"""The whole output of the common paths and errors, as a person sees it.

After an intended change, run this with UPDATE_SNAPSHOTS=1, and read the diff of output/.
"""

import re
import shlex
from pathlib import Path

import pytest

from support.history import commit
from support.project import git, write
from support.proving import PYTHON, TEST_PLUS, with_a_tested_fix
from support.snapshots import assert_snapshot

SNAPSHOTS = Path(__file__).with_name("output")
CALC = "pkg/calc.py"


class Transcript:
    def __init__(self, project):
        self.project = project
        self.text = ""

    def run(self, line, *hidden):
        result = self.project.run(*shlex.split(line), *hidden, code=None)
        errors = "".join(f"! {each}\n" for each in result.err.splitlines())
        self.text += f"$ gpatch {line}\n{result.out}{errors}[exit {result.code}]\n\n"
        hints = "\n".join(each for each in result.err.splitlines() if each.startswith("hint: "))
        if result.code:
            assert f"'gpatch {line}'" not in hints, "a hint repeats the command that failed"
        assert not re.search(r"'gpatch [^']*\b(RELEASE|OLD_REVISION)\b", hints)

    def matches(self, name):
        text = re.sub(
            r"\S*/home\d+/", "HOME/", self.text.replace(str(self.project.directory), "TMP")
        )
        text = re.sub(r"\b(?=[0-9a-f]*\d)[0-9a-f]{7,40}\b|\b[a-f]{7,40}\b", "HASH", text)
        assert_snapshot(SNAPSHOTS / f"{name}.txt", text)


@pytest.fixture
def shell(project):
    return Transcript(project)


def test_using_a_series(project, shell):
    target = project.stock()
    for line in ("status", "apply", "check", "revert label", "check", "show plus", "lint"):
        shell.run(line)
    for line in ("apply plus --dry-run", "apply plus", "apply pi", "check", "revert"):
        shell.run(f"{line} --target ../target")
    write(target, {CALC: ("a - b", "a * b")})
    shell.run("apply --target ../target")
    shell.run("bundle -o fixes.pyz")
    shell.matches("using")


def test_writing_fixes(project, shell):
    shell.run("refresh")
    shell.run("new readme -m 'Describe the package' --no-test")
    write(project.work(), {"README": "Sums.\n", CALC: ("ValueError", "TypeError")})
    for line in (
        "status",
        "rename readme docs",
        "refresh",
        "split readme --into error --path pkg",
        "move error --before plus",
        "squash label --into plus",
        "drop error",
        "undo",
    ):
        shell.run(line)
    write(project.work(), {"pkg/__init__.py": "STRAY = 1\n"})
    shell.run("refresh")
    shell.run("reset")
    shell.matches("writing")


def test_rebasing(project, shell):
    project.run("refresh")
    commit(project.upstream, "Multiply", {CALC: ("a - b", "a * b")}, tag="v2")
    for line in ("forecast", "release add v2", "rebase --from v1 --to v2", "rebase --continue"):
        shell.run(line)
    shell.run("status")
    git(project.work("v2"), "checkout", "HEAD", "--", CALC)
    write(project.work("v2"), {CALC: ("a * b", "a + b")})
    for line in ("rebase --continue", "status", "rebase --continue", "apply"):
        shell.run(line)
    shell.matches("rebasing")


@pytest.mark.slow
def test_proving(tmp_path):
    shell = Transcript(with_a_tested_fix(tmp_path))
    shell.run("verify", *PYTHON)
    write(shell.project.root, {"tests/test_plus.py": TEST_PLUS.replace("== 3", "> 0")})
    shell.run("status")
    shell.run("verify", *PYTHON)
    shell.matches("proving")


def test_errors(project, shell):
    for line in (
        "aply",
        "apply pie",
        "apply -r v2",
        "apply --target nowhere",
        "apply --source lib=../nowhere",
        "check",
        "rebase",
        "new plus",
        "import nothing.patch",
    ):
        shell.run(line)
    write(project.root, {project.patch("pi"): None})
    shell.run("apply")
    write(project.root, {"series.toml": ('name = "pi"', 'name = "pi"\nrequire = ["plus"]')})
    shell.run("status")
    shell.matches("errors")
