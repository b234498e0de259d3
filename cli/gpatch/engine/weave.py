"""A weave, as in SCCS: all the versions of a file in one sequence.

The file's hunks are replayed in order. Every line that any of them shows gets one place in the
sequence, with the fix that adds it and the fix that removes it. Gaps stand for the lines that no
hunk shows. The file with any selection of fixes is then a filter over that sequence.
"""

from __future__ import annotations

from gpatch.engine.diff.model import ADDED, KEPT, REMOVED, Hunk
from gpatch.engine.history import Step, chained_hashes
from gpatch.engine.overlap import overlapping_blocks

_MAX_LINE_NUMBER = 1 << 24


class Segment:
    """Adjacent lines that the same fixes add and remove, or a gap of `unseen` lines."""

    __slots__ = ("adder", "remover", "text", "unseen")

    def __init__(self, text: bytes, adder: int = 0, remover: int = 0, unseen: int = 0) -> None:
        self.text = text
        self.adder = adder  # the bit of the fix that adds the lines; 0 if they are upstream's
        self.remover = remover  # the bit of the fix that removes them; 0 if none does
        self.unseen = unseen

    def is_in(self, state: int) -> bool:
        """Whether the file has these lines when exactly these fixes are applied."""
        return not self.adder & ~state and not self.remover & state


class HunkSpan:
    """A hunk's segments in the weave: `span` includes its context, and `changed` does not."""

    __slots__ = ("changed", "hunk", "span", "step")

    def __init__(self, step: Step, hunk: Hunk, span: range, changed: range) -> None:
        self.step = step
        self.hunk = hunk
        self.span = span
        self.changed = changed


class Weave:
    """The segments of one file, the place of each hunk among them, and the fixes' dependencies."""

    def __init__(
        self, segments: list[Segment], hunk_spans: list[HunkSpan], needs: dict[int, int]
    ) -> None:
        self.segments = segments
        self.hunk_spans = hunk_spans
        self.needs = needs  # by the bit of a fix: the fixes whose lines it depends on
        self.is_numbered = True  # whether the gaps have their true lengths

    @classmethod
    def of(cls, steps: list[Step]) -> Weave:
        """The weave of a file's steps: by line number, or by their lines if numbers are stale."""
        replay = _Replay()
        if chained_hashes(steps) and all(replay.add(step) for step in steps):
            return replay.weave()
        replay = _Replay()
        for block in overlapping_blocks(steps):
            top = len(replay.lines) + 1
            for _, step, hunk, start in block.hunks:
                replay.add_hunk(step, hunk, top + start)
        weave = replay.weave()
        weave.is_numbered = False
        return weave

    @classmethod
    def of_hunk(cls, step: Step, hunk: Hunk) -> Weave:
        replay = _Replay()
        replay.add_hunk(step, hunk, 0)
        return replay.weave()


class _Line:
    """A line of the file during a replay."""

    __slots__ = ("adder", "ends_hunk", "removed_above", "remover", "segment", "starts_hunk", "text")

    def __init__(self, text: bytes, adder: int = 0) -> None:
        self.text = text  # empty until a hunk shows it
        self.adder = adder
        self.remover = 0
        self.removed_above: list[_Line] | tuple[()] = ()  # the removed lines just above it
        self.starts_hunk = self.ends_hunk = False
        self.segment = 0


