"""Gathering clues from every path of a tree: is a file there, which one, its mode, its lines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gpatch.engine.diff.blob import Blob
from gpatch.engine.graph import bits
from gpatch.engine.history import FileHistory, PathSpan
from gpatch.engine.prefix import PrefixMatch
from gpatch.engine.solver import (
    GONE,
    OTHER_BYTES,
    OTHER_KIND,
    OTHER_MODE,
    Constraint,
    Match,
    absence,
)
from gpatch.engine.stack import Stack

if TYPE_CHECKING:
    from gpatch.engine.locate import FileMatch

Files = Mapping[str, Blob | None]
_MOST_MATCHES = 64


class Scanner:
    """A quick survey goes by hashes alone, and so sees only prefixes of the series."""

    def __init__(self, stack: Stack, files: Files) -> None:
        self._stack = stack
        self._files = files
        self._prefixes: dict[tuple[FileHistory, bytes], PrefixMatch | None] = {}
        self.file_matches: dict[PathSpan, FileMatch] = {}

    def constraints(self, *, quick: bool) -> list[Constraint] | None:
        """None if a quick survey meets a file that it does not know."""
        constraints = []
        for path, path_spans in self._stack.histories.by_path.items():
            blob = self._files.get(path)
            found = self._present(path_spans, blob, quick) if blob else _absent(path, path_spans)
            if quick and not all(constraint.matches for constraint in found):
                return None
            constraints += found
        return constraints

    def prefix(self, history: FileHistory, data: bytes) -> PrefixMatch | None:
        if (history, data) not in self._prefixes:
            hashes = history.hashes()
            prefix = PrefixMatch.recognise(history.steps, hashes, data) if hashes else None
            self._prefixes[history, data] = prefix
        return self._prefixes[history, data]

    def locate(self, path: str, history: FileHistory, data: bytes, known: Match) -> FileMatch:
        from gpatch.engine.locate import locate

        weave, needs = self._stack.weave(history), self._stack.text_needs()
        return locate(path, history, weave, data, needs, known)

    def _present(self, path_spans: list[PathSpan], blob: Blob, quick: bool) -> list[Constraint]:
        """Several files may hold one path in turn, and this may be any of them."""
        each = [self._read_as(path_span, blob, quick) for path_span in path_spans]
        sound = [
            constraints
            for constraints in each
            if all(constraint.matches for constraint in constraints)
        ]
        if len(sound) < 2:
            return sound[0] if sound else _likeliest(each)
        fixes = sum({bit for path_span in path_spans for bit in bits(path_span.history.fixes)})
        return [
            Constraint(
                path_spans[0].path,
                fixes,
                [match for constraints in sound for match in _combined(constraints)],
            )
        ]

    def _read_as(self, path_span: PathSpan, blob: Blob, quick: bool) -> list[Constraint]:
        history, known = path_span.history, Match(path_span.on, path_span.off)
        if history.is_symlink != blob.is_symlink:
            return [Constraint(path_span.path, history.fixes, [], OTHER_KIND)]
        constraints = [
            Constraint(path_span.path, history.fixes, [known]),
            *_mode_constraints(path_span, blob),
        ]
        has_lines = any(step.change.hunks for step in history.steps)
        if quick or history.is_binary or not has_lines:
            prefix = self.prefix(history, blob.data)
            states = (history.state_after(done) for done in (prefix.matches if prefix else ()))
            matches = [Match(on, history.fixes & ~on) for on in states if on is not None]
            matches = [match for match in matches if not match.contradictions(known.on, known.off)]
            return [*constraints, Constraint(path_span.path, history.fixes, matches, OTHER_BYTES)]
        self.file_matches[path_span] = self.locate(path_span.path, history, blob.data, known)
        return constraints + self.file_matches[path_span].constraints


def _absent(path: str, path_spans: list[PathSpan]) -> list[Constraint]:
    return [
        Constraint(path, path_span.history.fixes, [absence(path_span.opener, path_span.closer)])
        if path_span.opener or path_span.closer
        else Constraint(path, path_span.history.fixes, [], GONE)
        for path_span in path_spans
    ]


def _mode_constraints(path_span: PathSpan, blob: Blob) -> list[Constraint]:
    steps = [step for step in path_span.history.steps if step.change.changes_mode]
    if not steps:
        return []
    fixes = sum({step.bit for step in steps})
    modes = {0: steps[0].change.old_mode}
    modes |= {fixes & (step.bit * 2 - 1): step.change.new_mode for step in steps}
    matches = [Match(on, fixes & ~on) for on, mode in modes.items() if mode == blob.git_mode]
    return [Constraint(path_span.path, fixes, matches, OTHER_MODE)]


def _likeliest(each: list[list[Constraint]]) -> list[Constraint]:
    """The account with the most that still fits. If none has any, all of them have drifted."""
    placed = [
        sum(bool(constraint.matches and constraint.hunks) for constraint in constraints)
        for constraints in each
    ]
    if len(each) == 1 or any(placed):
        return each[placed.index(max(placed))] if each else []
    return [
        constraint for constraints in each for constraint in constraints if not constraint.matches
    ]


def _combined(constraints: list[Constraint]) -> list[Match]:
    matches = [Match()]
    for constraint in constraints:
        pairs = (mine & theirs for mine in matches for theirs in constraint.matches)
        matches = [match for match in pairs if match.smallest() is not None][:_MOST_MATCHES]
    return matches
