"""Searching a file for hunks by their lines, each inside its own definition."""

from __future__ import annotations

from gpatch.engine.diff.model import FileDiff, Hunk
from gpatch.engine.edges import edges_of, is_whole_file
from gpatch.engine.matcher import Matcher
from gpatch.engine.solver import (
    NO_CONTEXT,
    NO_MATCH,
    NOT_AT_BOTTOM,
    NOT_AT_TOP,
    ONLY_BY_HASH,
    OUT_OF_SCOPE,
    SEVERAL,
    Constraint,
    Match,
    absence,
)
from gpatch.engine.text import Text
from gpatch.engine.weave import HunkSpan

_FEW_PLACES = 8  # few enough to try a match at each
_MANY_PLACES = 1000  # too many for a hunk's definition to decide between
_MAX_OPENINGS = 2000
_MAX_SCOPE_RECHECKS = 8


class Window:
    """Hunks that overlap in the weave, and so must match as one block of lines."""

    def __init__(self, hunk_spans: list[HunkSpan], matcher: Matcher) -> None:
        self.hunk_spans = hunk_spans
        segments = matcher.segments
        edges = [edges_of(each.step.change, each.hunk) for each in hunk_spans]
        self.near_top, self.near_bottom, self.at_top, self.at_bottom = map(
            any, zip(*edges, strict=True)
        )
        # Where other fixes add or remove the context, extend it to a line that is always there.
        start = min(hunk_span.span.start for hunk_span in hunk_spans)
        stop = max(hunk_span.span.stop for hunk_span in hunk_spans)
        while start and not matcher.is_certain(segments[start]) and not segments[start - 1].unseen:
            start -= 1
        while (
            stop < len(segments)
            and not matcher.is_certain(segments[stop - 1])
            and not segments[stop].unseen
        ):
            stop += 1
        self.span = range(start, stop)


def why_hash_is_needed(change: FileDiff, hunk: Hunk) -> str | None:
    """The reason why a hunk cannot be found by its lines, or None if it can."""
    if hunk.twin:
        return ONLY_BY_HASH
    if not (hunk.old_count and hunk.new_count) and not is_whole_file(change, hunk):
        return NO_CONTEXT
    return None


def search(path: str, hunk_spans: list[HunkSpan], matcher: Matcher) -> list[Constraint]:
    """The constraints that the file's lines put on the fixes of these hunks."""
    found = [_find(path, Window(group, matcher), matcher) for group in _overlapping(hunk_spans)]
    constraints = []
    for window, constraint in found:
        if constraint.matches or len(window.hunk_spans) == 1:
            constraints.append((window, constraint))
        else:
            constraints += _find_each(path, window.hunk_spans, matcher)
    located = [
        (constraint.span, constraint.matches[0])
        for _, constraint in constraints
        if _has_one_place(constraint)
    ]
    for window, constraint in constraints:
        _keep_in_scope(window.hunk_spans, constraint, matcher, located)
        _drop_nested_matches(window, constraint, matcher)
        if not constraint.matches and constraint.reason == NO_MATCH:
            constraint.reason = _why_unmatched(window, matcher)
    return [constraint for _, constraint in constraints] + [
        constraint_for(path, [hunk_span], [], reason)
        for hunk_span in hunk_spans
        if (reason := why_hash_is_needed(hunk_span.step.change, hunk_span.hunk))
    ]


def constraint_for(
    path: str, hunk_spans: list[HunkSpan], matches: list[Match], reason: str
) -> Constraint:
    constraint = Constraint(path, 0, matches, reason)
    constraint.hunks = [(hunk_span.step.bit, hunk_span.hunk) for hunk_span in hunk_spans]
    for hunk_span in hunk_spans:
        constraint.fixes |= hunk_span.step.bit
    return constraint


