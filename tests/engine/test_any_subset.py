"""Law 3: any selection, reached in any order, gives the same bytes."""

import os
import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpatch.engine.diff.blob import Blob
from gpatch.engine.diff.parser import read_patch
from gpatch.engine.stack import Stack
from gpatch.engine.state import TreeState
from support.oracle import Line, RandomSeries

seeds = st.integers(0, 2**32).map(Random)
many = settings(max_examples=int(os.environ.get("EXAMPLES", "300")))


def stack_of(patches):
    return Stack([read_patch(f"fix{index}", text) for index, text in enumerate(patches)])


def mask(fixes):
    return sum(1 << fix for fix in fixes)


def blobs(tree):
    return {path: Blob(data) for path, data in tree.items()}


def visit_selections(series, stack, random, selections):
    """Go from selection to selection, checking the state and the bytes at each."""
    here = set()
    files = blobs(series.tree(here))
    for goal in random.choices(selections, k=6):
        tree_state = TreeState(stack, files)
        assert not tree_state.drifted
        assert tree_state.state in map(mask, series.reports(here))
        assert tree_state.allows(mask(here))
        files = {**files, **tree_state.edits(mask(here), mask(goal))}
        assert files == blobs(series.tree(goal))
        here = goal


@many
@given(seeds, st.sampled_from([0, 0.3, 0.9]), st.integers(0, 3), st.booleans())
def test_any_selection_in_any_order(random, repeats, context, open_end):
    series = RandomSeries(random, repeats=repeats, context=context, open_end=open_end)
    visit_selections(series, stack_of(series.patches), random, series.selections())


@many
@given(seeds, st.sampled_from([0, 0.5]), st.booleans())
def test_needs_are_those_of_the_oracle(random, repeats, open_end):
    series = RandomSeries(random, repeats=repeats, open_end=open_end)
    needs = stack_of(series.patches).text_needs()
    for fix in range(len(series.patches)):
        smallest = min((each for each in series.selections() if fix in each), key=len)
        assert needs.with_needed(1 << fix) == mask(smallest)


@many
@given(seeds)
@pytest.mark.slow
def test_any_selection_when_upstream_has_shifted(random):
    series = RandomSeries(random, repeats=0, margin=3)
    stack = stack_of(series.patches)
    for lines in series.files.values():
        lines.insert(0, Line(b"new above\n" * random.randint(1, 3)))
        lines.append(Line(b"new below\n"))
    visit_selections(series, stack, random, series.selections())


@many
@given(seeds)
def test_a_shifted_file_that_repeats_itself_is_read_correctly_or_not_at_all(random):
    series = RandomSeries(random, repeats=0.3, margin=3)
    stack = stack_of(series.patches)
    for lines in series.files.values():
        lines.insert(0, Line(b"new above\n"))
    fixes = random.choice(series.selections())
    tree_state = TreeState(stack, blobs(series.tree(fixes)))
    assert tree_state.drifted or tree_state.allows(mask(fixes))


@many
@given(seeds, st.booleans())
@pytest.mark.slow
def test_stale_numbers_still_apply_in_series_order(random, keeps_hashes):
    series = RandomSeries(random, repeats=0, margin=3)
    patches = [
        re.sub(rb"@@ -\d+", lambda _: b"@@ -%d" % random.randint(2, 40), patch)
        for patch in series.patches
    ]
    if not keeps_hashes:
        patches = [re.sub(rb"index .*\n", b"", patch) for patch in patches]
    prefixes = [set(range(length)) for length in range(len(patches) + 1)]
    visit_selections(series, stack_of(patches), random, prefixes)
