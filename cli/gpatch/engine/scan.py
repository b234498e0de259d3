"""Collecting constraints from each path of a tree: whether it exists, its mode, its lines."""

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
_MAX_MATCHES = 64


class Scanner:
    """Compares the files of one tree with their histories."""

    def __init__(self, stack: Stack, files: Files) -> None:
        self._stack = stack
        self._files = files
        self._prefixes: dict[tuple[FileHistory, bytes], PrefixMatch | None] = {}
        self.file_matches: dict[PathSpan, FileMatch] = {}

    def constraints(self, *, by_hash: bool) -> list[Constraint] | None:
        """The constraints from every path.

        With `by_hash`, files are recognised by their hashes alone, which is fast but finds only
        prefixes of the series. The result is then None if a file is not recognised.
        """
        constraints = []
        for path, path_spans in self._stack.histories.by_path.items():
            blob = self._files.get(path)
            found = self._present(path_spans, blob, by_hash) if blob else _absent(path, path_spans)
            if by_hash and not all(constraint.matches for constraint in found):
                return None
            constraints += found
        return constraints

    def prefix(self, history: FileHistory, data: bytes) -> PrefixMatch | None:
        if (history, data) not in self._prefixes:
            hashes = history.hashes
            prefix = PrefixMatch.recognise(history.steps, hashes, data) if hashes else None
            self._prefixes[history, data] = prefix
        return self._prefixes[history, data]

    def locate(self, path: str, history: FileHistory, data: bytes, known: Match) -> FileMatch:
        # `check` on files with known hashes never needs this, and a bundle compiles each import.
        from gpatch.engine.locate import locate

        weave, needs = self._stack.weave(history), self._stack.text_needs()
        return locate(path, history, weave, data, needs, known)

    def _present(self, path_spans: list[PathSpan], blob: Blob, by_hash: bool) -> list[Constraint]:
        """The constraints from a path that exists. It may be any file that ever has that path."""
        candidates = [self._read_as(path_span, blob, by_hash) for path_span in path_spans]
        possible = [
            constraints
            for constraints in candidates
            if all(constraint.matches for constraint in constraints)
        ]
        if len(possible) < 2:
            return possible[0] if possible else _best_matching(candidates)
        fixes = sum({bit for path_span in path_spans for bit in bits(path_span.history.fixes)})
        return [
            Constraint(
                path_spans[0].path,
                fixes,
                [match for constraints in possible for match in _combined(constraints)],
            )
        ]

    def _read_as(self, path_span: PathSpan, blob: Blob, by_hash: bool) -> list[Constraint]:
        history, known = path_span.history, Match(path_span.on, path_span.off)
        if history.is_symlink != blob.is_symlink:
            return [Constraint(path_span.path, history.fixes, [], OTHER_KIND)]
        constraints = [
            Constraint(path_span.path, history.fixes, [known]),
            *_mode_constraints(path_span, blob),
        ]
        has_lines = any(step.change.hunks for step in history.steps)
        if by_hash or history.is_binary or not has_lines:
            prefix = self.prefix(history, blob.data)
            states = (history.state_after(done) for done in (prefix.matches if prefix else ()))
            matches = [Match(on, history.fixes & ~on) for on in states if on is not None]
            matches = [match for match in matches if not match.contradictions(known.on, known.off)]
            return [*constraints, Constraint(path_span.path, history.fixes, matches, OTHER_BYTES)]
        self.file_matches[path_span] = self.locate(path_span.path, history, blob.data, known)
        return constraints + self.file_matches[path_span].constraints


def _absent(path: str, path_spans: list[PathSpan]) -> list[Constraint]:
    """The constraints from a path that does not exist."""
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


def _best_matching(candidates: list[list[Constraint]]) -> list[Constraint]:
    """The candidate in which most hunks match. If none match, all the candidates have drifted."""
    counts = [
        sum(bool(constraint.matches and constraint.hunks) for constraint in constraints)
        for constraints in candidates
    ]
    if len(candidates) == 1 or any(counts):
        return candidates[counts.index(max(counts))] if candidates else []
    return [
        constraint
        for constraints in candidates
        for constraint in constraints
        if not constraint.matches
    ]


def _combined(constraints: list[Constraint]) -> list[Match]:
    """The matches that satisfy all of these constraints at once."""
    matches = [Match()]
    for constraint in constraints:
        pairs = (mine & theirs for mine in matches for theirs in constraint.matches)
        matches = [match for match in pairs if match.smallest() is not None][:_MAX_MATCHES]
    return matches
