"""The rules for whole statements: their layout, the entries in their brackets, their comments."""

from __future__ import annotations

import ast
import re
from itertools import pairwise
from typing import NamedTuple

from gpatch.engine.diff.lines import Edit, Lines, diff, indent, matches, patched
from gpatch.merge.diff3 import Region
from gpatch.merge.draft import Draft, MergeInputs
from gpatch.merge.outline import Head, Outline, bound_names, is_docstring
from gpatch.merge.text import comments, is_code, is_trivial, whole_lines

_TOKEN = re.compile(
    rb"""\#[^\n]*|"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}"""
    rb"""|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""",
    re.DOTALL,
)
_NAMED = re.compile(rb"""(\w+|"[^"]*"|'[^']*')\s*(?:=(?!=)|:)""")
LOST_COMMENT = "lost-remark"


class Statement(NamedTuple):
    """A simple statement or a header, in its file."""

    file: Outline
    head: Head

    @property
    def lines(self) -> Lines:
        return self.file.lines[self.head.start : self.head.end]

    @property
    def comments(self) -> set[bytes]:
        return comments(self.lines)

    @property
    def meaning(self) -> bytes:
        """The syntax tree, and whether it is an `elif`, which the tree leaves out."""
        keyword = b"elif" if self.lines[0].lstrip().startswith(b"elif") else b""
        return self.head.tree.encode() + keyword

    @property
    def subject(self) -> tuple[type, str]:
        """What it defines, assigns or calls."""
        node = self.head.node
        call = getattr(node, "value", None)
        called = ast.unparse(call.func) if isinstance(call, ast.Call) else ""
        return type(node), ",".join(bound_names(node)) or called

    def at_margin_of(self, other: Statement) -> Lines:
        return self.file.moved(self.head.start, self.head.end, indent(other.lines[0]))

    def becomes(self, lines: Lines) -> Edit:
        return Edit(self.head.start, self.head.end, lines)


def adopt_formatting(draft: Draft) -> None:
    """Give the old release upstream's layout of each statement in a conflict.

    A statement that the fix changes then keeps the fix's layout, and any other gets upstream's.
    """
    in_base: dict[int, Edit] = {}
    in_fixed: dict[int, Edit] = {}
    places = []
    for theirs, old, ours in _conflicting(draft):
        meanings = [each.meaning for each in old]
        kept = dict(matches(meanings, [each.meaning for each in ours]))
        our_comments = {comment for each in ours for comment in each.comments}
        for i, j in matches(meanings, [each.meaning for each in theirs]):
            was, now = old[i], theirs[j]
            if now.at_margin_of(was) == was.lines:
                continue
            if i in kept and (mine := ours[kept[i]]).comments == was.comments:
                in_fixed[mine.head.start] = mine.becomes(now.at_margin_of(mine))
            elif now.comments - was.comments - our_comments and (
                i in kept or any(each.subject == was.subject for each in ours)
            ):
                # The statement lives on, and would lose what upstream said of it.
                continue
            in_base[was.head.start] = was.becomes(now.at_margin_of(was))
            places.append(now.head.start)
    if in_base:
        draft.resolve("reformatted", places, base=in_base.values(), fixed=in_fixed.values())


def merge_lists(draft: Draft) -> None:
    """Merge the brackets of a statement that is once in each side of a conflict."""
    in_base: dict[int, Edit] = {}
    in_fixed: dict[int, Edit] = {}
    places = []
    for sides in _conflicting(draft):
        subjects = [[each.subject for each in side] for side in sides]
        for subject in dict.fromkeys(subjects[1]):
            if any(side.count(subject) != 1 for side in subjects):
                continue
            now, was, mine = (x[y.index(subject)] for x, y in zip(sides, subjects, strict=True))
            if was.meaning in (now.meaning, mine.meaning) or now.meaning == mine.meaning:
                continue
            texts = (b"".join(each.at_margin_of(mine)) for each in (now, was, mine))
            if merged := merge_entries(*texts):
                in_base[was.head.start] = was.becomes(now.at_margin_of(was))
                in_fixed[mine.head.start] = mine.becomes(whole_lines(merged))
                places.append(now.head.start)
    if in_base:
        draft.resolve("entries", places, base=in_base.values(), fixed=in_fixed.values())


def _conflicting(draft: Draft) -> list[tuple[list[Statement], ...]]:
    """For each conflict, its statements in the new release, the old one and the fixed one."""
    if not draft.inputs.outlines:
        return []
    onto, base, fixed = draft.inputs.outlines
    return [
        (
            _statements(onto, region.onto_at, region.onto_end),
            _statements(base, region.base_at, region.base_end),
            _statements(fixed, region.fixed_at, region.fixed_end),
        )
        for region in draft.inputs.conflicting
    ]


def _statements(file: Outline, start: int, end: int) -> list[Statement]:
    heads = dict.fromkeys(file.heads[at] for at in range(start, end) if at in file.heads)
    return [Statement(file, head) for head in heads]


class Brackets(NamedTuple):
    """A statement cut at a pair of brackets. `keys` are the entries' tokens, without layout."""

    before: bytes
    entries: list[bytes]
    after: bytes
    gaps: list[bytes]  # the space before each entry
    tail: bytes

    @property
    def keys(self) -> list[bytes]:
        return list(map(_tokens, self.entries))

    def with_entries(self, entries: list[bytes]) -> bytes:
        """What stands between the brackets. Each entry that they have keeps the space before it."""
        lead, *gaps = self.gaps or [b""]
        own = dict(zip(self.keys[1:], gaps, strict=True))
        usual = gaps[-1] if gaps else lead or b" "
        spaced = [own.get(_tokens(entry), usual) + entry for entry in entries[1:]]
        return lead + b",".join(entries[:1] + spaced) + self.tail

    @property
    def height(self) -> int:
        return b"".join(self.gaps).count(b"\n")

    @property
    def frame(self) -> tuple[bytes, bytes]:
        return _tokens(self.before), re.sub(rb" , ([)\]}])", rb" \1", _tokens(self.after))


