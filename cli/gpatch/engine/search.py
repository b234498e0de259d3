"""Finding hunks by their lines, each inside its definition, when line numbers cannot be trusted."""

from __future__ import annotations

from gpatch.engine.diff.blob import EMPTY_HASH
from gpatch.engine.matcher import Walker
from gpatch.engine.solver import (
    NO_CONTEXT,
    NO_MATCH,
    ONLY_BY_HASH,
    OUT_OF_SCOPE,
    SEVERAL,
    Clue,
    Fit,
    absence,
)
from gpatch.engine.text import Text
from gpatch.engine.weave import Strand

_FEW_PLACES = 8  # few enough to walk from each
_MANY_PLACES = 1000  # more than a definition could choose between
_MOST_OPENINGS = 2000
_MOST_SECOND_LOOKS = 8


class Window:
    """Hunks that overlap, and so must match as one stretch of the file."""

    def __init__(self, strands: list[Strand], walker: Walker) -> None:
        self.strands = strands
        runs = walker.runs
        edges = [_edges(strand) for strand in strands]
        self.at_top, self.at_bottom, self.near_top, self.near_bottom = map(
            any, zip(*edges, strict=True)
        )
        # Context that other fixes may take away is widened to the nearest line that stays.
        start = min(strand.span.start for strand in strands)
        stop = max(strand.span.stop for strand in strands)
        while start and not walker.is_anchor(runs[start]) and not runs[start - 1].unseen:
            start -= 1
        while stop < len(runs) and not walker.is_anchor(runs[stop - 1]) and not runs[stop].unseen:
            stop += 1
        self.span = range(start, stop)


def _edges(strand: Strand) -> tuple[bool, bool, bool, bool]:
    """Whether a hunk must be at the top or bottom of its file, and whether it was near them."""
    hunk, change, width = strand.hunk, strand.step.change, strand.step.patch.context
    if is_whole_file(strand):
        return True, True, False, False
    leading, trailing = hunk.margins()
    near_top = leading < width and hunk.start == 0
    near_bottom = trailing < width and hunk is change.hunks[-1]
    return near_top and not leading, near_bottom and not trailing, near_top, near_bottom


def is_whole_file(strand: Strand) -> bool:
    hunk, change = strand.hunk, strand.step.change
    if hunk.start or (hunk.old_count and hunk.new_count):
        return False
    known = change.new_hash if hunk.old_count else change.old_hash
    return EMPTY_HASH.startswith(known) and len(change.hunks) == 1


def _unplaceable(strand: Strand) -> str | None:
    hunk = strand.hunk
    if hunk.twin:
        return ONLY_BY_HASH
    if not (hunk.old_count and hunk.new_count) and not is_whole_file(strand):
        return NO_CONTEXT
    return None


def search(path: str, strands: list[Strand], walker: Walker) -> list[Clue]:
    """What the file's lines say of each hunk."""
    found = [_find(path, Window(group, walker), walker) for group in _overlapping(strands)]
    clues = []
    for window, clue in found:
        if clue.fits or len(window.strands) == 1:
            clues.append((window, clue))
        else:
            clues += _find_each(path, window.strands, walker)
    placed = [(clue.span, clue.fits[0]) for _, clue in clues if _has_one_place(clue)]
    for window, clue in clues:
        keep_in_scope(window.strands, clue, walker, placed)
        _keep_likeliest(window, clue, walker)
    return [clue for _, clue in clues] + [
        clue_for(path, [strand], [], reason)
        for strand in strands
        if (reason := _unplaceable(strand))
    ]


def clue_for(path: str, strands: list[Strand], fits: list[Fit], reason: str) -> Clue:
    clue = Clue(path, 0, fits, reason)
    clue.hunks = [(strand.step.bit, strand.hunk) for strand in strands]
    for strand in strands:
        clue.fixes |= strand.step.bit
    return clue


