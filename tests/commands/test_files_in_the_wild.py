"""Targets, changes and patch files as people have them. Each is applied, checked and reverted."""

import os
import random
import re
import shutil
import subprocess

import pytest

from support.project import CALC, PACKAGE, Project, contents, git, write

LINES = b"".join(b"line %d\n" % number for number in range(1, 21))
NOISE = random.Random(0).randbytes(3000) + b"\0"


def round_trip(project, expected, target=None):
    target = target or project.stock()
    unpatched = contents(target)
    project.run("check", "--target", target, code=1)
    project.run("apply", "--target", target)
    assert contents(target) == expected
    project.run("check", "--target", target)
    project.run("revert", "--target", target)
    assert contents(target) == unpatched


def as_git_has_it(project):
    return contents(project.directory / "scratch")


TARGETS = {
    "crlf": LINES.replace(b"\n", b"\r\n"),
    "mixed endings": LINES.replace(b"9\n", b"9\r\n").replace(b"11\n", b"11\r\n"),
    "lone cr": LINES.replace(b"9\n", b"9\rmore\n").replace(b"10\n", b"10\r"),
    "only cr": LINES.replace(b"\n", b"\r"),
    "form feeds": LINES.replace(b"9\n", b"9\x0c\x0b\x1c\x85\n\x0c\n"),
    "latin-1": LINES.replace(b"line", b"l\xefn\xe9"),
    "bom": b"\xef\xbb\xbf10\n",
    "no final newline": b"9\n10",
    "no final newline in the context": b"10\n11",
    "lines like a diff's": b"-- \n-- a/x\n++ b/x\n10\n@@ -1 +1 @@\n\\ No newline\n--\n",
}
CONVERSIONS = {
    "as written": lambda text: text,
    "unix2dos": lambda text: re.sub(rb"(?<!\r)\n", b"\r\n", text),
    "every lf to crlf": lambda text: text.replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.slow
def test_targets(tmp_path, kind, conversion):
    project = Project(tmp_path, {"file": TARGETS[kind]})
    project.add_fix("fix", {"file": ("10", "ten")})
    project.patch("fix").write_bytes(CONVERSIONS[conversion](project.patch("fix").read_bytes()))
    round_trip(project, as_git_has_it(project))


def test_endings_that_a_conversion_lost_are_not_guessed(tmp_path):
    project = Project(tmp_path, {"file": TARGETS["mixed endings"]})
    project.add_fix("fix", {"file": ("line 10\n", "one\r\ntwo\n" * 9)})
    project.patch("fix").write_bytes(CONVERSIONS["unix2dos"](project.patch("fix").read_bytes()))
    assert "mixed line endings" in project.run("apply", "--target", project.stock(), code=65).err


def link(name, to):
    def make(directory):
        (directory / name).unlink(missing_ok=True)
        (directory / name).symlink_to(to)

    return make


CHANGES = {
    "add": {"new/deep/file": "text\n"},
    "add an empty file": {"new": ""},
    "delete": {"dir/only": None},
    "delete an empty file": {"empty": None},
    "delete a script": {"script": None},
    "fill an empty file": {"empty": "text\n"},
    "empty a file": {"file": ""},
    "edit a script": {"script": ("run", "walk")},
    "add a final newline": {"dir/only": "only\n"},
    "drop the final newline": {"file": LINES[:-1]},
    "rename": {"file": None, "moved/file": LINES},
    "rename and edit": {"file": None, "other": LINES.replace(b"10", b"ten")},
    "a directory for a file": {"file": None, "file/inner": "text\n"},
    "a file for a directory": lambda at: (shutil.rmtree(at / "dir"), write(at, {"dir": "text\n"})),
    "set a mode": lambda at: (at / "file").chmod(0o755),
    "clear a mode": lambda at: (at / "script").chmod(0o644),
    "add a symlink": link("new", "file"),
    "retarget a symlink": link("link", "dir/only"),
    "delete a symlink": {"link": None},
    "a symlink for a file": link("script", "file"),
    "add a binary": {"new.bin": NOISE[::-1]},
    "edit a binary": {"data.bin": NOISE[:99] + b"edit" + NOISE[99:]},
    "delete a binary": {"data.bin": None},
}


@pytest.fixture
def assorted(tmp_path):
    files = {"file": LINES, "empty": "", "dir/only": "only", "script": "run\n", "data.bin": NOISE}
    project = Project(tmp_path, files, release="v0")
    (project.upstream / "script").chmod(0o755)
    (project.upstream / "link").symlink_to("file")
    project.add_release("v1", {})
    write(project.root, {"series.toml": ('[release.v0]\nlib = "v0"\n', "")})
    return project


@pytest.mark.parametrize("conversion", ["as written", "unix2dos"])
@pytest.mark.parametrize("kind", CHANGES)
@pytest.mark.slow
def test_changes(assorted, kind, conversion):
    assorted.add_fix("fix", CHANGES[kind])
    assorted.patch("fix").write_bytes(CONVERSIONS[conversion](assorted.patch("fix").read_bytes()))
    round_trip(assorted, as_git_has_it(assorted))


def test_a_copy_keeps_its_source(assorted):
    assorted.add_fix("fix", {"copy": LINES.replace(b"10", b"ten"), "file": ("line 3\n", "")})
    diff = git(assorted.directory / "scratch", "diff", "--cached", "-C", "--find-copies-harder")
    assert "copy from file" in diff
    assorted.patch("fix").write_text(diff)
    round_trip(assorted, as_git_has_it(assorted))


def test_the_same_file_twice_in_a_patch(assorted):
    assorted.add_fix("fix", {"file": ("line 10", "ten"), "new": "one\n"})
    assorted.add_fix("again", {"file": ("ten\n", "ten\nand a half\n"), "new": "two\n"})
    both = assorted.patch("fix").read_bytes() + assorted.patch("again").read_bytes()
    write(assorted.root, {"series.toml": ('[[fix]]\nname = "again"\n', "")})
    assorted.patch("fix").write_bytes(both)
    round_trip(assorted, as_git_has_it(assorted))


COMMITS = {
    "edit and rename": [
        {"file": ("10", "ten")},
        {"file": None, "other": LINES.replace(b"10", b"ten")},
    ],
    "add and rename": [{"new": "text\n"}, {"new": None, "newer": "text\n"}],
    "rename twice": [{"file": None, "one": LINES}, {"one": None, "two": LINES}],
    "rename and refill": [{"file": None, "one": LINES}, {"file": "text\n"}],
}


@pytest.mark.parametrize("kind", COMMITS)
def test_several_commits_in_a_patch_file(assorted, kind):
    assorted.add_fix("fix", {})
    scratch = assorted.directory / "scratch"
    for files in COMMITS[kind]:
        write(scratch, files)
        git(scratch, "add", "-A")
        git(scratch, "commit", "-qm", "Step")
    assorted.patch("fix").write_text(git(scratch, "format-patch", "--stdout", "-2"))
    round_trip(assorted, as_git_has_it(assorted))


@pytest.mark.parametrize("option", ["core.quotePath=true", "core.quotePath=false", "diff.noprefix"])
@pytest.mark.parametrize(
    "path", ["my dir/a b.txt", "x/[id] (1).txt", "dä/ü.txt", 'say "hi"\t\\.txt', "a/b/c", "-n"]
)
@pytest.mark.slow
def test_paths(tmp_path, path, option):
    project = Project(tmp_path, {path: LINES, f"{path} old": "moved\n", f"{path}.sh": "run\n"})

    def change(directory):
        write(directory, {path: ("10", "ten"), f"{path} old": None, f"{path} new": "moved\n"})
        write(directory, {f"{path} empty": "", f"{path} added": "added\n"})
        (directory / f"{path}.sh").chmod(0o755)

    project.add_fix("fix", change)
    project.patch("fix").write_text(git(tmp_path / "scratch", "-c", option, "diff", "--cached"))
    round_trip(project, as_git_has_it(project))


@pytest.mark.parametrize("names", [("a", "b"), ("lib-1.0.orig", "lib-1.0")])
def test_diff_u_with_timestamps(assorted, names):
    assorted.add_fix("fix", {"file": ("10", "ten"), "dir/only": None, "a new/one": "text\n"})
    assorted.stock(name=names[0])
    new = shutil.copytree(
        assorted.directory / "scratch", assorted.directory / names[1], symlinks=True
    )
    command = ["diff", "-ruN", "-x", ".git", "-x", "link", *names]
    diff = subprocess.run(command, cwd=assorted.directory, capture_output=True).stdout
    assorted.patch("fix").write_bytes(diff)
    round_trip(assorted, contents(new))


MAIL = """\
From 1234567890123456789012345678901234567890 Mon Sep 17 00:00:00 2001
From: Tests <tests@example.invalid>
Subject: [PATCH] Fix two sums

{}
---
 pkg/calc.py | 4 ++--
 1 file changed, 2 insertions(+), 2 deletions(-)

"""
QUOTED = "--- a/pkg/calc.py\n+++ b/pkg/calc.py\n@@ -3 +3 @@\n-import math\n+import cmath\n"


def headed(header):
    return lambda text: header + text[text.index("@@") :]


def renumbered(text):
    return re.sub(r"(?m)^@@ -\d+(,\d+) \+\d+", r"@@ -400\1 +1", text)


def unhashed(text):
    return re.sub(r"index .*\n", "", text)


SOUND = {
    "bom": lambda text: "\ufeff" + text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "crlf without a final newline": lambda text: text.replace("\n", "\r\n")[:-2],
    "blank context trimmed": lambda text: text.replace("\n \n", "\n\n").replace("\n \n", "\n\n"),
    "no final newline": lambda text: text[:-1],
    "blank lines after": lambda text: text + "\n  \n",
    "wrong line numbers": renumbered,
    "wrong line numbers and no hash": lambda text: unhashed(renumbered(text)),
    "wrong line numbers and no final newline": lambda text: renumbered(text)[:-1],
    "mail": lambda text: MAIL.format("- A list\n+ of points") + text + "-- \n2.43.0\n\n",
    "mail, trimmed": lambda text: MAIL.format("Words.") + text + "--\n2.43.0\n",
    "a quoted diff": lambda text: MAIL.format("Not this:\n\n" + QUOTED) + text,
    "a quoted git diff": lambda text: MAIL.format("diff --git a/x b/x\n" + QUOTED) + text,
    "an indented diff": lambda text: re.sub(r"(?m)^(?=.)", "    ", QUOTED) + "\n" + text,
    "no prefix": headed("--- pkg/calc.py\n+++ pkg/calc.py\n"),
    "against a backup": headed(
        "--- pkg/calc.py.orig\t2024-01-01 10:00:00.0 +0100\n+++ pkg/calc.py\t2024-01-02 10:00:00\n"
    ),
    "quilt": headed(
        f"Index: lib/pkg/calc.py\n{'=' * 67}\n--- lib.orig/pkg/calc.py\n+++ lib/pkg/calc.py\n"
    ),
    "subversion": headed(
        f"Index: pkg/calc.py\n{'=' * 67}\n"
        "--- pkg/calc.py\t(revision 7)\n+++ pkg/calc.py\t(working copy)\n"
    ),
}
BROKEN = {
    "empty": (lambda text: "", 1, "empty"),
    "html": (lambda text: f"<!DOCTYPE html>\n<html><pre>\n{text}</pre></html>\n", 1, "HTML"),
    "html, escaped": (lambda text: "\n<html><body>Sign in</body></html>", 1, "HTML"),
    "coloured": (lambda text: re.sub(r"(?m)^(.+)$", "\x1b[1m\\1\x1b[m", text), 1, "coloured"),
    "coloured changes": (lambda text: text.replace("\n- ", "\n\x1b[31m- "), 9, "coloured"),
    "crlf in part": (lambda text: text.replace("\n", "\r\n", 6), 1, "not every line"),
    "cr alone": (lambda text: text.replace("\n", "\r"), 1, "CR alone"),
    "truncated": (lambda text: text[: text.index("+    total")], 5, "truncated"),
    "only a header": (lambda text: text[: text.index("@@")], 5, "truncated"),
    "cut in its last line": (lambda text: text[:-9], 21, "truncated"),
    "past the count": (lambda text: text + "+one more\n", 22, "past the count"),
    "a diff quoted with no separator": (lambda text: f"{QUOTED}\nBut this:\n{text}", 7, "quot"),
}


@pytest.fixture
def two_hunks(tmp_path):
    project = Project(tmp_path, PACKAGE)
    fixed = CALC.replace("a - b", "a + b").replace("value < 0", "value <= 0")
    project.add_fix("fix", {"pkg/calc.py": fixed})
    return project


def rewrite(project, change):
    project.patch("fix").write_bytes(change(project.patch("fix").read_text()).encode())


@pytest.mark.parametrize("kind", SOUND)
@pytest.mark.slow
def test_patch_files(two_hunks, kind):
    rewrite(two_hunks, SOUND[kind])
    round_trip(two_hunks, as_git_has_it(two_hunks))


@pytest.mark.parametrize("kind", BROKEN)
def test_broken_patch_files_are_named_for_what_they_are(two_hunks, kind):
    change, line, cause = BROKEN[kind]
    rewrite(two_hunks, change)
    target = two_hunks.stock()
    for command in ("check", "apply"):
        error = two_hunks.run(command, "--target", target, code=65).err
        assert re.search(f"patches/v1/fix.patch:{line}: .*{cause}", error), error
    assert (target / "pkg/calc.py").read_text() == CALC


@pytest.mark.parametrize("path", ["file", "new"])
def test_a_patch_cut_in_its_last_added_line(assorted, path):
    assorted.add_fix("first", {"dir/only": "first\n"})
    assorted.add_fix("fix", {path: LINES + b"timeout = 1000\n"})
    rewrite(assorted, lambda text: text[:-3])
    target = assorted.stock()
    assert "truncated" in assorted.run("apply", "--target", target, code=65).err


def test_zero_context_applies_by_hash_or_not_at_all(assorted):
    assorted.add_fix("fix", {"file": LINES.replace(b"line 3\n", b"").replace(b"15\n", b"15\n+\n")})
    assorted.patch("fix").write_text(git(assorted.directory / "scratch", "diff", "--cached", "-U0"))
    target = assorted.stock()
    round_trip(assorted, as_git_has_it(assorted), target)
    write(target, {"file": b"line 0\n" + LINES})
    assorted.run("apply", "--target", target, code=2)
    rewrite(assorted, unhashed)
    assert "no context" in assorted.run("apply", "--target", target, code=65).err


def test_a_directory_below_an_unrelated_repository(two_hunks):
    git(two_hunks.directory, "init", "-q", "other")
    round_trip(two_hunks, as_git_has_it(two_hunks), two_hunks.stock(name="other/vendor/lib"))


def test_a_symlinked_root(two_hunks):
    os.symlink(two_hunks.stock(), two_hunks.directory / "link")
    round_trip(two_hunks, as_git_has_it(two_hunks), two_hunks.directory / "link")


def test_a_strict_umask_leaves_new_files_readable(assorted):
    assorted.add_fix("fix", CHANGES["add"])
    target, before = assorted.stock(), os.umask(0o077)
    try:
        assorted.run("apply", "--target", target)
    finally:
        os.umask(before)
    assert contents(target) == as_git_has_it(assorted)
    assert (target / "new").stat().st_mode == target.stat().st_mode


@pytest.mark.parametrize("command", ["refresh", "reset", "import"])
@pytest.mark.slow
def test_no_command_makes_a_whole_patch_of_a_cut_one(project, command):
    project.add_fix("cut", {"README": "A package.\nWith a second line.\n"})
    cut = project.patch("cut").read_bytes()[:-8]
    write(project.root, {project.patch("cut"): cut, "cut.diff": cut})
    arguments = []
    if command == "import":
        project.write_patch("cut", {"NEWS": "Whole.\n"})
        arguments = ["cut.diff"]
    before = contents(project.root, skip=["work"])
    assert "truncated" in project.run(command, *arguments, code=65).err
    assert contents(project.root, skip=["work"]) == before


def test_a_copy_that_was_edited_has_drifted_whichever_fixes_are_named(project):
    project.append({"fix": [{"name": "copy"}]})
    diff = "diff --git a/README b/NEWS\nsimilarity index 100%\ncopy from README\ncopy to NEWS\n"
    write(project.root, {project.patch("copy"): diff})
    target = project.stock()
    project.run("apply", "--target", target)
    write(target, {"NEWS": "Mine.\n"})
    shutil.rmtree(target / ".gpatch")
    project.run("check", "--target", target, code=2)
    for other in ("plus", "pi"):
        project.run("revert", other, "--target", target)
        project.run("apply", other, "--target", target)
        project.run("check", "copy", "--target", target, code=2)
