"""Noticing that a fix was squashed or split with git: its commit is gone, but its lines are not.

Such an edit concerns every release, and a work tree is only one of them.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob, split_lines
from gpatch.engine.diff.model import ADDED, REMOVED, Patch
from gpatch.errors import UsageError, shell_line
from gpatch.series.model import Series
from gpatch.series.patches import releases_with
from gpatch.worktree.commits import UNDECIDED, Work
from gpatch.worktree.tree import WorkTree

# For each line, how many more times a file has it after a change than before.
_Balance = Counter[bytes]


class Move(NamedTuple):
    """A fix that has no commit with edits, and the commits that now have its lines."""

    patch: Patch
    into: dict[str, list[str]]  # by fix: the paths where it has them


def find_moves(tree: WorkTree, work: Work) -> list[Move]:
    with_edits = {item.fix for item in work.items if item.edits and not item.is_amendment}
    gone = [name for name in tree.built.applied if name not in with_edits]
    if not gone:
        return []
    stack = tree.built_stack()
    patches = [stack[name] for name in gone if name in stack]
    gains = _gains(work, {path for patch in patches for path in patch.paths})
    moves = []
    for patch in patches:
        into: dict[str, list[str]] = {}
        for change in patch.changes:
            for fix in _receivers(patch, change.path, gains.get(change.path, {})):
                into.setdefault(fix, []).append(change.path)
        if into:
            moves.append(Move(patch, into))
    return moves


def with_recommitted(work: Work, moves: list[Move]) -> Work:
    """After 'git reset', edits that are given to the fix that they came from replace its patch."""
    recommitted = {move.patch.name for move in moves if move.patch.name in move.into}
    recommitted -= {item.fix for item in work.items if not item.is_amendment}
    items = []
    for item in work.items:
        items.append(item._replace(is_amendment=False) if item.fix in recommitted else item)
        recommitted.discard(item.fix)
    return work._replace(items=items)


def require_not_moved(series: Series, release: str, move: Move) -> None:
    """Stop, and name the command that makes the same edit in every release."""
    name = move.patch.name
    if name in move.into:
        return
    others = other_releases(series, release, name)
    places = " and ".join(fix or "the uncommitted edits" for fix in move.into)
    hints = same_edit_everywhere(series, release, move)
    if not others and UNDECIDED not in move.into:
        hints.append(f"Or keep the commits as they are: run 'gpatch drop {name}', then refresh.")
    cause = f"the commit of {name} is gone or empty, and its lines are now in {places}"
    if others:
        cause += f", but not in {' or '.join(others)}"
    raise UsageError(f"{cause}; nothing was written", *hints)


def other_releases(series: Series, release: str, name: str) -> list[str]:
    return [each for each in releases_with(series, name, series.releases) if each != release]


def same_edit_everywhere(series: Series, release: str, move: Move) -> list[str]:
    """Hints that name gpatch's own command for what was done with git."""
    name, (first, *rest) = move.patch.name, move.into
    if not rest and first in series.fixes:
        return [
            f"To squash it in every release, run 'gpatch squash {name} --into {first}', "
            "then refresh."
        ]
    hints = []
    if not any(fix in series.fixes for fix in move.into) and (not rest or UNDECIDED in move.into):
        hints.append(f"If these are still {name}, run 'gpatch refresh {name} -r {release}'.")
    commands, left = [], {change.path for change in move.patch.changes}
    shared = Counter(path for paths in move.into.values() for path in paths)
    for fix, paths in move.into.items():
        if fix == UNDECIDED or fix in series.fixes:
            continue
        if any(shared[path] > 1 for path in paths):
            commands.append(["split", name, "--into", fix])  # it asks hunk by hunk
        elif left := left - set(paths):
            options = [word for path in paths for word in ("--path", path)]
            commands.append(["split", name, "--into", fix, *options])
    discard = f"'gpatch reset -r {release}', which keeps a backup"
    if commands:
        listed = " and ".join(f"'{shell_line('gpatch', *words)}'" for words in commands)
        hints.append(f"To split it in every release, run {discard}, and then {listed}.")
    return hints or [f"Run {discard}, and make the edit with 'gpatch split' and 'gpatch squash'."]


def _gains(work: Work, paths: set[str]) -> dict[str, dict[str, _Balance]]:
    """By path and by fix: what its commits change there, beyond what its patch did."""
    gains: dict[str, dict[str, _Balance]] = {}
    files = {path: work.base.get(path) for path in paths}
    for item in work.items:
        own = work.stack[item.fix] if item.fix in work.stack and not item.is_amendment else None
        for path in paths.intersection([*item.edits, *(own.paths if own else ())]):
            after = item.edits.get(path, files[path])
            balance = _lines(after)
            balance.subtract(_lines(files[path]))
            files[path] = after
            if own and path in own.paths:
                balance.subtract(_balance(own, path))
                if not any(balance.values()):
                    continue
            gains.setdefault(path, {}).setdefault(item.fix, Counter()).update(balance)
    return gains


def _receivers(patch: Patch, path: str, gains: dict[str, _Balance]) -> list[str]:
    """The fixes that have, between them, more than half of a patch's change to one file."""
    if not any(change.hunks for change in patch.changes if change.path == path):
        return list(gains)  # a binary file, a mode or a rename has no lines to compare
    own = _balance(patch, path)
    shares = {fix: (+own & +gain).total() + (-own & -gain).total() for fix, gain in gains.items()}
    if 2 * sum(shares.values()) <= sum(map(abs, own.values())):
        return []
    return [fix for fix, share in shares.items() if share]


def _balance(patch: Patch, path: str) -> _Balance:
    balance: _Balance = Counter()
    hunks = (hunk for change in patch.changes if change.path == path for hunk in change.hunks)
    for line in (line for hunk in hunks for line in hunk.lines if line[1:].strip()):
        balance[line[1:]] += {ADDED: 1, REMOVED: -1}.get(line[0], 0)
    return balance


def _lines(blob: Blob | None) -> _Balance:
    return Counter(line for line in split_lines(blob.data if blob else b"") if line.strip())
