"""A new fix's table in series.toml, and the first drafts of its test and its notes."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from gpatch.series.change import SeriesChange
from gpatch.series.model import Series
from gpatch.series.suite import named_paths
from gpatch.target.paths import unsafe_because

_NOTES_FOLDER = "docs/fixes"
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


def start_fix(change: SeriesChange, name: str, release: str, summary: str) -> None:
    """Its files go beside those of the fixes before it. One that is there already is kept."""
    series = change.result()
    identifier = re.sub(r"\W", "_", name)
    tests = (path for fix in series.fixes.values() if fix.test for path in named_paths(fix))
    test = posixpath.join(_last_folder(tests, "tests"), f"test_{identifier}.py")
    notes = posixpath.join(notes_folder(series), f"{name}.md")
    change.document.add_fix(name, summary=summary, releases=[release], test=test, notes=notes)
    for path, template in ((test, _TEST), (notes, _NOTES)):
        if not (series.root / path).exists():
            text = template.format(name=name, identifier=identifier)
            change.write(series.root / path, text.encode())


def notes_folder(series: Series) -> str:
    return _last_folder((fix.notes for fix in series.fixes.values() if fix.notes), _NOTES_FOLDER)


def _last_folder(paths: Iterable[str], default: str) -> str:
    files = [path for path in map(posixpath.normpath, paths) if not unsafe_because(path)]
    files = [path for path in files if posixpath.splitext(path)[1]]
    return posixpath.dirname(files[-1]) if files else default
