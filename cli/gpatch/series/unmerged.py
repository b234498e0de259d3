"""Resolving git's conflict markers in series.toml, table by table and then key by key."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpatch.errors import Conflict, InputError
from gpatch.series.editor import TableText, split
from gpatch.series.load import parse_series
from gpatch.series.toml import conflict_sides, decode, loads_or_none

_Tables = dict[str, TableText]
_WHOLE_LISTS = ("test_command",)  # every other list is a set of names, in some order


class _Disagreement(Exception):
    """The two sides cannot both have their way."""


def resolve(path: Path, marked: bytes, stages: Sequence[bytes] = ()) -> bytes:
    """Merge a file that has conflict markers. `stages` are git's base, ours and theirs, if known.

    Without them, or once a person has edited the file, the markers give the sides. Those get no
    base, since git may have merged half of a move, which would then look like a removal.
    """
    sides = conflict_sides(marked)
    lines = {line for side in sides for line in side.splitlines()}
    is_edited = not lines <= {line for stage in stages for line in stage.splitlines()}
    try:
        text = _merged_text(*map(_tables, (b"", *sides) if is_edited else stages))
        merged = text.replace("\n", "\r\n" if b"\r\n" in marked else "\n").encode()
        parse_series(path, merged)
    except _Disagreement as error:
        cause = str(error)
    except InputError as error:
        cause = f"with both sides, {error.cause.removeprefix(f'{path}:').partition(': ')[2]}"
    else:
        return (codecs.BOM_UTF8 if marked.startswith(codecs.BOM_UTF8) else b"") + merged
    raise Conflict(
        f"{path} has a merge conflict: {cause}; nothing was written",
        "Resolve the file's conflicts by hand, then run 'gpatch refresh' again.",
    )


def _merged_text(old: _Tables, ours: _Tables, theirs: _Tables) -> str:
    for key in old.keys() & (ours.keys() ^ theirs.keys()):
        if (ours.get(key) or theirs[key]).values != old[key].values:
            raise _Disagreement(f"one side changes {key}, and the other removes or renames it")
    tables = theirs | ours
    for key in filter(theirs.__contains__, ours):
        tables[key] = _merged_table(key, old.get(key), ours[key], theirs[key])
    order = _merged_list(list(old), list(ours), list(theirs), "the fixes")
    return "".join(tables[key].gap + tables[key].text for key in order)


def _tables(data: bytes) -> _Tables:
    """By how a message names them. Comments that stand apart are named by their text."""
    try:
        text = decode(data).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise _Disagreement("it is not UTF-8") from None
    if loads_or_none(text) is None:
        raise _Disagreement("one side is not valid TOML")
    tables: _Tables = {}
    for table in split(text) if text else ():
        key = f"[{table.header}]" if table.header else "the top" if table.values else table.text
        key = f"the fix {table.fix}" if table.fix else key
        while key in tables:
            key += " "
        tables[key] = table
    return tables


def _merged_table(
    name: str, old: TableText | None, ours: TableText, theirs: TableText
) -> TableText:
    was = old.text if old else ""
    if was in (ours.text, theirs.text):
        return theirs if ours.text == was else ours
    known = {*was.split("\n"), *ours.text.split("\n")}
    added = [line for line in theirs.text.split("\n") if line not in known]
    if ours.fix:
        _merge_keys(name, old.table.unwrap() if old else {}, ours.table, theirs.table)
    else:
        _merge_keys(name, old.document.unwrap() if old else {}, ours.document, theirs.document)
    comments = "".join(f"{line}\n" for line in added if line.lstrip().startswith("#"))
    return TableText(ours.gap + comments + ours.text)


def _merge_keys(name: str, old: Any, ours: Any, theirs: Any) -> None:
    """Edit `ours`, which keeps its layout."""
    for key in dict.fromkeys([*ours, *theirs]):
        was, mine, other = old.get(key), ours.unwrap().get(key), theirs.unwrap().get(key)
        if other in (was, mine):
            continue
        if mine == was and other is None:
            del ours[key]
        elif mine == was:
            ours[key] = theirs[key]
        elif isinstance(mine, dict) and isinstance(other, dict):
            _merge_keys(name, was if isinstance(was, dict) else {}, ours[key], theirs[key])
        elif key not in _WHOLE_LISTS and all(isinstance(x, list) for x in (was or [], mine, other)):
            ours[key] = _merged_list(was or [], mine, other, f"`{key}` of {name}")
        else:
            raise _Disagreement(f"the two sides change `{key}` of {name} differently")


def _merged_list(
    old: Sequence[str], ours: Sequence[str], theirs: Sequence[str], what: str
) -> list[str]:
    """With the additions, removals and new order of either side. Our additions come first."""
    kept = [item for item in old if item in ours and item in theirs]
    our_order, their_order = ([item for item in side if item in kept] for side in (ours, theirs))
    if our_order != their_order and kept not in (our_order, their_order):
        raise _Disagreement(f"the two sides reorder {what} differently")
    first, second = (ours, theirs) if their_order in (kept, our_order) else (theirs, ours)
    merged, at = list(first), 0
    for item in second:
        if item not in merged:
            while at < len(merged) and merged[at] not in second:
                at += 1
            merged.insert(at, item)
        at = merged.index(item) + 1
    return [item for item in merged if item in kept or item not in old]
