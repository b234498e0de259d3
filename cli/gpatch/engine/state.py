"""Which of a stack's fixes a tree has, and the edits that lead to any other selection."""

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
    """The result of comparing a tree with a stack.

    `files` has the stack's paths; one that it lacks, or gives as None, does not exist. `state` is
    the mask of the applied fixes, and `drifted` that of the fixes that match neither way.
    """

    def __init__(self, stack: Stack, files: Files) -> None:
        self._stored = stack
        if any(history.is_stale for history in stack.histories.all):
            # Patches with true hashes never need this, and a bundle compiles each import.
            from gpatch.engine.stale import renumbered_for

            stack = renumbered_for(stack, files)
        self.stack = stack
        self.files = files
        self._scanner = Scanner(stack, files)
        self._needs: DependencyGraph | None = None
        self._by_hash = self._read(by_hash=True)
        if not self._by_hash:
            self._read(by_hash=False)

    def _read(self, *, by_hash: bool) -> bool:
        """Scan and solve. With `by_hash`, return False unless the hashes explain every file."""
        constraints = self._scanner.constraints(by_hash=by_hash)
        if constraints is None:
            return False
        count = len(self.stack.patches)
        in_text = DependencyGraph([0] * count) if by_hash else self.text_needs()
        solver = Solver(constraints, in_text, count)
        state = solver.state(in_text if by_hash else self.needs())
        if by_hash and (solver.drifted or not is_prefix(state)):
            return False
        self._solver = solver
        self.state = state
        self.drifted = solver.drifted
        self.drifts: dict[int, list[Drift]] = solver.drifts
        self._check_copies()
        return True

    def allows(self, state: int) -> bool:
        """Whether this selection gives the tree's bytes. If fixes cancel, several do."""
        if self._by_hash and not is_prefix(state):
            self._by_hash = not self._read(by_hash=False)
        return self._solver.allows(state)

    def needs(self) -> DependencyGraph:
        """What each fix needs, whether declared or found in its text."""
        self._needs = self._needs or self.text_needs().plus(self.stack.declared())
        return self._needs

    def with_needed(self, fixes: int) -> int:
        return fixes if is_prefix(fixes) else self.needs().with_needed(fixes)

    def edits(self, state: int, goal: int) -> Edits:
        """The edits that take the tree from `state`, which it must allow, to `goal`.

        Unless hashes confirm the result, it is read back: it must show the goal, and reverting it
        must give the bytes that are here now.
        """
        edits, all_by_hash = self._edits(state, goal)
        if edits and not (all_by_hash and self.stack is self._stored):
            after = TreeState(self._stored, {**self.files, **edits})
            if after.drifted & ~self.drifted or not after.allows(goal):
                raise self._ambiguous_result(after.drifted & ~self.drifted or state ^ goal)
            after.drifted |= self.drifted
            undone = after._edits(goal, state)[0]
            if any(
                _data(undone.get(path, edits[path])) != _data(self.files.get(path))
                for path in edits
            ):
                raise self._ambiguous_result(state ^ goal)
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
                raise self._does_not_apply(name)
            reached |= bit
            if not is_prefix(reached) and (
                lacking := self.text_needs().with_needed(bit) & ~reached
            ):
                raise Conflict(
                    f"{name} builds on the lines of {', '.join(stack.names_in(lacking))}, which "
                    "must come before it",
                    f"Keep those fixes in the series, before {name}.",
                )
        return self._layers(state, [stack.bit[name] for name in order])

    def _does_not_apply(self, name: str) -> Conflict:
        # Only errors need this, and a bundle compiles each module that it imports.
        from gpatch.engine.order import out_of_order

        for each in out_of_order(self.stack):
            if each.is_swapped and each.earlier == name:
                return Conflict(each.message, each.hint(""))
        return DoesNotApply(name, self.first_drift(name), self.stack[name].origin)

    def _layers(self, state: int, order: list[int]) -> Iterator[Edits]:
        """What each of these fixes changes, when they are added to `state` in this order."""
        histories: dict[int, list[FileHistory]] = {}
        for history in self.stack.histories.all:
            for bit in bits(history.fixes):
                histories.setdefault(bit, []).append(history)
        files, reached = dict(self.files), state
        for bit in order:
            moved = self._edits_between(histories[bit], state, reached, reached | bit)[0]
            yield {path: blob for path, blob in moved.items() if blob != files.get(path)}
            files |= moved
            reached |= bit

    def _edits(self, state: int, goal: int) -> tuple[Edits, bool]:
        moved, by_hash = self._edits_between(self.stack.histories.all, state, state, goal)
        changed = {path: blob for path, blob in moved.items() if blob != self.files.get(path)}
        return changed, by_hash and is_prefix(goal) and self._by_hash

    def _edits_between(
        self, histories: list[FileHistory], state: int, start: int, goal: int
    ) -> tuple[Edits, bool]:
        """The files that differ between `start` and `goal`, and whether hashes confirm them all.

        `state` is the selection that the tree has.
        """
        vacated: Edits = {}
        written: Edits = {}
        all_by_hash = True
        for history in histories:
            if history.fixes & (start ^ goal):
                if here := history.path_in(start):
                    vacated[here.path] = None
                if there := history.path_in(goal):
                    written[there.path], by_hash = self._blob_at(history, state, goal)
                    all_by_hash &= by_hash
        return vacated | written, all_by_hash

    def _blob_at(self, history: FileHistory, state: int, goal: int) -> tuple[Blob, bool]:
        """A file with the fixes in `goal`, and whether hashes confirm it."""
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
            raise self._ambiguous_result(history.fixes & (state ^ goal))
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
        """Whether a copy has its source's bytes. It must, since reverting deletes it."""
        source_span, bit = source.path_in(self.state), history.steps[0].bit
        if (source_span and not self.files.get(source_span.path)) or source.fixes & (
            bit - 1
        ) & self.drifted:
            return False
        try:
            if not bit & self.state:
                return bool(self._blob_at(history, self.state, bit * 2 - 1))
            unedited = self._blob_at(history, self.state, 0)[0]
            return unedited.data == self._copy_source(history, self.state).data
        except InputError:
            return False

    def text_needs(self) -> DependencyGraph:
        """The dependencies in the patches' text, with those that show only after renumbering."""
        needs = self.stack.text_needs()
        for path_span, file_match in self._scanner.file_matches.items():
            if file_match.weave is not self.stack.weave(path_span.history):
                needs = needs.plus(file_match.weave.needs)
        return needs

    def _ambiguous_result(self, fixes: int) -> InputError:
        patch = self.stack.patches[position(next(bits(fixes)))]
        return InputError(
            f"{patch.origin}:{patch.changes[0].line}: with this selection of fixes the result "
            "would be ambiguous to check or revert, so nothing was written",
            "Run 'gpatch refresh --renumber' to update the line numbers, or select every fix.",
        )