class _Replay:
    """Builds a weave by applying hunks to a file of which only their own lines are known."""

    def __init__(self) -> None:
        self.lines: list[_Line | None] = []  # the file so far; None for a line that no hunk shows
        self._hunks: list[tuple[Step, Hunk, _Line, _Line, _Line, _Line]] = []
        self._needs: dict[int, int] = {}

    def add(self, step: Step) -> bool:
        """Apply a step at its line numbers. False if that contradicts an earlier step."""
        growth = end = 0
        for hunk in step.change.hunks:
            at = hunk.start + growth
            if not end <= at < _MAX_LINE_NUMBER or not self.add_hunk(step, hunk, at):
                return False
            growth += hunk.new_count - hunk.old_count
            end = at + hunk.new_count
        return True

    def add_hunk(self, step: Step, hunk: Hunk, start: int) -> bool:
        """Apply a hunk after `start` lines. False if other text is known to be there."""
        lines, bit = self.lines, step.bit
        end = start + hunk.old_count
        lines.extend([None] * (end + 1 - len(lines)))
        old = lines[start : end + 1]  # and the line below the hunk
        above = lines[start - 1] if start else None
        new: list[_Line | None] = []
        shown: list[_Line] = []
        removed: list[_Line] = []
        added_here: list[_Line] = []  # since the last line of context
        removed_here: list[_Line] = []
        needed = at = 0
        for marked in hunk.lines:
            marker = marked[0]
            if marker == ADDED:
                line, below = _Line(marked[1:], bit), old[at]
                if above and below and above.adder == below.adder:
                    needed |= above.adder
                added_here.append(line)
            else:
                line = old[at] or _Line(b"")
                if line.text and line.text != marked[1:]:
                    return False
                line.text, above = marked[1:], line
                removed_here += line.removed_above
                at += 1
            shown.append(line)
            if marker == REMOVED:
                needed |= line.adder
                removed += (*line.removed_above, line)
                line.remover, line.removed_above = bit, ()
                continue
            if marker == KEPT and (added_here or removed_here):
                needed |= _removers_of_restored(added_here, removed_here)
                added_here, removed_here = [], []
            if removed:
                line.removed_above, removed = [*removed, *line.removed_above], []
            new.append(line)
        below = lines[end] = old[-1] or _Line(b"")
        needed |= _removers_of_restored(added_here, [*removed_here, *below.removed_above])
        below.removed_above = [*removed, *below.removed_above]
        lines[start:end] = new

        leading, trailing = hunk.margins()
        shown[0].starts_hunk = shown[-1].ends_hunk = True
        self._hunks.append((step, hunk, shown[0], shown[-1], shown[leading], shown[-1 - trailing]))
        self._needs[bit] = self._needs.get(bit, 0) | needed
        return True

    def weave(self) -> Weave:
        segments: list[Segment] = []
        texts: list[list[bytes]] = []
        unseen = 0
        last: _Line | None = None
        for visible in self.lines:
            if visible is None:
                unseen += 1
                continue
            for line in (*visible.removed_above, visible):
                if not line.text:
                    unseen += 1
                    continue
                if unseen:
                    segments.append(Segment(b"", unseen=unseen))
                    texts.append([])
                if unseen or not last or _is_boundary(last, line):
                    segments.append(Segment(b"", line.adder, line.remover))
                    texts.append([])
                texts[-1].append(line.text)
                line.segment, last, unseen = len(segments) - 1, line, 0
        for segment, parts in zip(segments, texts, strict=True):
            segment.text = b"".join(parts)
        hunk_spans = [
            HunkSpan(
                step,
                hunk,
                range(top.segment, bottom.segment + 1),
                range(first.segment, final.segment + 1),
            )
            for step, hunk, top, bottom, first, final in self._hunks
        ]
        _add_newline_needs(segments, self._needs)
        return Weave(segments, hunk_spans, self._needs)


def _is_boundary(above: _Line, below: _Line) -> bool:
    """Whether a segment must end between these two lines."""
    is_hunk_edge = above.ends_hunk or below.starts_hunk
    return is_hunk_edge or above.adder != below.adder or above.remover != below.remover


def _removers_of_restored(added: list[_Line], gone: list[_Line]) -> int:
    """The fixes that removed a line which is now added again in the same place."""
    texts = {line.text for line in added}
    needed = 0
    for line in gone:
        if line.text in texts:
            needed |= line.remover
    return needed


def _add_newline_needs(segments: list[Segment], needs: dict[int, int]) -> None:
    """Make a fix that adds lines below a line with no newline need the fix that removes it."""
    for index, last in enumerate(segments):
        if last.text and not last.text.endswith(b"\n"):
            for below in segments[index + 1 :]:
                earlier, later = (last, below) if last.adder < below.adder else (below, last)
                needs[later.adder] = needs.get(later.adder, 0) | earlier.remover
    needs.pop(0, None)
