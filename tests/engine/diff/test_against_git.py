"""The reader, the engine and the writer, against git and unidiff, on random trees."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unidiff import PatchSet

from gpatch.engine.diff.blob import EXECUTABLE, REGULAR, Blob
from gpatch.engine.diff.compare import compare
from gpatch.engine.diff.parser import read_patch
from gpatch.engine.diff.writer import write_changes
from gpatch.engine.plan import PriorState, plan_apply, plan_revert
from gpatch.engine.stack import Stack
from support.project import contents, git, write

PATHS = ["one", "two", "a/b", "b/one", "sp ace/x y", "é", 'q"\\', "one b/one"]
PIECES = [b"a\n", b"b\n", b"c\r\n", b"\n", b"\r", b"\x0c", b"\xe9\n", b"-- \n", b"--\n", b"end"]
PIECES += [b"-- a/one\n", b"++ b/one\n", b"@@ -1 +1 @@\n", b"\\ x\n", b" 1 file changed\n"]
texts = st.lists(st.sampled_from(PIECES), max_size=25)
modes = st.sampled_from([REGULAR, REGULAR, EXECUTABLE])


@st.composite
def tree_pairs(draw):
    old = draw(st.dictionaries(st.sampled_from(PATHS), texts, max_size=3))
    new = {}
    for path, pieces in old.items():
        for _ in range(draw(st.sampled_from([1, 1, 1, 0, 2]))):
            edited = list(pieces)
            for _ in range(draw(st.integers(0, 3))):
                at = draw(st.integers(0, len(edited)))
                inserted = draw(st.lists(st.sampled_from([*PIECES, b"\0"]), max_size=2))
                edited[at : at + draw(st.integers(0, 2))] = inserted
            new[draw(st.sampled_from([path] * 12 + PATHS))] = edited
    new |= draw(st.dictionaries(st.sampled_from(PATHS), texts, max_size=1))
    return [
        {path: Blob(b"".join(pieces), draw(modes)) for path, pieces in tree.items()}
        for tree in (old, new)
    ]


def write_commits(directory, tree):
    for entry in set(os.listdir(directory)) - {".git"}:
        (shutil.rmtree if (directory / entry).is_dir() else os.unlink)(directory / entry)
    for path, blob in tree.items():
        write(directory, {path: blob.data})
        (directory / path).chmod(blob.mode)


def git_diff(old, new, *options):
    with tempfile.TemporaryDirectory() as name:
        git(name, "init", "-q", "--template=")
        write_commits(Path(name), old)
        git(name, "add", "-A")
        base = git(name, "write-tree").strip()
        write_commits(Path(name), new)
        git(name, "add", "-A")
        diff = git(name, "diff", "--cached", "--binary", *options, base)
    return diff.encode(errors="surrogateescape")


def after(tree, plan):
    assert not plan.blocked
    return {path: blob for path, blob in (tree | plan.edits()).items() if blob}


@settings(max_examples=120)
@given(
    tree_pairs(), st.integers(0, 3), st.sampled_from(["--no-renames", "-M", "-C30"]), st.booleans()
)
@pytest.mark.slow
def test_what_git_writes_is_applied_and_reverted(trees, context, renames, to_crlf):
    old, new = trees
    if old != new:
        diff = git_diff(old, new, f"-U{context}", renames)
        stack = Stack([read_patch("fix", diff.replace(b"\n", b"\r\n") if to_crlf else diff)])
        assert after(old, plan_apply(stack, old, PriorState(), ["fix"])) == new
        assert plan_apply(stack, new, PriorState(), ["fix"]).exit_code == 0
        assert after(new, plan_revert(stack, new, PriorState(), None)) == old


@settings(max_examples=100)
@given(tree_pairs())
def test_what_the_writer_writes_is_applied_by_git(trees):
    old, new = trees
    paths = [path for path in sorted(old | new) if old.get(path) != new.get(path)]
    diff = write_changes([each for p in paths for each in compare(p, old.get(p), new.get(p))])
    with tempfile.TemporaryDirectory() as name:
        write_commits(Path(name), old)
        git(name, "apply", "--allow-empty", "--whitespace=nowarn", input=diff)
        assert {path: Blob(*file) for path, file in contents(name).items()} == new
    assert not diff or write_changes(read_patch("fix", diff).changes) == diff


@settings(max_examples=100)
@given(texts, texts, st.integers(0, 3))
@pytest.mark.slow
def test_unidiff_reads_the_same_hunks(old, new, context):
    trees = ({"file": Blob(b"".join(pieces))} for pieces in (old, new))
    if diff := git_diff(*trees, f"-U{context}"):
        [theirs] = PatchSet([line + "\n" for line in diff.decode("latin-1").split("\n")[:-1]])
        [ours] = read_patch("fix", diff).changes
        assert [
            (hunk.start + bool(hunk.old_count), [line.removesuffix(b"\n") for line in hunk.lines])
            for hunk in ours.hunks
        ] == [
            (
                hunk.source_start,
                [str(line)[:-1].encode("latin-1") for line in hunk if line.line_type != "\\"],
            )
            for hunk in theirs
        ]
