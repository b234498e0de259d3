import shutil

import pytest

from gpatch.engine.diff.blob import EXECUTABLE, SYMLINK, Blob
from gpatch.errors import FileError, InputError, UnavailableError
from gpatch.upstream import git
from gpatch.upstream.git_tree import GitTree
from upstream import builders
from upstream.builders import commit, write


def commit_and_diff(directory):
    write(directory, {"a.txt": b"one\r\n", "b.log": b"log\n"})
    git.run(directory, "init")
    git.run(directory, "add", "--all")
    git.run(directory, "commit", "-m", "first")
    write(directory, {"a.txt": b"two\r\n"})
    return git.run(directory, "rev-parse", "HEAD"), git.run(directory, "diff")


def test_the_users_settings_change_no_result(tmp_path, isolated, monkeypatch):
    expected = commit_and_diff(tmp_path / "plain")
    write(isolated, {"git/ignore": b"*.log\n", "git/attributes": b"* text\n"})
    write(isolated, {"template/info/exclude": b"*.txt\n", "hooks/pre-commit": b"exit 1\n"})
    (isolated / "hooks/pre-commit").chmod(0o755)
    (isolated / "gitconfig").write_text(
        f"[diff]\nnoprefix=true\nexternal=false\n[commit]\ngpgsign=true\n"
        f"[core]\nautocrlf=true\nhooksPath={isolated}/hooks\n"
        f"[init]\ntemplateDir={isolated}/template\n"
    )
    for name, value in {
        "XDG_CONFIG_HOME": isolated,
        "GIT_DIR": tmp_path / "elsewhere",
        "GIT_INDEX_FILE": tmp_path / "missing/index",
        "GIT_EXTERNAL_DIFF": "false",
        "GIT_AUTHOR_NAME": "other",
        "GIT_CONFIG_PARAMETERS": "'core.abbrev=20'",
    }.items():
        monkeypatch.setenv(name, str(value))
    assert commit_and_diff(tmp_path / "configured") == expected
    assert expected[1].endswith(b"-one\r\n+two\r\n")


def test_a_failure_has_gits_status_and_words(tmp_path):
    commit(tmp_path, {})
    with pytest.raises(git.GitFailure, match="Needed a single revision") as caught:
        git.run(tmp_path, "rev-parse", "--verify", "nothing")
    assert caught.value.status == 128
    assert git.run(tmp_path, "rev-parse", "-q", "--verify", "nothing", allow=(1,)) == b""


def test_a_repository_above_the_directory_is_never_used(tmp_path):
    commit(tmp_path, {"below/a": b""})
    with pytest.raises(git.GitFailure, match="not a git repository"):
        git.run(tmp_path / "below", "status")


def test_paths_are_literal(tmp_path):
    commit(tmp_path, {"[a].py": b"", "a.py": b""})
    assert git.run(tmp_path, "ls-files", "[a].py") == b"[a].py\n"


def test_without_git_the_hint_names_what_needs_none(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError) as caught:
        git.run(tmp_path, "init")
    assert "--target" in caught.value.hints[-1]


def test_a_tree_has_bytes_and_modes_but_no_submodules(tmp_path):
    write(tmp_path, {"run": b"#!/bin/sh"}).joinpath("run").chmod(0o755)
    (tmp_path / "link").symlink_to("run")
    head = commit(tmp_path, {"d/é\t.txt": b"\0\n\n"})
    builders.git(tmp_path, "update-index", "--add", "--cacheinfo", f"160000,{head},module")
    tree = GitTree(tmp_path, builders.git(tmp_path, "write-tree"))
    assert dict(tree) == {
        "d/é\t.txt": Blob(b"\0\n\n"),
        "link": Blob(b"run", SYMLINK),
        "run": Blob(b"#!/bin/sh", EXECUTABLE),
    }
    assert tree.entries["run"] == (EXECUTABLE, tree["run"].hash)


def test_a_tree_is_read_from_a_rebuilt_repository(tmp_path):
    for data in (b"old", b"new"):
        commit(tmp_path / "r", {"a": data})
        tree = GitTree(tmp_path / "r", "HEAD")
        assert tree["a"].data == data
        shutil.rmtree(tmp_path / "r")
    with pytest.raises(FileError, match="lost the contents of a"):
        tree["a"]


def test_a_file_past_the_limit_is_refused_and_the_next_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("gpatch.upstream.files.MAX_FILE_BYTES", 4)
    commit(tmp_path, {"big": b"12345", "small": b"1234"})
    tree = GitTree(tmp_path, "HEAD")
    with pytest.raises(InputError, match="big is larger"):
        tree["big"]
    assert tree["small"].data == b"1234"