def _overlapping(strands: list[Strand]) -> list[list[Strand]]:
    groups: list[list[Strand]] = []
    stop = 0
    for strand in sorted(strands, key=lambda strand: strand.span.start):
        if _unplaceable(strand) != NO_CONTEXT:
            if not groups or strand.span.start >= stop:
                groups.append([])
            groups[-1].append(strand)
            stop = max(stop, strand.span.stop)
    return groups


def _find_each(path: str, strands: list[Strand], walker: Walker) -> list[tuple[Window, Clue]]:
    """Search hunk by hunk, so that one fix's drift does not hide the state of its neighbours."""
    alike: dict[tuple[range, bool, bool], list[Strand]] = {}
    for strand in strands:
        window = Window([strand], walker)
        alike.setdefault((window.span, window.at_top, window.at_bottom), []).append(strand)
    return [_find(path, Window(group, walker), walker) for group in alike.values()]


def _find(path: str, window: Window, walker: Walker) -> tuple[Window, Clue]:
    walker.renew(len(window.span))
    starts = [0] if window.at_top else _starts(window, walker)
    size = len(walker.text.data)
    fits = [
        fit
        for start in starts or ()
        for fit in walker.fits(window.span, start)
        if fit.end == size or not window.at_bottom
    ]
    if starts is None or walker.is_exhausted:
        clue = clue_for(path, window.strands, [], SEVERAL)
    else:
        clue = clue_for(path, window.strands, fits, NO_MATCH)
    clue.span = window.span
    return window, clue


def _starts(window: Window, walker: Walker) -> list[int] | None:
    """Where a window may begin, or None if that is too many places.

    Its opening lines are extended until they are rare, so that a file of identical lines costs
    a few scans and not a walk from every line.
    """
    text, stop = walker.text, window.span.stop
    starts: set[int] = set()
    openings = [(window.span.start, b"", Fit())]
    for _ in range(_MOST_OPENINGS):
        if not openings:
            return sorted(starts)
        index, lines, fit = openings.pop()
        places: list[int] | None
        if index == stop and window.at_bottom:
            places = _at_the_bottom(text, lines)
        else:
            limit = _FEW_PLACES if index < stop else _MANY_PLACES
            places = text.find_lines(lines, limit) if lines else None
        if places is not None:
            starts.update(places)
        elif index == stop:
            if lines:
                return None
        else:
            run = walker.runs[index]
            ways = [(lines + run.text, fit & Fit(run.adder, run.remover))]
            if not walker.is_anchor(run):
                ways.append((lines, fit & absence(run.adder, run.remover)))
            # A fix's old and new lines cannot both be missing.
            openings += [(index + 1, *way) for way in ways if way[1].smallest() is not None]
    return None


def _at_the_bottom(text: Text, lines: bytes) -> list[int]:
    fits = text.data == lines or text.data.endswith(b"\n" + lines)
    return [len(text.data) - len(lines)] if fits else []


def _has_one_place(clue: Clue) -> bool:
    return len({fit.start for fit in clue.fits}) == 1


def _keep_likeliest(window: Window, clue: Clue, walker: Walker) -> None:
    """Settle the case where both directions match at one place."""
    sites = {(fit.start, fit.end) for fit in clue.fits}
    if len(sites) < 2:
        return
    # An insertion that ends like its own context holds the unpatched lines inside it.
    outermost, reach = set(), -1
    for start, end in sorted(sites, key=lambda site: (site[0], -site[1])):
        if end > reach:
            outermost.add((start, end))
            reach = end
    size = len(walker.text.data)
    at_edge = {
        (start, end)
        for start, end in outermost
        if (window.near_top and start == 0) or (window.near_bottom and end == size)
    }
    clue.fits = [fit for fit in clue.fits if (fit.start, fit.end) in (at_edge or outermost)]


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
    clue.fits, clue.reason = inside, OUT_OF_SCOPE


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
