import random
import re
import shutil
import subprocess
from difflib import unified_diff

import pytest

from gpatch.engine.diff.parser import read_patch
from gpatch.exchange.fuzzy import HunkRejected, Placement, place_hunks


def lines(letters):
    return [f"{letter}\n" for letter in letters]


def diff(old, new, context=3):
    return "".join(unified_diff(lines(old), lines(new), "a/f", "b/f", n=context)).encode()


def placed(patch, letters):
    hunks = read_patch("p", patch).changes[0].hunks
    data, placements = place_hunks("".join(lines(letters)).encode(), hunks)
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
    with pytest.raises(HunkRejected):
        placed(MIDDLE, target)


def test_a_line_added_after_an_unended_one_stands_alone():
    hunks = read_patch("p", b"--- a/f\n+++ b/f\n@@ -1,0 +2 @@\n+b\n").changes[0].hunks
    assert place_hunks(b"a", hunks)[0] == b"a\nb\n"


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
        try:
            result, placements = placed(patch, target)
        except HunkRejected:
            result, placements = None, []
        assert result == wanted, (seed, target, patch.decode(), gnu.stdout)
        fuzz = [each.fuzz for each in placements if each.fuzz]
        assert result is None or fuzz == list(map(int, re.findall(rb"fuzz (\d)", gnu.stdout)))
        seen.add(None if result is None else max(fuzz, default=0))
    assert seen == {None, 0, 1, 2}
