"""The files of a rebase in progress that are still in conflict. `status` loads this module."""

from __future__ import annotations

from pathlib import Path

from gpatch.engine.diff.blob import split_lines
from gpatch.worktree.repository import Repository
from gpatch.worktree.state import State

_OPENING_MARKER = b"<<<<<<< "


def files_in_conflict(directory: Path, state: State) -> dict[str, list[int]]:
    """By path in the work tree: the line at which each of its conflicts now starts.

    A conflict about a whole file has no markers, and lasts until the file is added or removed.
    """
    if not state.rebase:
        return {}
    repository = Repository(directory)
    changed = repository.run(
        "diff-tree", "-r", "-z", "--name-only", state.head, state.rebase["conflicted"]
    )
    found = {path: marker_lines(directory / path) for path in changed.split("\0")[:-1]}
    found = {path: lines for path, lines in found.items() if lines}
    if whole_files := state.rebase.get("whole_files"):
        entries = repository.run("ls-files", "-z", "--unmerged").split("\0")
        unmerged = {entry.partition("\t")[2] for entry in entries}
        found = {path: [] for path in whole_files if path in unmerged} | found
    return dict(sorted(found.items()))


def marker_lines(file: Path) -> list[int]:
    if file.is_symlink() or not file.is_file():
        return []
    lines = enumerate(split_lines(file.read_bytes()), 1)
    return [number for number, line in lines if line.startswith(_OPENING_MARKER)]
