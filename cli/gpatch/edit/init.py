"""Starting a series: its series.toml, its first pin, and what git must know of its files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import tomlkit

from gpatch.errors import UnavailableError, UsageError
from gpatch.series.load import NAME_RULE, is_name, parse_series
from gpatch.series.model import Series, Upstream, UpstreamKind
from gpatch.series.names import release_name
from gpatch.series.transaction import transaction
from gpatch.target.paths import unsafe_because
from gpatch.upstream.layout import find_layout
from gpatch.upstream.store import Store

_TEMPLATE = """\
# Fixes to {upstream}, kept by gpatch.
# Add a fix with 'gpatch new NAME', and a release with 'gpatch release add'.
format = 1
name = {name}  # tells it from other series in one install

[upstream.{upstream}]
{source}
[release.{release}]
{upstream} = {revision}

# What the fixes' tests need installed, beside pytest:
# [test]
# requirements = "tests/requirements.txt"
"""
_FOR_GIT = {
    ".gitignore": ("/work/", "Work trees, which gpatch makes on demand."),
    ".gitattributes": ("*.patch -text -whitespace", "Patches are exact bytes."),
}


@contextmanager
def create_series(
    path: Path,
    kind: UpstreamKind,
    location: str,
    revision: str,
    *,
    name: str | None,
    subdir: str | None,
    sdist: bool,
    open_store: Callable[[Series], Store],
) -> Iterator[Series]:
    """Write a series at `path`, and remove it again if the block fails.

    A `subdir` of None is looked for.
    """
    _require_no_series(path)
    upstream = _upstream(kind, location, subdir or "", path.parent)._replace(sdist=sdist)
    name = name or _series_name(path.parent, upstream.name)
    if not is_name(name):
        raise UsageError(f"'{name}' cannot be the name of a series", NAME_RULE)
    draft = parse_series(path, _text(name, upstream, revision))
    try:
        snapshot = open_store(draft).get(upstream.name, revision)
    except UnavailableError as error:
        guesses = (hint for hint in error.hints if hint.startswith("Did you mean"))
        hint = f"Check --{kind} and -r, or give --source {upstream.name}=LOCATION for a mirror."
        raise UnavailableError(error.cause, *guesses, hint) from None
    layout = find_layout(set(snapshot.files()), upstream.name, look_below=subdir is None)
    upstream = upstream._replace(
        packages=tuple(layout.packages), subdir=layout.subdir or draft.first_upstream.subdir
    )
    text = _text(name, upstream, revision)
    series = parse_series(path, text)

    before = {
        file: file.read_bytes() if file.exists() else None
        for file in (path, series.lock_path, *(series.root / each for each in _FOR_GIT))
    }
    made = [directory for directory in path.parents if not directory.exists()]
    try:
        series.root.mkdir(parents=True, exist_ok=True)
        with transaction(series, undoable=False) as change:
            _require_no_series(path)
            change.write(path, text)
            change.lock.pins[release_name(revision)] = {upstream.name: snapshot.pin}
            for each, (line, why) in _FOR_GIT.items():
                change.write(series.root / each, _with_line(before[series.root / each], line, why))
        try:
            yield series
        except BaseException:
            with transaction(series, undoable=False) as change:
                for file, data in before.items():
                    change.write(file, data)
            raise
    finally:
        for directory in made:
            with suppress(OSError):  # it is empty only after a failure
                directory.rmdir()


def _require_no_series(path: Path) -> None:
    for file in (path, path.with_name("series.lock")):
        if os.path.lexists(file):
            raise UsageError(
                f"{file} already exists",
                "Add to that series with 'gpatch new' or 'gpatch release add', or use another "
                "directory.",
            )


def _upstream(kind: UpstreamKind, location: str, subdir: str, root: Path) -> Upstream:
    if kind == "pypi":
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", location, re.ASCII):
            raise UsageError(
                f"'{location}' is not the name of a PyPI project",
                "Give the name alone, and its version with -r.",
            )
        stem = re.sub(r"[-_.]+", "-", location).lower()
    else:
        is_url = re.match(r"[^/]+:", location)
        stem = _project_in(location if is_url else os.path.abspath(location))
        if not is_url and not location.startswith(("/", "~")):
            location = os.path.relpath(location, root)
    name = stem if is_name(stem) and stem != "test" else "upstream"  # `test` is a release's key
    with suppress(ValueError):
        if urlsplit(location).password:
            raise UsageError(
                "the URL holds a password, which series.toml would reveal",
                f"Give it without, and the full URL with --source {name}=URL.",
            )
    subdir = os.path.normpath(subdir)
    if subdir != "." and (reason := unsafe_because(subdir)):
        raise UsageError(f"--subdir is refused: {reason}", "Name a directory inside the upstream.")
    return Upstream(name, kind, location, subdir="" if subdir == "." else subdir)


def _project_in(location: str) -> str:
    last = re.split(r"[/:]", location.removesuffix("/").removesuffix("/.git"))[-1]
    stem = re.split(r"[-_]v?\d|[-_]?v?\{version\}|\.", last)[0]
    return re.sub(r"[^\w-]+", "-", stem, flags=re.ASCII).strip("-")


def _series_name(root: Path, upstream: str) -> str:
    """Two series of one name revert each other's fixes, so the directory is part of it."""
    name = root.name if upstream in root.name else f"{root.name}-{upstream}"
    return name if is_name(name) else f"{upstream}-fixes"


def _text(name: str, upstream: Upstream, revision: str) -> bytes:
    keys = {upstream.kind: upstream.location, "sdist": upstream.sdist, "subdir": upstream.subdir}
    source = {
        key: value for key, value in (keys | {"packages": upstream.packages}).items() if value
    }
    return _TEMPLATE.format(
        name=tomlkit.string(name).as_string(),
        upstream=upstream.name,
        source=tomlkit.dumps(source),
        release=tomlkit.string(release_name(revision)).as_string(),
        revision=tomlkit.string(revision).as_string(),
    ).encode()


def _with_line(data: bytes | None, line: str, why: str) -> bytes:
    data = data or b""
    if line.encode() in data.splitlines():
        return data
    gap = b"\n" if data and not data.endswith(b"\n") else b""
    return data + gap + f"# {why}\n{line}\n".encode()
