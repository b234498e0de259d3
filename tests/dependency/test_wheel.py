"""`gpatch wheel`, and the wheel writer that it shares with the build backend."""

import ast
import csv
import io
import re
import subprocess
import sys
import zipfile

import pytest

from gpatch.dependency import zip_writer
from gpatch.dependency.backend_files import backend_sources
from support.index import BUGGY, HERE, App
from support.installs import Environment, record_hash
from support.project import write

FILES = {
    "full-1.data/purelib/full/__init__.py": BUGGY,
    "full-1.data/purelib/full/__pycache__/__init__.cpython-311.pyc": "old",
    "full-1.data/purelib/full/gone.py": "",
    "full-1.data/purelib/full/a, é.txt": "text",
    "full-1.data/scripts/full-script": "#!/bin/sh\necho script\n",
    "full-1.dist-info/entry_points.txt": "[console_scripts]\nfull-entry = full:answer\n",
    "full-1.dist-info/RECORD.jws": "a signature",
}


def wheels(app, *flags):
    return app.run("wheel", "-o", "dist", "--json", *flags).json["wheels"]


def test_the_wheel_is_true_to_its_record_and_installs_whole(app, index, tmp_path):
    index.wheel("full", "1", FILES, metadata="Requires-Dist: lib<1\n\nVersion: in the text\n")
    work_tree = app.run("patch", "full==1", "--json").json["work_tree"]
    edits = {"full/__init__.py": ("buggy", "fixed"), "full/gone.py": None, "full/new.py": "N = 1\n"}
    write(work_tree, edits | {"full-1.dist-info/METADATA": ("lib<1", "lib<2")})
    app.run("refresh")
    [file] = wheels(app)
    [version] = re.findall(r"full-(1\+gpatch\.[0-9a-f]{12})-py3-none-any\.whl$", file)

    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    info = f"full-{version}.dist-info"
    rows = list(csv.reader(members.pop(f"{info}/RECORD").decode().splitlines()))
    true = [[name, record_hash(data), str(len(data))] for name, data in members.items()]
    assert rows == [*true, [f"{info}/RECORD", "", ""]]
    assert [name.replace(version, "V") for name in members] == [
        "full-V.data/purelib/full/__init__.py",
        "full-V.data/purelib/full/a, é.txt",
        "full-V.data/purelib/full/new.py",
        "full-V.data/scripts/full-script",
        "full-V.dist-info/METADATA",
        "full-V.dist-info/WHEEL",
        "full-V.dist-info/entry_points.txt",
        "full-V.dist-info/sboms/gpatch.cdx.json",
    ]
    assert members[f"{info}/METADATA"].decode().splitlines()[2:] == [
        f"Version: {version}",
        "Requires-Dist: lib<2",
        "",
        "Version: in the text",
    ]

    environment = Environment(tmp_path / "venv")
    environment.install("pip", "--find-links", app.root / "dist", "full==1")
    scripts = environment.directory / "bin"
    assert subprocess.check_output(scripts / "full-script") == b"script\n"
    assert subprocess.run(scripts / "full-entry", capture_output=True).stderr == b"fixed\n"


