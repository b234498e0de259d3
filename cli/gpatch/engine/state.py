"""Which of a stack's fixes a tree has, and what the tree is at any other selection."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from gpatch.engine.diff.blob import EXECUTABLE, REGULAR, SYMLINK, Blob
from gpatch.engine.graph import Needs, bits, is_prefix, position
from gpatch.engine.history import Thread
from gpatch.engine.scan import Files, Survey
from gpatch.engine.solver import NOT_A_COPY, Account, Drift, Fit
from gpatch.engine.stack import Stack
from gpatch.errors import BadInput, Conflict

Edits = dict[str, Blob | None]  # None deletes the file


class DoesNotApply(Conflict):
    """A patch does not apply to the unpatched upstream of its release."""

    def __init__(self, name: str, drift: Drift, origin: str) -> None:
        release = os.path.basename(os.path.dirname(origin))  # patches/RELEASE/FIX.patch
        hint = "Run 'gpatch reset' to rebuild the work tree from the patch files."
        if release:
            hint = f"If upstream has moved, run 'gpatch rebase --from {release} --to {release}'."
        super().__init__(f"{name} does not apply to upstream: {drift.path}: {drift.reason}", hint)


class Reading:
    """`files` holds the stack's paths. One that it lacks, or gives as None, is not there."""

    def __init__(self, stack: Stack, files: Files) -> None:
        self.stack = stack
        self.files = files
        self._survey = Survey(stack, files)
        self._needs: Needs | None = None
        self._is_quick = self._read(quick=True)
        if not self._is_quick:
            self._read(quick=False)

    def _read(self, *, quick: bool) -> bool:
        clues = self._survey.clues(quick=quick)
        if clues is None:
            return False
        count = len(self.stack.patches)
        in_text = Needs([0] * count) if quick else self.text_needs()
        account = Account(clues, in_text, count)
        state = account.state(in_text if quick else self.needs())
        if quick and (account.drifted or not is_prefix(state)):
            return False
        self._account = account
        self.state = state
        self.drifted = account.drifted
        self.drifts: dict[int, list[Drift]] = account.drifts
        self._check_copies()
        return True

    def allows(self, state: int) -> bool:
        """Whether this selection has the same bytes as `state`. It has where fixes cancel."""
        if self._is_quick and not is_prefix(state):
            self._is_quick = not self._read(quick=False)
        return self._account.allows(state)

    def needs(self) -> Needs:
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
            after = Reading(self.stack, {**self.files, **edits})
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
        threads: dict[int, list[Thread]] = {}
        for thread in self.stack.threads.all:
            for bit in bits(thread.fixes):
                threads.setdefault(bit, []).append(thread)
        files, reached = dict(self.files), state
        for bit in order:
            moved = self._move(threads[bit], state, reached, reached | bit)[0]
            yield {path: blob for path, blob in moved.items() if blob != files.get(path)}
            files |= moved
            reached |= bit

    def _edits(self, state: int, goal: int) -> tuple[Edits, bool]:
        moved, by_hash = self._move(self.stack.threads.all, state, state, goal)
        changed = {path: blob for path, blob in moved.items() if blob != self.files.get(path)}
        return changed, by_hash and is_prefix(goal) and self._is_quick

    def _move(self, threads: list[Thread], state: int, start: int, goal: int) -> tuple[Edits, bool]:
        """The paths that differ between two selections, and whether hashes vouch for them all."""
        vacated: Edits = {}
        written: Edits = {}
        is_vouched = True
        for thread in threads:
            if thread.fixes & (start ^ goal):
                if here := thread.stay_in(start):
                    vacated[here.path] = None
                if there := thread.stay_in(goal):
                    written[there.path], by_hash = self._blob_at(thread, state, goal)
                    is_vouched &= by_hash
        return vacated | written, is_vouched

    def _blob_at(self, thread: Thread, state: int, goal: int) -> tuple[Blob, bool]:
        """A thread's file at `goal`, and whether hashes vouch for it."""
        here = thread.stay_in(state)
        blob = self.files.get(here.path) if here else None
        if not blob and thread.copied_from and not thread.fixes & state:
            blob = self._copy_source(thread, state)
        data = blob.data if blob else b""
        mode = _mode_at(thread, goal, blob)

        chain, done = self._survey.chain(thread, data), thread.steps_done_in(goal)
        if chain and done is not None and thread.steps_done_in(state) in chain.matches:
            return Blob(chain.version(done), mode), True
        sighting = self._survey.sightings.get(here) if here else None
        if not sighting and not thread.is_binary:
            fixes = thread.fixes & ~self.drifted
            sighting = self._survey.sight("", thread, data, Fit(fixes & state, fixes & ~state))
        result = sighting.rewrite(state, goal, self.drifted) if sighting else None
        if result is None:
            raise self._unreadable(thread.fixes & (state ^ goal))
        return Blob(result, mode), False

    def _copy_source(self, thread: Thread, state: int) -> Blob:
        assert thread.copied_from
        return self._blob_at(thread.copied_from, state, thread.steps[0].bit - 1)[0]

    def _check_copies(self) -> None:
        for thread in self.stack.threads.all:
            if thread.copied_from and not self._is_true_copy(thread, thread.copied_from):
                bit = thread.steps[0].bit
                self.state, self.drifted = self.state & ~bit, self.drifted | bit
                self._account.drifted = self.drifted
                self.drifts.setdefault(bit, [Drift(thread.stays[0].path, NOT_A_COPY)])

    def _is_true_copy(self, thread: Thread, source: Thread) -> bool:
        """A copy must come from its source's bytes, since reverting deletes it."""
        home, bit = source.stay_in(self.state), thread.steps[0].bit
        if (home and not self.files.get(home.path)) or source.fixes & (bit - 1) & self.drifted:
            return False
        try:
            if not bit & self.state:
                return bool(self._blob_at(thread, self.state, bit * 2 - 1))
            unedited = self._blob_at(thread, self.state, 0)[0]
            return unedited.data == self._copy_source(thread, self.state).data
        except BadInput:
            return False

    def text_needs(self) -> Needs:
        """The needs in the patches' text. Fresh line numbers may show some that stale ones hid."""
        needs = self.stack.text_needs()
        for stay, sighting in self._survey.sightings.items():
            if sighting.braid is not self.stack.braid(stay.thread):
                needs = needs.plus(sighting.braid.needs)
        return needs

    def _unreadable(self, fixes: int) -> BadInput:
        patch = self.stack.patches[position(next(bits(fixes)))]
        return BadInput(
            f"{patch.origin}:{patch.changes[0].line}: with this selection of fixes the result "
            "could not be read back exactly, so nothing was written",
            "Run 'gpatch refresh' to renew the line numbers, or apply the whole series in order.",
        )


