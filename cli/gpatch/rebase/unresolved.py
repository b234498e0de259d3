"""The files of a rebase in progress that are still in conflict. `status` loads this module."""

from __future__ import annotations

from pathlib import Path

from gpatch.merge.diff3 import marker_lines
from gpatch.target.files import TargetFiles
from gpatch.worktree.repository import Repository
from gpatch.worktree.state import State


def files_in_conflict(directory: Path, state: State) -> dict[str, list[int]]:
    """By path in the work tree: the line at which each of its conflicts now starts.

    A conflict about a whole file has no markers, and lasts until the file is added or removed.
    """
    if not state.rebase or not state.rebase["waiting"]:  # that fix may have been retired
        return {}
    repository = Repository(directory)
    files = TargetFiles(str(directory))
    paths = repository.changes(state.head, state.rebase["conflicted"])
    found = {path: marker_lines(files.read(path, as_link=True)) for path in paths}
    found = {path: lines for path, lines in found.items() if lines}
    if whole_files := state.rebase.get("whole_files"):
        found = {path: [] for path in repository.unmerged() if path in whole_files} | found
    return dict(sorted(found.items()))
