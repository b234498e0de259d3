"""Find a new import's place: between its old neighbours, in the order that the file keeps."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from itertools import pairwise

from gpatch.rebase.merge.import_text import Binding, Import, bindings
from gpatch.rebase.merge.outline import Outline, span

Key = Callable[[Binding], tuple[object, ...]]


def _by_kind(name: str) -> tuple[int, str]:
    """Constants, then classes, then the rest, as isort has it."""
    return (0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2), name.lower()


def _source(binding: Binding) -> tuple[int, int, str]:
    path = binding.module or binding.name
    dots = len(path) - len(path.lstrip("."))
    standard = binding.package in sys.stdlib_module_names
    return (0 if path == "__future__" else 1 if standard else 3 if dots else 2), dots, path.lower()


_NAME_ORDERS: list[Key] = [
    lambda x: _by_kind(x.name),
    lambda x: (x.name.lower(),),
    lambda x: (x.name,),
]
_STATEMENT_ORDERS: list[Key] = [
    lambda x: (_source(x)[0], bool(x.module), -_source(x)[1], _source(x)[2], _by_kind(x.name)),
    lambda x: (*_source(x), bool(x.module), x.name.lower()),
    lambda x: (_source(x)[0], -_source(x)[1], _source(x)[2], bool(x.module), x.name.lower()),
]


def name_slot(new: Binding, names: list[Binding], model: list[Binding]) -> int:
    """The index in `names` for a name that `model` has."""
    at = model.index(new)
    low = next((names.index(x) + 1 for x in reversed(model[:at]) if x in names), 0)
    high = next((names.index(x) for x in model[at + 1 :] if x in names), len(names))
    return _sorted_slot(new, names, low, high, _best_order(_NAME_ORDERS, names, model))


def statement_slot(
    new: Import, donor: Outline, model: list[Import], file: Outline, run: list[Import]
) -> int:
    """The index of the line in `file` before which a statement of `model` belongs."""
    firsts = [bindings(node)[0] for node in run]
    where = {each: number for number, node in enumerate(run) for each in bindings(node)}

    def survivor(nodes: list[Import]) -> tuple[int, bool] | None:
        """The nearest neighbour that `run` has too, and whether it shares the new one's group."""
        for node in nodes:
            if found := [where[each] for each in bindings(node) if each in where]:
                return found[0], not _apart(donor, node, new)
        return None

    at = model.index(new)
    above, with_above = survivor(model[:at][::-1]) or (-1, False)
    below, with_below = survivor(model[at + 1 :]) or (len(run), False)
    low, high = above + 1, below
    if with_above:
        high = next((n for n in range(low, high) if _apart(file, run[n - 1], run[n])), high)
    elif with_below:
        low = next((n for n in range(high, low, -1) if _apart(file, run[n - 1], run[n])), low)
    order = _best_order(_STATEMENT_ORDERS, firsts, [bindings(node)[0] for node in model])
    slot = _sorted_slot(bindings(new)[0], firsts, low, high, order)
    if slot == 0:
        return run[0].lineno - 1
    if slot < len(run) and with_below and not with_above:
        return file.lead(run[slot])
    return span(run[slot - 1])[1]


def _apart(file: Outline, one: Import, other: Import) -> bool:
    first, last = sorted((one.lineno, other.lineno))
    return not all(map(bytes.strip, file.lines[first:last]))


def _best_order(orders: list[Key], *samples: Sequence[Binding]) -> Key:
    pairs = [pair for sample in samples for pair in pairwise(sample)]
    return min(orders, key=lambda key: sum(key(a) > key(b) for a, b in pairs))


def _sorted_slot(new: Binding, items: Sequence[Binding], low: int, high: int, key: Key) -> int:
    def misplaced(slot: int) -> int:
        late = sum(key(item) > key(new) for item in items[low:slot])
        return late + sum(key(item) < key(new) for item in items[slot:high])

    return min(range(low, max(low, high) + 1), key=misplaced)
