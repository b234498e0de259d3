"""The files of a series that a fix's test is made of."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress

from gpatch.series.model import Fix, Series

SERIES_DIRECTORY = "{series}"  # in a test_command
PYTEST_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
_SHARED_FILES = {
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}
_CHUNK_BYTES = 1 << 20
_INCLUDES = ("--requirement", "--constraint", "-r", "-c")


class Suite:
    """The test files of a series, by paths relative to it. Each is read only once."""

    def __init__(self, series: Series) -> None:
        self._root = str(series.root)
        self._named = {path for fix in series.fixes.values() for path in named_paths(fix)}
        self._contents: dict[str, bytes | None] = {}
        self._hashes: dict[str, str | None] = {}
        self._listings: dict[str, list[str]] = {}

    def read(self, path: str) -> bytes | None:
        """A file's bytes, with LF for CRLF since a checkout may convert them."""
        if path not in self._contents:
            self._contents[path] = None
            with suppress(OSError, ValueError), open(os.path.join(self._root, path), "rb") as file:
                self._contents[path] = file.read().replace(b"\r\n", b"\n")
        return self._contents[path]

    def sha256(self, path: str) -> str | None:
        """The hash of what `read` gives, for a file of any size."""
        if path not in self._hashes:
            self._hashes[path] = None
            with suppress(OSError, ValueError), open(os.path.join(self._root, path), "rb") as file:
                digest = hashlib.sha256()
                while chunk := file.read(_CHUNK_BYTES):
                    while chunk.endswith(b"\r") and (following := file.read(1)):
                        chunk += following
                    digest.update(chunk.replace(b"\r\n", b"\n"))
                self._hashes[path] = digest.hexdigest()
        return self._hashes[path]

    def files_of(self, fix: Fix) -> list[str]:
        """A fix's test, the modules beside it, and the files that pytest loads to reach it."""
        found: set[str] = set()
        for path in named_paths(fix):
            is_directory = os.path.isdir(os.path.join(self._root, path))
            found.update(self._modules_below(path) if is_directory else [path])
            home = path if is_directory else os.path.dirname(path)
            config = self.config_for(path)
            if config and os.path.basename(config) in PYTEST_FILES:
                found.add(config)
            for directory in _upward(home):
                if directory == home or "conftest.py" in self._list(directory):
                    found.update(self._helpers(directory))
                if config and directory == os.path.dirname(config):
                    break
        return sorted(found)

    def files_beside_scripts(self, fix: Fix) -> Iterator[str]:
        """What a `test_command` may read unseen, because only Python processes are traced."""
        for path in named_paths(fix):
            if fix.test_command and not path.endswith(".py"):
                is_directory = os.path.isdir(os.path.join(self._root, path))
                if directory := path if is_directory else os.path.dirname(path):
                    yield from self._data_below(directory)

    def _data_below(self, directory: str) -> Iterator[str]:
        for name in self._list(directory):
            path = os.path.join(directory, name)
            full = os.path.join(self._root, path)
            if name.startswith(".") or name.endswith(".py") or path in self._named:
                continue
            if os.path.isfile(full):
                yield path
            elif not os.path.islink(full):
                yield from self._data_below(path)

    def config_for(self, path: str) -> str | None:
        """The nearest file that configures pytest. Nothing above the series counts."""
        for directory in _upward(path):
            for name in (*PYTEST_FILES, *_SHARED_FILES):
                file, section = os.path.join(directory, name), _SHARED_FILES.get(name, b"")
                if name in self._list(directory) and section in (self.read(file) or b""):
                    return file
        return None

    def requirements(self, path: str | None) -> dict[str, list[str]]:
        """The lines of a requirements file and of those that it includes, without comments."""
        files: dict[str, list[str]] = {}
        pending = [path] if path else []
        while pending:
            file = os.path.normpath(pending.pop(0))
            if file not in files:
                files[file] = _lines(self.read(file) or b"")
                included = filter(None, map(included_by, files[file]))
                pending += [os.path.join(os.path.dirname(file), each) for each in included]
        return files

    def _helpers(self, directory: str) -> Iterator[str]:
        for name in self._list(directory):
            if _is_module(name) and not name.startswith("test_") and not name.endswith("_test.py"):
                path = os.path.join(directory, name)
                if path not in self._named:
                    yield path

    def _modules_below(self, directory: str) -> Iterator[str]:
        for name in self._list(directory):
            path = os.path.join(directory, name)
            if _is_module(name):
                yield path
            elif name.isidentifier() and path != "work":
                yield from self._modules_below(path)

    def _list(self, directory: str) -> list[str]:
        if directory not in self._listings:
            self._listings[directory] = []
            with suppress(OSError, ValueError):
                self._listings[directory] = os.listdir(os.path.join(self._root, directory))
        return self._listings[directory]


def named_paths(fix: Fix) -> list[str]:
    """The series' files and directories that its `test` or `test_command` names."""
    paths = [each.partition("::")[0] for each in fix.test]
    for argument in fix.test_command:
        rests = argument.split(SERIES_DIRECTORY + "/")[1:]
        paths += [rest.partition(" ")[0].partition("::")[0].rstrip("\"';") for rest in rests]
    return ["" if path == "." else path for path in map(os.path.normpath, paths)]


def included_by(line: str) -> str | None:
    """The local file that a line of a requirements file includes."""
    flag = next((flag for flag in _INCLUDES if line.startswith(flag)), None)
    return line[len(flag) :].lstrip("= \t").strip("\"'") if flag and "://" not in line else None


def _lines(data: bytes) -> list[str]:
    text = data.decode(errors="replace").removeprefix("\ufeff").replace("\\\n", "")
    lines = (f" {line}".replace("\t", " ").partition(" #")[0].strip() for line in text.split("\n"))
    return [line for line in lines if line]


def _is_module(name: str) -> bool:
    return name.endswith(".py") and not name.startswith(".")


def _upward(path: str) -> Iterator[str]:
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)
