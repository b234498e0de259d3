"""What an installer recorded of a distribution: its version, and which files are its own."""

from __future__ import annotations

import os


def installed_version(
    root: str, names: list[str], packages: tuple[str, ...], path: list[str], is_own_root: bool
) -> str | None:
    """The version of the distribution with one of these names, or else with these packages.

    Metadata counts if it lies beside the code, or on `path` and belongs to an editable install.
    With `is_own_root`, a PKG-INFO in `root` counts too.
    """
    wanted = {_normalised(name) for name in (*names, *packages)}
    beside = metadata_directories(root)
    for directory in beside:
        if _name_of(directory) in wanted:
            return _version_in(directory)
    elsewhere = [each for entry in path for each in metadata_directories(entry)]
    for directory in elsewhere:
        if _name_of(directory) in wanted and _is_editable(directory):
            return _version_in(directory)
    starts = [package.replace(".", "/") + end for package in packages for end in ("/", ".py,")]
    for directory in beside:
        record = "\n" + _read(directory, "RECORD")
        if any("\n" + start in record for start in starts):
            return _version_in(directory)
    return _version_in(root) if is_own_root else None


def metadata_directories(directory: str) -> list[str]:
    try:
        names = sorted(os.listdir(directory))
    except OSError:
        return []
    return [os.path.join(directory, n) for n in names if n.endswith((".dist-info", ".egg-info"))]


def _normalised(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _name_of(directory: str) -> str:
    return _normalised(os.path.basename(directory).rpartition(".")[0].partition("-")[0])


def _is_editable(directory: str) -> bool:
    return '"editable":true' in _read(directory, "direct_url.json").replace(" ", "")


def _version_in(directory: str) -> str | None:
    text = "\n" + (_read(directory, "METADATA", 4096) or _read(directory, "PKG-INFO", 4096))
    return text.partition("\nVersion:")[2].partition("\n")[0].strip() or None


def _read(directory: str, name: str, size: int = -1) -> str:
    try:
        with open(os.path.join(directory, name), "rb") as file:
            return file.read(size).decode(errors="replace")
    except OSError:
        return ""
