"""The checks that turn a merged file into a conflict, for a flaw that neither parent had."""

from __future__ import annotations

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from posixpath import basename
from typing import NamedTuple

from pyflakes import checker, messages

from gpatch.engine.diff.blob import split_lines
from gpatch.merge.alignment import FileVersion
from gpatch.merge.diff3 import MARKER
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
from gpatch.merge.outline import DEFINITIONS, UNPARSABLE, Outline, is_python, outline
from gpatch.merge.text import whole_lines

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
_WORD = re.compile(rb"\w+")


class GuardFailure(NamedTuple):
    """A guard's objection to a line of the result, counted from 1, and the name at stake."""

    guard: str
    reason: str
    line: int
    name: str = ""


def check(
    path: str,
    result: bytes,
    *,
    onto: bytes = b"",
    fixed: bytes = b"",
    base: bytes | None = None,
    origin: bytes | None = None,
    releases: ReleaseNames | None = None,
) -> list[GuardFailure]:
    """What is wrong with `result`, but with neither the new release's file nor the fixed old one.

    That is all a person's resolution needs. Given `base`, the old release's file, this also
    checks that each change kept to its definition. `origin` is the fixed file that a moved
    definition came from, and `releases` lets it check what the file takes from other files.
    """
    python = is_python(path, result)
    failures = []
    if not _is_surely_sound(path, result, onto, fixed, base, origin):
        failures = _check_file(path, result, onto, fixed, base, origin)
    is_readable = all(failure.guard not in ("markers", "syntax") for failure in failures)
    if releases and python and is_readable:
        found = missing_imports(path, result, onto, releases)
        failures += [GuardFailure("missing-import", *each) for each in found]
        if base is not None:
            found = missing_members(result, base, onto, releases)
            failures += [GuardFailure("missing-member", *each) for each in found]
    return failures


def _is_surely_sound(
    path: str, result: bytes, onto: bytes, fixed: bytes, base: bytes | None, origin: bytes | None
) -> bool:
    """Whether the file passes without being parsed whole, which is most of a rebase's time."""
    if base is None or origin:
        return False
    if (base, fixed) == (onto, result):
        return True
    if not is_python(path, result):
        return False
    parts = result, onto, fixed, base = excerpts(result, onto, fixed, base)
    if not all(map(outline, parts)) or _compile_failure(result):
        return False
    return not _check_file(path, result, onto, fixed, base)


def _check_file(
    path: str,
    result: bytes,
    onto: bytes,
    fixed: bytes,
    base: bytes | None = None,
    origin: bytes | None = None,
) -> list[GuardFailure]:
    failures = _markers(result, onto, fixed)
    python = is_python(path, result)
    if base is not None and not failures:
        versions = (FileVersion(whole_lines(data), python) for data in (base, fixed, onto, result))
        failures = [GuardFailure("left-block", *found) for found in wrong_block(*versions)]
    if failures or not python:
        return failures
    if broken := _compile_failure(result):
        return [] if _compile_failure(onto) or _compile_failure(origin or fixed) else [broken]
    merged, theirs, ours = outline(result), outline(onto), outline(fixed)
    if not (merged and theirs and ours):
        return []
    parents = (theirs, (origin and outline(origin)) or ours)
    for find in (partial(_pyflakes, filename=basename(path)), _defined_twice, _shared_values):
        found = list(find(merged))
        for parent in parents:
            known = {failure.reason for failure in find(parent)} if found else set()
            found = [failure for failure in found if failure.reason not in known]
        failures += found
    if base is not None and (old := outline(base)):
        for guard, compare in _COMPARISONS.items():
            failures += [
                GuardFailure(guard, *found) for found in compare(old, ours, theirs, merged)
            ]
        failures += _removed_methods(merged, old, ours)
    return failures


def _removed_methods(result: Outline, base: Outline, fixed: Outline) -> Iterator[GuardFailure]:
    """Methods that the fix removes or renames, and that upstream has found a new use for."""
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
                yield GuardFailure("missing-member", reason, node.lineno, name)


def _markers(result: bytes, *parents: bytes) -> list[GuardFailure]:
    found = [(n, line) for n, line in enumerate(split_lines(result), 1) if MARKER.match(line)]
    known = {line for parent in parents for line in split_lines(parent)} if found else set()
    return [
        GuardFailure("markers", "a conflict marker is left", number)
        for number, line in found
        if line not in known
    ][:1]


@lru_cache(maxsize=1)
def _compile_failure(data: bytes) -> GuardFailure | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(data, "<merged>", "exec", dont_inherit=True)
    except UNPARSABLE as error:
        reason = f"it does not compile: {getattr(error, 'msg', error)}"
        return GuardFailure("syntax", reason, getattr(error, "lineno", None) or 1)
    return None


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
