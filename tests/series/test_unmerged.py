"""Resolving conflict markers in series.toml."""

import subprocess
from pathlib import Path

import pytest

from gpatch.errors import Conflict
from gpatch.series.unmerged import resolve

TOP = '[upstream.lib]\ngit = "lib"\n\n[release.v1]\nlib = "v1"\n'


def fix(name, *lines):
    return "".join(f"{line}\n" for line in ("", "[[fix]]", f'name = "{name}"', *lines))


def merged(tmp_path, base, ours, theirs, *options, encode=str.encode, edit=bytes):
    for name, text in {"base": base, "ours": ours, "theirs": theirs}.items():
        (tmp_path / name).write_bytes(encode(TOP + text))
    command = ["git", "merge-file", "-p", *options, "ours", "base", "theirs"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode > 0, "git merges this by itself"
    stages = [encode(TOP + text) for text in (base, ours, theirs)]
    return resolve(Path("series.toml"), edit(done.stdout), stages)


A, B, C, D = map(fix, "abcd")
V2, V3 = (f'\n[release.v{n}]\nlib = "v{n}"\n' for n in (2, 3))
MERGES = {
    "new fixes": (A, A + B, A + "\n# Why." + C, A + B + "\n# Why." + C),
    "new releases": ("", V2, V3, V2 + V3),
    "the same new fix": (A, A + B + C, A + B + D, A + B + C + D),
    "a move and a new fix": (A + B, A + B + C, B + A, B + C + A),
    "different keys": (
        A,
        fix("a", "context = 2  # narrow"),
        fix("a", "# Rarely wanted.", "optional = true"),
        "\n# Rarely wanted." + fix("a", "context = 2  # narrow", "optional = true"),
    ),
    "one list": (
        fix("a", 'links = ["x", "y"]'),
        fix("a", 'links = ["y", "p"]'),
        fix("a", 'links = ["x", "y", "q"]'),
        fix("a", 'links = ["y", "p", "q"]'),
    ),
    "one profile": (
        '\n[profile]\np = ["a"]\n' + A + B + C,
        '\n[profile]\np = ["a", "b"]\n' + A + B + C,
        '\n[profile]\np = ["a", "c"]\n' + A + B + C,
        '\n[profile]\np = ["a", "b", "c"]\n' + A + B + C,
    ),
}


@pytest.mark.parametrize("options", [(), ("--diff3",)])
@pytest.mark.parametrize("case", MERGES)
def test_both_sides_are_kept(tmp_path, case, options):
    *versions, expected = MERGES[case]
    assert merged(tmp_path, *versions, *options).decode() == TOP + expected


def test_reasons_for_different_releases_are_kept(tmp_path):
    ours, theirs = (V2 + fix("a", f'not_needed = {{ {each} = "Fixed" }}') for each in ("v1", "v2"))
    assert merged(tmp_path, V2 + A, ours, theirs).count(b'"Fixed"') == 2


def test_what_a_person_has_typed_since_is_kept(tmp_path):
    def edit(marked):
        return b"# Typed.\n" + marked

    result = merged(tmp_path, A, A + B, A + C, edit=edit)
    assert result.decode() == "# Typed.\n" + TOP + A + B + C


def test_a_file_from_windows_stays_one(tmp_path):
    def encode(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    assert merged(tmp_path, A, A + B, A + C, encode=encode) == encode(TOP + A + B + C)


DISAGREEMENTS = {
    "`test_command` of the fix a": (
        A,
        fix("a", 'test_command = ["make", "x"]'),
        fix("a", 'test_command = ["make", "y"]'),
    ),
    "changes the fix b, and the other removes": (A + B, A, A + fix("b", "context = 1")),
    "unknown fix 'b'": (A + B, A, A + B + fix("c", 'requires = ["b"]')),
    "reorder the fixes differently": (A + B + C, C + A + B, B + C + A),
}


@pytest.mark.parametrize("cause", DISAGREEMENTS)
def test_a_disagreement_is_named(tmp_path, cause):
    with pytest.raises(Conflict, match=f"merge conflict: .*{cause}"):
        merged(tmp_path, *DISAGREEMENTS[cause])
