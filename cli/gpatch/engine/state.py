"""Which of a stack's fixes a tree has, and what the tree is at any other selection."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from gpatch.engine.diff.blob import EXECUTABLE, REGULAR, SYMLINK, Blob
from gpatch.engine.graph import DependencyGraph, bits, is_prefix, position
from gpatch.engine.history import FileHistory
from gpatch.engine.scan import Files, Scanner
from gpatch.engine.solver import NOT_A_COPY, Drift, Match, Solver
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, InputError

Edits = dict[str, Blob | None]  # None deletes the file


class DoesNotApply(Conflict):
    """A patch does not apply to the unpatched upstream of its release."""

    def __init__(self, name: str, drift: Drift, origin: str) -> None:
        release = os.path.basename(os.path.dirname(origin))  # patches/RELEASE/FIX.patch
        hint = "Run 'gpatch reset' to rebuild the work tree from the patch files."
        if release:
            hint = f"If upstream has moved, run 'gpatch rebase --from {release} --to {release}'."
        super().__init__(f"{name} does not apply to upstream: {drift.path}: {drift.reason}", hint)


class TreeState:
    """`files` holds the stack's paths. One that it lacks, or gives as None, is not there."""

    def __init__(self, stack: Stack, files: Files) -> None:
        self.stack = stack
        self.files = files
        self._scanner = Scanner(stack, files)
        self._needs: DependencyGraph | None = None
        self._is_quick = self._read(quick=True)
        if not self._is_quick:
            self._read(quick=False)

    def _read(self, *, quick: bool) -> bool:
        constraints = self._scanner.constraints(quick=quick)
        if constraints is None:
            return False
        count = len(self.stack.patches)
        in_text = DependencyGraph([0] * count) if quick else self.text_needs()
        solver = Solver(constraints, in_text, count)
        state = solver.state(in_text if quick else self.needs())
        if quick and (solver.drifted or not is_prefix(state)):
            return False
        self._solver = solver
        self.state = state
        self.drifted = solver.drifted
        self.drifts: dict[int, list[Drift]] = solver.drifts
        self._check_copies()
        return True

    def allows(self, state: int) -> bool:
        """Whether this selection has the same bytes as `state`. It has where fixes cancel."""
        if self._is_quick and not is_prefix(state):
            self._is_quick = not self._read(quick=False)
        return self._solver.allows(state)

    def needs(self) -> DependencyGraph:
        """What each fix needs, whether declared or found in its text."""
        self._needs = self._needs or self.text_needs().plus(self.stack.declared())
        return self._needs

    def with_needed(self, fixes: int) -> int:
        return fixes if is_prefix(fixes) else self.needs().with_needed(fixes)

    def edits(self, state: int, goal: int) -> Edits:
        """The changes that take the tree from `state`, which it must allow, to `goal`.

        Unless hashes vouch for it, the result is read back: it must show the goal, and undoing
        it must give the bytes that are here now.
        """
        edits, is_vouched = self._edits(state, goal)
        if edits and not is_vouched:
            after = TreeState(self.stack, {**self.files, **edits})
            if after.drifted & ~self.drifted or not after.allows(goal):
                raise self._unreadable(after.drifted & ~self.drifted or state ^ goal)
            after.drifted |= self.drifted
            undone = after._edits(goal, state)[0]
            if any(
                _data(undone.get(path, edits[path])) != _data(self.files.get(path))
                for path in edits
            ):
                raise self._unreadable(state ^ goal)
        return edits

    @property
    def drifted_fixes(self) -> list[str]:
        return self.stack.names_in(self.drifted)

    @property
    def in_upstream(self) -> list[str]:
        """The fixes that an unpatched upstream has already. Fixes that cancel do not count."""
        return self.stack.names_in((0 if self.allows(0) else self.state) & ~self.drifted)

    def first_drift(self, name: str) -> Drift:
        return self.drifts[self.stack.bit[name]][0]

    def closure(self, names: Iterable[str]) -> list[str]:
        """Like `Stack.closure`, with the needs that only this tree's line numbers show."""
        return self.stack.names_in(self.with_needed(self.stack.mask(names)))

    def dependents(self, names: Iterable[str]) -> list[str]:
        """These fixes, and those that build on their lines."""
        return self.stack.names_in(self.text_needs().with_dependents(self.stack.mask(names)))

    def edits_in_turn(self, order: list[str]) -> Iterator[Edits]:
        """What each of these fixes changes, when they are applied to upstream in this order."""
        stack = self.stack
        state = reached = stack.mask(self.in_upstream)
        for name in order:
            bit = stack.bit[name]
            if bit & self.drifted:
                raise DoesNotApply(name, self.first_drift(name), stack[name].origin)
            reached |= bit
            if not is_prefix(reached) and (
                lacking := self.text_needs().with_needed(bit) & ~reached
            ):
                raise Conflict(
                    f"{name} builds on the lines of {', '.join(stack.names_in(lacking))}, which "
                    "must come before it",
                    "Keep those fixes, and keep them ahead of it.",
                )
        return self._layers(state, [stack.bit[name] for name in order])

    def _layers(self, state: int, order: list[int]) -> Iterator[Edits]:
        """What each of these fixes changes, when they are added to `state` in this order."""
        histories: dict[int, list[FileHistory]] = {}
        for history in self.stack.histories.all:
            for bit in bits(history.fixes):
                histories.setdefault(bit, []).append(history)
        files, reached = dict(self.files), state
        for bit in order:
            moved = self._move(histories[bit], state, reached, reached | bit)[0]
            yield {path: blob for path, blob in moved.items() if blob != files.get(path)}
            files |= moved
            reached |= bit

    def _edits(self, state: int, goal: int) -> tuple[Edits, bool]:
        moved, by_hash = self._move(self.stack.histories.all, state, state, goal)
        changed = {path: blob for path, blob in moved.items() if blob != self.files.get(path)}
        return changed, by_hash and is_prefix(goal) and self._is_quick

    def _move(
        self, histories: list[FileHistory], state: int, start: int, goal: int
    ) -> tuple[Edits, bool]:
        """The paths that differ between two selections, and whether hashes vouch for them all."""
        vacated: Edits = {}
        written: Edits = {}
        is_vouched = True
        for history in histories:
            if history.fixes & (start ^ goal):
                if here := history.path_in(start):
                    vacated[here.path] = None
                if there := history.path_in(goal):
                    written[there.path], by_hash = self._blob_at(history, state, goal)
                    is_vouched &= by_hash
        return vacated | written, is_vouched

    def _blob_at(self, history: FileHistory, state: int, goal: int) -> tuple[Blob, bool]:
        """A thread's file at `goal`, and whether hashes vouch for it."""
        here = history.path_in(state)
        blob = self.files.get(here.path) if here else None
        if not blob and history.copied_from and not history.fixes & state:
            blob = self._copy_source(history, state)
        data = blob.data if blob else b""
        mode = _mode_at(history, goal, blob)

        prefix, done = self._scanner.prefix(history, data), history.steps_done_in(goal)
        if prefix and done is not None and history.steps_done_in(state) in prefix.matches:
            return Blob(prefix.version(done), mode), True
        file_match = self._scanner.file_matches.get(here) if here else None
        if not file_match and not history.is_binary:
            fixes = history.fixes & ~self.drifted
            file_match = self._scanner.locate(
                "", history, data, Match(fixes & state, fixes & ~state)
            )
        result = file_match.rewrite(state, goal, self.drifted) if file_match else None
        if result is None:
            raise self._unreadable(history.fixes & (state ^ goal))
        return Blob(result, mode), False

    def _copy_source(self, history: FileHistory, state: int) -> Blob:
        assert history.copied_from
        return self._blob_at(history.copied_from, state, history.steps[0].bit - 1)[0]

    def _check_copies(self) -> None:
        for history in self.stack.histories.all:
            if history.copied_from and not self._is_true_copy(history, history.copied_from):
                bit = history.steps[0].bit
                self.state, self.drifted = self.state & ~bit, self.drifted | bit
                self._solver.drifted = self.drifted
                self.drifts.setdefault(bit, [Drift(history.path_spans[0].path, NOT_A_COPY)])

    def _is_true_copy(self, history: FileHistory, source: FileHistory) -> bool:
        """A copy must come from its source's bytes, since reverting deletes it."""
        home, bit = source.path_in(self.state), history.steps[0].bit
        if (home and not self.files.get(home.path)) or source.fixes & (bit - 1) & self.drifted:
            return False
        try:
            if not bit & self.state:
                return bool(self._blob_at(history, self.state, bit * 2 - 1))
            unedited = self._blob_at(history, self.state, 0)[0]
            return unedited.data == self._copy_source(history, self.state).data
        except InputError:
            return False

    def text_needs(self) -> DependencyGraph:
        """The needs in the patches' text. Fresh line numbers may show some that stale ones hid."""
        needs = self.stack.text_needs()
        for path_span, file_match in self._scanner.file_matches.items():
            if file_match.weave is not self.stack.weave(path_span.history):
                needs = needs.plus(file_match.weave.needs)
        return needs

    def _unreadable(self, fixes: int) -> InputError:
        patch = self.stack.patches[position(next(bits(fixes)))]
        return InputError(
            f"{patch.origin}:{patch.changes[0].line}: with this selection of fixes the result "
            "could not be read back exactly, so nothing was written",
            "Run 'gpatch refresh' to renew the line numbers, or apply the whole series in order.",
        )


