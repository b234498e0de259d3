"""Random mixtures of gpatch commands, git commands, hand edits and pulls never lose work.

Every edit adds a word that occurs nowhere else, and nobody removes one. So after each gpatch
command, each word must still be in the series or the work tree, or in a backup that it named.
STATEFUL_EXAMPLES sets the number of runs.
"""

import os
import re
import shutil
import subprocess
from itertools import count

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from support.project import Project, contents, gpatch, write

pytestmark = pytest.mark.slow

WORD = re.compile(r"word\d+x")
MODULE = "".join(f"def f{n}(x):\n    y = x + {n}\n    return y * {n}\n\n\n" for n in range(4))
PATHS = st.sampled_from(["pkg/a.py", "pkg/b.py"])
PICKS = st.integers(0, 11)
GIT_COMMANDS = [
    "add -A",
    "commit -qam Mine",
    "commit -qa --amend --no-edit",
    "commit -qa --amend -m Reworded",
    "commit -qa --fixup HEAD~1",
    "reset -q HEAD~1",
    "reset -q --keep HEAD~1",
    "stash -q",
    "stash pop -q",
    "branch -f old",
    "switch -q old",
    "switch -q main",
    "cherry-pick old",
    "merge -q --no-edit old",
]
GPATCH_COMMANDS = [
    "refresh",
    "refresh",
    "refresh FIX",
    "refresh FIX",
    "apply",
    "revert FIX",
    "reset",
    "undo",
    "new NAME --no-test",
    "drop FIX",
    "rename FIX NAME",
    "split FIX --by-file",
    "split FIX --into NAME --hunk 1",
    "squash FIX --into OTHER",
    "move FIX --before OTHER",
]


def words(text):
    return set(WORD.findall(text))


def words_below(directory):
    return words(str(contents(directory)))


