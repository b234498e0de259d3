"""What the git repository around a series knows of its files. There may be no such repository."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from gpatch.errors import GpatchError
from gpatch.rebase.state import PatchTexts
from gpatch.series.model import Series
from gpatch.upstream import git

_MOST_COMMITS = 50
# The other side of a merge, a rebase or a cherry-pick may be on no branch.
_TIPS = ("--ignore-missing", "HEAD", "MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "--all")


def unmerged_files(root: Path) -> dict[Path, list[bytes]]:
    """Each file's base, our version and theirs. One that does not exist is empty."""
    files: dict[Path, list[bytes]] = {}
    for entry in os.fsdecode(_git(root, "ls-files", "--unmerged", "-z", ".")).split("\0")[:-1]:
        fields, _, path = entry.partition("\t")
        _, object_id, stage = fields.split()
        versions = files.setdefault(root / path, [b"", b"", b""])
        versions[int(stage) - 1] = _git(root, "cat-file", "blob", object_id)
    return files


def committed_patches(
    series: Series, release: str, fix: str, is_wanted: Callable[[bytes], bool]
) -> Iterator[PatchTexts]:
    """A release's patches in each recent commit that gave a fix a patch that `is_wanted`."""

    def path_of(name: str) -> str:
        return f"./{series.patch_path(release, name).relative_to(series.root)}"

    def text_at(commit: str, name: str) -> bytes:
        return _git(series.root, "cat-file", "blob", f"{commit}:{path_of(name)}")

    commits = _git(series.root, "rev-list", f"-{_MOST_COMMITS}", *_TIPS, "--", path_of(fix))
    for commit in commits.decode().split():
        if is_wanted(text_at(commit, fix)):
            yield {name: text for name in series.fixes if (text := text_at(commit, name))}


def _git(root: Path, *args: str) -> bytes:
    real = root.resolve()
    top = next((each for each in (real, *real.parents) if (each / ".git").exists()), None)
    try:
        return git.run(top, "-C", str(real), *args) if top else b""
    except GpatchError:  # the history is a help, and may not be there
        return b""
