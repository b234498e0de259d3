import json
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support.installs import Environment
from support.project import CALC, Result, contents, gpatch_process, write


@pytest.fixture
def env(tmp_path):
    return Environment(tmp_path / "env").put()


@pytest.fixture
def bundle(project, env):
    """Runs the bundle on a Python that has neither gpatch nor any library, and no PATH."""
    project.run("bundle", "-o", project.directory / "fixes.pyz")

    def run(*arguments, code=0, python=env.python, flags=()):
        command = [python, *flags, "fixes.pyz", *arguments]
        done = subprocess.run(
            command, cwd=project.directory, env={}, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return Result(code, done.stdout, done.stderr)

    return run


def test_it_patches_the_packages_of_its_interpreter(project, env, bundle):
    shutil.rmtree(project.root)
    stock = contents(env.site, skip=())
    bundle("--check", code=1)
    assert contents(env.site, skip=()) == stock
    assert str(env.python) in bundle().out
    assert env.evaluate("pkg.calc", "add(1, 2)", "-B") == "(3, 'total')"
    bundle("--check")
    bundle("--revert")
    assert contents(env.site, skip=()) == stock


@pytest.mark.slow
def test_it_answers_as_gpatch_does_and_shares_its_receipts(project, env, bundle):
    def compare(code):
        ours = project.run("check", *env.flags, "--json", code=code)
        assert bundle("--check", "--json", code=code).json == ours.json
        return ours.by_fix()

    bundle("label")
    assert compare(1) == {"plus": "unapplied", "label": "applied", "pi": "unapplied"}
    project.run("apply", *env.flags)
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    project.run("bundle", "-o", project.directory / "fixes.pyz")
    assert compare(1)["pi"] == "outdated"
    bundle()
    compare(0)
    write(env.site, {"pkg/calc.py": ("3.14", "3")})
    assert compare(2)["pi"] == "drifted"
    assert "return 3 * squared" in bundle(code=2).out
    bundle("--revert", code=2)


def test_it_patches_a_directory_that_upstream_has_shifted(project, bundle):
    target = project.stock()
    write(target, {"pkg/calc.py": "# Moved down.\n" + CALC})
    bundle(f"--target={target}", "--", "pi")
    assert (target / "pkg/calc.py").read_text() == "# Moved down.\n" + CALC.replace("h.e", "h.pi")


@pytest.mark.slow
def test_another_version_is_refused_unless_the_release_is_named(env, bundle):
    write(env.site, {"lib-1.dist-info/METADATA": ("\nVersion: 1", "\nVersion: 2")})
    assert "add -r v1" in bundle(code=64).err
    bundle("--check", code=64)
    assert "this bundle is for v1" in bundle("-r", "v2", code=64).err
    assert "warning" in bundle("-r", "1").err


@pytest.mark.slow
def test_named_fixes_become_its_default(project, env, bundle):
    project.add_fix("extra", {"pkg/extra.py": "EXTRA = 1\n"}, optional=True, requires=["plus"])
    project.append({"profile": {"few": ["extra"]}})
    project.run("apply", "pi", *env.flags)
    project.run("bundle", "--profile", "few", "-o", project.directory / "fixes.pyz")
    assert "label (only when named)" in bundle("--help").out
    assert "plus is pulled in" in bundle().err
    assert set(bundle("--check", "--json").by_fix()) == {"plus", "pi", "extra"}
    bundle("--revert")
    assert (env.site / "pkg/calc.py").read_text() == CALC.replace("math.e", "math.pi")


@pytest.mark.parametrize(
    "arguments",
    ["--chek", "--target", "--target --check", "--check=1", "--check --revert", "pie", "-r"],
)
@pytest.mark.slow
def test_bad_usage_is_64(env, bundle, arguments):
    assert "hint: " in bundle(*arguments.split(), code=64).err
    assert (env.site / "pkg/calc.py").read_text() == CALC


def test_it_is_the_same_bytes_wherever_and_whenever_it_is_made(project):
    moved = shutil.copytree(project.root, project.directory / "moved", copy_function=shutil.copy)
    for seed, directory in enumerate((project.root, moved), 1):
        settings = {"PYTHONHASHSEED": str(seed), "TZ": f"UTC+{seed}"}
        gpatch_process("bundle", "-o", "fixes.pyz", cwd=directory, env=os.environ | settings)
    data = (moved / "fixes.pyz").read_bytes()
    assert data == (project.root / "fixes.pyz").read_bytes()
    assert os.fsencode(project.directory) not in data
    assert os.access(moved / "fixes.pyz", os.X_OK)


def test_it_holds_source_and_json_alone(project, bundle):
    with zipfile.ZipFile(project.directory / "fixes.pyz") as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"py", "json"}
    bundle(flags=["-I", "-S"])


def test_it_takes_profiles_with_and_without(project, env, bundle):
    project.add_fix("extra", {"pkg/extra.py": "EXTRA = 1\n"}, optional=True)
    project.append({"profile": {"few": ["plus", "label"]}})
    project.run("bundle", "-o", project.directory / "fixes.pyz")
    result = bundle("--profile", "few", "--with", "extra", "--without", "label", "--json")
    assert set(result.by_fix()) == {"plus", "extra"}
    assert (env.site / "pkg/calc.py").read_text() == CALC.replace("a - b", "a + b")


def test_check_tells_whether_a_bundle_is_out_of_date(project):
    project.run("bundle", "--check", "fixes.pyz", code=1)
    project.run("bundle", "-o", "fixes.pyz")
    project.run("bundle", "--check", "fixes.pyz")
    project.run("bundle", "pi", "--check", "fixes.pyz", code=1)
    project.write_patch("pi", {"pkg/calc.py": ("math.e", "3.14")})
    project.run("bundle", "--check", "fixes.pyz", code=1)


def test_it_overwrites_only_a_bundle(project):
    os.mkfifo(project.root / "pipe")
    before = contents(project.root)
    for name in (project.patch("pi"), "series.toml", "pipe", "-"):
        project.run("bundle", "-o", name, code=64)
    assert contents(project.root) == before
    assert (project.root / "pipe").is_fifo()
    shutil.copy(Path(__file__).parents[1] / "format1/fixes.pyz", project.root)
    project.run("bundle", "-o", "fixes.pyz")


def test_a_fix_that_changes_no_installed_file_is_refused(project):
    project.add_fix("readme", {"README": "Better.\n"})
    assert "--without readme" in project.run("bundle", "-o", "fixes.pyz", code=65).err
    project.run("bundle", "-o", "fixes.pyz", "--without", "readme")


def test_a_missing_patch_leaves_the_earlier_file(project):
    write(project.root, {"fixes.pyz": "Earlier.", project.patch("pi"): None})
    project.run("bundle", "-o", "fixes.pyz", code=65)
    assert (project.root / "fixes.pyz").read_text() == "Earlier."


def test_json(project):
    report = json.loads(project.run("bundle", "pi", "-o", "out/pi.pyz", "--json").out)
    assert report == {"format": 1, "fixes": [{"name": "pi", "release": "v1"}], "file": "out/pi.pyz"}
