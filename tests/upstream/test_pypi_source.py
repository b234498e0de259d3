from hashlib import sha256

import pytest

from gpatch.errors import InputError, UnavailableError
from gpatch.series.lock import Pin
from upstream.builders import contents, entry, forbid_processes, store_for, tarball, wheel, zipped


def from_source(source, **options):
    return store_for("pypi", "Lib", sources={"lib": str(source)}, **options)


def digest(file):
    return sha256(file.read_bytes()).hexdigest()


def publish(server, *files, yanked=()):
    page = server.directory / "simple/lib/index.html"
    page.parent.mkdir(parents=True)
    page.write_text(
        "".join(
            f'<a href="../../{file.name}#sha256={digest(file)}" data-requires-python="&gt;=4"'
            f"{' data-yanked' if file in yanked else ''}>{file.name}</a>"
            for file in files
        )
    )
    return server.url + "/simple"


def test_the_choice_of_file_is_fixed(tmp_path):
    tags = [
        "py3-none-any",
        "cp38-abi3-manylinux_2_28_x86_64",
        "cp312-cp312-manylinux_2_34_x86_64",
        "cp312-cp312-linux_x86_64",
        "cp311-cp311-manylinux2014_x86_64",
        "cp313-cp313t-manylinux2014_x86_64",
    ]
    best_first = [wheel(tmp_path, "1.0", tag) for tag in tags]
    best_first.append(tarball(tmp_path / "lib-1.0.tar.gz", entry("lib-1.0/lib.py")))
    best_first.append(wheel(tmp_path, "1.0", "cp312-cp312-macosx_11_0_arm64"))
    zipped(tmp_path / "library-1.0-py3-none-any.whl", {})
    for file in best_first:
        pin = from_source(tmp_path).get("lib", "1.0", update=True).pin
        assert pin == Pin("1.0", file=file.name, sha256=digest(file))
        file.unlink()


def test_a_pin_names_the_file_and_its_hash(tmp_path):
    wheel(tmp_path, "1.0")
    pinned = wheel(tmp_path, "1.0", "cp310-cp310-manylinux1_x86_64", b"pinned")
    with pytest.raises(InputError, match=r"not what series\.lock pins"):
        from_source(tmp_path).get("lib", "1.0", Pin("1.0", file=pinned.name, sha256="0" * 64))
    pin = Pin("1.0", file=pinned.name, sha256=digest(pinned))
    assert from_source(tmp_path).get("lib", "1.0", pin).files()["lib/__init__.py"].data == b"pinned"


def test_pips_find_links_serve_and_then_the_cache(tmp_path, monkeypatch):
    wheel(tmp_path, "1.0")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    pin = store_for("pypi", "lib").get("lib", "1.0").pin
    forbid_processes(monkeypatch)
    for known in (pin, None):
        files = store_for("pypi", "lib").get("lib", "1.0", known).files()
        assert set(files) == {"lib/__init__.py", "lib-1.0.dist-info/WHEEL"}


def test_an_sdist_comes_from_pips_index_with_none_of_its_code_run(server, tmp_path, monkeypatch):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    sdist = tarball(server.directory / "lib-1.0.tar.gz", entry("lib-1.0/setup.py", code))
    server.login = "name:word"
    index = publish(server, sdist).replace("//", "//name:word@")
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {index}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_NO_INDEX")
    assert contents(store_for("pypi", "lib").get("lib", "1.0").directory()) == {"setup.py": code}
    assert not (tmp_path / "ran").exists()


def test_a_login_in_find_links_reaches_the_files_on_that_host(server, monkeypatch):
    server.login = "name:word"
    index = publish(server, wheel(server.directory, "1.0")).replace("//", "//name:word@")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{index}/lib/")
    assert store_for("pypi", "lib").get("lib", "1.0").pin.file == "lib-1.0-py3-none-any.whl"


