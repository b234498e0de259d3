"""Random series, and what any selection of them must give.

Nothing here comes from gpatch. Each line is an object that knows who added and removed it, so
the oracle never has to find a line by its text, which is the engine's whole difficulty.
"""

import copy
import hashlib
from dataclasses import dataclass
from itertools import combinations


@dataclass(eq=False)
class Line:
    text: bytes
    adder: int | None = None
    remover: int | None = None

    def is_in(self, fixes):
        return (self.adder is None or self.adder in fixes) and self.remover not in fixes


class RandomSeries:
    """`repeats` is the chance that a line is one of three common ones.

    No fix changes the `margin` lines at either end of a file.
    """

    def __init__(self, random, *, repeats, context=3, open_end=False, margin=0):
        self.random, self.repeats, self.context, self.margin = random, repeats, context, margin
        self._serial = 0
        self.files = {
            f"file{number}.txt": [
                Line(self._text()) for _ in range(random.randint(1, 25) + 2 * margin)
            ]
            for number in range(random.randint(1, 2))
        }
        if open_end:
            for lines in self.files.values():
                lines[-1].text = lines[-1].text.rstrip(b"\n")
        self.needs, self.patches = [], []
        self._last_spot = 0
        for fix in range(random.randint(1, 6)):
            self._add_fix(fix)

    def tree(self, fixes):
        return {path: _join(lines, fixes) for path, lines in self.files.items()}

    def selections(self):
        every = range(len(self.patches))
        subsets = (
            set(some) for size in range(len(every) + 1) for some in combinations(every, size)
        )
        return [fixes for fixes in subsets if all(self.needs[fix] <= fixes for fix in fixes)]

    def reports(self, fixes):
        """What may be reported for these bytes: the longest prefix, else a smallest set."""
        alike = [other for other in self.selections() if self.tree(other) == self.tree(fixes)]
        prefixes = [other for other in alike if other == set(range(len(other)))]
        if prefixes:
            return [max(prefixes, key=len)]
        return [other for other in alike if len(other) == min(map(len, alike))]

    def random_edit(self, fix):
        """An edit for `edited`: more lines after one that the fix adds, or a new hunk."""
        places = [
            (path, at)
            for path, lines in self.files.items()
            for at, line in enumerate(lines)
            if line.text.endswith(b"\n")
            and line.remover is None
            and (line.adder == fix or (line.adder is None and _is_apart(lines, line, fix)))
        ]
        own = [(path, at) for path, at in places if self.files[path][at].adder == fix]
        if own and self.random.random() < 0.7:
            places = own
        texts = [self._text() for _ in range(self.random.randint(1, 4))]
        return [(*self.random.choice(places), fix, texts)] if places else []

    def edited(self, edits):
        """A copy with these edits. Only its trees are updated, not its `patches` or `needs`."""
        other = copy.copy(self)
        other.files = copy.deepcopy(self.files)
        for path, at, fix, texts in sorted(edits, reverse=True):
            lines = other.files[path]
            if lines[at].adder is None:
                lines[at].remover = fix
            lines[at + 1 : at + 1] = [Line(text, fix) for text in texts]
        return other

    def _text(self):
        if self.random.random() < self.repeats:
            return self.random.choice([b"a\n", b"b\n", b"pass\n"])
        self._serial += 1
        return b"line %d\n" % self._serial

    def _add_fix(self, fix):
        self.needs.append(set())
        patch = b""
        for path in self.random.sample(sorted(self.files), self.random.randint(1, len(self.files))):
            lines = self.files[path]
            before = [line for line in lines if line.remover is None]
            # From the bottom up and apart, so that a fix never edits its own lines.
            limit = len(before) - self.margin
            for _ in range(self.random.randint(1, 3)):
                if limit >= self.margin:
                    limit = self._edit(fix, lines, before, limit) - 1
            patch += self._diff(path, lines, fix)
        self.patches.append(patch)

    def _edit(self, fix, lines, before, limit):
        random, needs = self.random, self.needs[fix]
        near = self._last_spot + random.randint(-2, 2)
        start = max(
            self.margin, min(limit, near if random.random() < 0.6 else random.randint(0, limit))
        )
        stop = min(limit, start + random.choice([0, 0, 1, 1, 2]))
        self._last_spot = start
        texts = [self._text() for _ in range(random.randint(start == stop, 3))]
        if start == len(before) and before and not before[-1].text.endswith(b"\n"):
            start -= 1
            texts.insert(0, before[-1].text + b"\n")

        low = lines.index(before[start - 1]) + 1 if start else 0
        high = lines.index(before[stop]) if stop < len(before) else len(lines)
        buried = [line for line in lines[low:high] if line.remover is not None]
        restorable = [line.text for line in buried if line.text.endswith(b"\n")]
        if restorable and random.random() < self.repeats:
            texts = restorable[:2]
        needs.update(line.remover for line in buried if line.text in texts)
        for line in before[start:stop]:
            line.remover = fix
            needs.add(line.adder)
        if texts and 0 < stop < len(before) and before[stop - 1].adder == before[stop].adder:
            needs.add(before[stop].adder)
        at = lines.index(before[stop - 1]) + 1 if stop else 0
        if texts:
            needs.update(line.remover for line in lines[:at] if not line.text.endswith(b"\n"))
        lines[at:at] = [Line(text, fix) for text in texts]
        needs -= {None, fix}
        return start

    def _diff(self, path, lines, fix):
        old, new = set(range(fix)), set(range(fix + 1))
        rows = [
            (
                b" " if line.is_in(old) == line.is_in(new) else b"-" if line.is_in(old) else b"+",
                line,
            )
            for line in lines
            if line.is_in(old) or line.is_in(new)
        ]
        groups = []
        for at in (at for at, (marker, _) in enumerate(rows) if marker != b" "):
            if groups and at - groups[-1][1] <= 2 * self.context + 1:
                groups[-1][1] = at
            else:
                groups.append([at, at])
        hashes = _hash(_join(lines, old)), _hash(_join(lines, new))
        text = f"diff --git a/{path} b/{path}\nindex {hashes[0]}..{hashes[1]} 100644\n".encode()
        text += f"--- a/{path}\n+++ b/{path}\n".encode()
        for first, last in groups:
            start, stop = max(0, first - self.context), last + self.context + 1
            ranges = [_range(rows[:start], rows[start:stop], other) for other in (b"+", b"-")]
            text += b"@@ -%s +%s @@\n" % tuple(ranges)
            for marker, line in rows[start:stop]:
                ending = b"" if line.text.endswith(b"\n") else b"\n\\ No newline at end of file\n"
                text += marker + line.text + ending
        return text


def _is_apart(lines, line, fix):
    """Whether a line is not next to a fix's changes. If it were, a diff would reorder the two."""
    shown = [each for each in lines if each.is_in(range(fix)) or each.is_in(range(fix + 1))]
    at = shown.index(line)
    return all(fix not in (each.adder, each.remover) for each in shown[max(at - 1, 0) : at + 2])


def _join(lines, fixes):
    return b"".join(line.text for line in lines if line.is_in(fixes))


def _hash(data):
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


def _range(above, rows, other_side):
    start, count = (sum(marker != other_side for marker, _ in part) for part in (above, rows))
    return b"%d,%d" % (start + bool(count), count)
