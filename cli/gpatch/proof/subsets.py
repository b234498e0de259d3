"""Whether every selection of a release's fixes applies, and compiles."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

from gpatch.engine.diff.blob import Blob
from gpatch.engine.graph import DependencyGraph
from gpatch.engine.stack import Stack
from gpatch.errors import Conflict, InputError
from gpatch.proof.trees import TreeVariants
from gpatch.target.syntax import syntax_errors

MAX_SELECTIONS = 256


class Subsets(NamedTuple):
    """The result of `verify --subsets` for one release."""

    tried: int
    is_sample: bool
    faults: list[tuple[list[str], str]]  # a selection and what is wrong with it, smallest first

    def __str__(self) -> str:
        tried = f"{self.tried} sampled selections" if self.is_sample else f"{self.tried} selections"
        if not self.faults:
            return f"all {tried} apply and compile"
        names, fault = self.faults[0]
        count = len({tuple(names) for names, _ in self.faults})
        return f"{count} of {tried} fail; with {', '.join(names)}: {fault}"


def try_subsets(variants: TreeVariants, python: str | None = None) -> Subsets:
    """Apply and compile each selection. `python` compiles in place of this interpreter."""
    stack = variants.stack
    # A patch that does not apply at all is one error, and not one for each selection.
    variants.plan_for(stack.names)
    tried, is_sample = selections(stack)
    verdicts: dict[str, str | None] = {}

    def errors_in(files: dict[str, Blob | None]) -> dict[str, str]:
        sources = {p: b for p, b in files.items() if b and p.endswith(".py") and not b.is_symlink}
        new = {blob.hash: blob.data for blob in sources.values() if blob.hash not in verdicts}
        verdicts.update(zip(new, syntax_errors(list(new.values()), python), strict=True))
        return {path: error for path, blob in sources.items() if (error := verdicts[blob.hash])}

    never_compiled = errors_in(variants.files)
    faults = []
    for names in tried:
        try:
            errors = errors_in(variants.plan_for(names).edits())
        except (InputError, Conflict) as error:
            faults.append((names, error.cause))
            continue
        faults += [(names, f"{p}:{text}") for p, text in errors.items() if p not in never_compiled]
    return Subsets(len(tried), is_sample, faults)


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