def _overlapping(hunk_spans: list[HunkSpan]) -> list[list[HunkSpan]]:
    groups: list[list[HunkSpan]] = []
    stop = 0
    for hunk_span in sorted(hunk_spans, key=lambda hunk_span: hunk_span.span.start):
        if why_hash_is_needed(hunk_span.step.change, hunk_span.hunk) != NO_CONTEXT:
            if not groups or hunk_span.span.start >= stop:
                groups.append([])
            groups[-1].append(hunk_span)
            stop = max(stop, hunk_span.span.stop)
    return groups


def _find_each(
    path: str, hunk_spans: list[HunkSpan], matcher: Matcher
) -> list[tuple[Window, Constraint]]:
    """Search hunk by hunk, so that one fix's drift does not hide the state of its neighbours."""
    alike: dict[tuple[range, bool, bool], list[HunkSpan]] = {}
    for hunk_span in hunk_spans:
        window = Window([hunk_span], matcher)
        alike.setdefault((window.span, window.at_top, window.at_bottom), []).append(hunk_span)
    return [_find(path, Window(group, matcher), matcher) for group in alike.values()]


def _find(path: str, window: Window, matcher: Matcher) -> tuple[Window, Constraint]:
    matcher.reset_budget(len(window.span))
    starts = [0] if window.at_top else _starts(window, matcher)
    size = len(matcher.text.data)
    matches = [
        match
        for start in starts or ()
        for match in matcher.matches(window.span, start)
        if match.end == size or not window.at_bottom
    ]
    if starts is None or matcher.is_exhausted:
        constraint = constraint_for(path, window.hunk_spans, [], SEVERAL)
    else:
        constraint = constraint_for(path, window.hunk_spans, matches, NO_MATCH)
    constraint.span = window.span
    return window, constraint


def _why_unmatched(window: Window, matcher: Matcher) -> str:
    """The reason for a window that has no match. Its lines may only have left their edge."""
    if window.at_top or window.at_bottom:
        anywhere = Window(window.hunk_spans, matcher)
        anywhere.at_top = anywhere.at_bottom = False
        for match in _find("", anywhere, matcher)[1].matches:
            # Unpatched lines with others beside them may as well be the fix, edited.
            if match.on and match.end > match.start:
                return NOT_AT_TOP if window.at_top and match.start else NOT_AT_BOTTOM
    return NO_MATCH


def _starts(window: Window, matcher: Matcher) -> list[int] | None:
    """The offsets at which a window may begin, or None if there are too many.

    Its opening lines are extended until they are rare, so that a file of identical lines costs a
    few scans and not an attempt at every line.
    """
    text, stop = matcher.text, window.span.stop
    starts: set[int] = set()
    openings = [(window.span.start, b"", Match())]
    for _ in range(_MAX_OPENINGS):
        if not openings:
            return sorted(starts)
        index, lines, match = openings.pop()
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
            segment = matcher.segments[index]
            choices = [(lines + segment.text, match & Match(segment.adder, segment.remover))]
            if not matcher.is_certain(segment):
                choices.append((lines, match & absence(segment.adder, segment.remover)))
            # A fix's old and new lines cannot both be missing.
            openings += [
                (index + 1, *choice) for choice in choices if choice[1].smallest() is not None
            ]
    return None


def _at_the_bottom(text: Text, lines: bytes) -> list[int]:
    matches = text.data == lines or text.data.endswith(b"\n" + lines)
    return [len(text.data) - len(lines)] if matches else []


def _has_one_place(constraint: Constraint) -> bool:
    return len({match.start for match in constraint.matches}) == 1


def _drop_nested_matches(window: Window, constraint: Constraint, matcher: Matcher) -> None:
    """Where a window matches in several ways, prefer the outermost, and then one at its edge."""
    places = {(match.start, match.end) for match in constraint.matches}
    if len(places) < 2:
        return
    # If added lines end like their own context, the patched lines contain the unpatched ones.
    outermost, reach = set(), -1
    for start, end in sorted(places, key=lambda site: (site[0], -site[1])):
        if end > reach:
            outermost.add((start, end))
            reach = end
    size = len(matcher.text.data)
    at_edge = {
        (start, end)
        for start, end in outermost
        if (window.near_top and start == 0) or (window.near_bottom and end == size)
    }
    constraint.matches = [
        match for match in constraint.matches if (match.start, match.end) in (at_edge or outermost)
    ]


