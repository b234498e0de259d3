import os
import tarfile
import zipfile
from hashlib import sha256

import pytest

from gpatch.errors import InputError, UnavailableError
from gpatch.series.lock import Pin
from gpatch.upstream import cache
from upstream.builders import (
    commit,
    contents,
    entry,
    forbid_processes,
    git,
    store_for,
    symlink,
    tarball,
    write,
    zipped,
)


def unpacked(archive):
    return contents(store_for("archive", archive).get("lib", "1").directory())


def test_a_tarball_loses_its_top_directory_and_needs_no_process(tmp_path, monkeypatch):
    archive = tarball(
        tmp_path / "vendor/lib-1.0.tar.gz",
        entry("./lib-1.0/lib-1.0/run", b"a\r\n", mode=0o4755),
        symlink("lib-1.0/link", "lib-1.0/run"),
        entry("lib-1.0/hard", type=tarfile.LNKTYPE, linkname="./lib-1.0/lib-1.0/run"),
    )
    forbid_processes(monkeypatch)
    snapshot = store_for("archive", "vendor/lib-{version}.tar.gz", root=tmp_path).get("lib", "1.0")
    assert snapshot.pin == Pin("1.0", sha256=sha256(archive.read_bytes()).hexdigest())
    expected = {"lib-1.0/run": b"a\r\n", "hard": b"a\r\n", "link": "lib-1.0/run"}
    assert contents(snapshot.directory()) == expected
    assert (snapshot.directory() / "hard").stat().st_mode == 0o100755
    assert snapshot.files()["link"].is_symlink


@pytest.mark.parametrize(
    "files, expected",
    [
        ({"top/a": b"1"}, {"a": b"1"}),
        ({"a": b"1"}, {"a": b"1"}),
        ({"x/a": b"1", "y/b": b""}, {"x/a": b"1", "y/b": b""}),
        ({"top/a": b"1", "top/vendor/.git": b"gitdir: ../.git/modules/v"}, {"a": b"1"}),
        ({}, {}),
    ],
)
def test_only_a_single_top_directory_is_stripped(tmp_path, files, expected):
    assert unpacked(zipped(tmp_path / "a.zip", files)) == expected


def test_a_directories_git_tree_is_the_one_that_git_makes(tmp_path):
    directory = tmp_path / "directory"
    names = ['src/we"ird\\\nname', "src/é", "src/d/x", "src/d.x", "src/run", "other"]
    write(directory, {name: b"\r\n" + name.encode() for name in names} | {"src/.gitignore": b"*"})
    (directory / "src/run").chmod(0o755)
    (directory / "src/link").symlink_to("d")
    commit(directory, {})
    repository, tree = store_for("archive", directory, subdir="src").get("lib", "1").git_tree()
    assert tree == git(directory, "rev-parse", "HEAD:src")
    assert git(repository, "fsck") == ""


def test_a_directory_is_pinned_by_its_content(tmp_path):
    directory = write(tmp_path / "directory", {"pkg/a": b"1"})
    pin = store_for("archive", directory).get("lib", "1").pin
    line = b"100644 %s pkg/a\0" % sha256(b"1").hexdigest().encode()
    assert pin.sha256 == sha256(line).hexdigest()
    write(directory, {"pkg/a": b"2"})
    assert unpacked(directory) == {"pkg/a": b"2"}
    assert store_for("archive", directory).get("lib", "1", pin).files()["pkg/a"].data == b"1"
    cache.clear()
    with pytest.raises(InputError, match=r"not what series\.lock pins"):
        store_for("archive", directory).get("lib", "1", pin)


def test_an_archive_may_be_a_symlink(tmp_path):
    (tmp_path / "latest.tar").symlink_to(tarball(tmp_path / "a.tar", entry("a", b"1")))
    assert unpacked(tmp_path / "latest.tar") == {"a": b"1"}


