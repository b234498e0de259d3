"""How a target differs from the files that it should have, leaving out what nobody edited."""

from __future__ import annotations

import csv
import os
import posixpath
import re
from base64 import urlsafe_b64encode
from collections.abc import Collection, Iterator
from hashlib import sha256
from pathlib import Path

from gpatch.series.model import Series, Upstream
from gpatch.target.folders import Target
from gpatch.target.metadata import metadata_folders
from gpatch.target.paths import STATE_FOLDER, in_packages, package_of
from gpatch.upstream import git
from gpatch.upstream.folders import walk
from gpatch.weave.blob import Blob
from gpatch.weave.reading import Edits
from gpatch.worktree.layers import Tree

_SKIPPED_FOLDERS = (".git", STATE_FOLDER, "__pycache__", ".venv", ".tox", "node_modules")
_BUILT = re.compile(r"(.*/)?[^/]*\.(dist|egg)-info/.*|.*\.(py[cod]|so(\.\d+)*|dylib|dll|[oa])")
# These count only as new files: upstream may well have its own by such names.
_LITTER = re.compile(
    r"(build|dist|venv)/.*|(.*/)?(\.(\w+_cache|hypothesis|idea|vscode|ipynb_checkpoints)/.*|"
    r"_version\.py|\.coverage|\.DS_Store|nohup\.out|.*(~|\.(orig|rej|bak|log|sw[a-p])))"
)


def edits_in(
    target: Target, expected: Tree, series: Series, upstream: Upstream, patched: Collection[str]
) -> Edits:
    """In one upstream's files. `patched` are the paths that fixes touch.

    A checkout is compared as a whole, and anything else by the upstream's packages alone.
    """

    def is_source(path: str) -> bool:
        return series.upstream_of(path) == upstream and not _BUILT.fullmatch(path)

    packages = upstream.packages or target.packages or ()
    paths = set(filter(is_source, expected))
    beside = {path for path in paths if not in_packages(path, packages)}
    is_checkout = _is_checkout(target, beside)
    if not is_checkout:
        paths -= beside
    installed = {} if is_checkout else _recorded(target)
    listed = {package_of(path, packages) for path in paths if target.locate(path) in installed}

    edits: Edits = {}
    for path in sorted(paths):
        old, new = expected[path], target.read(path, as_link=True)
        if not new:
            file = target.locate(path)
            is_listed = package_of(path, packages) in listed
            if is_checkout or (file in installed if is_listed else _is_lost_module(file)):
                edits[path] = None
        elif is_checkout:
            if (new.data, new.git_mode) != (old.data, old.git_mode):
                edits[path] = Blob(new.data, new.git_mode)
        elif new.data != old.data and not old.is_symlink:
            # A build may stamp a file. gpatch keeps RECORD true, so it says nothing of its own.
            is_stamped = path not in patched and installed.get(target.locate(path)) == _digest(new)
            if not is_stamped:
                edits[path] = Blob(new.data, old.git_mode)
    for path in sorted(set(_files_in(target, packages, whole=is_checkout))):
        if path in expected or not is_source(path) or _LITTER.fullmatch(path):
            continue
        if target.locate(path) not in installed and (new := target.read(path, as_link=True)):
            edits[path] = Blob(new.data, new.git_mode)
    return edits


def _is_checkout(target: Target, beside: Collection[str]) -> bool:
    """Whether it has most of the files that upstream keeps beside its packages."""
    is_install = any(folder.endswith(".dist-info") for folder in metadata_folders(target.root))
    if is_install or target.packages is not None:
        return False
    return 2 * sum(os.path.lexists(Path(target.root, path)) for path in beside) > len(beside)


def _is_lost_module(file: str) -> bool:
    """Without a RECORD, only a module is sure to have been installed, if its package was."""
    is_module = file.endswith(".py") and not file.endswith("/_version.py")
    return is_module and os.path.isdir(os.path.dirname(file))


def _recorded(target: Target) -> dict[str, str]:
    """The digests that installers wrote down, by file."""
    digests: dict[str, str] = {}
    for root in target.roots:
        for record in (Path(folder, "RECORD") for folder in metadata_folders(root)):
            if record.is_file():
                rows = csv.reader(record.read_text("utf-8", "surrogateescape").splitlines())
                digests |= {os.path.join(root, row[0]): row[1] for row in rows if row[1:]}
    return digests


def _digest(blob: Blob) -> str:
    return "sha256=" + urlsafe_b64encode(sha256(blob.data).digest()).decode().rstrip("=")


def _files_in(target: Target, packages: tuple[str, ...], *, whole: bool) -> Iterator[str]:
    if whole:
        yield from _below(target.root, "")
    for start in (package.replace(".", "/") for package in packages):
        for folder in target.places.get(start, [] if whole else [os.path.join(target.root, start)]):
            yield from _below(folder, start)


def _below(folder: str, start: str) -> Iterator[str]:
    """Without what upstream's repository ignores, if the folder is near the top of one."""
    if not os.path.isdir(folder):
        return
    paths = [path for path, _ in walk(Path(folder), skip=_SKIPPED_FOLDERS)]
    ignored: set[str] = set()
    # The top is at most the package's own depth, and a folder such as src/, above it.
    for top in (Path(folder), *Path(folder).parents)[: len(Path(start).parts) + 2]:
        if (top / ".git").exists():
            inner = os.path.relpath(folder, top)
            listed = git.run(top, "ls-files", "-z", "-oi", "--exclude-standard", "--", inner)
            names = os.fsdecode(listed).split("\0")[:-1]
            ignored = {os.path.relpath(name, inner) for name in names}
            break
    yield from (posixpath.join(start, path) for path in paths if path not in ignored)
