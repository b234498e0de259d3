"""Small real upstreams for the tests of this directory."""

import io
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

from gpatch.series.model import Series, Upstream
from gpatch.upstream.store import Store


def store_for(kind, location, *, root=Path("/nowhere"), subdir="", **options):
    """A store for a series whose one upstream is called `lib`."""
    upstream = Upstream("lib", kind, str(location), subdir=subdir)
    return Store(Series(root / "series.toml", None, {"lib": upstream}, {}, {}, {}), **options)


def git(directory, *args, stdin=None):
    done = subprocess.run(
        ["git", "-C", directory, *args], input=stdin, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def write(directory, files):
    for path, data in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(data)
    return directory


def commit(directory, files, tag=None):
    write(directory, files)
    if not (directory / ".git").exists():
        git(directory, "init")
    git(directory, "add", "--all", "--force")
    git(directory, "commit", "--allow-empty", "-m", "change")
    if tag:
        git(directory, "tag", "-a", "-m", tag, tag)
    return git(directory, "rev-parse", "HEAD")


def entry(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for field, value in fields.items():
        setattr(info, field, value)
    return info, io.BytesIO(data)


def symlink(name, destination):
    return entry(name, type=tarfile.SYMTYPE, linkname=destination)


def tarball(path, *entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as tar:
        for info, data in entries:
            tar.addfile(info, data)
    return path


def zipped(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def wheel(directory, version, tag="py3-none-any", code=b"x = 1\n"):
    files = {"lib/__init__.py": code, f"lib-{version}.dist-info/WHEEL": f"Tag: {tag}\n"}
    return zipped(directory / f"lib-{version}-{tag}.whl", files)


def contents(directory):
    """Each file's bytes, and each symlink's destination as text."""
    return {
        str(path.relative_to(directory)): os.readlink(path)
        if path.is_symlink()
        else path.read_bytes()
        for path in directory.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def forbid_processes(monkeypatch):
    def refuse(self, command, *args, **options):
        self._child_created = False
        raise AssertionError(f"started {command}")

    monkeypatch.setattr(subprocess.Popen, "__init__", refuse)
