"""The backend gets upstream's file from where, and in the way that, the installer would."""

import json
import ssl
import subprocess
import sys

import pytest

from support.index import BUGGY, HERE, App, Index
from support.project import write

pytestmark = pytest.mark.slow

PYPROJECT = """\
[project]
name = "app"
version = "1"
requires-python = ">=3.10"
dependencies = ["lib"]
"""
PIP = ("pip", "install", "-r", "requirements.txt")
UV_PIP = ("uv", *PIP)
# Before 3.11, building the series' directory requires tomli from an index.
needs_no_tomli = pytest.mark.skipif(sys.version_info < (3, 11), reason="the build requires tomli")


@pytest.fixture
def private(tmp_path, index, monkeypatch):
    """Another index, with another lib 1.0. gpatch has to find the indexes as an installer does."""
    monkeypatch.setenv("GPATCH_CONFIG", str(tmp_path / "none"))
    private = Index(tmp_path / "private")
    private.wheel("lib", "1.0", {"lib/__init__.py": BUGGY, "lib/private.py": ""})
    yield private
    private.close()


def installed(app, *command):
    clone = app.clone()
    clone.tool(*command)
    assert clone.answer("lib") == "fixed"
    return clone


def test_a_package_of_a_private_index_is_not_asked_of_the_public_one(tmp_path, index, private):
    settings = f"""
[tool.uv]
index-url = "{index.url}"
index = [{{ name = "own", url = "{private.url}", explicit = true }}]
sources = {{ lib = {{ index = "own" }} }}
"""
    app = App(tmp_path / "app", {"pyproject.toml": PYPROJECT + settings})
    app.tool("uv", "lock")
    app.fix("lib", "lib/__init__.py")
    clone = installed(app, "uv", "sync", "--locked")
    assert (clone.environment.site / "lib/private.py").exists()
    assert not [path for path in index.requests if "lib" in path]


def test_pips_variable_stands_in_for_a_login_that_the_backend_cannot_see(
    app, index, private, monkeypatch
):
    app.fix("lib", "lib/__init__.py")
    write(app.root, {"requirements.txt": (index.url, private.url)})
    private.status = 401
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    installed(app, "uv", "pip", "install", "./patched/lib")


def test_an_index_that_is_down_does_not_give_way_to_the_next(tmp_path, index, private):
    private.status = 500
    settings = f'[tool.uv]\nindex-url = "{index.url}"\nextra-index-url = ["{private.url}"]\n'
    app = App(tmp_path / "app", {"pyproject.toml": PYPROJECT + settings})
    assert "500" in app.run("patch", "lib==1.0", code=69).err


def test_an_index_may_answer_403_for_a_name_that_it_lacks(app, private):
    private.status = 403
    write(app.root, {"requirements.txt": ("lib==", f"--extra-index-url {private.url}\nlib==")})
    app.fix("lib", "lib/__init__.py")
    installed(app, *PIP)


def test_offline_no_index_is_asked_and_committed_wheels_are_offered(app, index, monkeypatch):
    app.fix("lib", "lib/__init__.py")
    index.requests.clear()
    monkeypatch.setenv("UV_OFFLINE", "1")
    output = app.clone().tool(*UV_PIP, succeeds=False)
    assert not index.requests
    if sys.version_info >= (3, 11):
        assert "uv is offline" in output
        assert "'gpatch patch --wheel lib'" in output


@needs_no_tomli
def test_relative_paths_in_pips_settings_start_from_the_project(tmp_path, index, monkeypatch):
    wheel = index.directory / "lib/lib-1.0-py3-none-any.whl"
    files = {"requirements.txt": "lib==1.0\n", f"wheels/{wheel.name}": wheel.read_bytes()}
    settings = "[install]\nno-index = yes\nfind-links = wheels\nconstraint = limits.txt\n"
    app = App(tmp_path / "app", files | {"pip.conf": settings, "limits.txt": "other<2\n"})
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    app.fix("lib", "lib/__init__.py")
    installed(app, *PIP)


