"""Adding, pinning and dropping the releases of a series."""

from __future__ import annotations

from collections.abc import Mapping

from gpatch.engine.selection import Gap
from gpatch.errors import UnavailableError, UsageError
from gpatch.series import sync
from gpatch.series.gaps import gaps_of
from gpatch.series.lock import Lock, Pin, Review
from gpatch.series.model import Release, Series
from gpatch.series.names import release_name, require_free
from gpatch.series.patches import revision_of
from gpatch.series.transaction import Transaction, transaction
from gpatch.upstream.release_tree import ReleaseTree
from gpatch.upstream.store import Store
from gpatch.worktree.tree import WorkTree


def add_release(
    series: Series, given: str, revisions: Mapping[str, str], store: Store | None
) -> Release:
    """Add a release, and pin it if there is a `store`. `given` is its name and default revision."""
    series.require_writable()
    name = release_name(given)
    require_free("release", name, series.releases)
    require_free("release", name.removeprefix("v"), (r.removeprefix("v") for r in series.releases))
    revisions = {
        each: revisions.get(each) or _likely_revision(series, each, given)
        for each in series.upstreams
    }
    try:
        pins = {each: store.get(each, rev).pin for each, rev in revisions.items()} if store else {}
    except UnavailableError as error:
        hint = "Give the right revision as UPSTREAM=REV, or add it unchecked with --no-pin."
        raise UnavailableError(error.cause, *error.hints[:-1], hint) from None
    with transaction(series) as change:
        change.editor.add_release(name, revisions)
        change.lock.pins[name] = pins
        _inherit_fixes(change, name)
    return change.result().releases[name]


def _inherit_fixes(change: Transaction, release: str) -> None:
    """A new release wants the fixes of the one before it, and keeps its reasons for having none."""
    series = change.result()
    previous = series.nearest_first(release)[0]
    for name, fix in series.fixes.items():
        if previous in fix.not_needed and series.is_older(previous, release):
            change.editor.set_not_needed(name, release, fix.not_needed[previous])
            sync.copy_doubts(change.lock, name, previous, release)
        elif fix.covers(previous) and not fix.has_patch_for(release):
            change.editor.set_wanted(name, release)


def drop_release(tree: WorkTree) -> tuple[Series, list[Gap]]:
    """Also returns the gaps of other releases that its patches would have closed."""
    series, release = tree.series, tree.release
    if len(series.releases) == 1:
        raise UsageError(
            f"{release} is the series' only release",
            "First add one, with 'gpatch release add NAME'.",
        )
    tree.require_clean()
    with transaction(series) as change:
        lacking = _keep_gaps(series, change.lock, release)
        change.editor.remove_release(release)
        change.lock.prune(change.result())
        for name in series.fixes:
            change.write(series.patch_path(release, name), None)
    return change.result(), lacking


def _keep_gaps(series: Series, lock: Lock, dropped: str) -> list[Gap]:
    """What other releases lack of the one that goes needs review, or nothing would show it."""
    lacking, doubt = [], f"{sync.LACKS_EDIT} {dropped}"
    for release in series.releases_but(dropped):
        for gap in (each for each in gaps_of(series, lock, release) if each.source == dropped):
            lacking.append(gap)
            if not gap.blocks:
                reviews = lock.reviews.setdefault(release, {})
                first = Review(revision_of(series, release, gap.fix) or "", ())
                review = reviews.get(gap.fix, first)
                reviews[gap.fix] = review._replace(guesses=(*review.guesses, doubt))
    return lacking


def _likely_revision(series: Series, upstream: str, given: str) -> str:
    """An additional upstream follows the release's name only if it did so in the last release."""
    name, last = release_name(given), [*series.releases.values()][-1]
    version, before = name.removeprefix("v"), last.revisions[upstream]
    if upstream == series.first_upstream.name:
        return version if series.first_upstream.kind == "pypi" else given
    if before.removeprefix("v") == last.name.removeprefix("v"):
        return f"v{version}" if before.startswith("v") else version
    raise UsageError(
        f"{name} needs a revision of {upstream}", f"Add {upstream}=REV to the command."
    )


def pins_of(upstream: ReleaseTree, *, update: bool = False) -> dict[str, Pin]:
    """A release's pins. Existing ones are kept, unless `update`. An override is not pinned."""
    pins = {}
    for name, revision in upstream.release.revisions.items():
        pin = upstream.lock.pin(upstream.release, name)
        if name not in upstream.at and (update or not pin):
            pin = upstream.store.get(name, revision, update=update).pin
        if pin:
            pins[name] = pin
    return pins