class Team(RuleBasedStateMachine):
    def __init__(self, template, directory):
        super().__init__()
        self.directory = directory
        self.root = shutil.copytree(template, directory / "series")
        self.tree = self.root / "work/v1"
        self.numbers = count(100)

    def teardown(self):
        shutil.rmtree(self.directory)

    def word(self):
        return f"word{next(self.numbers)}x"

    def git(self, *arguments):
        """git may refuse, or stop at a conflict, and the user goes on regardless."""
        done = subprocess.run(["git", *arguments], cwd=self.tree, capture_output=True, text=True)
        return done.stdout

    def fix(self, pick):
        names = re.findall(r'\[\[fix]]\nname = "(.*)"', (self.root / "series.toml").read_text())
        return names[pick % len(names)] if names else "none"

    def edit(self, file, pick, is_insertion):
        lines = file.read_text().split("\n")
        at = [n for n, line in enumerate(lines) if line.startswith("    ")][pick % 8]
        lines[at] += f"\n    # {self.word()}" if is_insertion else f"  # {self.word()}"
        file.write_text("\n".join(lines))

    @rule(path=PATHS, pick=PICKS, is_insertion=st.booleans(), then=st.sampled_from(GIT_COMMANDS))
    def edit_and_use_git(self, path, pick, is_insertion, then):
        self.edit(self.tree / path, pick, is_insertion)
        self.git(*then.split())

    @rule(path=PATHS, pick=PICKS, is_insertion=st.booleans())
    def edit_and_refresh(self, path, pick, is_insertion):
        self.edit(self.tree / path, pick, is_insertion)
        self.use_gpatch("refresh FIX", pick)

    @rule(path=PATHS)
    def stage_an_edit_and_take_it_back(self, path):
        text = (self.tree / path).read_text()
        write(self.tree, {path: f"{text}# {self.word()}\n"})
        self.git("add", path)
        write(self.tree, {path: text})

    @rule(command=st.sampled_from(GIT_COMMANDS))
    def use_git(self, command):
        self.git(*command.split())

    @rule(script=st.sampled_from(["2s/pick/fixup/", "1{h;d};2G", "1d"]))
    def rebase_interactively(self, script):
        self.git("-c", f"sequence.editor=sed -i.bak '{script}'", "rebase", "-i", "upstream")
        self.git("rebase", "--abort")

    @rule(pick=PICKS, where=st.sampled_from(["top", "end"]))
    def write_a_note_in_a_patch(self, pick, where):
        file = self.root / f"patches/v1/{self.fix(pick)}.patch"
        if file.exists():
            text, note = file.read_text(), f"\nSee {self.word()}.\n"
            noted = text.replace("\ndiff --git", f"{note}\ndiff --git", 1)
            file.write_text(noted if where == "top" else text + note)

    @rule(path=PATHS, pick=PICKS, is_insertion=st.booleans(), is_new=st.booleans())
    def pull(self, path, pick, is_insertion, is_new):
        """A colleague edits a fix, or adds one, in a clone of the series."""
        clone, no_work = self.directory / "clone", shutil.ignore_patterns("work")
        shutil.rmtree(clone, ignore_errors=True)
        shutil.copytree(self.root, clone, ignore=no_work)
        name = f"theirs{next(self.numbers)}" if is_new else self.fix(pick)
        if gpatch(*(["new", name] if is_new else ["apply"]), cwd=clone, code=None).code == 0:
            self.edit(clone / "work/v1" / path, pick, is_insertion)
            if gpatch("refresh", name, cwd=clone, code=None).code == 0:
                shutil.copytree(clone, self.root, ignore=no_work, dirs_exist_ok=True)

    @rule(command=st.sampled_from(GPATCH_COMMANDS), pick=PICKS)
    def use_gpatch(self, command, pick):
        values = {"FIX": self.fix(pick), "OTHER": self.fix(pick + 1)}
        values["NAME"] = f"fix{next(self.numbers)}"
        arguments = [values.get(word, word) for word in command.split()]
        before, files = self.every_word(), contents(self.root)
        in_patches, uncommitted = self.in_patches(), self.uncommitted()

        result = gpatch(*arguments, cwd=self.root, code=None)

        said = f"gpatch {' '.join(arguments)}: {result}"
        assert result.code in (0, 2, 64, 65), said
        if result.code:
            assert contents(self.root) == files, said
        assert before <= self.every_word() | self.in_named_backups(result.out + result.err), said
        if arguments[0] not in ("drop", "undo"):
            assert in_patches <= self.in_patches(), said
        if arguments[0] == "refresh" and not result.code:
            assert uncommitted <= self.in_patches(), said
            assert not self.git("status", "--porcelain"), said
            patches = "".join(file.read_text() for file in self.root.glob("patches/v1/*"))
            assert not re.search(r"^\+(<{7}|>{7})", patches, re.MULTILINE), said

    def in_patches(self):
        return words_below(self.root / "patches")

    def uncommitted(self):
        return words_below(self.tree) - words(self.git("grep", "word", "HEAD"))

    def every_word(self):
        branches = self.git("for-each-ref", "--format=%(refname)", "refs/heads").split()
        in_git = self.git("grep", "word", "HEAD", *branches) + self.git("grep", "--cached", "word")
        return words_below(self.root) | words(in_git)

    def in_named_backups(self, said):
        found = set()
        for ref in re.findall(r"refs/gpatch/backup/\d+", said):
            found |= words(self.git("log", "-p", "-m", ref))
        for directory in re.findall(r"work/\.gpatch/undo/\d+", said):
            found |= words_below(self.root / directory)
        return found


def test_no_work_is_lost(tmp_path):
    project = Project(tmp_path, {"pkg/a.py": MODULE, "pkg/b.py": MODULE})
    project.add_fix("one", {"pkg/a.py": ("x + 1", "x + 1  # word1x")})
    project.add_fix("two", {"pkg/a.py": ("y * 1", "y * 1  # word2x")})
    project.add_fix("three", {"pkg/b.py": ("x + 2\n", "x + 2\n    # word3x\n")})
    for command in ("lock", "refresh", "apply"):
        project.run(command)
    shutil.rmtree(project.root / "work/.gpatch")  # so that undo never removes the work tree
    subprocess.run(["git", "branch", "old"], cwd=project.work(), check=True)
    runs = count()
    run_state_machine_as_test(
        lambda: Team(project.root, tmp_path / f"run-{next(runs)}"),
        settings=settings(
            max_examples=int(os.environ.get("STATEFUL_EXAMPLES", "6")),
            stateful_step_count=20,
            phases=[Phase.generate],  # shrinking would run git for many minutes
        ),
    )
