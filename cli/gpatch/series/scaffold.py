"""A new fix's table in series.toml, and the first drafts of its test and its notes."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from gpatch.series.model import Series
from gpatch.series.names import numbered
from gpatch.series.suite import named_paths
from gpatch.series.transaction import Transaction
from gpatch.target.paths import unsafe_because

_NOTES_DIRECTORY = "docs/fixes"
_TEST = '''\
"""Proves {name}: it must fail without the fix, and pass with it."""

import pytest


def test_{identifier}():
    # Import what the fix changes, call it, and assert on what it should give.
    pytest.fail("the test of {name} is not written yet")
'''
_NOTES = """\
# {name}

<!-- gpatch:facts -->
<!-- /gpatch:facts -->

## Problem

## The fix

## How to verify

```sh
gpatch verify {name}
```
"""


class Scaffold(NamedTuple):
    """What a new fix starts with."""

    test: bool = True
    notes: bool = True
    optional: bool = False


WITH_TEST_AND_NOTES = Scaffold()


def start_fix(
    change: Transaction,
    name: str,
    release: str,
    summary: str,
    scaffold: Scaffold = WITH_TEST_AND_NOTES,
) -> None:
    """Add a fix, with a test and notes beside those of the fixes before it.

    An existing file is kept. Another fix's file, which may have this name after a `rename`, is
    never used.
    """
    series = change.result()
    identifier = re.sub(r"\W", "_", name)
    tests = [path for fix in series.fixes.values() if fix.test for path in named_paths(fix)]
    pages = [index_page(series), *(fix.notes for fix in series.fixes.values() if fix.notes)]
    test = _unused(
        _last_directory(tests, "tests"), numbered(f"test_{identifier}", "_"), ".py", tests
    )
    notes = _unused(_notes_directory(series), numbered(name, "-"), ".md", pages)
    keys: dict[str, str] = {}
    templates = {}
    if scaffold.test:
        keys["test"], templates[test] = test, _TEST
    if scaffold.notes:
        keys["notes"], templates[notes] = notes, _NOTES
    change.editor.add_fix(
        name,
        summary=summary,
        not_for=series.releases_but(release),
        optional=scaffold.optional,
        **keys,
    )
    for path, template in templates.items():
        if not (series.root / path).exists():
            text = template.format(name=name, identifier=identifier)
            change.write(series.root / path, text.encode())


def index_page(series: Series) -> str:
    return posixpath.join(_notes_directory(series), "README.md")


def _unused(directory: str, stems: Iterable[str], suffix: str, used: Iterable[str]) -> str:
    taken = {posixpath.normpath(path).lower() for path in used}
    paths = (posixpath.join(directory, stem + suffix) for stem in stems)
    return next(path for path in paths if path.lower() not in taken)


def _notes_directory(series: Series) -> str:
    return _last_directory(
        (fix.notes for fix in series.fixes.values() if fix.notes), _NOTES_DIRECTORY
    )


def _last_directory(paths: Iterable[str], default: str) -> str:
    files = [path for path in map(posixpath.normpath, paths) if not unsafe_because(path)]
    files = [path for path in files if posixpath.splitext(path)[1]]
    return posixpath.dirname(files[-1]) if files else default
