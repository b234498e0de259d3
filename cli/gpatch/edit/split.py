"""Splitting a fix into several, in every release at once."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import groupby, product
from pathlib import PurePosixPath

import tomlkit

from gpatch.edit.fixes import EditResult, follow
from gpatch.edit.rearrange import ReleasePatches, require_in_step
from gpatch.engine.diff.blob import Tree
from gpatch.engine.diff.model import FileDiff, Patch
from gpatch.engine.stack import Stack
from gpatch.engine.state import Edits
from gpatch.errors import UsageError
from gpatch.series.editor import RELATIONS, SeriesEditor
from gpatch.series.hunks import NumberedHunk, is_counterpart, numbered_hunks
from gpatch.series.lock import Lock, Partial
from gpatch.series.model import Fix, Series
from gpatch.series.names import fix_name, taken_names
from gpatch.series.sync import NO_SUCH_HUNKS
from gpatch.series.transaction import Transaction, transaction
from gpatch.worktree.export import subject_of
from gpatch.worktree.layers import Layer, files_of, layers_of, with_layers

# By release, and then by hunk number: the fix that the hunk goes to.
Assignment = dict[str, dict[int, str]]
_Lacking = dict[str, dict[str, Partial]]  # by release, and then by fix


def by_paths(patches: Mapping[str, Patch], name: str, new: str, globs: Sequence[str]) -> Assignment:
    """The files that match a glob, or lie below a directory that does, go to `new`.

    The exact name of a file or a directory is never read as a glob.
    """
    paths = {path for patch in patches.values() for path in patch.paths}
    moving: set[str] = set()
    for glob in globs:
        pattern = glob.removeprefix("./").rstrip("/")
        named = {p for p in paths if p == pattern or p.startswith(f"{pattern}/")}
        found = named or {
            p for p in paths if fnmatchcase(p, pattern) or fnmatchcase(p, f"{pattern}/*")
        }
        if not found:
            raise UsageError(
                f"no file of {name} matches '{glob}'", f"List its files with 'gpatch show {name}'."
            )
        moving |= found
    return {
        release: {
            each.number: name if moving.isdisjoint(each.diff.paths) else new
            for each in numbered_hunks(patch)
        }
        for release, patch in patches.items()
    }


def by_hunks(
    patches: Mapping[str, Patch], name: str, new: str, chosen: Mapping[str, Collection[int]]
) -> Assignment:
    """The chosen hunks go to `new`. A release with no choice of its own follows the first one."""
    hunks = {release: numbered_hunks(patch) for release, patch in patches.items()}
    for release, numbers in chosen.items():
        count = len(hunks.get(release, ()))
        if wrong := [number for number in numbers if not 0 <= number <= count]:
            raise UsageError(
                f"{name} has no hunk {wrong[0]} in {release}",
                f"List its hunks with 'gpatch show {name} -r {release}'.",
            )
    model = next(iter(chosen))
    assignment: Assignment = {}
    for release, own in hunks.items():
        assignment[release] = {}
        for hunk in own:
            if release in chosen:
                is_moving: bool | None = hunk.number in chosen[release]
            else:
                is_moving = is_counterpart(hunk, own, hunks[model], chosen[model])
            if is_moving is None:
                raise UsageError(
                    f"cannot tell which fix should get hunk {hunk.number} of {release} ({hunk})",
                    f"List that release's hunks with 'gpatch show {name} -r {release}', and "
                    f"choose from them too, as in --hunk {release}:{hunk.number}.",
                )
            assignment[release][hunk.number] = new if is_moving else name
    return assignment


def by_file(
    series: Series, patches: Mapping[str, Patch], name: str
) -> tuple[Assignment, dict[str, str]]:
    """Each file goes to a fix of its own. Also returns each of those fixes' summary."""
    paths = sorted({diff.path for patch in patches.values() for diff in patch.changes})
    taken, names = taken_names(series), {}
    for path, title in _shortest_unique(paths).items():
        names[path] = fix_name(f"{name} {title}", taken)
        taken.add(names[path].lower())
    assignment = {
        release: {each.number: names[each.diff.path] for each in numbered_hunks(patch)}
        for release, patch in patches.items()
    }
    summary = series.fixes[name].summary or name
    return assignment, {names[path]: f"{summary}: {path}" for path in paths}


