"""The checks that turn a merged file into a conflict, for a flaw that neither parent had."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from posixpath import basename
from typing import NamedTuple

from pyflakes import checker, messages

from gpatch.merge.alignment import FileVersion
from gpatch.merge.diff3 import first_new_marker
from gpatch.merge.guards.excerpts import excerpts
from gpatch.merge.guards.names import ReleaseNames, missing_imports, missing_members
from gpatch.merge.guards.placement import (
    not_removed,
    reintroduced,
    repeated,
    wrong_block,
    wrong_definition,
)
from gpatch.merge.guards.structure import (
    changed_parent,
    left_behind,
    parted_comment,
    parted_docstring,
    unreachable,
)
from gpatch.merge.outline import DEFINITIONS, Outline, holds_python, outline
from gpatch.merge.result import Versions
from gpatch.merge.text import whole_lines
from gpatch.target.syntax import syntax_error

NOT_REMOVED = "not-removed"
_UNDEFINED = (messages.UndefinedName, messages.UndefinedLocal, messages.UndefinedExport)
_REPEATED_KEY = (messages.MultiValueRepeatedKeyLiteral, messages.MultiValueRepeatedKeyVariable)
_REDEFINING_DECORATORS = {"overload", "setter", "getter", "deleter", "register"}
_COMPARISONS = {
    "left-definition": wrong_definition,
    "repeated": repeated,
    NOT_REMOVED: not_removed,
    "brought-back": reintroduced,
    "unreachable": unreachable,
    "changed-parent": changed_parent,
    "left-behind": left_behind,
    "parted-docstring": parted_docstring,
    "parted-comment": parted_comment,
}
NEED_WHOLE_FIX = {NOT_REMOVED, "brought-back", "removed-method"}
# The guards whose objection stands although some of the fix's hunks are not in the file yet.
HOLD_FOR_PART = {"left-block", "missing-member", "missing-import", *_COMPARISONS} - NEED_WHOLE_FIX
_WORD = re.compile(rb"\w+")
_syntax_error = lru_cache(maxsize=1)(syntax_error)


class GuardFailure(NamedTuple):
    """A guard's objection to a line of the result, counted from 1, and the name at stake."""

    guard: str
    reason: str
    line: int
    name: str = ""


def check(
    path: str,
    file: Versions[bytes],
    *,
    is_by_hand: bool = False,
    origin: bytes | None = None,
    releases: ReleaseNames | None = None,
) -> list[GuardFailure]:
    """What is wrong with the result, but with neither the new release's file nor the fixed one.

    A result that `is_by_hand` is not compared with the fix, since a person may move a change.
    `origin` is the fixed file that a moved definition came from. With `releases`, what the file
    takes from other files is checked too.
    """
    failures = []
    if is_by_hand or origin or not _is_surely_sound(path, file):
        failures = _check_file(path, file, origin, is_by_hand=is_by_hand)
    is_readable = all(failure.guard not in ("markers", "syntax") for failure in failures)
    if releases and is_readable and holds_python(path, file.result):
        found = missing_imports(path, file, releases)
        failures += [GuardFailure("missing-import", *each) for each in found]
        if not is_by_hand:
            found = missing_members(file, releases)
            failures += [GuardFailure("missing-member", *each) for each in found]
    return failures


def _is_surely_sound(path: str, file: Versions[bytes]) -> bool:
    """Whether the file passes without being parsed whole, which is most of a rebase's time."""
    if (file.base, file.fixed) == (file.onto, file.result):
        return True
    if not holds_python(path, file.result):
        return False
    result, onto, fixed, base = excerpts(file.result, file.onto, file.fixed, file.base)
    parts = Versions(base, fixed, onto, result)
    return all(map(outline, parts)) and not (_syntax_error(result) or _check_file(path, parts))