def _keep_in_scope(
    hunk_spans: list[HunkSpan],
    constraint: Constraint,
    matcher: Matcher,
    located: list[tuple[range, Match]],
) -> None:
    """Drop a constraint's matches that are outside the hunks' definition.

    `located` gives the places of the file's other hunks.
    """
    scoped = _innermost_scoped(hunk_spans, constraint.span, matcher) if constraint.matches else []
    if not scoped:
        return
    inside = [
        match
        for match in constraint.matches
        if _is_in_scope(scoped, constraint.span, match, matcher)
    ]
    if not inside:
        others = [piece for piece in located if piece[0] != constraint.span]
        first = min(scoped, key=lambda hunk_span: hunk_span.step.bit)
        inside = [
            match
            for match in constraint.matches[:_MAX_SCOPE_RECHECKS]
            if _was_in_scope(first, constraint.span, match, others, matcher)
        ]
    constraint.matches, constraint.reason = inside, OUT_OF_SCOPE


def _innermost_scoped(hunk_spans: list[HunkSpan], span: range, matcher: Matcher) -> list[HunkSpan]:
    """The hunks with the innermost definitions, among those that no fix here adds or removes."""
    scoped = [hunk_span for hunk_span in hunk_spans if hunk_span.hunk.scope]
    if len(hunk_spans) > 1 and scoped:
        segments = matcher.segments[span.start : span.stop]
        changing = b"".join(
            segment.text for segment in segments if segment.adder or segment.remover
        )
        scoped = [s for s in scoped if not _defines(changing, s.hunk.scope)] or scoped[:1]
    depth = max((hunk_span.hunk.scope.count(".") for hunk_span in scoped), default=0)
    return [hunk_span for hunk_span in scoped if hunk_span.hunk.scope.count(".") == depth]


def _defines(lines: bytes, scope: str) -> bool:
    name = scope.rpartition(".")[2].encode()
    return any(form % name in lines for form in (b"def %s(", b"class %s(", b"class %s:"))


def _is_in_scope(scoped: list[HunkSpan], span: range, match: Match, matcher: Matcher) -> bool:
    offsets = [offset for _, offset, _ in matcher.offsets(span, match)] + [match.end]
    return any(
        matcher.text.is_inside(
            hunk_span.hunk.scope,
            offsets[hunk_span.changed.start - span.start],
            offsets[hunk_span.changed.stop - span.start],
        )
        for hunk_span in scoped
    )


def _was_in_scope(
    hunk_span: HunkSpan,
    span: range,
    match: Match,
    others: list[tuple[range, Match]],
    matcher: Matcher,
) -> bool:
    """Whether a match is inside its definition when only the earlier fixes are applied.

    That is the file that the hunk was made for. Other fixes may rename or split the definition.
    """
    earlier = hunk_span.step.bit - 1
    pieces = [(span, match), *others]
    data = matcher.rewrite(pieces, earlier)
    if data is None or data == matcher.text.data:
        return False
    above = [piece for piece in others if piece[1].end <= match.start]
    start = match.start + len(matcher.rewrite(above, earlier) or b"") - len(matcher.text.data)
    sizes = [
        len(segment.text) if segment.is_in(earlier) else 0
        for segment in matcher.segments[span.start : span.stop]
    ]
    return Text(data).is_inside(
        hunk_span.hunk.scope,
        start + sum(sizes[: hunk_span.changed.start - span.start]),
        start + sum(sizes[: hunk_span.changed.stop - span.start]),
    )
