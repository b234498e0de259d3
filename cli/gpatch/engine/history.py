"""The history of each file in a series, across edits, renames, copies and deletion."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import groupby

from gpatch.engine.diff.blob import EMPTY_HASH, Blob, blob_hash, split_lines
from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.errors import InputError


class Step:
    """One patch's diff of one file, with the bit of its fix."""

    __slots__ = ("bit", "change", "patch")

    def __init__(self, bit: int, patch: Patch, change: FileDiff) -> None:
        self.bit = bit
        self.patch = patch
        self.change = change

    def truncation_error(self) -> InputError:
        return InputError(
            f"{self.patch.origin}:{len(split_lines(self.patch.text))}: the patch is truncated: "
            "it stops inside this line, and does not give the hash in its 'index' line",
            "Get the whole patch again. If you edited it by hand, end it with a newline.",
        )


class FileHistory:
    """The steps that change one file, in the order of the series. `fixes` is their mask."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.fixes = 0
        self.path_spans: list[PathSpan] = []
        self.copied_from: FileHistory | None = None

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.fixes |= step.bit

    def path_in(self, state: int) -> PathSpan | None:
        """Where the file is when these fixes are applied. None if it does not exist then."""
        for path_span in self.path_spans:
            if not path_span.opener & ~state and not path_span.closer & state:
                return path_span
        return None

    def state_after(self, done: int) -> int | None:
        """The fixes that the first `done` steps belong to. None if that ends inside a fix."""
        if done == len(self.steps):
            return self.fixes
        bit = self.steps[done].bit
        return None if done and self.steps[done - 1].bit == bit else self.fixes & (bit - 1)

    def steps_done_in(self, state: int) -> int | None:
        """How many steps belong to these fixes. None unless they are the first steps."""
        done = bisect_right(self.steps, state & self.fixes, key=lambda step: step.bit)
        return done if self.state_after(done) == state & self.fixes else None

    def steps_done_by_hash(self, data: bytes) -> int | None:
        """The fewest steps after which the file has these bytes."""
        found, hashes = blob_hash(data), enumerate(self.hashes or ())
        return next((done for done, known in hashes if known and found.startswith(known)), None)

    def bytes_in(self, files: Mapping[str, Blob | None]) -> bytes:
        """The file's bytes, at the first of its paths that a tree has. Empty if it has none."""
        return next(
            (blob.data for path_span in self.path_spans if (blob := files.get(path_span.path))), b""
        )

    @cached_property
    def is_symlink(self) -> bool:
        return any(step.change.is_symlink for step in self.steps)

    @cached_property
    def is_binary(self) -> bool:
        return any(step.change.binary for step in self.steps)

    @cached_property
    def mode_steps(self) -> list[Step]:
        """The steps that create the file, delete it, or change its mode."""
        return [step for step in self.steps if step.change.old_mode != step.change.new_mode]

    @cached_property
    def hashes(self) -> list[str] | None:
        return chained_hashes(self.steps)

    @property
    def is_stale(self) -> bool:
        """Whether a patch was made for another version of the file than the one before it gives."""
        return self.hashes is None

    def file_needs(self) -> dict[int, int]:
        """What each fix needs because the file is created, renamed, deleted or changes mode.

        No fix can be reordered with one that moves the file, or with any change to a binary file.
        """
        needs: dict[int, int] = {}
        last_move = last_mode_change = 0
        since_last_move = self.copied_from.fixes if self.copied_from else 0
        in_strict_order = self.is_binary
        for step in self.steps:
            needed = last_move
            if step.change.changes_mode:
                needed, last_mode_change = needed | last_mode_change, step.bit
            if in_strict_order or step.change.old_path != step.change.new_path:
                needed, last_move, since_last_move = needed | since_last_move, step.bit, 0
            since_last_move |= step.bit
            needs[step.bit] = needs.get(step.bit, 0) | needed
        return needs


