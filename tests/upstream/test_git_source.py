import os
import shutil
import subprocess

import pytest

from gpatch.errors import InputError, UnavailableError, UsageError
from gpatch.series.lock import Pin
from gpatch.upstream import cache
from upstream.builders import commit, contents, forbid_processes, git, store_for, write


@pytest.fixture
def origin(tmp_path):
    commit(tmp_path / "origin", {"a": b"1"}, tag="v1.0")
    commit(tmp_path / "origin", {"a": b"2"}, tag="v2.0")
    commit(tmp_path / "origin", {"a": b"3"})
    return tmp_path / "origin"


def read(store, revision, pin=None, **options):
    return store.get("lib", revision, pin, **options).files()["a"].data


def test_every_kind_of_revision(origin, tmp_path):
    first = git(origin, "rev-parse", "v1.0^0")
    git(origin, "branch", "releases/v2.0", "v2.0")
    clone = tmp_path / "clone"
    git(tmp_path, "clone", origin, clone)
    pulled = commit(origin, {"a": b"4"})
    git(origin, "update-ref", "refs/pull/12/head", pulled)
    git(origin, "reset", "--hard", "HEAD~")
    store = store_for("git", origin)
    for revision, data in {first[:8]: b"1", first: b"1", "v2.0": b"2", "main": b"3"}.items():
        assert read(store, revision) == data
    assert store.get("lib", "pull/12/head").pin == Pin("pull/12/head", commit=pulled)
    assert store.get("lib", "v1.0").pin == Pin("v1.0", commit=first)
    assert read(store_for("git", clone), "releases/v2.0") == b"2"


def test_a_pin_holds_when_the_tag_moves(origin):
    pin = Pin("v1.0", commit=git(origin, "rev-parse", "v1.0^0"))
    git(origin, "tag", "--force", "v1.0", "main")
    store = store_for("git", origin)
    assert read(store, "v1.0", pin) == b"1"
    assert read(store, "v1.0", pin, update=True) == b"3"
    assert read(store, "v2.0", pin) == b"2"


def test_a_cached_commit_starts_no_process(origin, monkeypatch):
    snapshot = store_for("git", origin).get("lib", "v1.0")
    directory, tree = snapshot.directory(), snapshot.git_tree()
    forbid_processes(monkeypatch)
    again = store_for("git", origin).get("lib", "v1.0", snapshot.pin)
    assert (again.directory(), again.git_tree()) == (directory, tree)
    assert store_for("git", origin).get("lib", snapshot.pin.commit).directory() == directory


def test_a_branch_is_asked_for_until_the_source_is_gone(origin):
    assert read(store_for("git", origin), "main") == b"3"
    commit(origin, {"a": b"4"})
    assert read(store_for("git", origin, offline=True), "main") == b"3"
    assert read(store_for("git", origin), "main") == b"4"
    shutil.rmtree(origin)
    assert read(store_for("git", origin), "main") == b"4"
    with pytest.raises(UnavailableError):
        read(store_for("git", origin), "main", update=True)


@pytest.mark.parametrize("revision", ["v1.0", "1" * 40])
@pytest.mark.parametrize("place", ["missing", "."])
def test_an_unreachable_source_names_the_alternatives(tmp_path, place, revision):
    with pytest.raises(UnavailableError) as caught:
        store_for("git", tmp_path / place).get("lib", revision)
    hints = " ".join(caught.value.hints)
    assert all(flag in hints for flag in ("--source", "--target", "--installed"))


@pytest.mark.parametrize("revision", ["v9.9", "1" * 40, "1234567"])
def test_a_missing_revision_names_at(origin, revision):
    with pytest.raises(UnavailableError, match="has no revision") as caught:
        store_for("git", origin).get("lib", revision)
    assert "--at lib=" in caught.value.hints[-1]


@pytest.mark.parametrize("revision", ["--all", "../x", "a:b", "+main", "*", "", "a\nb"])
def test_a_revision_is_never_an_option_or_a_refspec(origin, revision):
    with pytest.raises(InputError):
        store_for("git", origin).get("lib", revision)


def test_a_malformed_pin_is_refused(origin):
    with pytest.raises(InputError, match="malformed pin"):
        store_for("git", origin).get("lib", "v1.0", Pin("v1.0", commit="../../x"))


def test_attributes_and_ignore_rules_change_no_byte(tmp_path):
    origin = tmp_path / "origin"
    files = {"src/a.txt": b"$Id$\r\n", "src/run": b"", "src/b.log": b"x\n"}
    write(origin, files).joinpath("src/run").chmod(0o755)
    (origin / "src/link").symlink_to("a.txt")
    commit(origin, {"outside": b""})
    rules = {"src/.gitattributes": b"* ident eol=crlf export-ignore\n", "src/.gitignore": b"*\n"}
    write(origin, rules)
    git(origin, "add", "--force", *rules)
    git(origin, "commit", "-m", "rules")
    snapshot = store_for("git", origin, subdir="src").get("lib", "main")
    expected = {path[4:]: data for path, data in (files | rules).items()} | {"link": "a.txt"}
    assert contents(snapshot.directory()) == expected
    assert os.access(snapshot.directory() / "run", os.X_OK)
    assert set(snapshot.files()) == set(expected)
    assert snapshot.git_tree()[1] == git(origin, "rev-parse", "HEAD:src")


