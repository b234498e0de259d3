"""The patches that need review, because a rebase placed some of their hunks by a rule."""

from __future__ import annotations

from gpatch.engine.stack import Stack
from gpatch.series.lock import Lock


def needing_review(lock: Lock, release: str, stack: Stack) -> dict[str, list[str]]:
    """By fix, in the series' order: a line for each guess, with its file, line and rule."""
    reviews = lock.reviews.get(release, {})
    found = {}
    for patch in stack.patches:
        if review := reviews.get(patch.name):
            found[patch.name] = list(review.guesses)
            if review.revision != patch.revision:
                found[patch.name].append("the patch has been edited since, so lines may have moved")
    return found


def clear_review(lock: Lock, release: str, fix: str) -> None:
    """Record that the patch is accepted or proven. It does nothing if no review is needed."""
    lock.reviews.get(release, {}).pop(fix, None)
