"""Finding hunks by their lines, in a file whose hash does not vouch for their numbers."""

from __future__ import annotations

from gpatch.weave import evidence
from gpatch.weave.blob import EMPTY_HASH
from gpatch.weave.braid import Strand
from gpatch.weave.evidence import Clue, Fit
from gpatch.weave.scope import keep_in_scope
from gpatch.weave.text import Text
from gpatch.weave.walk import Walker

_FEW_PLACES = 8  # few enough to walk from each
_MANY_PLACES = 1000  # more than a definition could choose between
_MOST_OPENINGS = 2000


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
        return evidence.ONLY_BY_HASH
    if not (hunk.old_count and hunk.new_count) and not is_whole_file(strand):
        return evidence.NO_CONTEXT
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
        if _unplaceable(strand) != evidence.NO_CONTEXT:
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
        clue = clue_for(path, window.strands, [], evidence.SEVERAL)
    else:
        clue = clue_for(path, window.strands, fits, evidence.NO_MATCH)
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
                ways.append((lines, fit & evidence.absence(run.adder, run.remover)))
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