def read_tree(stack: Stack, files: Files) -> TreeState:
    """The state of a tree, after repairing the patches with `as_written`."""
    return TreeState(as_written(stack, files), files)


def as_written(stack: Stack, files: Files) -> Stack:
    """The stack with lost CRs restored. Raises if the tree shows that a patch is truncated."""
    # Intact patches never need `repair`, and a bundle compiles each module that it imports.
    if any(patch.was_crlf for patch in stack.patches):
        from gpatch.engine.repair import with_file_endings

        stack = with_file_endings(stack, files)
    if open_ended := [patch.changes[-1] for patch in stack.patches if patch.is_open_ended]:
        from gpatch.engine.repair import refuse_if_truncated

        for history in stack.histories.all:
            for step in history.steps:
                if step.change in open_ended:
                    refuse_if_truncated(history, step, files)
    return stack


def _data(blob: Blob | None) -> bytes | None:
    return blob.data if blob else None


def _mode_at(history: FileHistory, goal: int, blob: Blob | None) -> int:
    """The file's own permissions, with only the execute bits that a patch changes."""
    if history.is_symlink:
        return SYMLINK
    steps = history.mode_steps
    if blob and not any(step.change.changes_mode for step in steps):
        return blob.mode
    made = [step.change.new_mode for step in steps if step.bit & goal]
    to_come = [step.change.old_mode for step in steps if not step.bit & goal]
    wanted = made[-1] if made else to_come[0] if to_come else 0
    mode = blob.mode if blob else REGULAR
    if not wanted or (wanted == EXECUTABLE) == bool(mode & 0o100):
        return mode
    return mode | 0o100 | (mode & 0o044) >> 2 if wanted == EXECUTABLE else mode & ~0o111
