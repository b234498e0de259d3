"""`applied` means that the patched code is the code that runs."""

import os
import subprocess
import sysconfig

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from gpatch.target.versions import names_version, order_key, public_key, version_in
from support.installs import SOURCES
from support.project import CALC, contents, write

COMPILE = ("-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash")


@pytest.mark.parametrize("suffix", [sysconfig.get_config_var("EXT_SUFFIX"), ".abi3.so", ".so"])
def test_a_file_that_a_compiled_module_hides_is_refused(project, env, suffix):
    module = f"pkg/calc{suffix}"
    env.put(SOURCES | {module: ""})
    shown = project.run("apply", *env.flags, code=2).out
    assert f"calc{suffix}" in shown
    assert "--no-binary" in shown
    assert (env.site / "pkg/calc.py").read_text() == CALC

    write(env.site, {module: None, "pkg/calc_fast.so": ""})
    project.run("apply", *env.flags)
    write(env.site, {module: ""})
    project.run("check", *env.flags, code=2)
    project.run("revert", *env.flags)
    assert (env.site / "pkg/calc.py").read_text() == CALC


@pytest.mark.parametrize("is_set_when_applied", [True, False])
def test_bytecode_under_a_prefix_is_invalidated(project, env, monkeypatch, is_set_when_applied):
    prefix = {"PYTHONPYCACHEPREFIX": str(project.directory / "bytecode")}
    env.put()
    os.utime(env.site / "pkg/calc.py", (0, 0))
    subprocess.run([env.python, *COMPILE, env.site / "pkg"], env=prefix, check=True)
    if not is_set_when_applied:
        project.run("apply", *env.flags)
    monkeypatch.setenv(*prefix.copy().popitem())
    project.run("check", *env.flags, code=1)
    project.run("apply", *env.flags)
    assert env.evaluate("pkg.calc", "add(1, 2)", **prefix) == "(3, 'total')"
    project.run("check", *env.flags)


def test_an_install_of_symlinks_takes_an_overlay(project, env):
    store, overlay = project.directory / "store", project.directory / "overlay"
    write(store, SOURCES)
    env.put({})
    (env.site / "pkg").mkdir()
    for path in SOURCES:
        (env.site / path).symlink_to(store / path)
    before = contents(store)
    assert "--overlay" in project.run("apply", *env.flags, code=65).err
    project.run("apply", *env.flags, "--overlay", overlay)
    assert env.evaluate("pkg.calc", "add(1, 2)", "-B", PYTHONPATH=str(overlay)) == "(3, 'total')"
    assert contents(store) == before
    write(store, {"pkg/__init__.py": "CHANGED = True\n"})
    project.run("check", *env.flags, "--overlay", overlay, code=1)


def test_python_may_be_a_virtual_environment(project, env):
    project.run("apply", "--installed", "--python", env.put().directory)
    assert env.evaluate("pkg.calc", "add(1, 2)") == "(3, 'total')"


@pytest.fixture
def two_upstreams(project):
    extra = '[upstream.extra]\npypi = "extra"\npackages = ["extra"]\n\n[release.v1]\nextra = "1.0"'
    write(project.root, {"series.toml": ("[release.v1]", extra)})
    return project


@pytest.mark.parametrize(("version", "is_wrong"), [("1.0.0", False), ("2.0", True)])
def test_an_additional_upstream_at_another_version_gets_a_warning(
    two_upstreams, env, version, is_wrong
):
    env.put().put({"extra/__init__.py": ""}, "extra", version)
    error = two_upstreams.run("apply", *env.flags).err
    assert (f"has extra {version}, but v1 is for 1.0" in error) == is_wrong


def test_an_upstream_that_only_an_optional_fix_patches_need_not_be_installed(two_upstreams, env):
    two_upstreams.add_fix("more", {"extra/more.py": "MORE = 1\n"}, optional=True)
    two_upstreams.run("apply", *env.put().flags)
    assert "no package 'extra'" in two_upstreams.run("apply", "more", *env.flags, code=69).err


@pytest.mark.parametrize(
    ("revision", "version", "is_same"),
    [
        ("2024.07.04", "2024.7.4", True),
        ("v1.0.0-rc1", "1.0.0rc1", True),
        ("rel_2_0_30", "2.0.30", True),
        ("releases/v0.30.0", "0.30+local", True),
        ("python/v1.2", "1.2", True),
        ("v1.0-2", "1.0.post2", True),
        ("v1.0-2", "2.0", False),
        ("v1.0", "1.0rc1", False),
        ("main", "1.0", False),
    ],
)
def test_which_version_a_revision_names(revision, version, is_same):
    assert names_version(revision, version) == is_same


VERSIONS = st.from_regex(
    r"([01]!)?0?[01](\.0?[01]){0,2}([-_.]?(a|alpha|b|c|rc|PRE)[-.]?[01]?)?"
    r"(-[01]|\.?(post|r|rev)[01]?)?([-.]?dev[01]?)?(\+x)?",
    fullmatch=True,
)


@given(st.lists(VERSIONS, min_size=8, max_size=16))
def test_versions_are_equal_when_packaging_says_so(versions):
    for one in versions:
        assert Version(version_in(f"v{one}")) == Version(one)
        assert public_key(one) == public_key(str(Version(one)))
        for other in versions:
            is_equal = Version(Version(one).public) == Version(Version(other).public)
            assert (public_key(one) == public_key(other)) == is_equal
            is_older = Version(Version(one).public) < Version(Version(other).public)
            assert (order_key(one) < order_key(other)) == is_older