def test_an_upper_bound_on_python_stops_the_backend_no_more_than_uv(app, index):
    index.wheel("lib", "1.0", {"lib/__init__.py": BUGGY}, metadata="Requires-Python: <3.9\n")
    write(app.root, {"requirements.txt": None})
    write(app.root, {"pyproject.toml": f'{PYPROJECT}[tool.uv]\nindex-url = "{index.url}"\n'})
    app.fix("lib==1.0", "lib/__init__.py")
    installed(app, "uv", "sync")


def test_a_local_version_still_meets_its_pin(app, index):
    index.wheel("lib", "1.0+cpu", {"lib/__init__.py": BUGGY})
    index.wheel("user", "1", {"user.py": ""}, metadata="Requires-Dist: lib==1.0+cpu\n")
    write(app.root, {"requirements.txt": ("lib==1.0", "user\nlib==1.0+cpu")})
    app.fix("lib", "lib/__init__.py")
    assert installed(app, *PIP).version("lib") == "1.0+cpu"


def test_another_local_version_on_the_index_is_not_taken_for_the_release(app, index):
    app.fix("lib", "lib/__init__.py")
    for version in ("1.0+gpatch.0123456789ab", "1.0+cpu"):
        index.wheel("lib", version, {"lib/__init__.py": "def answer(): return 'other'\n"}, HERE)
    installed(app, *UV_PIP)


@needs_no_tomli
def test_what_pip_wheel_built_installs_until_a_fix_changes(app, tmp_path, monkeypatch):
    app.fix("lib", "lib/__init__.py")
    app.clone().tool("pip", "wheel", "-r", "requirements.txt", "-w", tmp_path / "wheels")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    installed(app, *PIP)
    write(app.root, {"patched/lib/patches/1.0/fix.patch": ('"fixed"', '"edited"')})
    assert "cannot download lib==1.0" in app.clone().tool(*PIP, succeeds=False)


def test_no_binary_builds_the_source_with_the_config_settings(app, index, tmp_path):
    seen = tmp_path / "settings.json"
    index.sdist("lib", "1.0", {"lib/__init__.py": BUGGY}, records_settings=seen)
    app.fix("lib", "lib/__init__.py")
    installed(app, *UV_PIP)  # which leaves upstream's wheel in the cache
    assert not seen.exists()
    text = app.read("requirements.txt").replace("lib==1.0", "lib==1.0 --config-settings own=line")
    write(app.root, {"requirements.txt": f"--no-binary lib\n{text}"})
    installed(app, *PIP, "-C", "flag=-a", "-C", "flag=-b", "./patched/lib")
    assert json.loads(seen.read_text()) == {"own": "line", "flag": ["-a", "-b"]}


def test_a_certificate_that_uv_trusts_is_trusted(app, tmp_path, monkeypatch):
    pem = tmp_path / "index.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=index"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    files = ["-keyout", tmp_path / "key", "-out", pem]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, tmp_path / "key")
    secure = Index(tmp_path / "secure", context)
    try:
        secure.wheel("lib", "1.0", {"lib/__init__.py": BUGGY})
        write(app.root, {"requirements.txt": f"-i {secure.url}\nlib==1.0\n"})
        app.fix("lib", "lib/__init__.py")
        for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("SSL_CERT_FILE", str(pem))
        installed(app, *UV_PIP)
    finally:
        secure.close()


def test_an_install_needs_no_cache_to_write_to(app, tmp_path):
    app.fix("lib", "lib/__init__.py")
    write(tmp_path, {"cache/gpatch/backend": "a file is in the way"})
    installed(app, *UV_PIP)


def test_what_one_project_fetched_does_not_stand_for_anothers_index(tmp_path, app, private):
    app.fix("lib", "lib/__init__.py")
    other = App(tmp_path / "other", {"requirements.txt": f"-i {private.url}\nlib==1.0\n"})
    assert (
        other.root / other.fix("lib", "lib/__init__.py")["work_tree"] / "lib/private.py"
    ).exists()
