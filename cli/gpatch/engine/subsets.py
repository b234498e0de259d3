"""The selections of a stack's fixes that are closed under their dependencies."""

from __future__ import annotations

from random import Random

from gpatch.engine.graph import DependencyGraph
from gpatch.engine.stack import Stack

MAX_SELECTIONS = 256


def selections(stack: Stack) -> tuple[list[list[str]], bool]:
    """The selections, smallest first, and whether they are only a sample."""
    masks, is_sample = closed_masks(stack.needs())
    masks.sort(key=lambda mask: (mask.bit_count(), mask))
    return [stack.names_in(mask) for mask in masks], is_sample


def closed_masks(needs: DependencyGraph) -> tuple[list[int], bool]:
    """The closed selections as masks, and whether they are only a (repeatable) sample."""
    masks = [0]
    for index, needed in enumerate(needs.direct):
        masks += [mask | 1 << index for mask in masks if not needed & ~mask]
        if len(masks) > MAX_SELECTIONS:
            return _sample(needs, masks), True
    return masks, False


def _sample(needs: DependencyGraph, first_found: list[int]) -> list[int]:
    count, random = len(needs.direct), Random(0)
    drawn = [0, (1 << count) - 1]
    for _ in range(4 * MAX_SELECTIONS):
        some = random.sample(range(count), random.randint(1, count))
        drawn.append(needs.with_needed(sum(1 << index for index in some)))
    return list(dict.fromkeys(drawn + first_found))[:MAX_SELECTIONS]