def _check_file(
    path: str, file: Versions[bytes], origin: bytes | None = None, *, is_by_hand: bool = False
) -> list[GuardFailure]:
    if line := first_new_marker(file.result, file.onto, file.fixed):
        return [GuardFailure("markers", "a conflict marker is left", line)]
    python = holds_python(path, file.result)
    found = (
        [] if is_by_hand else wrong_block(file.map(lambda x: FileVersion(whole_lines(x), python)))
    )
    failures = [GuardFailure("left-block", *each) for each in found]
    if failures or not python:
        return failures
    if error := _syntax_error(file.result):
        number, _, cause = error.partition(": ")
        failure = GuardFailure("syntax", f"it does not compile: {cause}", int(number))
        return [] if _syntax_error(file.onto) or _syntax_error(origin or file.fixed) else [failure]
    base, fixed, onto, result = file.map(outline)
    if not (fixed and onto and result):
        return []
    failures = _new_flaws(path, result, onto, (origin and outline(origin)) or fixed)
    if base and not is_by_hand:
        outlines = Versions(base, fixed, onto, result)
        for guard, compare in _COMPARISONS.items():
            failures += [GuardFailure(guard, *each) for each in compare(outlines)]
        failures += _removed_methods(outlines)
    return failures


def _new_flaws(path: str, result: Outline, *parents: Outline) -> list[GuardFailure]:
    failures = []
    for find in (partial(_pyflakes, filename=basename(path)), _defined_twice, _shared_values):
        found = list(find(result))
        for parent in parents:
            known = {failure.reason for failure in find(parent)} if found else set()
            found = [failure for failure in found if failure.reason not in known]
        failures += found
    return failures


def _removed_methods(file: Versions[Outline]) -> Iterator[GuardFailure]:
    """Methods that the fix removes or renames, and that upstream has found a new use for."""
    base, fixed, _, result = file
    gone = {name.rpartition(".")[2] for name in base.named.keys() - fixed.named.keys()}
    if gone:
        gone -= {word.decode() for word in _WORD.findall(b"".join(fixed.lines))}
        gone -= {definition.node.name for definition in result.definitions}
    if not gone:
        return
    for node in ast.walk(result.tree):
        match node:
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Load()) if name in gone:
                reason = f"upstream uses '{name}', which the fix removes"
                yield GuardFailure("removed-method", reason, node.lineno, name)


@lru_cache(maxsize=4)
def _pyflakes(file: Outline, filename: str) -> list[GuardFailure]:
    try:
        found = checker.Checker(file.tree, filename, withDoctest=False).messages
    except RecursionError:
        return []
    flaws = []
    for message in found:
        if isinstance(message, _UNDEFINED):
            name = message.message_args[0]
            flaws.append(
                GuardFailure("undefined-name", f"'{name}' is undefined", message.lineno, name)
            )
        elif isinstance(message, _REPEATED_KEY):
            reason = f"the key {message.message_args[0]!r} is given twice"
            flaws.append(GuardFailure("defined-twice", reason, message.lineno))
    return flaws


def _defined_twice(file: Outline) -> Iterator[GuardFailure]:
    """Names that one run of statements defines twice. The arms of an `if` are separate runs."""
    for owner, block in file.blocks:
        local = file.in_function(owner)
        bound = [(name, node) for node in block for name in _defined(node, local) if name != "_"]
        counts = Counter(name for name, _ in bound)
        for name, node in bound:
            if counts[name] > 1:
                reason = f"'{name}' is defined twice" + (f" in {owner}" if owner else "")
                yield GuardFailure("defined-twice", reason, node.lineno, name)


def _shared_values(file: Outline) -> Iterator[GuardFailure]:
    """Members of an enumeration that have one value, which makes the later a mere alias."""
    for name, _, _, node in file.definitions:
        bases = node.bases if isinstance(node, ast.ClassDef) else []
        if any(ast.unparse(base).endswith(("Enum", "Flag")) for base in bases):
            seen = set()
            for member in node.body:
                if isinstance(member, ast.Assign) and isinstance(member.value, ast.Constant):
                    if (value := member.value.value) in seen:
                        reason = f"two members of {name} have the value {value!r}"
                        yield GuardFailure("defined-twice", reason, member.lineno)
                    seen.add(value)


def _defined(node: ast.stmt, local: bool) -> list[str]:
    if isinstance(node, DEFINITIONS):
        marks = {ast.unparse(mark).partition("(")[0] for mark in node.decorator_list}
        meant = any(
            mark.rpartition(".")[2] in _REDEFINING_DECORATORS or mark.startswith(node.name + ".")
            for mark in marks
        )
        return [] if meant else [node.name]
    if local:
        return []
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names if alias.name != "*"]
    if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = {target.id for target in targets if isinstance(target, ast.Name)}
        # `x = wrap(x)` builds on the first definition.
        used = {part.id for part in ast.walk(node.value) if isinstance(part, ast.Name)}
        return sorted(names - used)
    return []
