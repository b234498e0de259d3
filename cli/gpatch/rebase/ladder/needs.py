"""Bring along the import of a name that a merge left undefined."""

from __future__ import annotations

import sys
from collections.abc import Callable

from gpatch.rebase.ladder.diff import patched
from gpatch.rebase.ladder.draft import in_order
from gpatch.rebase.ladder.import_text import Binding
from gpatch.rebase.ladder.imports import counterpart, edit_run, runs
from gpatch.rebase.ladder.outline import outline


def with_imports(
    result: bytes, names: set[str], *, onto: bytes, fixed: bytes, offered: Callable[[Binding], bool]
) -> bytes:
    """`result` with each name imported as a parent does it, where that is sure to work.

    `offered` tells whether the new release's own modules have a name.
    """
    for parent in (onto, fixed):
        file, source = outline(result), outline(parent)
        if not (file and source):
            break
        edits = []
        for donor in runs(source):
            wanted = [
                each
                for each in donor.bindings
                if each.local.partition(".")[0] in names
                and (parent is onto or _is_standard(each) or offered(each))
            ]
            if wanted and donor.is_top_level and (run := counterpart(donor, runs(file))):
                edits += edit_run(run, donor, wanted, set())
                names = names - {each.local.partition(".")[0] for each in wanted}
        result = b"".join(patched(file.lines, in_order(edits)))
    return result


def _is_standard(binding: Binding) -> bool:
    return (binding.module or binding.name).partition(".")[0] in sys.stdlib_module_names