def chained_hashes(steps: list[Step]) -> list[str] | None:
    """A file's hash before each step and after the last, from the `index` lines.

    A hash that no patch gives is empty. The result is None if the patches disagree.
    """
    hashes, unchanged_since = [""], 0
    for step in steps:
        change = step.change
        old = change.old_hash if change.old_path else EMPTY_HASH
        new = change.new_hash if change.new_path else EMPTY_HASH
        if not (old.startswith(hashes[-1]) or hashes[-1].startswith(old)):
            return None
        if len(old) > len(hashes[-1]):
            hashes[unchanged_since:] = [old] * (len(hashes) - unchanged_since)
        if change.hunks or change.binary:
            unchanged_since = len(hashes)
            hashes.append(new)
        else:
            hashes.append(hashes[-1])
    return hashes


class PathSpan:
    """The part of a file's history in which it has one path."""

    __slots__ = ("closer", "history", "opener", "path")

    def __init__(self, history: FileHistory, path: str, opener: int) -> None:
        self.history = history
        self.path = path
        self.opener = opener  # the fix that puts the file here; 0 if upstream has it here
        self.closer = 0  # the fix that renames or deletes it; 0 if it stays

    @property
    def on(self) -> int:
        """The file's fixes that must be applied for it to be at this path."""
        return self.history.fixes & (self.opener * 2 - 1) if self.opener else 0

    @property
    def off(self) -> int:
        """The file's fixes that must not be applied for it to be at this path."""
        return self.history.fixes & -self.closer


class FileHistories:
    """The history of every file that a series touches. Several may use one path in turn."""

    def __init__(self, patches: list[Patch]) -> None:
        self.all: list[FileHistory] = []
        self.by_path: dict[str, list[PathSpan]] = {}
        self._open: dict[str, PathSpan] = {}
        for index, patch in enumerate(patches):
            for _, changes in groupby(patch.changes, lambda change: change.commit):
                self._add_commit([Step(1 << index, patch, change) for change in changes])
        for path, path_spans in self.by_path.items():
            self.by_path[path] = [s for s in path_spans if not s.opener or s.opener != s.closer]

    def _add_commit(self, steps: list[Step]) -> None:
        # In a git diff, renames and copies start from the tree before the patch, in any order.
        sources: dict[Step, FileHistory] = {}
        edited = set()
        for step in steps:
            change = step.change
            if change.old_path == change.new_path or not change.old_path:
                edited.add(change.new_path)
            elif change.is_copy:
                sources[step] = self._span_at(change.old_path, step).history
        for step in steps:
            leaves = step.change.old_path and step.change.old_path not in edited
            if leaves and step not in sources:
                sources[step] = self._close_span(step)
        for step in steps:
            self._add_step(step, sources.get(step))

    def _add_step(self, step: Step, source: FileHistory | None) -> None:
        change = step.change
        if change.old_path == change.new_path:
            self._span_at(change.old_path, step).history.add(step)
            return
        if change.is_copy or not change.old_path:
            history = self._new_history()
            history.copied_from = source
        else:
            history = source or self._close_span(step)
        history.add(step)
        if change.new_path in self._open:
            raise _contradiction(step, f"creates {change.new_path}, which already exists")
        if change.new_path:
            self._open_span(history, change.new_path, step.bit)

    def _new_history(self) -> FileHistory:
        self.all.append(FileHistory())
        return self.all[-1]

    def _open_span(self, history: FileHistory, path: str, opener: int) -> None:
        self._open[path] = path_span = PathSpan(history, path, opener)
        history.path_spans.append(path_span)
        self.by_path.setdefault(path, []).append(path_span)

    def _close_span(self, step: Step) -> FileHistory:
        path_span = self._span_at(step.change.old_path, step)
        path_span.closer = step.bit
        del self._open[path_span.path]
        return path_span.history

    def _span_at(self, path: str, step: Step) -> PathSpan:
        if path not in self.by_path:
            self._open_span(self._new_history(), path, 0)
        if path not in self._open:
            raise _contradiction(step, f"changes {path}, which an earlier patch deletes or renames")
        return self._open[path]


def _contradiction(step: Step, what: str) -> InputError:
    return InputError(
        f"{step.patch.origin}:{step.change.line}: the patch {what}",
        "Check the order of the fixes in series.toml.",
    )