def test_a_download_must_match_its_index(server):
    index = publish(server, wheel(server.directory, "1.0"))
    server.faults += [lambda data: data[::-1]] * 3
    with pytest.raises(InputError, match="sha256 that its index lists"):
        from_source(index).get("lib", "1.0")
    assert from_source(index).get("lib", "1.0").files()["lib/__init__.py"].data == b"x = 1\n"


def test_versions_are_in_order_and_not_yanked(server):
    files = [
        wheel(server.directory, each) for each in ("1.9.post1", "1.10", "1.10rc1", "1.9", "2.0")
    ]
    store = from_source(publish(server, *files, yanked=files[-1:]))
    assert store.versions("lib") == ["1.9", "1.9.post1", "1.10rc1", "1.10"]
    assert store.get("lib", "2.0").pin.file == files[-1].name


def test_another_source_is_asked_though_the_version_is_cached(tmp_path):
    for code in (b"one", b"two"):
        file = wheel(tmp_path / code.decode(), "1.0", code=code)
        assert from_source(file).get("lib", "1.0").files()["lib/__init__.py"].data == code


def test_a_wheel_is_laid_out_as_it_is_installed(tmp_path):
    files = {"lib-1.data/purelib/lib.py": b"", "lib-1.dist-info/WHEEL": b""}
    file = zipped(tmp_path / "lib-1-py3-none-any.whl", files)
    assert set(from_source(file).get("lib", "1").files()) == {"lib.py", "lib-1.dist-info/WHEEL"}


def test_a_missing_version_differs_from_an_unreachable_index(server):
    index = publish(server, wheel(server.directory, "1.0"))
    with pytest.raises(UnavailableError, match=r"has no revision '1\.1'") as caught:
        from_source(index).get("lib", "1.1")
    assert "--at lib=" in caught.value.hints[-1]
    server.login = "name:word"
    with pytest.raises(UnavailableError, match="cannot fetch lib") as caught:
        from_source(index).get("lib", "1.0")
    assert "--installed" in caught.value.hints[-1]


@pytest.mark.parametrize("project, version", [("-r", "1"), ("../x", "1"), ("lib", "--pre")])
def test_names_and_versions_are_checked(project, version):
    with pytest.raises(InputError):
        store_for("pypi", project).get("lib", version)


def test_the_index_is_the_one_that_pip_install_asks(server, tmp_path, monkeypatch):
    index = publish(server, wheel(server.directory, "1.0"))
    config = f"[global]\nindex-url = {tmp_path.as_uri()}\n[install]\nindex-url = {index}\n"
    (tmp_path / "pip.conf").write_text(config)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_NO_INDEX")
    assert store_for("pypi", "Lib").versions("lib") == ["1.0"]


def test_every_file_of_a_version_has_a_hash_and_can_be_fetched(server, tmp_path, monkeypatch):
    listed = wheel(server.directory, "1.0")
    unlisted = wheel(tmp_path / "links", "1.0", "cp310-cp310-win_amd64")
    index = publish(server, listed, wheel(server.directory, "2.0"))
    monkeypatch.delenv("PIP_NO_INDEX")
    store = store_for("pypi", "Lib", places=lambda: [([index], [str(unlisted.parent)], [])])
    assert store.hashes("lib", "1.0") == {file.name: digest(file) for file in (listed, unlisted)}
    assert server.requests == ["/simple/lib/"]
    pin = Pin("1.0", file=listed.name, sha256=digest(listed))
    assert store.file("lib", pin).read_bytes() == listed.read_bytes()
    assert store_for("pypi", "Lib", offline=True).file("lib", pin).exists()
    with pytest.raises(InputError, match="sha256"):
        store.file("lib", pin._replace(sha256="0" * 64))


def test_an_oversized_download_is_refused_by_its_length(server, monkeypatch):
    index = publish(server, wheel(server.directory, "1.0"))
    monkeypatch.setattr("gpatch.upstream.download.MAX_UNPACKED_BYTES", 10)
    with pytest.raises(UnavailableError, match="larger than"):
        from_source(index).get("lib", "1.0")