def merge_entries(onto: bytes, base: bytes, fixed: bytes) -> bytes | None:
    """Upstream's statement with the entries that the fix adds, drops or rewrites.

    An entry that both touch is a conflict. So are new ones from both sides, where position gives
    an entry its meaning.
    """
    old, ours, theirs = _brackets(base), _brackets(fixed), _brackets(onto)
    for was in old:
        mine, now = (
            next((x for x in side if x.frame == was.frame), None) for side in (ours, theirs)
        )
        if mine and now and (entries := _merged(now, was, mine)):
            layout = max(now, mine, key=lambda side: (side.height, len(side.entries)))
            return now.before + layout.with_entries(entries) + now.after
    return None


def _merged(now: Brackets, was: Brackets, mine: Brackets) -> list[bytes] | None:
    theirs = diff(was.keys, now.keys)
    ours = [edit for edit in diff(was.keys, mine.keys) if edit not in theirs]
    new_there, new_here = ([key for x in edits for key in x.lines] for edits in (theirs, ours))
    if not {*map(_name, new_there)}.isdisjoint(map(_name, new_here)):
        return None
    both_grew = min(len(now.entries), len(mine.entries)) > len(was.entries)
    if both_grew and not all(_is_free(key, was) for key in new_there + new_here):
        return None
    shifts_arguments = len(now.entries) < len(was.entries) < len(mine.entries)
    if shifts_arguments and not _is_signature(was) and not all(_is_free(x, was) for x in new_here):
        return None
    edits = sorted(theirs + ours, key=lambda edit: edit[:2])
    if any(first.end > second.start for first, second in pairwise(edits)):
        return None
    keys = patched(was.keys, edits)
    if len(keys) < 2 and not re.search(rb"\w\($|[\[{]$", now.before):
        # One thing in round brackets is no longer a tuple.
        return None
    texts = dict(zip(mine.keys + now.keys, mine.entries + now.entries, strict=True))
    return [texts[key] for key in keys]


def _is_free(key: bytes, brackets: Brackets) -> bool:
    """Whether an entry means the same wherever it stands."""
    if _is_signature(brackets):
        return False
    if re.search(rb"[\w)\]][(\[]$", brackets.before):
        return bool(re.match(rb"\w+ = (?!=)", key))
    return not brackets.before.endswith(b"(") or key[:1] in b"\"'"


def _is_signature(brackets: Brackets) -> bool:
    return bool(re.search(rb"\b(?:def|class)\s", brackets.before))


def _name(key: bytes) -> bytes:
    named = _NAMED.match(key)
    return named[1] if named else key


def _brackets(text: bytes) -> list[Brackets]:
    """Each pair of brackets that holds only entries, the innermost first."""
    found = []
    stack: list[list[int]] = []
    for token in _TOKEN.finditer(text):
        if token[0] in b"([{":
            stack.append([token.end()])
        elif token[0] == b"," and stack:
            stack[-1].append(token.end())
        elif token[0] in b")]}" and stack:
            cuts = [*stack.pop(), token.end()]
            if len(stack) < 3 and (brackets := _cut(text, cuts)):
                found.append(brackets)
    return found


def _cut(text: bytes, cuts: list[int]) -> Brackets | None:
    inside = text[cuts[0] : cuts[-1] - 1]
    pieces = [text[start : end - 1] for start, end in pairwise(cuts)]
    entries = [piece for piece in pieces if piece.strip()]
    if re.search(rb"#|\b(?:lambda|for)\b", inside):
        return None
    gaps = [entry.removesuffix(entry.lstrip()) for entry in entries]
    tail = inside[len(inside.rstrip().rstrip(b",")) :]
    texts = list(map(bytes.strip, entries))
    return Brackets(text[: cuts[0]], texts, text[cuts[-1] - 1 :], gaps, tail)


def _tokens(text: bytes) -> bytes:
    return b" ".join(_TOKEN.findall(text))


def is_lost_comment(inputs: MergeInputs, region: Region) -> bool:
    if not inputs.outlines:
        return False
    onto, base, fixed = inputs.outlines
    for start, end, _ in diff(region.sides.base, region.sides.fixed):
        # An insertion is about the lines on both sides of it.
        about = range(start, end) if start < end else (start - 1, start)
        for at in (region.base_at + number for number in about):
            owner = base.owners[at] if 0 <= at < len(base.owners) else ""
            if not owner or owner in onto.named or inputs.alignment.has_moved(at):
                return False
            if at in inputs.alignment.image and not is_trivial(base.lines[at]):
                return False
    before = _code(base, region.base_at, region.base_end)
    return before == _code(fixed, region.fixed_at, region.fixed_end)


def _code(file: Outline, start: int, end: int) -> list[tuple[bytes, str | bytes]]:
    """What these lines do: each statement's tree, and the text of an `else` or `except`."""
    code: list[tuple[bytes, str | bytes]] = []
    for at in range(start, end):
        head, line = file.heads.get(at), file.lines[at]
        if not head:
            if is_code(line):
                code.append((b"", line))
        elif at == max(start, head.start) and not is_docstring(head.node):
            code.append((indent(file.lines[head.start]), head.tree))
    return code
