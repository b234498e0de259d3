"""Which releases are behind on a fix, because it was edited in another release.

For each patch, series.lock keeps the revision of every other release's patch that it is up to date
with. So an edit writes nothing there, and one made by hand counts too. It keeps the same for a fix
that a rebase found not to be needed, since that was true only of the patch that it merged.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from copy import copy

from gpatch.series.lock import Lock, Partial
from gpatch.series.model import Series
from gpatch.series.patches import releases_with, revision_of

_PARTIAL = "partial"  # in place of the revision of a patch that `import --reject` left incomplete
# The reasons that `rebase` and `split` give for `not_needed`.
UPSTREAMED = "Upstream has this change"
KEPT_UPSTREAM = "Its conflict was resolved by keeping upstream's code"
NO_SUCH_HUNKS = "had no such hunks in this release"
LACKS_EDIT = "it lacks an edit that was made in"  # to be reviewed, as that release is gone


def behind(series: Series, lock: Lock, release: str) -> dict[str, list[str]]:
    """By fix, the other releases in which it has been edited since."""
    found = {}
    for fix in lock.synced.get(release, {}):
        revisions = up_to_date_with(lock, release, fix)
        having = releases_with(series, fix, series.releases) if fix in series.fixes else []
        edited = [
            other
            for other in having
            if revisions.get(other, _PARTIAL) != _PARTIAL
            and (now := revision_of(series, other, fix))
            and not lock.is_same_revision(other, fix, revisions[other], now)
        ]
        if edited and is_tracked(series, release, fix):
            found[fix] = edited
    return found


def up_to_date_with(lock: Lock, release: str, fix: str) -> dict[str, str]:
    """If two branches each ported a fix, only the release that it came from knows of both."""
    own = lock.synced.get(release, {}).get(fix, {})
    known: dict[str, str] = {}
    for other in own:
        known |= lock.synced.get(other, {}).get(fix, {})
    known.pop(release, None)
    return known | own


def record_writes(series: Series, lock: Lock, release: str, revisions: Mapping[str, str]) -> None:
    """Start tracking the patches that are about to be written with these revisions, by fix."""
    if any(not series.patch_path(release, fix).exists() for fix in revisions):
        lock.add_headings(series)
    for fix, revision in revisions.items():
        for other in _others(series, release, fix):
            before = revision_of(series, release, fix) or revision
            entry = _entry(lock, other, fix)
            if entry.setdefault(release, before) == _PARTIAL:
                entry[release] = revision
            if theirs := revision_of(series, other, fix):
                _entry(lock, release, fix).setdefault(other, theirs)


def record_same_effect(lock: Lock, release: str, fix: str, old: str, new: str) -> None:
    """A patch is about to get another revision, and to do what it did."""
    effect = lock.effect_of(release, fix, old)
    tracked = (entries.get(fix, {}).get(release, "") for entries in lock.synced.values())
    in_use = {effect, *(lock.effect_of(release, fix, revision) for revision in tracked)}
    table = lock.equivalent.setdefault(release, {})
    table[fix] = {
        revision: same
        for revision, same in (table.get(fix, {}) | {new: effect}).items()
        if revision != same and (same in in_use or "." not in revision)
    }


def record_move(lock: Lock, release: str, fix: str, old: str) -> None:
    """A patch's lines are about to move, which a revision with no context would not show."""
    effect = lock.effect_of(release, fix, old)
    table = lock.equivalent.setdefault(release, {}).setdefault(fix, {})
    for revision in (old, effect):
        table.setdefault(revision.partition(".")[0], effect)


def record_partial(
    series: Series, lock: Lock, release: str, fix: str, paths: Iterable[str]
) -> None:
    """A patch is incomplete, so its next revision is no edit that other releases lack."""
    lock.partial.setdefault(release, {})[fix] = Partial(release, ", ".join(dict.fromkeys(paths)))
    for other in _others(series, release, fix):
        _entry(lock, other, fix)[release] = _PARTIAL


def record_rewrite(
    series: Series, lock: Lock, release: str, fix: str, revision: str, also: Collection[str] = ()
) -> None:
    """A patch is about to get another revision, which is no edit that other releases lack.

    The releases in `also` may be about to get their first patch of the fix.
    """
    before = revision_of(series, release, fix)
    coming = filter(series.fixes[fix].has_patch_for, also)
    for other in {*_others(series, release, fix), *coming}:
        entry = _entry(lock, other, fix)
        entry |= up_to_date_with(lock, other, fix)  # before the entries that it follows change
        recorded = entry.get(release)
        is_in_step = recorded is None or lock.is_same_revision(release, fix, recorded, before)
        if other != release and is_in_step:
            entry[release] = revision


def record_rebase(
    series: Series, lock: Lock, source: str, release: str, fix: str, revision: str, merged: str
) -> None:
    """A patch is about to be replaced by a rebase of the revision `merged` in `source`.

    `revision` is empty if nothing is left of it.
    """
    if source == release:
        if revision:
            record_rewrite(series, lock, release, fix, revision)
        return
    lock.partial.get(release, {}).pop(fix, None)
    if partial := lock.partial.get(source, {}).get(fix):
        lock.partial.setdefault(release, {})[fix] = partial
    inherited = _entry(lock, source, fix) | {source: merged}
    inherited.pop(release, None)
    _entry(lock, release, fix).update(inherited)
    for other in _others(series, release, fix) if revision else ():
        _entry(lock, other, fix)[release] = revision


def mark_up_to_date(
    series: Series, lock: Lock, release: str, fix: str, source: str, merged: str = ""
) -> None:
    """Record that a patch needs none of the edits in `source`, or none up to `merged`."""
    if revision := merged or revision_of(series, source, fix):
        _entry(lock, release, fix)[source] = revision
    partial = lock.partial.get(release, {}).get(fix)
    if partial and partial.imported_in == source and fix not in lock.partial.get(source, {}):
        del lock.partial[release][fix]  # the edit was the one that completed it


def copy_doubts(lock: Lock, fix: str, source: str, release: str) -> None:
    """A release takes over the reason why `source` does not need a fix."""
    for table in (lock.by_fix()[key] for key in ("synced", "partial", "review")):
        if entry := table.get(source, {}).get(fix):
            table.setdefault(release, {})[fix] = copy(entry)


def _others(series: Series, release: str, fix: str) -> list[str]:
    return [each for each in series.releases_but(release) if is_tracked(series, each, fix)]


def is_tracked(series: Series, release: str, fix: str) -> bool:
    """Whether the release has a patch, or a reason that gpatch gave. A person's reason stands."""
    reason = series.fixes[fix].not_needed.get(release, "")
    is_ours = reason.startswith((UPSTREAMED, KEPT_UPSTREAM)) or reason.endswith(NO_SUCH_HUNKS)
    return is_ours or series.has_patch_file(release, fix)


def _entry(lock: Lock, release: str, fix: str) -> dict[str, str]:
    return lock.synced.setdefault(release, {}).setdefault(fix, {})
