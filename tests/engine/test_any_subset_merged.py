"""Laws 1 to 3 for series whose line numbers went stale, by edits and by merging branches."""

import os
from random import Random

import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from gpatch.engine.diff.blob import Blob
from gpatch.engine.diff.parser import read_patch
from gpatch.engine.diff.writer import write_changes
from gpatch.engine.order import out_of_order
from gpatch.engine.stack import Stack
from gpatch.engine.state import TreeState
from gpatch.proof.subsets import closed_masks
from gpatch.worktree.layers import Layer
from gpatch.worktree.render import render
from gpatch.worktree.unchanged import unchanged_patches
from support.oracle import Line, RandomSeries
from support.project import git, write

pytestmark = pytest.mark.slow

seeds = st.integers(0, 2**32).map(Random)
# Each example runs git several times, and a smaller seed is no simpler, so nothing is shrunk.
many = settings(max_examples=int(os.environ.get("EXAMPLES", "40")), phases=[Phase.generate])


def tree(series, mask):
    fixes = {fix for fix in range(len(series.patches)) if mask >> fix & 1}
    return {path: Blob(data) for path, data in series.tree(fixes).items()}


def stack_of(texts):
    return Stack([read_patch(name, text) for name, text in texts.items()])


def refreshed(series, stored):
    """The patch files, by fix, after a refresh that finds those in `stored`."""
    trees = [tree(series, (1 << count) - 1) for count in range(len(series.patches) + 1)]
    layers = [
        Layer(f"fix{fix}", {path: blob for path, blob in after.items() if blob != trees[fix][path]})
        for fix, after in enumerate(trees[1:])
    ]
    assume(all(layer.edits for layer in layers))
    fresh = list(render(trees[0], layers, {layer.fix: series.context for layer in layers}))
    for patch in fresh:
        patch.text = write_changes(patch.changes)
    old = {name: read_patch(name, text) for name, text in stored.items()}
    kept = unchanged_patches(trees[0], layers, Stack(fresh), old)
    return {patch.name: kept.get(patch.name, patch).text for patch in fresh}


def two_branches(series, random):
    """The series after each branch has edited another fix, and the patches that git merges."""
    assume(len(series.patches) > 1)
    edits = [series.random_edit(fix) for fix in random.sample(range(len(series.patches)), 2)]
    assume(len({edit[:2] for edit in edits[0] + edits[1]}) == 2)
    base = refreshed(series, {})
    left, right = (refreshed(series.edited(each), base) for each in edits)
    assume(all(base[name] in (left[name], right[name]) for name in base))
    merged = {name: right[name] if left[name] == base[name] else left[name] for name in base}
    return series.edited(edits[0] + edits[1]), merged


def visit_selections(series, texts, random):
    """Go from selection to selection. Each must have the bytes that true numbers give."""
    stack, exact = stack_of(texts), stack_of(refreshed(series, {}))
    upstream = tree(series, 0)
    assert stack.text_needs().direct == exact.text_needs().direct
    assert not out_of_order(stack)
    here, files = 0, upstream
    for goal in random.choices(closed_masks(exact.text_needs())[0], k=5):
        tree_state = TreeState(stack, files)
        assert not tree_state.drifted
        assert tree_state.allows(here)
        assert tree_state.state == TreeState(exact, files).state
        files = files | tree_state.edits(here, goal)
        assert files == upstream | TreeState(exact, upstream).edits(0, goal)
        here = goal


@many
@given(seeds, st.sampled_from([0, 0.3, 0.9]), st.integers(0, 3), st.booleans())
def test_any_selection_after_edits(random, repeats, context, open_end):
    series = RandomSeries(random, repeats=repeats, context=context, open_end=open_end)
    texts = refreshed(series, {})
    for _ in range(2):
        series = series.edited(series.random_edit(random.randrange(len(texts))))
        texts = refreshed(series, texts)
    assert refreshed(series, texts) == texts
    visit_selections(series, texts, random)


@many
@given(seeds, st.sampled_from([0, 0.3]), st.integers(1, 3))
def test_any_selection_after_a_merge(random, repeats, context):
    series = RandomSeries(random, repeats=repeats, context=context, margin=8)
    series, texts = two_branches(series, random)
    if refreshed(series, texts) == texts:
        visit_selections(series, texts, random)
        return
    # One branch changed the context of the other's hunk. That may be drift, but never a wrong file.
    stack = stack_of(texts)
    tree_state = TreeState(stack, tree(series, 0))
    if not tree_state.drifted and not repeats:
        files = tree(series, 0)
        for edits in tree_state.edits_in_turn(stack.names):
            files |= edits
        assert files == tree(series, stack.everything)


@many
@given(seeds)
def test_stale_patches_give_the_oracles_bytes_on_a_shifted_file(random):
    series = RandomSeries(random, repeats=0, margin=8)
    texts = refreshed(series, {})
    edit = series.random_edit(0)
    assume(all(3 <= at < len(series.files[path]) - 3 for path, at, _, _ in edit))
    series = series.edited(edit)
    stack = stack_of(refreshed(series, texts))
    for lines in series.files.values():
        lines.insert(0, Line(b"new above\n"))
    here = 0
    for goal in random.choices(closed_masks(stack.text_needs())[0], k=5):
        tree_state = TreeState(stack, tree(series, here))
        assert (tree_state.drifted, tree_state.allows(here)) == (0, True)
        assert tree(series, here) | tree_state.edits(here, goal) == tree(series, goal)
        here = goal


@many
@given(seeds, st.sampled_from([0, 0.9]))
def test_git_applies_stale_patches_in_order(tmp_path_factory, random, repeats):
    series = RandomSeries(random, repeats=repeats)
    texts = refreshed(series, {})
    series = series.edited(series.random_edit(0))
    directory = tmp_path_factory.mktemp("apply")
    write(directory, series.tree(set()))
    git(directory, "apply", input=b"".join(refreshed(series, texts).values()))
    for path, data in series.tree(set(range(len(texts)))).items():
        assert (directory / path).read_bytes() == data