def split(
    releases: list[ReleasePatches], name: str, assignment: Assignment, summaries: dict[str, str]
) -> EditResult:
    """Replace a fix by those in `summaries`, in order. The first keeps its table and its test."""
    series = releases[0].tree.series
    fix, (first, *rest) = series.fixes[name], summaries
    used = {each for by_number in assignment.values() for each in by_number.values()}
    if len(used) < 2:
        raise UsageError(
            f"that would leave all of {name} in one fix",
            f"Choose only some of what 'gpatch show {name}' lists.",
        )
    with transaction(series) as change:
        require_in_step(change, name)
        lacking = _lacking_hunks(change.lock, releases, name, assignment, first)
        _add_tables(change, series, fix, summaries)
        _record_absences(change.editor, series, name, assignment, lacking)
        restacked = []
        for release in (each for each in releases if each.name in assignment):
            patch, hunks = release.stack[name], assignment[release.name]
            layers = _split_layers(release, patch, hunks, list(summaries))
            heir = next(each for each in summaries if each in hunks.values())
            # A header that only repeats the old summary is replaced by one with the new summary.
            text = patch.header + patch.trailer
            headers = {} if heir == name or text == subject_of(series, name) else {heir: text}
            restacked += release.rewrite(change, layers, headers, assignment)
            _divide_reviews(change.lock, release.name, patch, hunks)
            if heir != name:
                change.write(series.patch_path(release.name, name), None)
                change.lock.forget_fix(release.name, name)
        for each, parts in lacking.items():
            partial = change.lock.partial[each]
            partial.pop(name, None)
            partial |= parts
    left = []
    for tree in (each.tree for each in releases if each.tree.state):
        added = [first, *rest] if name in tree.built.applied else []
        left += follow([tree], change.result(), added=added)
    return EditResult(restacked, left)


def _shortest_unique(paths: list[str]) -> dict[str, str]:
    """For each path, the fewest of its last parts, without its suffix, that no other ends in."""

    def endings_of(path: str) -> list[tuple[str, ...]]:
        parts = PurePosixPath(path).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts
        return [parts[-count:] for count in range(1, len(parts) + 1)]

    endings = {path: endings_of(path) for path in paths}
    counts = Counter(ending for own in endings.values() for ending in own)
    return {
        path: " ".join(next((ending for ending in own if counts[ending] == 1), own[-1]))
        for path, own in endings.items()
    }


def _add_tables(change: Transaction, series: Series, fix: Fix, summaries: dict[str, str]) -> None:
    """Give each new fix a table like that of `fix`, and name them wherever `fix` is named."""
    editor, (first, *rest) = change.editor, summaries

    not_for = [release for release in series.releases if not fix.covers(release)]
    for name in rest:
        editor.add_fix(
            name,
            summary=summaries[name],
            affects=fix.affects,
            notes=fix.notes,
            links=list(fix.links),
            upstream_status=fix.upstream_status,
            requires=list(fix.requires),
            after=list(fix.after),
            recommends=list(fix.recommends),
            optional=fix.optional or list(fix.optional_in),
            not_for=not_for,
        )
        if fix.context != 3:
            editor.set(name, "context", fix.context)
        if fix.not_needed_if:
            condition = tomlkit.inline_table()
            condition.update(fix.not_needed_if.to_json())
            editor.set(name, "not_needed_if", condition)
        for release, reason in fix.not_needed.items():
            editor.set_not_needed(name, release, reason)
    for name in reversed(rest):
        editor.add_to_profiles(fix.name, name)
    for other, key in product(series.fixes.values(), RELATIONS):
        if fix.name in getattr(other, key):
            editor.add_to(other.name, key, rest)
    if first != fix.name:
        editor.set(fix.name, "summary", summaries[first])
        editor.rename_fix(fix.name, first)
    order = list(series.fixes)
    at = order.index(fix.name)
    editor.reorder([*order[:at], first, *rest, *order[at + 1 :]])


