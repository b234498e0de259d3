"""The checks that stand between a fault elsewhere and the user's files.

No known input makes the engine or `move` go wrong, so those tests put the fault in.
"""

import json

import pytest

from gpatch.edit import rearrange
from gpatch.engine.diff.blob import EMPTY_HASH
from gpatch.engine.locate import FileMatch
from support.project import CALC, PACKAGE, Project, contents, write

MINE = b"# A line that the hashes do not know.\n"


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda data: data.replace(b"math.pi", b"math.e"), id="the fix is missing"),
        pytest.param(lambda data: data.replace(MINE, b""), id="another line is lost"),
    ],
)
def test_a_result_that_does_not_read_back_is_not_written(project, monkeypatch, spoil):
    target = project.stock()
    write(target, {"pkg/calc.py": CALC.encode() + MINE})
    before, rewrite, faults = contents(target), FileMatch.rewrite, iter([spoil])
    monkeypatch.setattr(FileMatch, "rewrite", lambda *given: next(faults, bytes)(rewrite(*given)))
    result = project.run("apply", "--target", target, "plus", "pi", code=65)
    assert "ambiguous to check or revert, so nothing was written" in result.err
    assert contents(target) == before


def test_a_move_that_would_change_the_patched_files_is_not_written(project, monkeypatch):
    project.run("lock")
    before, export = contents(project.root), rearrange.export

    def without_the_last(change, base, layers, *more):
        return export(change, base, layers[:-1], *more)

    monkeypatch.setattr(rearrange, "export", without_the_last)
    result = project.run("move", "pi", "--before", "plus", code=2)
    assert "would change the patched files of v1" in result.err
    assert contents(project.root) == before


def test_two_paths_that_are_one_file_are_refused(tmp_path):
    project = Project(tmp_path, PACKAGE | {"copy/calc.py": CALC})
    project.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b")})
    project.add_fix("pi", {"copy/calc.py": ("math.e", "math.pi")})
    target = project.stock()
    (target / "copy/calc.py").unlink()
    (target / "copy").rmdir()
    (target / "copy").symlink_to("pkg")
    assert "are one file" in project.run("apply", "--target", target, code=65).err
    assert (target / "pkg/calc.py").read_text() == CALC


@pytest.mark.parametrize("path", ["../mine", ".git/mine", "vendor/.git/mine"])
def test_undoing_a_journal_deletes_nothing_outside_the_source(project, path):
    target = project.stock()
    journal = {"format": 1, "files": [[path, ".", EMPTY_HASH, False]]}
    write(target, {path: "", ".gpatch/journal.json": json.dumps(journal)})
    assert "outside the target" in project.run("apply", "--target", target, code=65).err
    assert (target / path).exists()