@pytest.mark.parametrize(
    "entries",
    [
        [entry("../out")],
        [entry("top/../../out")],
        [entry("top/.git/config")],
        [entry("top/.GIT/config")],
        [entry("top/null", type=tarfile.CHRTYPE)],
        [entry("top/pipe", type=tarfile.FIFOTYPE)],
        [symlink("top/link", "..")],
        [symlink("top/link", "../top/a"), entry("top/a")],
        [symlink("top/here", "."), symlink("top/link", "here/..")],
        [symlink("top/link", "d"), entry("top/d/a"), entry("top/link/b")],
        [symlink("top/link", "d"), entry("top/d/a"), symlink("top/link/b", "a")],
        [entry("top/a"), entry("top/a/b")],
        [entry("top/hard", type=tarfile.LNKTYPE, linkname="../out")],
    ],
)
def test_entries_that_leave_the_tree_are_refused(tmp_path, entries):
    with pytest.raises(InputError):
        unpacked(tarball(tmp_path / "a.tar", *entries))
    assert not list(cache.cache_root().glob("trees/*/content"))


def test_absolute_paths_and_links_are_refused(tmp_path):
    out = tmp_path / "out"
    for archive in (
        tarball(tmp_path / "a.tar", entry(str(out))),
        tarball(tmp_path / "b.tar", symlink("link", str(tmp_path))),
        tarball(tmp_path / "c.tar", symlink("link", str(tmp_path)), entry("link/out")),
        zipped(tmp_path / "d.zip", {zipfile.ZipInfo(str(out)): b""}),
    ):
        with pytest.raises(InputError, match="refused"):
            unpacked(archive)
    assert not out.exists()


def test_the_file_limit_is_on_reading_and_the_total_on_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr("gpatch.upstream.files.MAX_FILE_BYTES", 1000)
    monkeypatch.setattr("gpatch.upstream.files.MAX_UNPACKED_BYTES", 5000)
    archive = tarball(tmp_path / "a.tgz", entry("big.so", bytes(3000)))
    snapshot = store_for("archive", archive).get("lib", "1")
    assert (snapshot.directory() / "big.so").stat().st_size == 3000
    with pytest.raises(InputError, match=r"big\.so is larger"):
        snapshot.files()["big.so"]
    with pytest.raises(InputError, match="unpacks to more than"):
        unpacked(tarball(tmp_path / "b.tgz", entry("a", bytes(3000)), entry("b", bytes(3000))))


@pytest.mark.parametrize(
    "name, spoil",
    [
        ("a.tar", lambda data: data[:1024]),
        ("a.tar", lambda data: data[:1100]),
        ("a.tar", lambda data: data[:1024] + b"x" + data[1025:]),
        ("a.tgz", lambda data: data[:-4]),
        ("a.tgz", lambda data: data[:-8] + bytes(8)),
        ("a.tgz", lambda data: b"<html>Sign in</html>"),
        ("a.tgz", lambda data: b""),
    ],
)
def test_a_damaged_archive_is_never_pinned(tmp_path, name, spoil):
    archive = tarball(tmp_path / name, entry("a", b"1"), entry("b", b"2"))
    archive.write_bytes(spoil(archive.read_bytes()))
    with pytest.raises(InputError, match="cannot unpack"):
        store_for("archive", archive).get("lib", "1")


@pytest.mark.parametrize("fault", [lambda data: data[:50], lambda data: data[::-1]])
def test_a_spoiled_download_is_fetched_again_and_then_cached(server, fault):
    data = os.urandom(200)
    tarball(server.directory / "lib-1.tar.gz", entry("a", data))
    server.faults.append(fault)
    for _ in range(2):
        assert unpacked(server.url + "/lib-{version}.tar.gz") == {"a": data}
    assert len(server.requests) == 2


def test_a_password_reaches_the_server_and_no_message(server):
    server.login = "name:secret"
    with pytest.raises(UnavailableError, match="has no revision") as caught:
        unpacked(server.url.replace("//", "//name:secret@") + "/lib-{version}.tar.gz")
    assert "secret" not in caught.value.cause


@pytest.mark.parametrize("revision", ["../1", "..", "-1", "1/2", ""])
def test_a_revision_is_never_a_path(tmp_path, revision):
    with pytest.raises(InputError):
        store_for("archive", tmp_path / "{version}").get("lib", revision)


def test_versions_are_what_matches_the_pattern(tmp_path):
    write(tmp_path, {f"[v]/{v}/lib-{v}.zip": b"" for v in ("1.10", "1.9", "old")})
    write(tmp_path, {"[v]/2.0/lib-3.0.zip": b""})
    store = store_for("archive", "[v]/{version}/lib-{version}.zip", root=tmp_path)
    assert store.versions("lib") == ["1.9", "1.10"]
    with pytest.raises(UnavailableError, match="has no revision"):
        store.get("lib", "4")