def _record_absences(
    editor: SeriesEditor, series: Series, name: str, assignment: Assignment, lacking: _Lacking
) -> None:
    """A part that gets no hunk in a release is no gap there, since the whole fix had none."""
    parts = {release: set(hunks.values()) for release, hunks in assignment.items()}
    every = set().union(*parts.values())
    for release, own in parts.items():
        for part in sorted(every - own - lacking.get(release, {}).keys()):
            if any(part in parts[each] and series.is_older(each, release) for each in parts):
                editor.set_not_needed(part, release, f"{name} {NO_SUCH_HUNKS}")
            else:
                editor.set_wanted(part, release, False)


def _lacking_hunks(
    lock: Lock, releases: list[ReleasePatches], name: str, assignment: Assignment, first: str
) -> _Lacking:
    """Hunks that `import` left out are lacking in each part that gets their file, or in `first`."""
    incomplete = {each: table[name] for each, table in lock.partial.items() if name in table}
    if not incomplete:
        return {}
    owners: dict[str, set[str]] = {}
    for release in (each for each in releases if each.name in assignment):
        for each in numbered_hunks(release.stack[name]):
            owners.setdefault(each.diff.path, set()).add(assignment[release.name][each.number])
    lacking: _Lacking = {}
    for release_name, partial in incomplete.items():
        files: dict[str, list[str]] = {}
        for path in partial.files.split(", "):
            for part in owners.get(path, {first}):
                files.setdefault(part, []).append(path)
        lacking[release_name] = {
            part: partial._replace(files=", ".join(paths)) for part, paths in files.items()
        }
    return lacking


def _divide_reviews(lock: Lock, release: str, patch: Patch, hunks: dict[int, str]) -> None:
    """Each guess needs review in the fix that gets its hunk."""
    if not (review := lock.reviews.get(release, {}).pop(patch.name, None)):
        return
    is_exact = lock.is_same_revision(release, patch.name, review.revision, patch.revision)
    for guess in review.guesses:
        for name in {hunks[each.number] for each in _hunks_of(guess, patch, is_exact=is_exact)}:
            earlier = lock.reviews[release].get(name, review._replace(guesses=()))
            lock.reviews[release][name] = earlier._replace(guesses=(*earlier.guesses, guess))


def _hunks_of(guess: str, patch: Patch, *, is_exact: bool) -> list[NumberedHunk]:
    """The hunk at a guess's path and line or, if its line may have moved, each that it may be."""
    numbered = numbered_hunks(patch)
    in_file = [each for each in numbered if guess.startswith(f"{each.diff.path}:")]
    place = re.fullmatch(r".*:(\d+): [\w-]+", guess)  # one from another release says so after it
    line = int(place[1]) if place and is_exact else 0
    for each in in_file if line else ():
        if hunk := each.hunk:
            if hunk.start < line <= hunk.start + hunk.new_count:
                return [each]
            line -= hunk.new_count - hunk.old_count
    return in_file or numbered


def _split_layers(
    release: ReleasePatches, patch: Patch, hunks: dict[int, str], names: list[str]
) -> list[Layer]:
    """The release's layers, with that of `patch` divided among `names`."""
    layers = release.layers(release.stack.names)
    at = release.stack.names.index(patch.name)
    before, whole = with_layers(release.base.files, layers[:at]), layers[at].edits
    parts: dict[str, Edits] = {name: {} for name in names}
    unclaimed, rank = dict(whole), {name: at for at, name in enumerate(names)}
    for _, group in groupby(numbered_hunks(patch), lambda each: id(each.diff)):
        own = list(group)
        diff = own[0].diff
        first, *later = sorted({hunks[each.number] for each in own}, key=rank.__getitem__)
        edits = {path: unclaimed.pop(path) for path in diff.paths if path in unclaimed}
        if later:
            kept = [each.hunk for each in own if each.hunk and hunks[each.number] == first]
            parts[first] |= _applied(patch, diff.copy(kept), before)
            parts[later[0]][diff.path] = whole[diff.path]
        else:
            parts[first] |= edits
    new = [Layer(name, edits) for name, edits in parts.items() if edits]
    return [*layers[:at], *new, *layers[at + 1 :]]


def _applied(patch: Patch, diff: FileDiff, before: Tree) -> Edits:
    """What some of a file's hunks make of it."""
    diff.new_hash = ""
    files = {path: blob for path, blob in files_of(before, diff.paths).items() if blob}
    return layers_of(Stack([patch.with_changes([diff])]), files)[0].edits
