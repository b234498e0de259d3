import random
import re
import shutil
import subprocess
from difflib import unified_diff

import pytest

from gpatch.engine.diff.parser import read_patch
from gpatch.exchange.fuzzy import Placement, place_hunks


def lines(letters):
    return [f"{letter}\n" for letter in letters]


def diff(old, new, context=3):
    return "".join(unified_diff(lines(old), lines(new), "a/f", "b/f", n=context)).encode()


def placed(patch, letters):
    hunks = read_patch("p", patch).changes[0].hunks
    data, placements = place_hunks("".join(lines(letters)).encode(), hunks, "f")
    return data.decode().replace("\n", ""), placements


MIDDLE = diff("0abcXdef1", "0abcYdef1")


@pytest.mark.parametrize(
    ("target", "result", "placement"),
    [
        ("0abcXdef1", "0abcYdef1", Placement(0, 0)),
        ("000abcXdef", "000abcYdef", Placement(2, 0)),
        ("0-bcXdef1", "0-bcYdef1", Placement(0, 1)),
        ("0--cXd--1", "0--cYd--1", Placement(0, 2)),
        ("0-bcXdefabcXdef", "0-bcXdefabcYdef", Placement(7, 0)),
    ],
)
def test_an_offset_is_tried_before_fuzz_and_the_file_keeps_its_context(target, result, placement):
    assert placed(MIDDLE, target) == (result, [placement])


@pytest.mark.parametrize("target", ["0ab-Xdef1", "0abcZdef1", ""])
def test_fuzz_stops_at_two_lines(target):
    assert placed(MIDDLE, target) == (target, [None])


def test_a_line_added_after_an_unended_one_stands_alone():
    hunks = read_patch("p", b"--- a/f\n+++ b/f\n@@ -1,0 +2 @@\n+b\n").changes[0].hunks
    assert place_hunks(b"a", hunks, "f")[0] == b"a\nb\n"


@pytest.mark.parametrize("hunk", [" a\n b\n c\n-X\n+Y\n d\n", " c\n-X\n+Y\n d\n e\n f\n"])
def test_a_hunk_with_uneven_context_applies_where_it_matches(hunk):
    patch = f"--- a/f\n+++ b/f\n@@ -1,5 +1,5 @@\n{hunk}".encode()
    result, [placement] = placed(patch, "0abcXdef1")
    assert (result, placement.fuzz) == ("0abcYdef1", 0)


def test_lines_that_were_appended_already_are_not_appended_again():
    assert placed(diff("abcd", "abcdX"), "abcdX") == ("abcdX", [None])


@pytest.mark.parametrize(
    ("target", "result", "placement"),
    [
        (b"a\n\tX \nb\n", b"a\nY\nb\n", Placement(0, 0, whitespace=True)),
        (b"a\r\nX\r\nb\r\n", b"a\r\nY\r\nb\r\n", Placement(0, 0, whitespace=True)),
        (b" a\nX\nb\na\nX\nb\n", b" a\nX\nb\na\nY\nb\n", Placement(3, 0)),
        (b"-\nX\n-\n a\nX\nb\n", b"-\nX\n-\n a\nY\nb\n", Placement(3, 0, whitespace=True)),
        (b"-\n X\nb\n", b"-\nY\nb\n", Placement(0, 1, whitespace=True)),
    ],
)
def test_whitespace_is_ignored_after_offsets_and_before_fuzz(target, result, placement):
    hunks = read_patch("p", diff("aXb", "aYb")).changes[0].hunks
    assert place_hunks(target, hunks, "f", ignore_whitespace=True) == (result, [placement])


PYTHON = "\n\n".join(
    f"def {name}:\n    a = {n}\n    go()\n    b = {n}\n"
    for n, name in [(1, "first()"), (2, "second(x)")]
)


@pytest.mark.parametrize(
    ("path", "heading", "line"),
    [
        ("f.py", "def first():", 2),
        ("f.py", "def second():", 8),
        ("f.py", "[in first]", 2),
        ("f.py", "def gone():", None),
        ("f.py", "", 8),
        ("f.c", "int first(void)", 2),
        ("f.txt", "Some words (and more)", 8),
    ],
)
def test_fuzz_keeps_a_hunk_in_the_definition_that_its_heading_names(path, heading, line):
    hunk = f"@@ -8,3 +8,3 @@ {heading}\n     a = 0\n-    go()\n+    stop()\n     b = 0\n"
    hunks = read_patch("p", f"--- a/f\n+++ b/f\n{hunk}".encode()).changes[0].hunks
    result = place_hunks(PYTHON.encode(), hunks, path)[0].decode().split("\n")
    assert (result.index("    stop()") if "    stop()" in result else None) == line


def test_ignoring_whitespace_keeps_a_hunk_in_its_definition():
    patch = b"--- a/f\n+++ b/f\n@@ -8 +8 @@ def first():\n-go()\n+    stop()\n"
    result, _ = place_hunks(PYTHON.encode(), read_patch("p", patch).changes[0].hunks, "f.py", True)
    assert result.decode() == PYTHON.replace("go()", "stop()", 1)


def test_a_definition_in_the_context_comes_before_the_heading():
    hunk = "@@ -1,5 +1,5 @@ def first():\n def second():\n     a = 2\n-    go()\n+    stop()\n"
    patch = f"--- a/f\n+++ b/f\n{hunk}     b = 2\n     c = 2\n".encode()
    result, _ = place_hunks(PYTHON.encode(), read_patch("p", patch).changes[0].hunks, "f.py")
    assert result.endswith(b"a = 2\n    stop()\n    b = 2\n")


def edited(letters, chance, alphabet):
    letters = list(letters)
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(letters))
        letters[at : at + chance.randint(0, 2)] = chance.choices(alphabet, k=chance.randint(0, 3))
    return "".join(letters)


@pytest.mark.skipif(
    not shutil.which("patch")
    or b"GNU" not in subprocess.run(["patch", "--version"], capture_output=True).stdout,
    reason="GNU patch is not installed",
)
@pytest.mark.slow
def test_hunks_apply_where_gnu_patch_puts_them(tmp_path):
    seen = set()
    for seed in range(400):
        chance = random.Random(seed)
        alphabet = "abcdefgh"[: chance.choice([2, 4, 8])]
        old = "".join(chance.choices(alphabet, k=chance.randint(3, 30)))
        patch = diff(old, edited(old, chance, "XYZ"), chance.choice([1, 2, 3, 3, 3]))
        target = edited(old, chance, alphabet)
        if not patch:
            continue
        (tmp_path / "f").write_text("".join(lines(target)))
        command = ["patch", "-f", "-p1", "--no-backup-if-mismatch", "-r", "-"]
        gnu = subprocess.run(command, cwd=tmp_path, input=patch, capture_output=True)
        wanted = None if gnu.returncode else (tmp_path / "f").read_text().replace("\n", "")
        result, placements = placed(patch, target)
        if any(each and each.is_off_edge for each in placements):
            continue  # GNU patch takes uneven context for the edge of the file
        if None in placements:
            result, placements = None, []
        assert result == wanted, (seed, target, patch.decode(), gnu.stdout)
        fuzz = [each.fuzz for each in placements if each.fuzz]
        assert result is None or fuzz == list(map(int, re.findall(rb"fuzz (\d)", gnu.stdout)))
        seen.add(None if result is None else max(fuzz, default=0))
    assert seen == {None, 0, 1, 2}
