"""The guards for the structure around what a fix adds: its parent, reach and neighbours."""

from __future__ import annotations

import ast
from itertools import dropwhile, pairwise

from gpatch.engine.diff.lines import diff, indent
from gpatch.merge.outline import Outline, bound_names, header, is_docstring
from gpatch.merge.result import Found, Versions
from gpatch.merge.text import is_code, is_trivial, squeezed

_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
_NOT_STATEMENTS = (b"def ", b"async def ", b"class ", b"@")


def changed_parent(file: Versions[Outline]) -> Found:
    """New definitions with another kind of parent than in the fix, as a method in a function."""
    base, fixed, onto, result = file
    meant: dict[str, set[str]] = {}
    for name in fixed.named.keys() - base.named.keys():
        meant.setdefault(name.rpartition(".")[2], set()).add(_parent_kind(fixed, name))
    for name, start, _, node in result.definitions:
        kinds, kind = meant.get(node.name), _parent_kind(result, name)
        if kinds and name not in onto.named and kind not in kinds:
            yield f"{node.name} belongs in a {min(kinds)}, and ended up in a {kind}", start + 1


def _parent_kind(file: Outline, name: str) -> str:
    parent = name.rpartition(".")[0]
    if not parent:
        return "module"
    return "function" if file.in_function(parent) else "class"


def unreachable(file: Versions[Outline]) -> Found:
    """Statements that only the merge put after one that always returns, raises or jumps."""
    if dead := _dead(file.result):
        known = {*_dead(file.fixed), *_dead(file.onto)}
        if new := [key for key in dead if key not in known]:
            owner, _ = first = new[0]
            yield f"a line of {owner or 'the top level'} can no longer be reached", dead[first]


def _dead(file: Outline) -> dict[tuple[str, str], int]:
    return {
        (owner, ast.dump(header(node))): node.lineno
        for owner, block in file.blocks
        for node in list(dropwhile(lambda each: not _always_jumps(each), block))[1:]
    }


def _always_jumps(statement: ast.stmt) -> bool:
    """Whether every way through a statement ends in a jump."""
    pending = [[statement]]
    for block in pending:
        match block[-1] if block else None:
            case ast.If(body=body, orelse=orelse):
                pending += [body, orelse]
            case ast.With(body=body) | ast.AsyncWith(body=body):
                pending.append(body)
            case ast.Try(body=body, handlers=handlers, orelse=orelse):
                pending += [orelse or body, *(handler.body for handler in handlers)]
            case ast.While(test=ast.Constant(value=True)) as loop:
                if any(isinstance(node, ast.Break) for node in ast.walk(loop)):
                    return False
            case last if not isinstance(last, _JUMPS):
                return False
    return True


def left_behind(file: Versions[Outline]) -> Found:
    """Lines added to a function's body that stayed there, when upstream moved it to a helper."""
    base, fixed, onto, result = file
    arrived, gained = onto.code - base.code, result.code - onto.code
    helpers = sorted({name for name, _ in arrived if name} - base.named.keys())
    if not helpers:
        return
    for start, end, lines in diff(base.lines, fixed.lines):
        for owner in {base.owners[at] for at in (start - 1, end) if 0 <= at < len(base.owners)}:
            added = [x for x in squeezed(lines) if (owner, x) in gained and not is_trivial(x)]
            if not added or not base.in_function(owner):
                continue
            around = [
                *_nearest_statement(base, owner, range(start - 1, -1, -1)),
                *_nearest_statement(base, owner, range(end, len(base.lines))),
            ]
            if all((owner, text) in onto.code for text in around):
                continue
            for helper in helpers:
                if all((helper, text) in arrived for text in around):
                    own = (at for at, name in enumerate(result.owners) if name == owner)
                    line = next(at + 1 for at in own if result.lines[at].strip() == added[0])
                    yield f"upstream moved the code around a change from {owner} to {helper}", line
                    break


def _nearest_statement(file: Outline, owner: str, indexes: range) -> list[bytes]:
    """The first distinctive line of a function's body among these, if there is one."""
    for at in indexes:
        text, head = file.lines[at].strip(), file.heads.get(at)
        if is_code(text) and file.owners[at] != owner:
            break
        if head and file.lines[head.start].lstrip().startswith(_NOT_STATEMENTS):
            break
        if head and is_code(text) and not is_trivial(text) and not is_docstring(head.node):
            return [text]
    return []


def parted_docstring(file: Versions[Outline]) -> Found:
    """Docstrings that no longer follow the header or the assignment that they are about."""
    known = {*_docstrings(file.fixed), *_docstrings(file.onto)}
    texts = {text for text, subject in known if subject}
    for (text, subject), line in _docstrings(file.result).items():
        if text in texts and (text, subject) not in known:
            yield "a statement was parted from its docstring", line


def _docstrings(file: Outline) -> dict[tuple[str, str], int]:
    """The line of each bare string, by its value and what it documents, if anything."""
    found = {}
    for _, block in file.blocks:
        subjects = ["<header>", *(",".join(bound_names(node)) for node in block)]
        for subject, node in zip(subjects, block, strict=False):
            match node:
                case ast.Expr(ast.Constant(str(text))):
                    found[text, subject] = node.lineno
    return found


def parted_comment(file: Versions[Outline]) -> Found:
    """Comments that one side put above a statement, with the other side's lines between the two."""
    parents = [(parent, _comments(parent)) for parent in (file.onto, file.fixed)]
    for comment, lines_below in _comments(file.result).items():
        subjects = [(parent, code) for parent, found in parents for code in found.get(comment, ())]
        # A subject that is rarer now was replaced, and its comment passes to the new statement.
        has_lost_a_subject = any(
            code not in lines_below and file.result.code[code] >= parent.code[code]
            for parent, code in subjects
        )
        meant = {code for _, code in subjects}
        for code, line in lines_below.items():
            if has_lost_a_subject and code not in meant:
                yield "a statement was parted from its comment", line


def _comments(file: Outline) -> dict[bytes, dict[tuple[str, bytes], int]]:
    """For each comment, the code right below it, as in `Outline.code`, with its line.

    Imports do not count, since a comment among them usually heads a group.
    """
    found: dict[bytes, dict[tuple[str, bytes], int]] = {}
    for at, (above, line) in enumerate(pairwise(file.lines), 1):
        if b"#" in above and above.startswith(indent(line) + b"#") and is_code(line):
            text = line.strip()
            if not text.startswith((b"import ", b"from ")):
                found.setdefault(above.strip(), {})[file.owners[at], text] = at + 1
    return found
