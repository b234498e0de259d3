import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gpatch.errors import FileError
from gpatch.upstream import cache
from upstream.builders import commit, contents, entry, store_for, tarball, wheel, write

FILES = {"lib/__init__.py": b"x = 1\n"}


@pytest.fixture(params=["git", "pypi", "archive"])
def upstream(request, tmp_path):
    """A kind, where a series says that it is, and a source that has revision 1.0."""
    source = tmp_path / "source"
    if request.param == "git":
        commit(source, FILES, tag="1.0")
    elif request.param == "pypi":
        wheel(source, "1.0")
    else:
        source = tarball(tmp_path / "a.tgz", entry("top/lib/__init__.py", b"x = 1\n"))
    return request.param, "lib" if request.param == "pypi" else "/missing", str(source)


def use(upstream, pin=None, **options):
    kind, location, source = upstream
    sources = {} if options.get("offline") else {"lib": source}
    snapshot = store_for(kind, location, sources=sources, **options).get("lib", "1.0", pin)
    assert contents(snapshot.directory() / "lib") == {"__init__.py": b"x = 1\n"}
    assert snapshot.files()["lib/__init__.py"].data == b"x = 1\n"
    shown = ["git", "-C", snapshot.git_tree()[0], "show", "refs/tree:lib/__init__.py"]
    assert subprocess.check_output(shown) == b"x = 1\n"
    return snapshot


def test_a_moved_cache_serves_offline_with_no_source(upstream, tmp_path, monkeypatch):
    pin = use(upstream).pin
    for path in cache.cache_root().rglob("*"):
        if path.is_file():  # as a careless copy does, this drops times and empty directories
            write(tmp_path / "moved", {path.relative_to(cache.cache_root()): path.read_bytes()})
    shutil.rmtree(cache.cache_root())
    monkeypatch.setenv("GPATCH_CACHE_DIR", str(tmp_path / "moved"))
    assert use(upstream, offline=True).pin == use(upstream, pin, offline=True).pin == pin


@pytest.mark.parametrize("damage", ["reverse", "delete"])
@pytest.mark.parametrize("where", ["*/*/content/**/*", "*/*/seal.json", "revisions/*/[!.]*"])
def test_damage_is_repaired(upstream, where, damage):
    pin = use(upstream).pin
    files = [path for path in cache.cache_root().glob(where) if path.is_file()]
    assert files
    for path in files:
        data = path.read_bytes()
        path.unlink()
        if damage == "reverse":
            path.write_bytes(data[::-1])
    assert use(upstream).pin == pin


def test_a_stray_file_in_a_tree_is_removed(upstream):
    write(use(upstream).directory(), {"lib/stray.py": b""})
    assert not (use(upstream, offline=True).directory() / "lib/stray.py").exists()


def start(upstream, prelude=""):
    code = f"{prelude}\nfrom upstream.test_cache import use; use({upstream!r})"
    return subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[1])


def test_processes_share_an_empty_cache(upstream):
    assert [each.wait() for each in [start(upstream) for _ in range(4)]] == [0] * 4


@pytest.mark.parametrize("upstream", ["archive"], indirect=True)
@pytest.mark.slow
def test_a_kill_at_any_rename_is_survived(upstream):
    prelude = (
        "import itertools, os, sys; renames = itertools.count(); sys.addaudithook(lambda event, _:"
        " event == 'os.rename' and next(renames) == {} and os.kill(os.getpid(), 9))"
    )
    kills = 0
    while (status := start(upstream, prelude.format(kills)).wait()) == -signal.SIGKILL:
        use(upstream)
        cache.clear()
        kills += 1
    assert status == 0
    assert kills >= 6


def test_one_name_for_two_projects_never_mixes(tmp_path):
    for name in ("one", "two"):
        commit(tmp_path / name / "origin", {"a": name.encode()}, tag="v1")
    for offline in (False, True):
        for name in ("one", "two"):
            store = store_for("git", "origin", root=tmp_path / name, offline=offline)
            assert store.get("lib", "v1").files()["a"].data == name.encode()


def test_clearing_leaves_what_gpatch_did_not_make(upstream):
    theirs = {"notes.txt": b"", "downloads/mine/a": b"", "logs/b": b"", "environments/c/d": b""}
    root = write(Path(os.environ["GPATCH_CACHE_DIR"]), theirs)
    assert cache.cache_root() == root
    use(upstream)
    items = cache.list_items()
    assert ("trees", "lib 1.0") in {item[:2] for item in items}
    assert cache.clear() == items
    assert contents(root) == theirs


def test_environments_and_logs_are_listed_and_cleared(tmp_path):
    root = write(cache.cache_root(), {"environments/key/pyvenv.cfg": bytes(7), "logs/a.log": b"1"})
    (root / "logs/link").symlink_to(write(tmp_path, {"kept": b""}))
    assert [item[:3] for item in cache.clear("environments")] == [("environments", "key", 7)]
    assert [item.name for item in cache.clear()] == ["a.log", "link"]
    assert cache.list_items() == []
    assert (tmp_path / "kept").exists()


def test_a_cache_that_cannot_be_written_is_named(upstream, monkeypatch):
    monkeypatch.setenv("GPATCH_CACHE_DIR", os.devnull + "/cache")
    with pytest.raises(FileError, match="cannot update the cache"):
        use(upstream)