def read_tree(stack: Stack, files: Files) -> Reading:
    return Reading(as_written(stack, files), files)


def as_written(stack: Stack, files: Files) -> Stack:
    """Undo or refuse the damage to patch files that only the target's bytes can show."""
    if any(patch.was_crlf for patch in stack.patches):
        from gpatch.engine.repair import with_file_endings

        stack = with_file_endings(stack, files)
    if open_ended := [patch.changes[-1] for patch in stack.patches if patch.is_open_ended]:
        from gpatch.engine.repair import refuse_if_cut

        for thread in stack.threads.all:
            for step in thread.steps:
                if step.change in open_ended:
                    refuse_if_cut(thread, step, files)
    return stack


def _data(blob: Blob | None) -> bytes | None:
    return blob.data if blob else None


def _mode_at(thread: Thread, goal: int, blob: Blob | None) -> int:
    """The file's own permissions, with only the execute bits that a patch changes."""
    if thread.is_symlink:
        return SYMLINK
    steps = [step for step in thread.steps if step.change.old_mode != step.change.new_mode]
    if blob and not any(step.change.changes_mode for step in steps):
        return blob.mode
    made = [step.change.new_mode for step in steps if step.bit & goal]
    to_come = [step.change.old_mode for step in steps if not step.bit & goal]
    wanted = made[-1] if made else to_come[0] if to_come else 0
    mode = blob.mode if blob else REGULAR
    if not wanted or (wanted == EXECUTABLE) == bool(mode & 0o100):
        return mode
    return mode | 0o100 | (mode & 0o044) >> 2 if wanted == EXECUTABLE else mode & ~0o111
