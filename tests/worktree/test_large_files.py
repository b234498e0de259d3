"""An archive's large binary files are in a work tree, but not in its git repository."""

import os
import random
import shutil

import pytest

from support.project import Project, contents, git, gpatch, write
from support.proving import PYTHON

pytestmark = pytest.mark.slow

NATIVE = "pkg/lib [x86]/native.so"
BINARY = b"\0" + random.Random(0).randbytes(1 << 20)
TEXT = "# A long module.\n" * 70_000


@pytest.fixture
def project(tmp_path):
    project = Project.__new__(Project)
    project.directory, project.root = tmp_path, tmp_path / "series"
    files = {"pkg/__init__.py": "A = 0\n", "pkg/long.py": TEXT, NATIVE: BINARY}
    write(tmp_path / "upstream", files)
    project.root.mkdir()
    gpatch("init", "--archive", "../upstream", "-r", "v1", cwd=project.root)
    project.run("new", "one")
    write(project.work(), {"pkg/__init__.py": "A = 1\n"})
    project.run("refresh")
    return project


def cached(home):
    return contents(home / "cache" / "trees")


def test_it_is_there_but_not_in_git(project):
    assert (project.work() / NATIVE).read_bytes() == BINARY
    assert git(project.work(), "ls-files").split() == ["pkg/__init__.py", "pkg/long.py"]
    assert git(project.work(), "status", "--porcelain") == ""
    assert sum(len(data) for data, _ in contents(project.work() / ".git").values()) < len(BINARY)


def test_a_test_finds_it_even_after_git_and_the_cache_were_cleaned(project):
    test = (
        "import os, pkg\ndef test():\n"
        f"    assert os.path.getsize(os.path.dirname(pkg.__file__) + '/../{NATIVE}') > 1 << 20\n"
    )
    write(project.root, {"tests/test_one.py": test})
    git(project.work(), "clean", "-fdxq")
    project.run("cache", "clear")
    assert f"put back {NATIVE}" in project.run("test", *PYTHON).err


def test_deleting_it_is_no_edit_and_is_named(project):
    before = project.patch("one").read_bytes()
    (project.work() / NATIVE).unlink()
    assert f"put back {NATIVE}" in project.run("refresh", "one").err
    assert project.patch("one").read_bytes() == before
    assert (project.work() / NATIVE).read_bytes() == BINARY


def test_writing_to_it_never_reaches_the_cache(project, isolated):
    before = cached(isolated)
    try:
        (project.work() / NATIVE).write_bytes(b"overwritten")
    except PermissionError:
        assert os.geteuid()
    assert cached(isolated) == before


def test_other_users_than_root_get_a_read_only_link(project, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    shutil.rmtree(project.work())
    project.run("apply")
    status = (project.work() / NATIVE).stat()
    assert status.st_nlink > 1
    assert not status.st_mode & 0o222


def replace(project):
    (project.work() / NATIVE).unlink()
    write(project.work(), {NATIVE: BINARY + b"more"})


def test_replacing_it_is_an_edit_like_any_other(project):
    replace(project)
    project.run("revert", "one", code=2)
    project.run("refresh", "one")
    assert b"new file" not in project.patch("one").read_bytes()
    project.run("revert", "one")
    assert (project.work() / NATIVE).read_bytes() == BINARY
    project.run("apply", "--target", project.directory / "upstream")
    assert (project.directory / "upstream" / NATIVE).read_bytes() == BINARY + b"more"


def test_reset_and_undo_keep_an_edit_of_it(project):
    replace(project)
    assert project.run("reset", "--json").json["backup"]
    assert (project.work() / NATIVE).read_bytes() == BINARY
    project.run("undo")
    assert (project.work() / NATIVE).read_bytes() == BINARY + b"more"


def test_a_fix_can_delete_it_once_git_tracks_it(project):
    replace(project)
    project.run("refresh", "one")
    git(project.work(), "rm", "-q", NATIVE)
    project.run("refresh", "one")
    assert b"deleted file" in project.patch("one").read_bytes()
    assert not (project.work() / NATIVE).exists()


def test_a_pulled_fix_takes_it_into_git_and_undo_out_again(project):
    other = shutil.copytree(project.root, project.directory / "other")
    (other / "work/v1" / NATIVE).unlink()
    write(other / "work/v1", {NATIVE: b"stub"})
    project.run("refresh", "one", cwd=other)
    shutil.copy(other / "patches/v1/one.patch", project.patch("one"))
    assert "warning" not in project.run("refresh").err
    assert (project.work() / NATIVE).read_bytes() == b"stub"
    project.run("undo")
    assert (project.work() / NATIVE).read_bytes() == BINARY
    assert git(project.work(), "status", "--porcelain") == ""


def test_a_long_checkout_shows_progress(project):
    assert "Checking out" not in project.run("reset").err
    write(project.directory / "upstream", {NATIVE: bytes(21 << 20)})
    project.run("lock", "--update")
    assert "Checking out v1" in project.run("apply").err


def test_a_copy_of_the_series_has_no_edits(project):
    copy = shutil.copytree(project.root, project.directory / "moved", copy_function=shutil.copy)
    project.run("revert", "one", cwd=copy)


def test_the_tree_follows_a_new_version_of_it(project):
    write(project.directory / "upstream", {NATIVE: None, "pkg/other.so": BINARY})
    project.run("lock", "--update")
    assert "warning" not in project.run("apply").err
    assert not (project.work() / NATIVE).parent.exists()
    assert (project.work() / "pkg/other.so").read_bytes() == BINARY
    assert git(project.work(), "status", "--porcelain") == ""