def test_the_same_fixes_give_the_same_bytes_and_others_another_version(app):
    app.fix("lib", "lib/__init__.py")
    [first] = wheels(app)
    data = (app.root / first).read_bytes()
    assert wheels(app) == [first]
    assert (app.root / first).read_bytes() == data
    with zipfile.ZipFile(first) as archive:
        assert {info.date_time for info in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    app.fix("lib", "lib/__init__.py", edit=("fixed", "better"))
    assert wheels(app) != [first]
    assert wheels(app, "--without", "fix-2") == [first]


@pytest.mark.slow
def test_each_platform_gets_a_wheel_unless_its_patched_file_is_compiled(tmp_path, index):
    for tag in (HERE, "py3-none-win32"):
        index.wheel("wide", "1", {"wide.py": BUGGY}, tag)
    index.wheel("wide", "1", {"wide.py": BUGGY, "wide.pyd": ""}, "py3-none-win_amd64")
    app = App(tmp_path / "app", {"requirements.txt": f"-i {index.url}\nwide==1\n"})
    app.fix("wide", "wide.py")
    assert "has wide.py compiled, as wide.pyd" in app.run("wheel", "-o", "dist", code=65).err
    [file] = wheels(app, "--only", "*win32*")
    assert file.endswith("-win32.whl")

    index.sdist("wide", "1", {"wide.py": BUGGY})
    app.run("patch", "--rewire", "wide")
    platforms = {file.rpartition("-")[2] for file in wheels(app)}
    assert platforms == {f"{HERE.rpartition('-')[2]}.whl", "win32.whl", "any.whl"}


def test_a_wheel_for_windows_is_patched_though_its_lines_end_in_crlf(app, index):
    files = {"wide/__init__.py": BUGGY, "wide/other.py": BUGGY}
    index.wheel("wide", "1", files, HERE)
    index.wheel("wide", "1", dict.fromkeys(files, BUGGY.replace("\n", "\r\n")), "py3-none-win32")
    app.fix("wide==1", "wide/__init__.py")
    [file] = wheels(app, "--only", "*win32*")
    with zipfile.ZipFile(file) as archive:
        assert archive.read("wide/__init__.py").decode() == BUGGY.replace("buggy", "fixed")
        assert archive.read("wide/other.py").decode() == BUGGY.replace("\n", "\r\n")


def test_a_file_that_cython_includes_counts_as_compiled(app, index):
    index.wheel("fast", "1", {"fast/part.pxi": BUGGY, "fast/core.abi3.so": ""}, HERE)
    app.fix("fast==1", "fast/part.pxi")
    assert "part.pxi compiled, as core.abi3.so" in app.run("wheel", "-o", "dist", code=65).err


def test_a_patch_that_breaks_the_syntax_gives_no_wheel(app):
    app.fix("lib", "lib/__init__.py")
    write(app.root, {"patched/lib/patches/1.0/fix.patch": ('"fixed"', '"fixed')})
    assert "does not compile" in app.run("wheel", "-o", "dist", code=65).err
    assert not list(app.root.glob("dist/*"))


def test_a_git_upstream_has_no_wheels(project):
    assert "not a `pypi` upstream" in project.run("wheel", "-o", "dist", code=64).err


def test_a_zip_with_too_many_members_for_the_plain_format():
    stream = io.BytesIO()
    writer = zip_writer.ZipWriter(stream)
    for number in range(66_000):
        writer.add(str(number), b"", 0o100644)
    writer.finish()
    assert len(zipfile.ZipFile(stream).namelist()) == 66_000


def test_a_zip_past_four_gigabytes(tmp_path):
    with (tmp_path / "sparse.zip").open("w+b") as stream:
        stream.seek(5 << 30)
        writer = zip_writer.ZipWriter(stream)
        writer.add("far", b"text", 0o100644)
        writer.finish()
        assert zipfile.ZipFile(stream).read("far") == b"text"


def test_the_backend_loads_only_itself_and_the_standard_library():
    sources = backend_sources()
    own = {each.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for each in sources}
    imported = set()
    for node in (node for source in sources.values() for node in ast.parse(source).body):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module)
    assert {each.partition(".")[0] for each in imported - own} <= sys.stdlib_module_names


@pytest.mark.slow
def test_a_build_that_goes_on_without_a_patched_extension_gives_no_wheel(app, index):
    files = {"fast/__init__.py": "", "fast/core.c": BUGGY}
    index.wheel("fast", "1", files | {"fast/core.abi3.so": ""}, HERE)
    index.sdist("fast", "1", files)
    app.fix("fast==1", "fast/core.c")
    assert "went on without fast/core" in app.run("wheel", "-o", "dist", code=65).err
