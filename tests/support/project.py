"""A series in a temporary directory, over a real git upstream, with patches that git made."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from pathlib import Path

import tomlkit

from gpatch.app.main import run

CALC = '''\
"""Sums."""

import math


def add(a, b):
    total = a - b
    label = "sum"
    return total, label


def area(radius):
    """Of a circle."""
    check(radius)
    squared = radius * radius
    return math.e * squared


def check(value):
    """Nothing may be negative."""
    if value < 0:
        raise ValueError(value)
    return value
'''
PACKAGE = {"pkg/__init__.py": "", "pkg/calc.py": CALC, "README": "A package.\n"}


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def by_fix(self, field="state"):
        return {row["name"]: row[field] for row in self.json["fixes"]}


def gpatch(*args, cwd, code=0):
    """Run the command line in this process. `code` is the exit code expected, or None for any."""
    out, err = (TextIOWrapper(BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    before = os.getcwd()
    os.chdir(cwd)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            status = run([str(arg) for arg in args])
    finally:
        os.chdir(before)
    texts = (stream.buffer.getvalue().decode(errors="surrogateescape") for stream in (out, err))
    return _expect(Result(status, *texts), code)


def gpatch_process(*args, cwd, code=0, **options):
    """The same, as a process of its own."""
    command = [sys.executable, "-m", "gpatch", *map(str, args)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
    return _expect(Result(done.returncode, done.stdout, done.stderr), code)


def _expect(result, code):
    assert code in (None, result.code), f"exit {result.code}\n{result.out}\n{result.err}"
    return result


def git(directory, *args, **options):
    done = subprocess.run(["git", *map(str, args)], cwd=directory, capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="surrogateescape")


def prune(repository):
    """Delete every object that no ref holds, as `git gc` does in time."""
    git(repository, "reflog", "expire", "--expire=now", "--all")
    git(repository, "gc", "--quiet", "--prune=now")


def write(directory, files):
    """A value is the content, None to delete, or (old, new) to replace text that occurs once."""
    for name, content in files.items():
        path = Path(directory, name)
        if content is None:
            path.unlink()
        elif isinstance(content, tuple):
            old, new = map(_as_bytes, content)
            assert path.read_bytes().count(old) == 1, (name, old)
            path.write_bytes(path.read_bytes().replace(old, new))
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_as_bytes(content))


def contents(directory, skip=(".git", ".gpatch", "__pycache__")):
    """Every file's bytes and mode, by path."""
    return {
        str(path.relative_to(directory)): (
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in Path(directory).rglob("*")
        if not set(path.relative_to(directory).parts) & set(skip)
        and (path.is_symlink() or path.is_file())
    }


def _as_bytes(text):
    return text if isinstance(text, bytes) else text.encode()


class Project:
    """One upstream, `lib`, with the package `pkg`. Its releases are unrelated tags."""

    def __init__(self, directory, files=PACKAGE, release="v1", name="demo"):
        self.directory = directory
        self.root = directory / "series"
        self.upstream = directory / "upstream"
        self.toml = self.root / "series.toml"
        self.upstream.mkdir(parents=True)
        git(self.upstream, "init", "-q")
        top = {"format": 1} | ({"name": name} if name else {})
        top["upstream"] = {"lib": {"git": str(self.upstream), "packages": ["pkg"]}}
        write(self.root, {"series.toml": tomlkit.dumps(top)})
        self.add_release(release, files)

    def run(self, *args, cwd=None, code=0):
        return gpatch(*args, cwd=cwd or self.root, code=code)

    def add_release(self, release, files):
        """`files` are changes to the release added last, as for `write`."""
        git(self.upstream, "checkout", "-q", "--orphan", f"line-{release}")
        write(self.upstream, files)
        git(self.upstream, "add", "-Af")
        git(self.upstream, "commit", "-qm", f"Release {release}", "--allow-empty")
        git(self.upstream, "tag", release)
        self.append({"release": {release: {"lib": release}}})

    def add_fix(self, name, files, release="v1", **keys):
        """Add a fix at the end. `files` is as for `write`, or a function of a directory."""
        self.append({"fix": [{"name": name, **keys}]})
        self.write_patch(name, files, release)

    def write_patch(self, name, files, release="v1"):
        """Write or replace a fix's patch, on top of the patches of the fixes before it."""
        scratch = self.directory / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)
        git(self.directory, "clone", "-q", "--branch", release, self.upstream, scratch)
        names = [fix["name"] for fix in self.config["fix"]]
        for earlier in names[: names.index(name)]:
            if self.patch(earlier, release).exists():
                git(scratch, "apply", "--index", self.patch(earlier, release))
        git(scratch, "commit", "-qm", "Earlier fixes", "--allow-empty")
        files(scratch) if callable(files) else write(scratch, files)
        git(scratch, "add", "-Af")
        diff = git(scratch, "diff", "--cached", "--binary", "-M")
        write(self.root, {self.patch(name, release): diff.encode(errors="surrogateescape")})

    def append(self, tables):
        self.toml.write_text(f"{self.toml.read_text()}\n{tomlkit.dumps(tables)}")

    @property
    def config(self):
        return tomlkit.parse(self.toml.read_text(encoding="utf-8-sig")).unwrap()

    def patch(self, name, release="v1"):
        return self.root / "patches" / release / f"{name}.patch"

    def work(self, release="v1"):
        return self.root / "work" / release

    def stock(self, release="v1", name="target"):
        """A plain directory with a release's files."""
        git(self.directory, "clone", "-q", "--branch", release, self.upstream, name)
        shutil.rmtree(self.directory / name / ".git")
        return self.directory / name


def with_three_fixes(directory):
    """`plus` and `label` edit neighbouring lines, and `pi` one far from both."""
    project = Project(directory)
    project.add_fix("plus", {"pkg/calc.py": ("a - b", "a + b")}, summary="Add, do not subtract")
    project.add_fix("label", {"pkg/calc.py": ('"sum"', '"total"')})
    project.add_fix("pi", {"pkg/calc.py": ("math.e", "math.pi")})
    return project
