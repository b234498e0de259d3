"""All the versions of a file in one sequence.

A thread's hunks are replayed by line number. Every line that any of them shows gets one place,
with the fix that adds it and the fix that removes it, and gaps stand for the lines that none
shows. Any selection of fixes is then a filter over that sequence.
"""

from __future__ import annotations

from gpatch.engine.diff.model import ADDED, KEPT, REMOVED, Hunk
from gpatch.engine.history import Step

_FARTHEST_LINE = 1 << 24


class Segment:
    """Neighbouring lines that come and go together, or a gap of `unseen` lines."""

    __slots__ = ("adder", "remover", "text", "unseen")

    def __init__(self, text: bytes, adder: int = 0, remover: int = 0, unseen: int = 0) -> None:
        self.text = text
        self.adder = adder  # 0 for upstream's lines
        self.remover = remover
        self.unseen = unseen

    def is_in(self, state: int) -> bool:
        return not self.adder & ~state and not self.remover & state


class HunkSpan:
    """A hunk's place in the braid, as ranges of runs: with its context, and its changes alone."""

    __slots__ = ("changed", "hunk", "span", "step")

    def __init__(self, step: Step, hunk: Hunk, span: range, changed: range) -> None:
        self.step = step
        self.hunk = hunk
        self.span = span
        self.changed = changed


class Weave:
    def __init__(
        self, segments: list[Segment], hunk_spans: list[HunkSpan], needs: dict[int, int]
    ) -> None:
        self.segments = segments
        self.hunk_spans = hunk_spans
        self.needs = needs  # by the bit of a fix: the fixes whose lines it depends on
        self.is_numbered = True

    @classmethod
    def of(cls, steps: list[Step]) -> Weave:
        """Where line numbers contradict one another, each hunk is left to stand alone."""
        replay = _Replay()
        if all(replay.add(step) for step in steps):
            return replay.weave()
        replay = _Replay()
        for step in steps:
            for hunk in step.change.hunks:
                replay.add_hunk(step, hunk, len(replay.live) + 1)
        weave = replay.weave()
        weave.is_numbered = False
        return weave

    @classmethod
    def of_hunk(cls, step: Step, hunk: Hunk) -> Weave:
        replay = _Replay()
        replay.add_hunk(step, hunk, 0)
        return replay.weave()


class _Line:
    __slots__ = ("adder", "buried", "cut_after", "cut_before", "remover", "segment", "text")

    def __init__(self, text: bytes, adder: int = 0) -> None:
        self.text = text  # empty until a hunk shows it
        self.adder = adder
        self.remover = 0
        self.buried: list[_Line] | tuple[()] = ()  # the removed lines just above it
        self.cut_before = self.cut_after = False
        self.segment = 0


class _Replay:
    def __init__(self) -> None:
        self.live: list[_Line | None] = []  # the file after the steps so far
        self._hunks: list[tuple[Step, Hunk, _Line, _Line, _Line, _Line]] = []
        self._needs: dict[int, int] = {}

    def add(self, step: Step) -> bool:
        growth = end = 0
        for hunk in step.change.hunks:
            at = hunk.start + growth
            if not end <= at < _FARTHEST_LINE or not self.add_hunk(step, hunk, at):
                return False
            growth += hunk.new_count - hunk.old_count
            end = at + hunk.new_count
        return True

    def add_hunk(self, step: Step, hunk: Hunk, start: int) -> bool:
        live, bit = self.live, step.bit
        end = start + hunk.old_count
        live.extend([None] * (end + 1 - len(live)))
        old = live[start : end + 1]  # and the line below the hunk
        above = live[start - 1] if start else None
        new: list[_Line | None] = []
        shown: list[_Line] = []
        removed: list[_Line] = []
        spot_added: list[_Line] = []  # since the last line of context
        spot_gone: list[_Line] = []
        needed = at = 0
        for marked in hunk.lines:
            marker = marked[0]
            if marker == ADDED:
                line, below = _Line(marked[1:], bit), old[at]
                if above and below and above.adder == below.adder:
                    needed |= above.adder
                spot_added.append(line)
            else:
                line = old[at] or _Line(b"")
                if line.text and line.text != marked[1:]:
                    return False
                line.text, above = marked[1:], line
                spot_gone += line.buried
                at += 1
            shown.append(line)
            if marker == REMOVED:
                needed |= line.adder
                removed += (*line.buried, line)
                line.remover, line.buried = bit, ()
                continue
            if marker == KEPT and (spot_added or spot_gone):
                needed |= _restoring(spot_added, spot_gone)
                spot_added, spot_gone = [], []
            if removed:
                line.buried, removed = [*removed, *line.buried], []
            new.append(line)
        below = live[end] = old[-1] or _Line(b"")
        needed |= _restoring(spot_added, [*spot_gone, *below.buried])
        below.buried = [*removed, *below.buried]
        live[start:end] = new

        leading, trailing = hunk.margins()
        shown[0].cut_before = shown[-1].cut_after = True
        self._hunks.append((step, hunk, shown[0], shown[-1], shown[leading], shown[-1 - trailing]))
        self._needs[bit] = self._needs.get(bit, 0) | needed
        return True

    def weave(self) -> Weave:
        segments: list[Segment] = []
        texts: list[list[bytes]] = []
        unseen = 0
        last: _Line | None = None
        for visible in self.live:
            if visible is None:
                unseen += 1
                continue
            for line in (*visible.buried, visible):
                if not line.text:
                    unseen += 1
                    continue
                if unseen:
                    segments.append(Segment(b"", unseen=unseen))
                    texts.append([])
                if unseen or not last or _parts(last, line):
                    segments.append(Segment(b"", line.adder, line.remover))
                    texts.append([])
                texts[-1].append(line.text)
                line.segment, last, unseen = len(segments) - 1, line, 0
        for segment, lines in zip(segments, texts, strict=True):
            segment.text = b"".join(lines)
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


def _parts(above: _Line, below: _Line) -> bool:
    """Whether a run must end between these two lines."""
    cut = above.cut_after or below.cut_before
    return cut or above.adder != below.adder or above.remover != below.remover


def _restoring(added: list[_Line], gone: list[_Line]) -> int:
    """The fixes that removed, at this spot, a line that is now put back."""
    texts = {line.text for line in added}
    needed = 0
    for line in gone:
        if line.text in texts:
            needed |= line.remover
    return needed


def _add_newline_needs(segments: list[Segment], needs: dict[int, int]) -> None:
    """A line with no newline must be last, so it and a line below it are never both there."""
    for index, last in enumerate(segments):
        if last.text and not last.text.endswith(b"\n"):
            for below in segments[index + 1 :]:
                earlier, later = (last, below) if last.adder < below.adder else (below, last)
                needs[later.adder] = needs.get(later.adder, 0) | earlier.remover
    needs.pop(0, None)
