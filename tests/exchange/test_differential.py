"""Random histories, written by git and GNU diff, must import as the edited tree or be refused."""

import os
import random
import subprocess

import pytest

from gpatch.engine.diff.blob import Blob
from gpatch.errors import InputError
from gpatch.exchange.incoming import read_incoming
from gpatch.exchange.patching import apply_loosely
from support.project import git, write
from support.random_trees import check_out, history

MESSAGES = ["", "A rule:\n\n---\n\nMore.", "Only in debug: z.\n\nFrom now on.", "- a\n+ b"]
SEEDS = int(os.environ.get("DIFFERENTIAL_SEEDS", "12"))

# These hold every change, so they must import.
WHOLE = [
    "diff --binary base HEAD",
    "diff --binary -U0 -B --no-renames base HEAD",
    "diff --binary -U1 -C -C --full-index base HEAD",
    "diff --binary -D --stat --summary -p base HEAD",
    "diff --binary --no-prefix --patch-with-raw -W base HEAD",
    "diff --binary --src-prefix=old/ --dst-prefix=new/ -R HEAD base",
    "log -p --binary --reverse base..",
    "log -p --binary --reverse --stat -C --format=fuller base..",
    "log -p --binary --reverse --oneline --stat base..",
    "format-patch --stdout base",
    "format-patch --stdout -C --cover-letter --interdiff=HEAD^ -v2 base",
    "format-patch --stdout -N --cover-letter --range-diff=base..HEAD^ base",
    "format-patch --stdout -p -D --base=base base",
]
LOSSY = [
    "diff base HEAD",
    "diff --binary --word-diff base HEAD",
    "diff --binary --color base HEAD",
    "diff --binary -D -B base HEAD",
    "diff --binary -B -C base HEAD",
    "log -p --binary --reverse -B -M base..",
    "diff --stat base HEAD",
    "log -p --binary base..",
    "log -p --binary --stat --oneline base..",
    "log -p --binary --reverse --format= base..",
    "log -p --binary --reverse --stat --format=%s base..",
    "format-patch --stdout --attach base",
    "format-patch --stdout --no-binary base",
]
GNU = ["-ruN", "-ru", "-rupaN", "-rN -U0", "-rN", "-rcN", "-reN", "-rnN", "-rq"]


def imported(path, tree):
    """The tree after importing, or why the import is refused."""
    try:
        for each in read_incoming([path], None):
            if each.patch:
                applied = apply_loosely(each.patch, tree)
                if applied.rejects:
                    return applied.rejects[0].cause
                tree = {path: blob for path, blob in (tree | applied.edits).items() if blob}
    except InputError as error:
        return error.cause
    return tree


@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_git_writes(tmp_path, seed):
    chance, repository = random.Random(seed), tmp_path / "repository"
    trees = history(chance)
    git(tmp_path, "init", "-q", "--template=", repository)
    for number, tree in enumerate(trees):
        check_out(repository, tree)
        git(repository, "add", "-A")
        git(repository, "commit", "-qm", f"Step {number}\n\n{chance.choice(MESSAGES)}")
    git(repository, "tag", "base", "HEAD~3")
    for command in WHOLE + LOSSY:
        text = git(repository, *command.split()).encode(errors="surrogateescape")
        write(tmp_path, {"in.patch": text, "series": "in.patch\n"})
        # A quilt series reads a mailbox as one patch file, and always strips one directory.
        is_also_quilt = command.startswith("format-patch") and "--attach" not in command
        for name in ["in.patch", "series"] if is_also_quilt else ["in.patch"]:
            result = imported(tmp_path / name, trees[0])
            # Commits that only move files may apply in both orders, with different results.
            may_refuse = command in LOSSY or "which of its commits is the oldest" in str(result)
            if not (may_refuse and isinstance(result, str)):
                assert result == trees[-1], (command, name)


@pytest.mark.skipif(
    b"GNU" not in subprocess.run(["diff", "--version"], capture_output=True).stdout,
    reason="GNU diff is not installed",
)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_gnu_diff_writes(tmp_path, seed):
    # GNU diff has no way to show modes, and -N takes an empty file for a missing one.
    old, *_, new = (
        {path: Blob(blob.data) for path, blob in tree.items() if blob.data}
        for tree in history(random.Random(seed))
    )
    check_out(tmp_path / "lib.orig", old)
    check_out(tmp_path / "lib", new)
    for options in GNU:
        command = ["diff", *options.split(), "lib.orig", "lib"]
        text = subprocess.run(command, cwd=tmp_path, capture_output=True).stdout
        write(tmp_path, {"in.patch": text})
        result = imported(tmp_path / "in.patch", old)
        if (text and options == "-rupaN") or not isinstance(result, str):
            assert result == new, options
