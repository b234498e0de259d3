"""A match outside a hunk's definition never counts, even as the only match."""

from __future__ import annotations

from gpatch.weave import evidence
from gpatch.weave.braid import Strand
from gpatch.weave.evidence import Clue, Fit
from gpatch.weave.text import Text
from gpatch.weave.walk import Walker

_MOST_SECOND_LOOKS = 8


def keep_in_scope(
    strands: list[Strand], clue: Clue, walker: Walker, placed: list[tuple[range, Fit]]
) -> None:
    """Drop the clue's fits that lie elsewhere. `placed` is where the file's other hunks are."""
    witnesses = _witnesses(strands, clue.span, walker) if clue.fits else []
    if not witnesses:
        return
    inside = [fit for fit in clue.fits if _is_in_scope(witnesses, clue.span, fit, walker)]
    if not inside:
        others = [piece for piece in placed if piece[0] != clue.span]
        first = min(witnesses, key=lambda strand: strand.step.bit)
        inside = [
            fit
            for fit in clue.fits[:_MOST_SECOND_LOOKS]
            if _was_in_scope(first, clue.span, fit, others, walker)
        ]
    clue.fits, clue.reason = inside, evidence.OUT_OF_SCOPE


def _witnesses(strands: list[Strand], span: range, walker: Walker) -> list[Strand]:
    """The hunks with the narrowest definitions, of those that no fix here writes or removes."""
    scoped = [strand for strand in strands if strand.hunk.scope]
    if len(strands) > 1 and scoped:
        runs = walker.runs[span.start : span.stop]
        changing = b"".join(run.text for run in runs if run.adder or run.remover)
        scoped = [s for s in scoped if not _defines(changing, s.hunk.scope)] or scoped[:1]
    depth = max((strand.hunk.scope.count(".") for strand in scoped), default=0)
    return [strand for strand in scoped if strand.hunk.scope.count(".") == depth]


def _defines(lines: bytes, scope: str) -> bool:
    name = scope.rpartition(".")[2].encode()
    return any(form % name in lines for form in (b"def %s(", b"class %s(", b"class %s:"))


def _is_in_scope(witnesses: list[Strand], span: range, fit: Fit, walker: Walker) -> bool:
    offsets = [offset for _, offset, _ in walker.offsets(span, fit)] + [fit.end]
    return any(
        walker.text.is_inside(
            strand.hunk.scope,
            offsets[strand.changed.start - span.start],
            offsets[strand.changed.stop - span.start],
        )
        for strand in witnesses
    )


def _was_in_scope(
    strand: Strand, span: range, fit: Fit, others: list[tuple[range, Fit]], walker: Walker
) -> bool:
    """Other fixes may rename or split a definition: judge in the file that the hunk was made on."""
    earlier = strand.step.bit - 1
    pieces = [(span, fit), *others]
    data = walker.rewrite(pieces, earlier)
    if data is None or data == walker.text.data:
        return False
    above = [piece for piece in others if piece[1].end <= fit.start]
    start = fit.start + len(walker.rewrite(above, earlier) or b"") - len(walker.text.data)
    sizes = [len(run.text) * run.is_in(earlier) for run in walker.runs[span.start : span.stop]]
    return Text(data).is_inside(
        strand.hunk.scope,
        start + sum(sizes[: strand.changed.start - span.start]),
        start + sum(sizes[: strand.changed.stop - span.start]),
    )
