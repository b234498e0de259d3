"""The patched wheels that a project commits in its series, in place of the backend."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from gpatch.dependency.backend_files import PYPROJECT
from gpatch.dependency.declared import value_at
from gpatch.dependency.indexes import read_toml
from gpatch.dependency.patched import CONSTRAINTS, WHEELS, Patched, index_page, series_path
from gpatch.dependency.release_wheels import ReleaseWheels
from gpatch.errors import UsageError

SIZE_LIMIT = 20_000_000
TOO_LARGE = (
    "Take fewer with --only PATTERN, or commit none: build at install with --backend, or publish "
    "what 'gpatch wheel' writes to a private index."
)
_FOR_GIT = {".gitignore": b"!*\n", ".gitattributes": b"*.whl binary\n"}


def wheel_patterns(root: Path) -> list[str]:
    """Those that choose upstream's files for a series' wheels. There are none with the backend."""
    return list(value_at(read_toml(root / PYPROJECT), ("tool", "gpatch", WHEELS)) or ())


def digests(wheels: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in wheels.items()}


def default_patterns(wheels: ReleaseWheels, *, only_one: bool) -> list[str]:
    """For a user who chose no platform. `only_one` is for Poetry, which takes one file."""
    names = [name for name in wheels.matching() if name.endswith(".whl")]
    if only_one and len(names) > 1 and any(name.endswith("-none-any.whl") for name in names):
        return ["*py3-none-any.whl"]
    if len(names) > 1 and (size := len(names) * wheels.pinned_size()) > SIZE_LIMIT:
        raise UsageError(
            f"its {len(names)} wheels would add about {size // 10**6} MB to the repository at each "
            f"change; they have names such as {names[-1]}",
            TOO_LARGE,
        )
    return ["*"]


def build(
    wheels: ReleaseWheels, patterns: Sequence[str], root: Path, notify: Callable[[str], None]
) -> dict[str, bytes]:
    """A build from source may never give the same bytes twice, so an earlier one is kept."""
    with tempfile.TemporaryDirectory() as scratch:
        built = {file.name: file.read_bytes() for file in wheels.write(Path(scratch), patterns)}
    if wheels.from_source and (earlier := root / WHEELS / wheels.from_source).is_file():
        built[earlier.name] = earlier.read_bytes()
        notify(f"{earlier.name} is kept, and not proven: it was built from source")
    return built


def wheel_files(
    patched: Patched, wheels: Mapping[str, bytes], *, for_pip_compile: bool
) -> dict[str, bytes]:
    """The wheels with a page that makes them an index, and pip's constraint, by their paths."""
    links = [
        f'<a href="../{quote(name)}#sha256={digest}">{name}</a>\n'
        for name, digest in sorted(digests(wheels).items())
    ]
    page = f"<!DOCTYPE html>\n{''.join(links)}".encode()
    files = {f"{WHEELS}/{name}": data for name, data in {**wheels, **_FOR_GIT}.items()}
    # pip makes a path from this file absolute, and pip-compile would copy it into its output.
    place = f"{series_path(patched.package)}/{WHEELS}" if for_pip_compile else WHEELS
    constraints = f"# Written by gpatch patch.\n--find-links {place}\n{patched.pin}\n"
    return files | {index_page(patched.package): page, CONSTRAINTS: constraints.encode()}
