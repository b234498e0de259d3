"""What an installer recorded of a distribution: its version, and which files are its own."""

from __future__ import annotations

import os

from gpatch.target.files import Target


def installed_version(
    target: Target, names: list[str], packages: tuple[str, ...], path: list[str]
) -> str | None:
    """The version of the distribution with one of these names, or else with these packages.

    Metadata counts if it lies beside the code, or on `path` and belongs to an editable install.
    """
    wanted = {_normalised(name) for name in (*names, *packages)}
    beside = metadata_folders(target.root)
    for folder in beside:
        if _name_of(folder) in wanted:
            return _version_in(folder)
    elsewhere = [each for entry in path for each in metadata_folders(entry)]
    for folder in elsewhere:
        if _name_of(folder) in wanted and _is_editable(folder):
            return _version_in(folder)
    starts = [package.replace(".", "/") + end for package in packages for end in ("/", ".py,")]
    for folder in beside:
        record = "\n" + _read(folder, "RECORD")
        if any("\n" + start in record for start in starts):
            return _version_in(folder)
    return _version_in(target.root)


def metadata_folders(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    return [os.path.join(folder, n) for n in names if n.endswith((".dist-info", ".egg-info"))]


def names_version(revision: str, version: str) -> bool:
    """Whether `releases/v0.30.0`, say, stands for `0.30.0+local`."""

    def plain(text: str) -> str:
        text = text.lower().partition("+")[0]
        while text.endswith(".0"):
            text = text[:-2]
        return text

    tail = revision.rpartition("/")[2]
    spellings = (tail, tail.partition("-")[2])
    return any(plain(each.lstrip("vV")) == plain(version) for each in spellings if each)


def _normalised(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _name_of(folder: str) -> str:
    return _normalised(os.path.basename(folder).rpartition(".")[0].partition("-")[0])


def _is_editable(folder: str) -> bool:
    return '"editable":true' in _read(folder, "direct_url.json").replace(" ", "")


def _version_in(folder: str) -> str | None:
    text = "\n" + (_read(folder, "METADATA", 4096) or _read(folder, "PKG-INFO", 4096))
    return text.partition("\nVersion:")[2].partition("\n")[0].strip() or None


def _read(folder: str, name: str, size: int = -1) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return file.read(size).decode(errors="replace")
    except OSError:
        return ""