def read_tree(stack: Stack, files: Files) -> TreeState:
    return TreeState(as_written(stack, files), files)


def as_written(stack: Stack, files: Files) -> Stack:
    """Undo or refuse the damage to patch files that only the target's bytes can show."""
    if any(patch.was_crlf for patch in stack.patches):
        from gpatch.engine.repair import with_file_endings

        stack = with_file_endings(stack, files)
    if open_ended := [patch.changes[-1] for patch in stack.patches if patch.is_open_ended]:
        from gpatch.engine.repair import refuse_if_cut

        for history in stack.histories.all:
            for step in history.steps:
                if step.change in open_ended:
                    refuse_if_cut(history, step, files)
    return stack


def _data(blob: Blob | None) -> bytes | None:
    return blob.data if blob else None


def _mode_at(history: FileHistory, goal: int, blob: Blob | None) -> int:
    """The file's own permissions, with only the execute bits that a patch changes."""
    if history.is_symlink:
        return SYMLINK
    steps = [step for step in history.steps if step.change.old_mode != step.change.new_mode]
    if blob and not any(step.change.changes_mode for step in steps):
        return blob.mode
    made = [step.change.new_mode for step in steps if step.bit & goal]
    to_come = [step.change.old_mode for step in steps if not step.bit & goal]
    wanted = made[-1] if made else to_come[0] if to_come else 0
    mode = blob.mode if blob else REGULAR
    if not wanted or (wanted == EXECUTABLE) == bool(mode & 0o100):
        return mode
    return mode | 0o100 | (mode & 0o044) >> 2 if wanted == EXECUTABLE else mode & ~0o111
