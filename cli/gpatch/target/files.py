"""Where a release's paths lie on disk, and reading them without leaving the target."""

from __future__ import annotations

import os
import shutil
import stat
from pathlib import Path

from gpatch.engine.diff.blob import MAX_FILE_BYTES, SYMLINK, Blob
from gpatch.engine.diff.parser import MAX_PATCH_BYTES
from gpatch.errors import FileError, GpatchError, InputError
from gpatch.target.paths import STATE_DIRECTORY, unsafe_because


class TargetFiles:
    """Where the files of a target are on disk.

    `root` holds the receipt. `places` gives the directories of packages that lie elsewhere, by the
    start of their paths: several for a namespace package, and a file for a lone module.
    """

    def __init__(self, root: str, places: dict[str, list[str]] | None = None) -> None:
        self.root = os.path.realpath(root)
        self.places = places or {}
        self.label = root
        self.packages: tuple[str, ...] | None = None  # if set, all that may be patched
        self.python: str | None = None  # the interpreter that runs it, unless that is this one
        self.version = ""  # of the main upstream, if its metadata is there
        self.interpreter: str | None = None  # the one that these packages are installed in
        self.beneath: TargetFiles | None = None  # the installed packages, if this is an overlay
        self.missing: dict[str, GpatchError] = {}  # by package that is patched but not installed
        self.follows_links = False  # a link is read as its file, since only a copy will be patched
        self._real_directories: dict[str, str] = {}

    @property
    def state_directory(self) -> str:
        directory = os.path.join(self.root, STATE_DIRECTORY)
        if os.path.islink(directory):
            raise InputError(
                f"{directory} is a symlink", "Remove it: gpatch keeps its receipts there."
            )
        return directory

    @property
    def roots(self) -> list[str]:
        """The directories that packages are imported from, and that may hold their metadata."""
        found = [self.root]
        for start, places in self.places.items():
            found += [os.path.realpath(import_root(start, place)) for place in places]
        return list(dict.fromkeys(found))

    @property
    def bounds(self) -> list[str]:
        places = (place for each in self.places.values() for place in each)
        return self.roots + [os.path.realpath(place) for place in places if os.path.isdir(place)]

    def locate(self, path: str) -> str:
        """The file for a path, with the links in its directories followed."""
        if reason := unsafe_because(path):
            raise InputError(f"the path '{path}' is refused: {reason}", "Correct it in the patch.")
        home, rest = self._home(path)
        directory, name = os.path.split(os.path.join(home, rest))
        if directory not in self._real_directories:
            real = os.path.realpath(directory)
            if not is_within(real, os.path.realpath(home)):
                raise _leads_out(directory, real)
            self._real_directories[directory] = real
        return os.path.join(self._real_directories[directory], name)

    def read(self, path: str, *, as_link: bool = False) -> Blob | None:
        """A path's file. With `as_link`, a symlink is expected, and may point anywhere."""
        file = self.locate(path)
        blob = read_file(file)
        if blob and blob.is_symlink and not as_link:
            if self.follows_links:
                return read_file(os.path.realpath(file))
            self.check_link(path, blob)
        return blob

    def check_link(self, path: str, link: Blob) -> None:
        file = self.locate(path)
        real = os.path.realpath(os.path.join(os.path.dirname(file), os.fsdecode(link.data)))
        if not is_within(real, os.path.realpath(self._home(path)[0])):
            raise _leads_out(file, real)

    def start_of(self, path: str) -> str:
        """The key of `places` that a path lies under, if any."""
        starts = [start for start in self.places if (path + "/").startswith(start + "/")]
        return max(starts, key=len, default="")

    def _home(self, path: str) -> tuple[str, str]:
        start = self.start_of(path)
        if not start:
            return self.root, path
        if start == path:
            home, name = os.path.split(self.places[start][0])
            return home, name
        rest = path[len(start) + 1 :]
        return max(self.places[start], key=lambda place: _depth_present(place, rest)), rest


def import_root(start: str, place: str) -> str:
    for _ in start.split("/"):
        place = os.path.dirname(place)
    return place


def is_within(real: str, bound: str) -> bool:
    """Whether a resolved path is the directory `bound`, or part of the source below it."""
    top = os.path.join(bound, "")
    below = real[len(top) :].replace(os.sep, "/")
    return real == bound or (real.startswith(top) and not unsafe_because(below))


def read_file(file: str) -> Blob | None:
    try:
        status = os.lstat(file)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return None
    if stat.S_ISLNK(status.st_mode):
        return Blob(os.fsencode(os.readlink(file)), SYMLINK)
    if not stat.S_ISREG(status.st_mode):
        raise FileError(f"{file} is not a regular file", "Move it out of the way.")
    if status.st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{file} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB",
            "Leave this file out of the series.",
        )
    with open(file, "rb", buffering=0) as stream:
        return Blob(stream.read(), status.st_mode)


def _depth_present(place: str, rest: str) -> int:
    """How much of a path one portion of a namespace package has."""
    while rest and not os.path.lexists(os.path.join(place, rest)):
        rest = os.path.dirname(rest)
    return len(rest)


def _leads_out(link: str, real: str) -> InputError:
    return InputError(
        f"{link} leads out of the target through a symlink, to {real}",
        "Name the real directory as the target, or patch copies with --installed --overlay DIR.",
    )


def remove(path: str | os.PathLike[str]) -> None:
    """Delete a file, a symlink or a whole directory, if it exists."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def read_limited(file: Path) -> bytes:
    """The bytes of a patch, a TOML file or notes. A device has no size, so the read is bounded."""
    with file.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= MAX_PATCH_BYTES:
            data = stream.read(size or MAX_PATCH_BYTES + 1)
            if len(data) <= MAX_PATCH_BYTES:
                return data
    raise InputError(
        f"{file} is larger than the limit of {MAX_PATCH_BYTES >> 20} MiB",
        "Check that it is the right file, or restore it from version control.",
    )
