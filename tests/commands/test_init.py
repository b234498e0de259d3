import shutil

import pytest

from gpatch.upstream.layout import find_layout
from support.installs import wheel
from support.project import Project, contents, git, gpatch, write


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"


def test_a_git_upstream_with_a_src_layout_is_found_pinned_and_usable(tmp_path, empty):
    files = {"src/pkg/__init__.py": "a = 1\n", "tests/__init__.py": "", "setup.py": ""}
    upstream = Project(tmp_path, files).upstream
    git(upstream, "branch", "releases/v1.2")
    found = gpatch("init", "--git", "../upstream", "-r", "releases/v1.2", "--json", cwd=empty).json
    assert (found["packages"], found["subdir"], found["release"]) == (["pkg"], "src", "v1.2")
    assert git(upstream, "rev-parse", "HEAD").strip() in (empty / "series.lock").read_text()
    assert 'name = "mine-upstream"' in (empty / "series.toml").read_text()
    gpatch("new", "two", cwd=empty)
    write(empty, {"work/v1.2/pkg/__init__.py": "a = 2\n"})
    gpatch("refresh", cwd=empty)
    git(empty, "init", "-q")
    assert "work" not in git(empty, "status", "--short")
    assert "text: unset" in git(empty, "check-attr", "text", "patches/v1.2/two.patch")


def test_a_wheel_from_a_mirror(tmp_path, empty):
    source = f"my-lib={wheel(tmp_path, name='my_lib').parent}"
    gpatch("init", "--pypi", "My_Lib", "-r", "1", "--source", source, "--name", "ours", cwd=empty)
    text = (empty / "series.toml").read_text()
    assert '[upstream.my-lib]\npypi = "My_Lib"\npackages = ["pkg"]\n' in text
    assert 'name = "ours"' in text


def test_an_archive_path_is_rewritten_to_start_at_the_series(project, tmp_path):
    shutil.make_archive(tmp_path / "lib-1.0", "gztar", project.stock())
    arguments = ("--archive", "lib-{version}.tar.gz", "-r", "1.0")
    gpatch("--series", "deep/er", "init", *arguments, cwd=tmp_path)
    text = (tmp_path / "deep/er/series.toml").read_text()
    assert '[upstream.lib]\narchive = "../../lib-{version}.tar.gz"' in text


def test_git_s_files_are_added_to(project, empty):
    write(empty, {".gitignore": "*.log", ".gitattributes": "*.patch -text -whitespace\n"})
    gpatch("init", "--git", project.upstream, "-r", "v1", cwd=empty)
    assert (empty / ".gitignore").read_text().splitlines()[::2] == ["*.log", "/work/"]
    assert (empty / ".gitattributes").read_text().count("\n") == 1


def test_a_series_is_never_overwritten(project):
    before = contents(project.root)
    assert "already" in project.run("init", "--git", project.upstream, "-r", "v1", code=64).err
    assert contents(project.root) == before


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("-r v1", 64, "one of --pypi"),
        ("--git upstream --pypi lib -r v1", 64, "one of --pypi"),
        ("--git upstream", 64, "with -r"),
        ("--git upstream -r v9", 69, "no revision 'v9'"),
        ("--git nowhere -r v1", 69, "Check --git"),
        ("--git upstream -r v1 --subdir src", 65, "no directory 'src'"),
        ("--git upstream -r v1 --subdir ../up", 64, "leads out"),
        ("--git upstream -r v1 --name a/b", 64, "cannot be the name"),
        ("--git upstream -r a..b", 64, "cannot be a release"),
        ("--pypi lib==1 -r 1", 64, "version with -r"),
        ("--offline --git file://me:secret@/lib -r v1", 64, "holds a password"),
    ],
)
@pytest.mark.slow
def test_a_failure_leaves_nothing(project, tmp_path, arguments, code, said):
    result = gpatch("--series", "new/one", "init", *arguments.split(), cwd=tmp_path, code=code)
    assert said in result.err
    assert not (tmp_path / "new").exists()


def test_an_import_that_fails_takes_its_series_away(project, empty):
    write(empty, {".gitignore": "*.log\n"})
    before = contents(empty)
    patch = project.patch("pi")
    write(project.root, {patch: ("pkg/calc.py\n@@", "pkg/calc.py\n@@ torn\n@@")})
    result = gpatch("import", patch, "--git", project.upstream, "-r", "v1", cwd=empty, code=None)
    assert result.code
    assert contents(empty) == before


@pytest.mark.parametrize(
    ("paths", "subdir", "packages"),
    [
        ("lib-1.dist-info/WHEEL six.py _x/__init__.py lib.libs/a.so", "", ["_x", "six"]),
        ("lib-1.dist-info/WHEEL ns/a/__init__.py ns/a/b/c.py", "", ["ns.a"]),
        ("setup.py lib.py test_lib.py docs/conf.py", "", ["lib"]),
        ("setup.py other/__init__.py helper.py tests/__init__.py", "", ["other"]),
        ("python/pyproject.toml python/lib/__init__.py bot/__init__.py", "python", ["lib"]),
        ("pyproject.toml src/other/__init__.py noxfile.py", "src", ["other"]),
        ("setup.py extra/get.py src/a/__init__.py src/_a/__init__.py", "src", ["_a", "a"]),
        ("setup.py reap.py lib/other/__init__.py", "lib", ["other"]),
        ("setup.py other.py extra/get.py", "", ["other"]),
        ("Makefile src/main.c src/generate.py", "", []),
    ],
)
def test_layouts(paths, subdir, packages):
    assert find_layout(paths.split(), "lib", look_below=True) == (subdir, packages)
