"""What a project's lock files say of one package, and the commands that update them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from gpatch.dependency.declared import value_at
from gpatch.dependency.indexes import read_toml
from gpatch.dependency.patched import Patched, path_in_series
from gpatch.dependency.project import LOCK_FILES, PDM, PIPENV, POETRY, UV
from gpatch.dependency.wheel import unlabelled

_SHA256 = re.compile(r"\b[0-9a-f]{64}\b")


class Locked(NamedTuple):
    """A package's entry in a lock file, or in a requirements file that has hashes."""

    file: Path
    version: str
    hashes: frozenset[str]
    source: str | None = None  # its index's URL or path, if the file records it
    directory: bool = False  # whether it is the series' directory
    group: str = ""  # in a Pipfile.lock

    @property
    def is_patched(self) -> bool:
        return self.directory or self.version != unlabelled(self.version)

    def takes(self, patched: Patched) -> bool:
        if patched.wheels is None:
            return self.directory and self.version in ("", patched.version)
        return bool(self.hashes) and self.hashes <= set(patched.wheels.values())


def hashes_in(text: str) -> frozenset[str]:
    return frozenset(_SHA256.findall(text))


def locked_entries(root: Path, package: str) -> list[Locked]:
    """There may be one for each platform."""
    files = [root / LOCK_FILES[each] for each in (UV, POETRY, PDM)]
    found = [
        _from_toml(file, entry, package)
        for file in (*files, *sorted(root.glob("pylock*.toml")))
        for key, entries in read_toml(file).items()
        if key in ("package", "packages")
        for entry in entries
        if canonicalize_name(entry.get("name", "")) == package
    ]
    return [*found, *_from_pipenv(root / LOCK_FILES[PIPENV], package)]


def _from_toml(file: Path, entry: dict[str, Any], package: str) -> Locked:
    source = entry.get("source") or entry.get("directory") or {}
    is_poetry_index = source.get("type") == "legacy"
    return Locked(
        file,
        entry.get("version", ""),
        hashes_in(repr(entry)),
        source=source.get("url" if is_poetry_index else "registry") or entry.get("index"),
        directory=path_in_series(json.dumps(source), package) == "",
    )


def _from_pipenv(file: Path, package: str) -> Iterator[Locked]:
    for group, entries in _read_json(file).items():
        for name, entry in entries.items():
            if canonicalize_name(name) == package and group != "_meta":
                version = entry.get("version", "").lstrip("=")
                yield Locked(file, version, hashes_in(repr(entry)), group=group)


def _read_json(file: Path) -> dict[str, Any]:
    """A file that is missing or broken is left for its own tool to report."""
    with suppress(OSError, ValueError):
        return dict(json.loads(file.read_bytes()))
    return {}


def lock_commands(
    root: Path, package: str, *, has_wheels: bool, keep: str | None = None
) -> dict[Path, list[str]]:
    """The command that updates each lock file. `keep` is a pin to prefer, when unpatching."""
    entries = locked_entries(root, package)
    is_in = {each.file.name for each in entries}
    groups = ",".join(dict.fromkeys(each.group for each in entries if each.group)) or "default"
    commands: dict[str, list[str]] = {
        UV: [UV, "lock"],
        POETRY: [POETRY, "lock"],
        PDM: [PDM, "lock", "--update-reuse"],
        PIPENV: [PIPENV, "upgrade", "--categories", groups],
    }
    if keep:
        commands[PIPENV] += ["--lock-only", keep]
    # A wheel may change and keep its name, and each installer would then keep its old hash.
    if keep or has_wheels:
        commands[UV] += ["--upgrade-package", keep or package]
    if LOCK_FILES[PDM] in is_in:
        commands[PDM] = [PDM, "update", "--no-sync", package]
    lock_version = value_at(read_toml(root / LOCK_FILES[POETRY]), ("metadata", "lock-version"))
    if (lock_version or "") < "2.1":  # Poetry 1, which wrote it, would upgrade every package
        commands[POETRY].append("--no-update")
    files = {root / LOCK_FILES[tool]: command for tool, command in commands.items()}
    return {file: command for file, command in files.items() if file.is_file()}


def with_label(pdm_lock: Path, package: str) -> bytes:
    """PDM may lock a wheel without its local label, and would then keep any installed copy."""
    data = pdm_lock.read_bytes()
    name = _any_spelling(package)
    label = re.search(rf'"{name}-([^-"]+\+gpatch[^-"]+)-'.encode(), data)
    entry = rf'(?m)^(name = "{name}"\s+version = ")[^"]+'.encode()
    return re.sub(entry, rb"\g<1>" + label[1], data) if label else data


def without_package(file: Path, package: str) -> bytes:
    """Poetry and Pipenv keep the wheel that they have locked, even if it has changed or is gone."""
    if file.name == LOCK_FILES[POETRY]:
        start = rf'^\[\[package]]\s+name = "{_any_spelling(package)}"'
        entry = rf"(?ms){start}.*?(?=^\[\[package]]|^\[(?!\[?package\.))"
        data = re.sub(entry.encode(), b"", file.read_bytes())
        is_empty = not re.search(rb"(?m)^\[\[package]]|^package =", data)
        return b"package = []\n" + data if is_empty else data  # Poetry needs the key
    lock = {
        group: {name: each for name, each in entries.items() if canonicalize_name(name) != package}
        for group, entries in _read_json(file).items()
    }
    return json.dumps(lock).encode()


def _any_spelling(package: str) -> str:
    """A pattern for a name. That of a wheel is locked as its metadata spells it."""
    return f"(?i:{package.replace('-', '[-_.]+')})"