@pytest.mark.parametrize("form", ["directory", "git_tree", "files"])
@pytest.mark.parametrize("subdir", ["missing", "a", "link"])
def test_a_subdir_must_be_a_directory(origin, subdir, form):
    (origin / "link").symlink_to(origin.parent)
    commit(origin, {})
    with pytest.raises(InputError, match="has no directory"):
        getattr(store_for("git", origin, subdir=subdir).get("lib", "main"), form)()


def test_linked_packs_hold_just_the_tree_and_outlive_the_cache(origin, tmp_path):
    repository, tree = store_for("git", origin).get("lib", "v2.0").git_tree()
    git(tmp_path, "init", "work")
    for pack in (repository / "objects/pack").iterdir():
        os.link(pack, tmp_path / "work/.git/objects/pack" / pack.name)
    cache.clear()
    assert git(tmp_path / "work", "show", f"{tree}:a") == "2"
    listing = ("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)")
    assert sorted(git(tmp_path / "work", *listing).split()) == ["blob", "tree"]


def test_history_is_whole_and_serves_offline(origin):
    repository, commits = store_for("git", origin).history("lib", "v1.0", "main")
    assert commits == git(origin, "rev-parse", "v1.0^0", "main").split()
    older, middle, _ = git(repository, "rev-list", "--reverse", commits[1]).split()
    assert older == commits[0]
    offline = store_for("git", origin, offline=True)
    assert offline.history("lib", "v1.0", "main") == (repository, commits)
    assert read(offline, middle) == b"2"


def test_history_from_a_shallow_clone_is_completed_by_a_whole_one(origin, tmp_path):
    git(tmp_path, "clone", "--depth=1", origin.as_uri(), "shallow")
    store_for("git", origin, sources={"lib": str(tmp_path / "shallow")}).history("lib", "main")
    repository, [head] = store_for("git", origin).history("lib", "main")
    assert git(repository, "rev-list", "--count", head) == "3"


def test_only_git_has_a_history():
    with pytest.raises(UsageError):
        store_for("pypi", "lib").history("lib", "1.0")


def test_versions_are_tags_and_release_branches(origin):
    for tag in ("v10.0", "v2.0rc1", "nightly"):
        git(origin, "tag", tag)
    for branch in ("releases/v3.0", "releases/v2.0", "bump-4.0", "123"):
        git(origin, "branch", branch)
    expected = ["v1.0", "v2.0rc1", "v2.0", "releases/v2.0", "releases/v3.0", "v10.0"]
    assert store_for("git", origin).versions("lib") == expected
    assert store_for("git", origin, offline=True).versions("lib") == expected


def test_a_fetch_keeps_url_rewrites_and_credentials(origin, server, isolated):
    git(server.directory, "clone", "--bare", origin, "lib.git")
    git(server.directory / "lib.git", "update-server-info")  # this server cannot fetch shallowly
    server.login = "name:word"
    with pytest.raises(UnavailableError, match="terminal prompts disabled"):
        store_for("git", f"{server.url}/lib.git").get("lib", "v1.0")
    (isolated / "gitconfig").write_text(
        f'[url "{server.url}/"]\ninsteadOf = {server.url}/moved/\n'
        "[credential]\nhelper = \"!printf 'username=name\\\\npassword=word\\\\n' #\"\n"
    )
    assert read(store_for("git", f"{server.url}/moved/lib.git"), "v1.0") == b"1"


def test_a_bundle_is_a_source(origin, tmp_path):
    git(origin, "bundle", "create", tmp_path / "lib.bundle", "--all")
    assert read(store_for("git", tmp_path / "lib.bundle"), "v2.0") == b"2"


def test_a_partial_clone_is_named_and_its_hint_completes_it(origin, tmp_path, monkeypatch):
    git(origin, "config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "blobless clone"
    git(tmp_path, "clone", "--filter=blob:none", origin.as_uri(), clone)
    assert read(store_for("git", clone), "main") == b"3"
    with pytest.raises(UnavailableError, match="is a partial clone") as raised:
        read(store_for("git", clone), "v1.0")
    subprocess.run(raised.value.hints[0].partition(": ")[2], shell=True, check=True)
    assert read(store_for("git", clone), "v1.0") == b"1"


def test_a_sha256_repository_is_refused_by_name(tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "origin")
    commit(tmp_path / "origin", {"a": b"1"}, tag="v1.0")
    with pytest.raises(UnavailableError, match="SHA-256"):
        store_for("git", tmp_path / "origin").get("lib", "v1.0")
